"""A trace's steps, drawn ahead."""

from collections.abc import Callable

from gradlab.control.stepper import StepperState
from gradlab.publish.html.store import Data, Store
from gradlab.views.state import ViewState
from gradlab.views.stepper import StepperView


def steps_data(
    store: Store,
    view: StepperView,
    shown: ViewState,
    chosen: range,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Data:
    """`shown` has all that the steps share, such as their notation."""
    stepper = StepperState(view, shown, "normal")
    states = [stepper.showing(step=step) for step in chosen]
    if view.difference:
        states.append(stepper.comparing(view.difference))
    drawn = []
    for done, state in enumerate(states):
        on_progress(done, len(states))
        drawn.append({"step": state.shown.step, "view": store.draw(state)})
    return {
        "steps": drawn[: len(chosen)],
        "comparison": drawn[-1] if view.difference else None,
        "backward": view.steps.backward_start,
        "count": len(view.steps),
    }
