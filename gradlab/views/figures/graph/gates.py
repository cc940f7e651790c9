"""What is written in a gate: a sign in a circle, a sign with its constant, or a name in a box."""

from typing import NamedTuple

from gradlab.trace.data import Call, TraceData
from gradlab.trace.writing import written
from gradlab.views.drawing.text import cut
from gradlab.views.figures.lettering import maths, plain, width
from gradlab.views.figures.shapes import Runs
from gradlab.views.graph.boxes import by_layer
from gradlab.views.graph.names import ORDER_MATTERS, Names
from gradlab.views.graph.nodes import Node
from gradlab.wording import bracketed

DIAMETER = 1.75
NOTE_SIZE = 0.7
_HEIGHT_WITH_A_NOTE = 2.4
_PADDING = 0.55
_SIGN_SIZE = 1.25
_LONGEST_NOTE = 24
_OPERAND = "(⋅)"
_SIGNS = {"/": "÷", "**": "pow", "==": "=", "~": "not"}


class Gate(NamedTuple):
    """A `note` stands under its title, in small type."""

    title: Runs
    note: Runs = ()
    size: float = 1
    is_round: bool = False

    @property
    def width(self) -> float:
        text = max(width(self.title, self.size), width(self.note, NOTE_SIZE))
        is_circle = self.is_round and text < 0.75 * DIAMETER
        return DIAMETER if is_circle else max(text + 2 * _PADDING, DIAMETER)

    @property
    def height(self) -> float:
        return _HEIGHT_WITH_A_NOTE if self.note else DIAMETER


def gate_of(trace: TraceData, names: Names, node: Node) -> Gate:
    box = node.box
    call = trace.calls[box.calls[-1]]
    if not box.scope and call.op.symbol and len(call.inputs) <= 2:
        return _operator(names, node, call)
    title = plain(names.title(box))
    if left_out := names.left_out(node.written):
        return Gate(title, plain(left_out))
    notes = []
    if not box.scope and call.op.plays("index", "transpose"):
        text = written(call, [_OPERAND, *"⋅" * len(call.inputs[1:])])
        title = maths(cut(text, _LONGEST_NOTE)) if text.startswith(_OPERAND) else title
    elif not box.scope and call.op.pattern == "reduce" and call.params.get("axis") is not None:
        axis = call.params["axis"]
        axes = axis if isinstance(axis, tuple | list) else [axis]
        notes.append(plain(f"{'axes' if axes[1:] else 'axis'} ") + maths(", ".join(map(str, axes))))
    for first, *others in by_layer(trace, sorted(node.written, key=box.operands.index)):
        notes.append(maths(names.layer_name(first) if others else names.name(first)))
    note = tuple(run for each in notes for run in (*plain(", "), *each))[1:]
    return Gate(title, note)


def _operator(names: Names, node: Node, call: Call) -> Gate:
    symbol = call.op.symbol or ""
    sign = _SIGNS.get(symbol, symbol)
    if len(call.inputs) == 1:
        return Gate(plain(sign) if sign.isalpha() else maths(sign + _OPERAND), is_round=True)
    left, right = (
        names.name(x) if x in node.written or x not in node.box.operands else ""
        for x in call.inputs
    )
    if not left and not right:
        if sign.isalpha():
            return Gate(plain(sign))
        return Gate(maths(sign), size=1 if sign == "@" else _SIGN_SIZE, is_round=True)
    if symbol == "**":
        base = maths(bracketed(left) or _OPERAND)
        power = maths(right or _OPERAND)
        if any(run.level for run in power):
            return Gate(maths(f"pow({left or '⋅'}, {right})"))
        return Gate(base + tuple(run._replace(level=1) for run in power), is_round=True)
    if not right and symbol not in ORDER_MATTERS:
        left, right = right, left
    text = f"{left} {sign} {bracketed(right) or _OPERAND}"
    return Gate(maths(text.strip()), is_round=True)


def ordinal(trace: TraceData, node: Node, feed: Node) -> str:
    """Which operand comes by a wire from the side, where that matters to the result."""
    call = trace.calls[node.box.calls[-1]]
    if node.box.scope or call.op.symbol not in ORDER_MATTERS or len(node.feeds) != 2:
        return ""
    position = call.inputs.index(feed.values[0]) if feed.position is None else feed.position
    return ("1st", "2nd")[position]
