"""What the graph calls a value and its gradient."""

from collections.abc import Sequence

from gradlab.trace.data import TraceData
from gradlab.trace.labels import is_unnamed, label
from gradlab.trace.symbols import Notation, gradient_name
from gradlab.views.drawing.text import cut_label, cut_names
from gradlab.views.graph.boxes import Box, by_layer
from gradlab.views.graph.nodes import MOST_WRITTEN_IN

_LONGEST_TEXT = 30
# For the d or the ∂L/∂ before a name.
_ROOM_FOR_A_LEAD = 4
ORDER_MATTERS = ("-", "/", "**", "@", "%", "//", "<", "<=", ">", ">=")


class Names:
    """A name of more letters than `longest` is cut."""

    def __init__(self, trace: TraceData, notation: Notation, longest: int) -> None:
        self._longest = longest
        self._trace = trace
        self._notation = notation

    def name(self, value: int) -> str:
        longest = _LONGEST_TEXT if is_unnamed(self._trace, value) else self._longest
        text, mark, serial = label(self._trace, value).partition("#")
        return cut_names(text, longest) + mark + serial

    def gradient_name(self, value: int) -> str:
        whole = gradient_name(self._trace, self.name(value), self._notation)
        return cut_label(whole, self._longest + _ROOM_FOR_A_LEAD, is_gradient=True)

    def names(self, values: Sequence[int]) -> str:
        names = [self.name(x) for x in values[:4] if not is_unnamed(self._trace, x)]
        return ", ".join(names if len(names) < 4 else [*names[:2], "…"])

    def layer_name(self, weight: int) -> str:
        return cut_names(self._trace.values[weight].name.rpartition(".")[0], self._longest)

    def left_out(self, written: Sequence[int]) -> str:
        """For the operands that a box has no wire for, if they are too many to name."""
        is_too_many = len(by_layer(self._trace, written)) > MOST_WRITTEN_IN
        return f"with {len(written):,} more inputs" if is_too_many else ""

    def title(self, box: Box, mark_of_a_fold: str = "") -> str:
        if box.scope:
            return cut_names(mark_of_a_fold + box.scope.name, _LONGEST_TEXT)
        call = self._trace.calls[box.calls[-1]]
        function = call.op.symbol or str(call.params.get("function", call.op.name))
        return cut_names(function, _LONGEST_TEXT)

    def is_its_own_name(self, value: int) -> bool:
        """As 2 is, and the constant [1,0]."""
        name, _, _, is_literal = self._trace.values[value]
        return is_literal or name.startswith("[")
