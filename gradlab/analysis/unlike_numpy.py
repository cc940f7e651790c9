"""Where the function of a `gl.record` may have done on Tensors what it would not do on arrays."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from gradlab.arrays import Array
from gradlab.engine.tensor.numpy_protocols import USE_THE_RESULT
from gradlab.trace.data import Call, Departure, Span, TraceData, source_of
from gradlab.trace.labels import label
from gradlab.trace.rows import column
from gradlab.trace.sketch import statistics_of

_IN_PLACE = re.compile(r"[^=<>!(]+[-+*/%@]=")


def departures(trace: TraceData) -> Iterator[Departure]:
    """Those that the engine noticed, and then those that only the whole pass shows."""
    if trace.departures is None:
        return
    yield from trace.departures
    arrays = column(trace.values, "data")
    is_in_place = functools.cache(_is_in_place)
    owners: dict[int, int] = {}  # For each view, the value whose memory it would share.
    views: dict[int, list[int]] = defaultdict(list)
    other_in_numpy: dict[int, Departure] = {}
    for call in (call for call in trace.calls if call.inputs):
        if other_in_numpy and call.to_result and call.params.get("dtype") != "bool":
            yield from (other_in_numpy[x] for x in call.inputs if x in other_in_numpy)
        owner = owners.get(call.inputs[0], call.inputs[0])
        if call.op.plays("view") and len(call.inputs) == 1:
            made = [y for y in call.outputs if arrays[y].ndim]
            owners.update(dict.fromkeys(made, owner))
            views[owner] += made
        elif arrays[call.inputs[0]].dtype.kind == "b" and _counts_past_one(arrays, call):
            what = f"{call.op.symbol} counts masks, where NumPy would give a mask"
            fix = "Write a | b, or np.dot(a, b)."
            other_in_numpy[call.outputs[0]] = Departure(what, fix, call.span)
        # One number is never changed in place: NumPy's scalars are as fixed as Tensors are.
        elif call.op.symbol and arrays[call.inputs[0]].ndim and is_in_place(call.span):
            for x in (owner, *views.pop(owner, ())):
                what = f"{label(trace, x)} stays as it was, where NumPy would change it"
                other_in_numpy[x] = Departure(what, USE_THE_RESULT, call.span)
    yield from (other_in_numpy[y] for y in trace.results if y in other_in_numpy)


def _counts_past_one(arrays: Sequence[Array], call: Call) -> bool:
    if not call.op.plays("logical") or any(arrays[x].dtype != bool for x in call.inputs):
        return False
    return statistics_of(arrays[call.outputs[0]]).high > 1


def _is_in_place(span: Span | None) -> bool:
    return bool(_IN_PLACE.match(source_of(span)))
