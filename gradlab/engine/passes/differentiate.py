"""One gradient call, from start to end: seed, filter, backpropagate, collect."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from gradlab.arrays import Array
from gradlab.dataflow import ancestors
from gradlab.engine.backward import Moves, backpropagate
from gradlab.engine.context import current
from gradlab.engine.extras.scopes import scope
from gradlab.engine.filtering import FilteredTape, filter_tape
from gradlab.engine.passes.arguments import checked_dy, require_float
from gradlab.engine.passes.disconnection import disconnected
from gradlab.engine.passes.nesting import RecordedMoves, prepare_open_tapes, tied
from gradlab.engine.passes.tape_base import TapeBase
from gradlab.engine.tensor import Tensor, TensorLike, wrap


class Request(NamedTuple):
    """What a backward pass was asked for. `versions` holds, for each x, the values it had."""

    tape: TapeBase
    xs: Sequence[Tensor]
    versions: Sequence[Sequence[Tensor]]
    ys: Sequence[Tensor]
    seeds: dict[Tensor, Tensor]
    filtered: FilteredTape


def differentiate(
    tape: TapeBase,
    ys: Sequence[Tensor],
    xs: Sequence[Tensor],
    dys: Sequence[TensorLike | None],
    *,
    must_connect: bool,
) -> list[Tensor | None]:
    """The gradient of the weighted sum of the ys, for each x. None where there is no path."""
    for x in xs:
        require_float(x)
    tape.take_in_other_threads(ys, xs)
    is_recorded = prepare_open_tapes(tape, xs)

    versions = tape.versions_of(xs)
    wanted = set().union(*versions)
    seeds = _seeds(ys, dys)
    filtered = filter_tape(tape.nodes, wanted, seeds)
    gradients = _go_back(Request(tape, xs, versions, ys, seeds, filtered), wanted, is_recorded)

    # Only now, so that a recorder has the whole pass in which to show what was cut off.
    if must_connect:
        for x, own, gradient in zip(xs, versions, gradients, strict=True):
            if gradient is None:
                raise disconnected(tape, x, own, ys)
    return gradients


def _seeds(ys: Sequence[Tensor], dys: Sequence[TensorLike | None]) -> dict[Tensor, Tensor]:
    """The gradient that each y starts with: its dy, or else ones."""
    seeds: dict[Tensor, Tensor] = {}
    for y, given in zip(ys, dys, strict=True):
        dy = checked_dy(given, y)
        if y._data.dtype.kind == "f":
            seed = wrap(_ones_like(y._data)) if dy is None else dy.astype(y.dtype)
            seeds[y] = seeds[y] + seed if y in seeds else seed
    return seeds


def _ones_like(value: Array) -> Array:
    return type(value)(1) if isinstance(value, np.generic) else np.ones_like(value)[()]


# An infinite or undefined gradient is an answer, which the stepper shows; not a warning.
@np.errstate(all="ignore")
def _go_back(request: Request, wanted: set[Tensor], is_recorded: bool) -> list[Tensor | None]:
    """Run the loop on arrays, or on Tensors if a tape is recording it. A recorder may watch."""
    moves = RecordedMoves() if is_recorded else Moves()
    seeds = {y: seed if is_recorded else seed._data for y, seed in request.seeds.items()}
    observer = current.get().observer
    if observer:
        moves = observer.watch_backward(request, moves)
    gradients = None
    try:
        with scope("a backward pass") if is_recorded else nullcontext():
            arrived = backpropagate(request.filtered, seeds, wanted, moves)
            gradients = _collect(request, arrived)
        if is_recorded:
            gradients = tied(gradients, request.versions, request.ys)
        return gradients
    finally:
        if observer:
            observer.finish_backward(request, gradients)


def _collect(request: Request, arrived: dict[Tensor, Array]) -> list[Tensor | None]:
    gradients: list[Tensor | None] = []
    connected: set[Tensor] | None = None
    for x, versions in zip(request.xs, request.versions, strict=True):
        total = None
        for version in versions:
            if version in arrived:
                total = arrived[version] if total is None else total + arrived[version]
        if total is not None:
            gradients.append(total if isinstance(total, Tensor) else wrap(total))
            continue
        # No share came. That is a zero if some path exists, however flat, and else no gradient.
        if connected is None:
            connected = ancestors(request.tape.nodes, request.ys)
        is_flat = not connected.isdisjoint(versions)
        gradients.append(zero_gradient(x) if is_flat else None)
    return gradients


def zero_gradient(x: Tensor) -> Tensor:
    return wrap(np.zeros_like(x._data))
