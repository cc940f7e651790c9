"""The backward pass: one loop, and the three moves that it makes for the inputs of each op."""

from collections.abc import Container

import numpy as np

from gradlab.arrays import Array, Scattered, sum_to_shape
from gradlab.engine.filtering import FilteredTape
from gradlab.engine.node import Node
from gradlab.engine.tensor import Tensor


def backpropagate(
    tape: FilteredTape, seeds: dict[Tensor, Array], xs: Container[Tensor], moves: "Moves"
) -> dict[Tensor, Array]:
    """Carry the seeds back along the tape, and return the gradients that arrive at the xs."""
    gradients = dict(seeds)
    nodes, from_xs = tape
    for node in reversed(nodes):
        # Every use of an output comes later on the tape, so by now all of its shares are in.
        if node.op.many_outputs:
            upstream = _upstream_of_each(node.outputs, gradients, moves)
        else:
            (y,) = node.outputs
            upstream = gradients[y] if y in xs else gradients.pop(y)  # Freed, unless asked for.
        for position, x in enumerate(node.sources):
            if x in from_xs:
                share = moves.rule(node, position, upstream)
                if not node.is_uniform:
                    share = moves.unbroadcast(share, x)
                gradients[x] = moves.accumulate(gradients.get(x), share, x)
    return gradients


class Moves:
    """The three moves, on plain arrays. One instance serves one pass."""

    def __init__(self) -> None:
        self._own_buffers: set[Tensor] = set()

    def rule(self, node: Node, position: int, upstream: Array) -> Array:
        """Upstream times the local derivative: the share of the gradient for one input."""
        rule = node.op.rules[position]
        if not node.params:
            match node.saved:  # The usual calls are spelt out: a `*` costs as much as their rules.
                case result, left, right:
                    return rule(upstream, result, left, right)
                case result, x:
                    return rule(upstream, result, x)
        return rule(upstream, *node.saved, **node.params)

    def unbroadcast(self, share: Array, x: Tensor) -> Array:
        """What was copied going forward is summed going back, to the shape and dtype of x."""
        value = x._data
        if share.shape != value.shape:
            share = sum_to_shape(share, value.shape)
        if share.dtype != value.dtype:
            share = share.astype(value.dtype)
        return share

    def accumulate(self, total: Array | None, share: Array, x: Tensor) -> Array:
        """Add a share to what the other uses of x have sent."""
        if type(share) is Scattered:
            return self._add_to_cells(total, share, x)
        if total is None:
            return share
        # Never `+=`: the rule of add hands one and the same array to both of its inputs.
        return total + share

    def _add_to_cells(self, total: Array | None, share: Scattered, x: Tensor) -> Array:
        """The share of `x[i]` fills few cells. It goes in place, into an array made for x."""
        if x not in self._own_buffers:
            total = self.zeros_like(x) if total is None else total.copy()
            self._own_buffers.add(x)
        return share.add_into(total)

    def zeros_like(self, x: Tensor) -> Array:
        return np.zeros_like(x._data)


def _upstream_of_each(
    outputs: tuple[Tensor, ...], gradients: dict[Tensor, Array], moves: Moves
) -> list[Array]:
    """For an op such as split. An output that nothing used has a gradient of zero."""
    return [gradients[y] if y in gradients else moves.zeros_like(y) for y in outputs]
