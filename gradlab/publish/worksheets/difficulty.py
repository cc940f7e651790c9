"""What makes one set of numbers as hard to work by hand as another, and what spoils it."""

import itertools
from typing import NamedTuple

import numpy as np

from gradlab.arrays import Array, dense
from gradlab.trace.data import Call, TraceData
from gradlab.trace.probes import local_derivative, operands

_DUST = 1e-12
_SMALLEST_GRADIENT = 2e-3
_SMALLEST_SLOPE = 0.03  # A sigmoid's at 3.4, and tanh's at 2.4.
_LARGEST_EXPONENT = 4
_LARGEST_BEND = 3  # Beyond it, a smooth relu is a plain one.
_COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal", "sign")
_EXPONENTIALS = ("exp", "expm1", "sinh", "cosh")


class Flaws(NamedTuple):
    """What would spoil a problem, the worst first. A sound one has 0 for each."""

    not_finite: int
    comes_to_zero: int  # Its result does, or all of its gradients do, or both.
    on_kinks: int
    too_flat: int  # By how many powers of 10 its smallest gradient or slope falls short.


class Effort(NamedTuple):
    """The work in a problem, counted over its inputs, values, shares and gradients."""

    shut_gates: int
    trivial_factors: int  # Cells that are 0, 1 or -1 in what is multiplied or divided.
    zeros: int
    ones: int
    long_numbers: int  # With over two decimals, so they need a calculator.
    digits: int  # To write it all down.


def answers_of(trace: TraceData) -> Array:
    """Each cell of each gradient that is asked for."""
    return _cells([target.gradient for target in trace.targets if target.gradient is not None])


def inputs_and_values(trace: TraceData) -> Array:
    return _cells([value.data for value in trace.values if not value.is_literal])


def twins_in(trace: TraceData) -> int:
    """Where taking one number for another is no error: equal scalars, or a tensor of one number."""
    given = [value for value in trace.values if value.producer is None and not value.is_literal]
    scalars = [float(value.data) for value in given if not value.data.ndim]
    uniform = [value for value in given if len(np.unique(value.data)) == 1 < value.data.size]
    return len(scalars) - len(set(scalars)) + len(uniform)


def flaws_of(trace: TraceData) -> Flaws:
    gradients = abs(_cells([*trace.gradients.values()]))
    shortfalls = [_SMALLEST_GRADIENT / gradients.min(initial=1, where=gradients > 0)]
    shortfalls += _saturations(trace)
    results = _cells([trace.values[y].data for y in trace.results])
    return Flaws(
        int((~np.isfinite(_working(trace))).sum()),
        sum(not cells.any() for cells in (answers_of(trace), results)),
        sum(_kinks(trace, call) for call in trace.calls),
        int(np.ceil(np.log10(np.nan_to_num(max(1, *shortfalls))))),
    )


def effort_of(trace: TraceData) -> Effort:
    sizes = abs(_working(trace))
    sizes = sizes[np.isfinite(sizes)]
    decimals = sum(abs(sizes - np.round(sizes, places)) > _DUST for places in range(3))
    whole_digits = np.log10(np.maximum(sizes, 1)).astype(int) + 1
    products = [call for call in trace.calls if call.op.plays("mul", "div", "pow", "linear map")]
    factors = _cells([trace.values[x].data for call in products for x in call.inputs])
    return Effort(
        _shut_gates(trace),
        int(np.isin(factors, (-1, 0, 1)).sum()),
        int((sizes == 0).sum()),
        int((abs(sizes - 1) < _DUST).sum()),
        int(np.sum(decimals == 3)),
        int(np.sum(whole_digits + decimals)),
    )


def _working(trace: TraceData) -> Array:
    sent = [dense(share.raw) for share in trace.shares if share.call is not None]
    return np.concatenate([inputs_and_values(trace), _cells(sent), answers_of(trace)])


def _cells(arrays: list[Array]) -> Array:
    """What rounding leaves of a 0 is one."""
    cells = np.concatenate([np.zeros(0), *map(np.ravel, arrays)])
    return np.where(abs(cells) < _DUST, 0, cells)


def _saturations(trace: TraceData) -> list[float]:
    """Above 1 where an op is so far out on its tail that a calculator loses its digits."""
    found = []
    for share in trace.shares[len(trace.seeds) :]:
        call = trace.sender(share)
        first = np.asarray(trace.values[call.inputs[0]].data, float)
        scores = first[first > -1e4]  # The others are masked out.
        if call.op.plays("squash"):
            found.append(_SMALLEST_SLOPE / max(local_derivative(trace, share).min(), _DUST))
        elif call.op.plays("takes scores", "logsumexp") and scores.size:
            found.append(np.exp(np.ptp(scores) - _LARGEST_EXPONENT))
        elif call.op.plays("softplus", "gelu", "elu"):
            found.append(np.exp(abs(scores).max(initial=0) - _LARGEST_BEND))
        elif call.op.plays(*_EXPONENTIALS) or call.op.input_name(0) == "logits":
            found.append(np.exp(abs(scores).max(initial=0) - _LARGEST_EXPONENT))
    return found


def _kinks(trace: TraceData, call: Call) -> int:
    """The cells where the slope is a matter of convention."""
    if not call.op.plays("router", "kink", *_COMPARISONS) or call.op.selectors:
        return 0
    sides = operands(trace, call)
    if call.op.pattern == "reduce":
        axis = call.params.get("axis")
        best = (np.min if call.op.plays("min") else np.max)(sides[0], axis, keepdims=True)
        return int((abs(sides[0] - best) < _DUST).sum() - best.size)
    if call.op.plays("kink") or len(sides) == 1:
        sides = [sides[0], np.zeros(())]
    pairs = itertools.combinations([np.asarray(side, float) for side in sides], 2)
    return sum(int((abs(left - right) < _DUST).sum()) for left, right in pairs)


def _shut_gates(trace: TraceData) -> int:
    """A kink's negative side counts as shut."""
    count = 0
    for share in trace.shares[len(trace.seeds) :]:
        call = trace.sender(share)
        if call.op.plays("router"):
            count += np.sum(local_derivative(trace, share) == 0)
        elif call.op.plays("kink") and share.position == 0:
            count += np.sum(trace.values[share.value].data < 0)
    return int(count)
