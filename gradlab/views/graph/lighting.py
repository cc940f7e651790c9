"""What is lit, faint or dropped at a step, as roles of the theme."""

from collections.abc import Sequence

from gradlab.trace.steps import STRIKE, Steps
from gradlab.views.graph.boxes import Box
from gradlab.views.state import ViewState

# Where wires run together, they have the ink that comes last here.
WIRE_INKS = ("faint", "quiet", "gradient.copy", "value.strong", "gradient.strong")


def values_in_play(steps: Steps, step: int) -> list[int]:
    """What a forward step reads, or what a backward one sends a share to."""
    kind, item = steps[step]
    if kind == "forward":
        return list(steps.trace.calls[item].inputs)
    if kind == "result" and item >= 0:
        return list(steps.trace.targets[item].versions)
    is_sent = kind in ("rule", "unbroadcast", "accumulate")
    return [steps.trace.shares[item].value] if is_sent else []


class Lighting:
    def __init__(self, steps: Steps, state: ViewState) -> None:
        self._steps = steps
        self._state = state
        self._call = steps.call_at(state.step)
        self.in_play = values_in_play(steps, state.step)
        self._ink = "value" if steps[state.step].kind == "forward" else "gradient"

    def is_dropped(self, box: Box) -> bool:
        steps = self._steps
        if not steps.trace.results or self._state.settled_step < steps.filter_start + STRIKE:
            return False
        return not any(steps.trace.calls[at].kept for at in box.calls)

    def role(self, box: Box) -> str:
        if self._call in box.calls:
            return f"{self._ink}.lit"
        return "faint" if box.calls[0] > self._state.step or self.is_dropped(box) else "text"

    def value_ink(self, values: Sequence[int]) -> str:
        """All the tags of one value light up together."""
        return f"{self._ink}.strong" if any(x in self.in_play for x in values) else "value"

    def wire_ink(self, values: Sequence[int], reader: Box, position: int | None = None) -> str:
        """A wire that a gradient has gone back along keeps a tint of the gradient's colour.

        With a `position`, the wire is that one of the reader's inputs alone.
        """
        steps, state = self._steps, self._state

        def goes_back_along_it(step: int) -> bool:
            kind, item = steps[step]
            share = steps.trace.shares[item]
            return kind != "seed" and share.value in values and position in (None, share.position)

        if self._call in reader.calls and (self._ink == "value" or goes_back_along_it(state.step)):
            return f"{self._ink}.strong"
        if self.role(reader) == "faint":
            return "faint"
        going_back = (step for call in reader.calls for step in steps.backward_steps(call))
        is_tinted = any(goes_back_along_it(at) for at in going_back if at <= state.settled_step)
        return "gradient.copy" if is_tinted else "quiet"
