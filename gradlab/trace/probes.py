"""Questions about one op that its own kernel and rules can answer, if its description has them."""

from collections.abc import Iterable
from itertools import chain

import numpy as np

from gradlab.arrays import Array, dense
from gradlab.errors import InvalidValueError
from gradlab.trace.data import Call, Share, TraceData
from gradlab.trace.rows import column
from gradlab.trace.sketch import Sketch


def arrays_in(trace: TraceData) -> Iterable[Array]:
    """All that may be sketches. A gradient that does not exist is None."""
    return chain(
        column(trace.values, "data"),
        column(trace.shares, "raw"),
        column(trace.shares, "fitted"),
        trace.gradients.values(),
        column(trace.targets, "gradient"),
        *(update[1:4] for update in trace.updates),
    )


def has_sketches(trace: TraceData) -> bool:
    return Sketch in set(map(type, arrays_in(trace)))


def touches_a_sketch(trace: TraceData, call: Call) -> bool:
    """Such a call is never run again: its operands are gone, or there is no room for its result."""
    return any(isinstance(trace.values[x].data, Sketch) for x in (*call.inputs, *call.outputs))


def operands(trace: TraceData, call: Call) -> list[Array]:
    """The arrays that the kernel was given."""
    return call.op.convert([np.asarray(trace.values[number].data) for number in call.inputs])


def has_kernel(trace: TraceData, call: Call) -> bool:
    return call.op.compute is not None


def run_kernel(call: Call, inputs: list[Array]) -> list[Array]:
    if call.op.compute is None:
        raise InvalidValueError(f"{call.op.name} cannot be run again from here.")
    return call.op.compute(inputs, call.params)


def run_rule(
    call: Call, position: int, upstream: Array, result: Array, inputs: list[Array]
) -> Array:
    if call.op.rules is None:
        raise InvalidValueError(f"The rule of {call.op.name} cannot be run again from here.")
    saved = (result, inputs) if call.op.takes_list else (result, *inputs)
    return call.op.rules[position](upstream, *saved, **call.params)


def has_local_derivative(trace: TraceData, call: Call) -> bool:
    """With no rule to ask, it is share / upstream, which an upstream of 0 hides."""
    if call.op.rules is not None or call.op.plays("copy"):
        return True
    upstream = np.asarray(trace.gradients[call.outputs[0]])
    return call.op.pattern == "cellwise" and bool((np.isfinite(upstream) & (upstream != 0)).all())


@np.errstate(all="ignore")
def local_derivative(trace: TraceData, share: Share) -> Array:
    """What upstream was multiplied by, in an op that works cell by cell or reduces."""
    call = trace.sender(share)
    result = np.asarray(trace.values[call.outputs[0]].data)
    if call.op.plays("copy"):
        return np.ones_like(result, share.raw.dtype)
    if call.op.rules is None:
        return np.asarray(dense(share.raw)) / trace.gradients[call.outputs[0]]
    ones = np.broadcast_to(np.ones((), result.dtype), result.shape)
    return run_rule(call, share.position, ones, result, operands(trace, call))


def provenance(trace: TraceData, call: Call, position: int) -> list[Array]:
    """For an op that moves cells: where in one input each cell of each output came from.

    The answer is that cell's flat index, or -1. It comes from moving the indices themselves.
    """
    marked = [
        array if call.op.input_name(at) in call.op.selectors else np.zeros(array.shape, np.int32)
        for at, array in enumerate(operands(trace, call))
    ]
    source = marked[position]
    marked[position] = np.arange(1, source.size + 1, dtype=np.int32).reshape(source.shape)
    return [np.asarray(output) - 1 for output in run_kernel(call, marked)]
