"""Filtering the tape: which ops lie on a path from an x to a y?"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gradlab.engine.node import Node
from gradlab.engine.tensor import Tensor


class FilteredTape(NamedTuple):
    """The nodes to go back through, and the tensors that depend on an x.

    Only the inputs in `from_xs` need a share, so no other rule is run.
    """

    nodes: list[Node]
    from_xs: set[Tensor]


def filter_tape(nodes: Sequence[Node], xs: Iterable[Tensor], ys: Iterable[Tensor]) -> FilteredTape:
    # Sweep down the tape, marking what depends on an x.
    from_xs = set(xs)
    marked = []
    for node in nodes:
        if not from_xs.isdisjoint(node.sources):
            from_xs.update(node.outputs)
            marked.append(node)

    # Sweep back up, keeping what also reaches a y.
    to_ys: set[Tensor | None] = set(ys)
    kept = []
    for node in reversed(marked):
        if not to_ys.isdisjoint(node.outputs):
            to_ys.update(node.sources)
            kept.append(node)

    kept.reverse()
    return FilteredTape(kept, from_xs)


# The same two sweeps along every input, even where no gradient passes (a comparison, an index).
# They tell a gradient that is zero from one that does not exist.


def descendants(nodes: Sequence[Node], xs: Iterable[Tensor]) -> set[Tensor]:
    """The xs and all that was computed from them."""
    reached = set(xs)
    for node in nodes:
        if not reached.isdisjoint(node.inputs):
            reached.update(node.outputs)
    return reached


def ancestors(nodes: Sequence[Node], ys: Iterable[Tensor]) -> set[Tensor]:
    """The ys and all that they were computed from."""
    reached = set(ys)
    for node in reversed(nodes):
        if not reached.isdisjoint(node.outputs):
            reached.update(node.inputs)
    return reached
