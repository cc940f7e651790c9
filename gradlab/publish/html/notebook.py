"""A notebook's output: a page in a frame, which goes live when it hears from the kernel.

The frame holds some steps, so it still shows when the notebook is reopened or converted.
"""

import time

from gradlab.control.stepper import StepperState
from gradlab.doctor.comparing import Difference
from gradlab.publish.html.page import page_of, with_its_views
from gradlab.publish.html.relay import address_for
from gradlab.publish.html.store import Data, Store
from gradlab.publish.html.trace_data import steps_data
from gradlab.trace.steps import Steps
from gradlab.views.drawing.canvas import window
from gradlab.views.panes.bars import heading
from gradlab.views.plain_text import scene_lines
from gradlab.views.state import ViewState
from gradlab.views.stepper import StepperView
from gradlab.web.document import client
from gradlab.web.html import tag, text

# A short trace is drawn whole, and some of any other. Past that, the cell must not be kept waiting,
# nor the notebook made heavy: the kernel has the rest.
_MOST_DRAWN_WHOLE = 40
_FEWEST_STEPS = 8
_MOST_STEPS = 500
# Each step adds to the allowance more than small tensors use, so only large ones run out of it.
_LETTERS, _LETTERS_A_STEP = 2_000_000, 25_000
_SECONDS, _SECONDS_A_STEP = 2, 0.04
_MOST_CELLS = 60
_STEPS_AS_TEXT = 3  # At each end
_WIDTH = 80


def output_of(steps: Steps, difference: Difference | None) -> dict[str, str]:
    """By its media type. Each notebook shows the richest that it can."""
    stepper = StepperState.of(steps)
    stepper = stepper.comparing(difference) if difference else stepper
    opening = stepper.shown.step
    data = _fixed(StepperView(steps, difference), opening)
    data |= {"address": address_for(stepper), "link": "" if difference else f"step={opening + 1}"}
    page = page_of(heading(steps), data, None, ("live.js", "notebook_frame.js"))
    as_text = _as_text(stepper)
    return {"text/html": _framed(page, heading(steps), as_text), "text/plain": as_text}


def _fixed(view: StepperView, opening: int) -> Data:
    """First the steps around the opening, then those after, and then those before, with no gap."""
    count = len(view.steps)
    near = window(count, count if count <= _MOST_DRAWN_WHOLE else _FEWEST_STEPS, opening)
    far = window(count, _MOST_STEPS, opening)
    order = [*near, *range(near.stop, far.stop), *reversed(range(far.start, near.start))]
    start = time.process_time()

    def is_enough(store: Store, drawn: int) -> bool:
        is_heavy = store.size() > _LETTERS + drawn * _LETTERS_A_STEP
        is_slow = time.process_time() - start > _SECONDS + drawn * _SECONDS_A_STEP
        return drawn >= len(near) and (is_heavy or is_slow)

    store = Store()
    trace = steps_data(store, view, ViewState(), order, most_cells=_MOST_CELLS, is_enough=is_enough)
    return with_its_views(trace, store)


def _as_text(stepper: StepperState) -> str:
    steps, first = stepper.steps, stepper.shown.step
    onward = range(first, len(steps))
    told = sorted({*onward[:_STEPS_AS_TEXT], *onward[-_STEPS_AS_TEXT:]})
    states = (stepper.showing(step=step, folds=frozenset()).shown for step in told)
    scenes = ("\n".join(scene_lines(stepper.view.scene(each), _WIDTH)) for each in states)
    ending = "To see every step, run this cell in a notebook, or trust the notebook."
    return "\n\n".join([heading(steps, _WIDTH), *scenes, ending])


def _framed(page: str, title: str, as_text: str) -> str:
    """The frame keeps the notebook's styles and keys from the page.

    An untrusted notebook drops the frame, the script and the style, and so shows the text.
    """
    frame = tag(
        "iframe",
        title=title,
        class_="gradlab-frame",
        sandbox="allow-scripts allow-forms",
        srcdoc=page,
        style="display:block;width:100%;height:760px;border:0",
    )
    return tag(
        "div",
        frame,
        tag("pre", "\n".join(map(text, as_text.splitlines())), class_="gradlab-text"),
        tag("style", ".gradlab-text{display:none!important}"),
        tag("script", client("notebook_host.js")),
    )
