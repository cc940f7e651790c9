"""How fully a key writes each number, so that those worked out from it follow, bar a last digit."""

from collections import defaultdict
from functools import partial
from typing import NamedTuple

import numpy as np

from gradlab.arrays import Array, Shape, dense, sum_to_shape
from gradlab.trace.data import Call, Share, TraceData
from gradlab.trace.probes import operands, run_rule
from gradlab.views.words.arithmetic import digits_needed, kernel_of

USUAL_DIGITS = 4
ALL_DIGITS = 15


class Digits(NamedTuple):
    """Each is by the trace's own numbers."""

    values: dict[int, int]
    gradients: dict[int, int]
    shares: dict[int, int]


def key_digits(trace: TraceData) -> Digits:
    """What is worked out last is settled first. What is given keeps every digit."""
    values, gradients, shares = (defaultdict[int, int](lambda: USUAL_DIGITS) for _ in range(3))
    for at, share in reversed([*enumerate(trace.shares)]):
        if share.call is None or share.value not in trace.gradients:
            continue
        call = trace.calls[share.call]
        x = share.value
        terms = [dense(each.fitted) for each in trace.shares if each.value == x]
        needed, _ = digits_needed(terms, sum, trace.gradients[x], gradients[x] - 1)
        needed = max(needed, gradients[x])
        raw, fitted = dense(share.raw), dense(share.fitted)
        if raw.shape != fitted.shape:
            summed = partial(_summed, fitted.shape)
            needed, _ = digits_needed([raw], summed, fitted, needed - 1)
        shares[at] = needed
        y = call.outputs[0]
        only_moves = call.op.pattern == "move" or call.op.takes_list or call.op.many_outputs
        if not only_moves and call.op.rules is not None:
            read = [trace.gradients[y], trace.values[y].data, *operands(trace, call)]
            rule = partial(_share_from, call, share)
            needed, _ = digits_needed(read, rule, fitted, needed - 1)
            values.update({each: max(values[each], needed) for each in (y, *call.inputs)})
        gradients.update({each: max(gradients[each], needed) for each in call.outputs})
    for call in reversed(trace.calls):
        y = call.outputs[0]
        if kernel := kernel_of(call):
            read = operands(trace, call)
            needed, _ = digits_needed(read, kernel, trace.values[y].data, values[y] - 1)
            values.update({x: max(values[x], needed) for x in call.inputs})
    values.update({x: ALL_DIGITS for x, value in enumerate(trace.values) if value.producer is None})
    gradients.update(dict.fromkeys(trace.results, ALL_DIGITS))
    return Digits(values, gradients, shares)


def _share_from(call: Call, share: Share, read: list[Array]) -> Array:
    raw = np.asarray(dense(run_rule(call, share.position, read[0], read[1], read[2:])))
    return _summed(share.fitted.shape, [raw])


def _summed(shape: Shape, read: list[Array]) -> Array:
    return sum_to_shape(read[0], shape)
