"""A notebook's output: a page in a frame, which goes live when it hears from the kernel.

The frame holds some steps, so it still shows when the notebook is reopened or converted.
"""

from gradlab.control.stepper import StepperState
from gradlab.doctor.comparing import Difference
from gradlab.publish.html.page import fixed_trace, page_of
from gradlab.publish.html.relay import address_for
from gradlab.publish.options import Options
from gradlab.trace.steps import Steps
from gradlab.views.drawing.canvas import window
from gradlab.views.panes.bars import heading
from gradlab.views.plain_text import scene_lines
from gradlab.web.document import client
from gradlab.web.html import tag, text

# A short trace is drawn whole. A long one must show quickly, and its kernel has the rest.
_MOST_DRAWN_WHOLE = 40
_DRAWN_OF_A_LONG_ONE = 8
_MOST_CELLS = 60
_STEPS_AS_TEXT = 3  # At each end
_WIDTH = 80


def output_of(steps: Steps, difference: Difference | None) -> dict[str, str]:
    """By its media type. Each notebook shows the richest that it can."""
    stepper = StepperState.of(steps)
    stepper = stepper.comparing(difference) if difference else stepper
    count, opening = len(steps), stepper.shown.step
    drawn = window(count, count if count <= _MOST_DRAWN_WHOLE else _DRAWN_OF_A_LONG_ONE, opening)
    data = fixed_trace(steps, Options(f"{drawn.start + 1}:{drawn.stop}"), difference, _MOST_CELLS)
    data |= {"address": address_for(stepper), "link": "" if difference else f"step={opening + 1}"}
    page = page_of(heading(steps), data, None, ("live.js", "notebook_frame.js"))
    as_text = _as_text(stepper)
    return {"text/html": _framed(page, heading(steps), as_text), "text/plain": as_text}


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
