"""For one cell of a share: the output cells that it comes from, and the local slope of each.

No Jacobian is formed. A rule is linear in upstream, so the gradient of one cell of its share, with
respect to upstream, is one column of that Jacobian.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from gradlab.arrays import Array, Key, dense, sum_to_shape
from gradlab.engine.context import Context, using
from gradlab.engine.tape import Tape
from gradlab.engine.tensor import wrap
from gradlab.engine.tensor.devices import CPU, device
from gradlab.formula.fitting import axes_of
from gradlab.trace import probes
from gradlab.trace.data import Call, Share, TraceData
from gradlab.trace.sketch import Sketch

_NEED_THEIR_VALUES = (
    *("solve", "sort", "log_abs_det", "cholesky", "eigenvalues", "eigenvectors"),
    *("singular_values", "svd_u", "svd_vh"),
)


class Slopes(NamedTuple):
    """Parallel arrays. `cells` holds flat indices into the value numbered `output`."""

    output: int
    cells: Array
    local: Array
    contribution: Array


def needs_a_sketch(trace: TraceData, call: Call, share: Share) -> bool:
    """Whether anything that went into a share, or the share itself, was not kept whole."""
    arrays = [share.raw, share.fitted, *(trace.gradients.get(y) for y in call.outputs)]
    return Sketch in map(type, arrays) or probes.touches_a_sketch(trace, call)


def _can_work_out(trace: TraceData, call: Call) -> bool:
    """Whether the op's description tells enough. A custom rule gives only whole shares."""
    op = call.op
    if op.plays("copy") or op.pattern in ("cellwise", "reduce"):
        return probes.has_local_derivative(trace, call)
    if op.pattern == "move":
        return op.compute is not None
    return op.rules is not None and not op.plays("custom_grad") and not op.many_outputs


@np.errstate(all="ignore")
def local_slopes(
    trace: TraceData, call: Call, share: Share, cell: tuple[int, ...]
) -> list[Slopes] | None:
    """None if they cannot be told."""
    if needs_a_sketch(trace, call, share) or not _can_work_out(trace, call):
        return described_slopes(trace, call, share, cell)
    if call.op.plays("copy"):
        return list(_cellwise(trace, call, share, cell))
    find = {"cellwise": _cellwise, "reduce": _reduced, "move": _moved}.get(call.op.pattern, _probed)
    return [slopes for slopes in find(trace, call, share, cell) if slopes.cells.size]


def described_slopes(
    trace: TraceData, call: Call, share: Share, cell: tuple[int, ...]
) -> list[Slopes] | None:
    """Those that the op's description gives by running it again."""
    upstreams = [trace.gradients.get(y) for y in call.outputs]
    # A description knows the input's own cells, and not those of a broadcast of it.
    is_own_cell = share.fitted.shape == trace.values[share.value].data.shape
    if not call.op.slopes or not is_own_cell or Sketch in map(type, upstreams):
        return None
    if (given := call.op.slopes(share.position, cell)) is None:
        return None
    found = []
    for y, upstream, slopes in zip(call.outputs, upstreams, given, strict=True):
        if (cells := np.flatnonzero(slopes)).size:
            local = np.take(slopes, cells)
            found.append(Slopes(y, cells, local, np.asarray(upstream).take(cells) * local))
    return found


def _one_hot(share: Share, cell: tuple[int, ...]) -> Array:
    chosen = np.zeros(share.fitted.shape, bool)
    chosen[cell] = True
    return chosen


def _cellwise(
    trace: TraceData, call: Call, share: Share, cell: tuple[int, ...]
) -> Iterator[Slopes]:
    raw = np.asarray(share.raw)
    uses = np.broadcast_to(_one_hot(share, cell), raw.shape)
    local = np.broadcast_to(probes.local_derivative(trace, share), raw.shape)
    yield Slopes(call.outputs[0], np.flatnonzero(uses), local[uses], raw[uses])


