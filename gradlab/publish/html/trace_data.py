"""A trace's steps, drawn ahead."""

from collections.abc import Callable

import numpy as np

from gradlab.control.stepper import StepperState
from gradlab.publish.html.store import Data, Store
from gradlab.publish.html.why_data import shape_of, why_data
from gradlab.views.state import ViewState
from gradlab.views.stepper import StepperView
from gradlab.views.why_tree import WhyTree

# Those whose terms are stored, besides the one that each step works out.
MOST_CELLS = 300


@np.errstate(all="ignore")
def steps_data(
    store: Store,
    view: StepperView,
    shown: ViewState,
    chosen: range,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    most_cells: int = MOST_CELLS,
) -> Data:
    """`shown` has all that the steps share, such as their notation."""
    stepper = StepperState(view, shown, "normal")
    states = [stepper.showing(step=step) for step in chosen]
    if view.difference:
        states.append(stepper.comparing(view.difference))
    drawn, asked = [], []
    for done, state in enumerate(states):
        on_progress(done, len(states))
        step: Data = {"step": state.shown.step, "view": store.draw(state)}
        scene = view.scene(state.shown)
        if question := scene.question():
            asked.append(question)
            step["cell"] = [int(at) for at in scene.focus]
            step["shape"] = scene.subject.shape
            step["gradient"] = {
                "values": question.values,
                "shape": shape_of(view.steps, question),
                "name": WhyTree(view.steps.trace, question, shown.notation).name(question),
            }
        drawn.append(step)
    return {
        "steps": drawn[: len(chosen)],
        "comparison": drawn[-1] if view.difference else None,
        "why": why_data(store, view.steps, asked, shown.notation, most_cells),
        "backward": view.steps.backward_start,
        "count": len(view.steps),
    }