def _reduced(trace: TraceData, call: Call, share: Share, cell: tuple[int, ...]) -> Iterator[Slopes]:
    joined = _one_hot(share, cell).any(axis=call.params["axis"])
    local = np.broadcast_to(probes.local_derivative(trace, share), share.raw.shape)
    raw = np.asarray(share.raw)
    yield Slopes(call.outputs[0], np.flatnonzero(joined), local[cell][None], raw[cell][None])


def _moved(trace: TraceData, call: Call, share: Share, cell: tuple[int, ...]) -> Iterator[Slopes]:
    flat = np.ravel_multi_index(cell, share.fitted.shape) if cell else 0
    homes = probes.provenance(trace, call, share.position)
    for output, origins in zip(call.outputs, homes, strict=True):
        copies = origins == flat
        upstream = np.asarray(trace.gradients[output])[copies]
        yield Slopes(output, np.flatnonzero(copies), np.ones_like(upstream), upstream)


def _probed(trace: TraceData, call: Call, share: Share, cell: tuple[int, ...]) -> Iterator[Slopes]:
    part = _part_with(call, cell)
    chosen = _one_hot(share, cell)[part]

    def probe(change: Callable[[Array], Array], weight: float = 1) -> Array:
        return _through_rule(trace, call, share, part, change, np.where(chosen, weight, 0))

    local = probe(lambda saved: saved)
    if np.isnan(local).any():
        local = np.where(np.isnan(local), _beside_non_finite(probe), local)
    # A slope of 0 may be a blocked path or no path. A NaN, sent through ones, finds every path.
    # Ones would make a matrix singular and an order ambiguous, so some ops keep their values.
    keeps_values = call.op.plays(*_NEED_THEIR_VALUES)
    related = np.isnan(probe(np.nan_to_num if keeps_values else np.ones_like, np.nan))
    whole = np.asarray(trace.gradients[call.outputs[0]])
    upstream, local = whole[part][related], local[related]
    # max_pool and its kin stop even an infinite gradient, where a product would make it NaN.
    is_stopped = (local == 0) & ~np.isnan(np.asarray(dense(share.fitted))[cell])
    contribution = np.where(is_stopped, 0, upstream * local)
    in_whole = np.zeros(whole.shape, bool)
    in_whole[part] = related
    yield Slopes(call.outputs[0], np.flatnonzero(in_whole), local, contribution)


def _part_with(call: Call, cell: tuple[int, ...]) -> Key:
    """The cells of each array that must be probed. A softmax works on each of its rows alone."""
    if not (call.op.plays("softmax", "log_softmax") and cell):
        return (...,)
    axes = axes_of(call.params, len(cell))
    return tuple(slice(None) if axis in axes else slice(at, at + 1) for axis, at in enumerate(cell))


def _beside_non_finite(probe: Callable[[Callable[[Array], Array]], Array]) -> Array:
    """The slopes, where a probe's 0 met a neighbour's infinity and made a NaN of its own.

    With finite numbers in their place, only a slope that really depends on one of them moves.
    """

    def with_stand_ins(nan: float, infinity: float) -> Array:
        return probe(lambda saved: np.nan_to_num(saved, nan=nan, posinf=infinity, neginf=-infinity))

    base = with_stand_ins(1, 1)
    growth = with_stand_ins(1, 2) - base
    slopes = np.where(growth == 0, base, growth * np.inf)
    return np.where(with_stand_ins(2, 1) == base, slopes, np.nan)


def _through_rule(
    trace: TraceData,
    call: Call,
    share: Share,
    part: Key,
    change: Callable[[Array], Array],
    weights: Array,
) -> Array:
    """The gradient, for upstream, of the weighted share, with each saved float changed first."""

    def saved(array: Array) -> Array:
        return wrap(change(array) if array.dtype.kind == "f" else array)

    result = np.asarray(trace.values[call.outputs[0]].data)[part]
    inputs = [saved(array[part]) for array in probes.operands(trace, call)]
    upstream = wrap(np.ones_like(result))
    with using(Context()), device(CPU):
        with Tape() as tape:
            raw = probes.run_rule(call, share.position, upstream, saved(result), inputs)
            fitted = raw if raw.shape == weights.shape else sum_to_shape(raw, weights.shape)
        return tape.gradients(fitted, upstream, weights, unconnected="zero").numpy()
