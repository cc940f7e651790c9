"""Trace files. docs/trace-files.md describes the format, which every later version must read."""

import math
import zipfile
import zlib
from pathlib import Path
from typing import Any

from gradlab.engine.dtypes import Array, as_dtype
from gradlab.engine.errors import GradlabError, InvalidValueError
from gradlab.engine.registry import OPS
from gradlab.engine.scatter import Scattered
from gradlab.engine.scopes import Scope
from gradlab.nn import losses  # noqa: F401  (It enters the losses in the registry.)
from gradlab.tracing.archive import Packer, read_archive, write_archive
from gradlab.tracing.data import (
    Call,
    Exit,
    Failure,
    PassSummary,
    Share,
    Source,
    Span,
    Target,
    TraceData,
    Update,
    Value,
)
from gradlab.tracing.disk import require_file
from gradlab.tracing.recorder import Limits

_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    MemoryError,
    OSError,
    AttributeError,
)
_NONSENSE = (ValueError, TypeError, LookupError, ArithmeticError)


def save(trace: TraceData, path: Path) -> None:
    packer, sources = Packer(), dict[Source, int]()

    def span(at: Span | None) -> Any:
        return at and [sources.setdefault(at.source, len(sources)), *at[1:]]

    def array(data: Array) -> Any:
        if isinstance(data, Scattered):
            return [array(data.values), _encoded(data.key), [*map(array, data.indices)], data.shape]
        return None if data is None else packer.number(data)

    def call(each: Call) -> Any:
        # The function behind a custom rule is code, so only its name and its shares are kept.
        params = {name: _encoded(value) for name, value in each.params.items() if name != "call"}
        return [each.op.name, each.inputs, each.outputs, params, span(each.span), *each[5:]]

    document = {
        "title": trace.title,
        "values": [[name, array(data), *rest] for name, data, *rest in trace.values],
        "calls": [call(each) for each in trace.calls],
        "results": trace.results,
        "targets": [
            [name, versions, array(gradient)] for name, versions, gradient in trace.targets
        ],
        "shares": [[*share[:3], array(share.raw), array(share.fitted)] for share in trace.shares],
        "gradients": [[number, array(data)] for number, data in trace.gradients.items()],
        "aliases": trace.aliases,
        "exits": [[value, how, span(at)] for value, how, at in trace.exits],
        "updates": [[u.name, *map(array, u[1:4]), span(u.span)] for u in trace.updates],
        "failure": trace.failure and [trace.failure.message, span(trace.failure.span)],
        "pass": trace.pass_number,
        "passes": trace.passes,
        "idle": trace.idle_variables,
    }
    document["sources"] = [[source.name, source.lines] for source in sources]
    write_archive(path, document, packer)


def load(path: Path, limits: Limits) -> TraceData:
    require_file(path)
    try:
        document, arrays = read_archive(path, limits.max_bytes)
        if len(document["calls"]) > limits.max_ops:
            raise limits.too_many_ops()
        trace = _decoded_trace(document, arrays)
        _check(trace)
    except GradlabError:
        raise
    except (*_DAMAGE, *_NONSENSE) as error:
        raise InvalidValueError(
            f"{path.name} is cut short, altered or not a trace file ({error}).\n"
            "Save it again with trace.save, or get a fresh copy."
        ) from None
    return trace


def _decoded_trace(document: dict[str, Any], arrays: list[Array]) -> TraceData:
    sources = [Source(str(name), [*map(str, lines)]) for name, lines in document["sources"]]

    def span(at: Any) -> Span | None:
        return Span(sources[at[0]], *map(int, at[1:])) if at else None

    def array(at: Any) -> Array:
        if isinstance(at, list):
            values, key, indices, shape = (
                arrays[at[0]],
                _decoded(at[1]),
                [*map(array, at[2])],
                at[3],
            )
            return Scattered(values, key, indices, tuple(shape), values.dtype)
        return None if at is None else arrays[at]

    def call(
        name: str,
        inputs: Any,
        outputs: Any,
        params: Any,
        at: Any,
        scopes: Any,
        carries: Any,
        *marks: bool,
    ) -> Call:
        params = {key: _decoded(value) for key, value in params.items()}
        scopes = tuple(Scope(str(label), serial) for label, serial in scopes)
        return Call(
            OPS[name],
            tuple(inputs),
            tuple(outputs),
            params,
            span(at),
            scopes,
            tuple(carries),
            *marks,
        )

    failure = document["failure"]
    return TraceData(
        str(document["title"]),
        [Value(str(name), array(at), *rest) for name, at, *rest in document["values"]],
        [call(*each) for each in document["calls"]],
        results=document["results"],
        targets=[Target(str(name), tuple(own), array(at)) for name, own, at in document["targets"]],
        shares=[
            Share(x, by, at, array(raw), array(fit)) for x, by, at, raw, fit in document["shares"]
        ],
        gradients={number: array(at) for number, at in document["gradients"]},
        aliases=document["aliases"],
        exits=[Exit(value, str(how), span(at)) for value, how, at in document["exits"]],
        updates=[
            Update(str(name), array(a), array(b), array(g), span(at))
            for name, a, b, g, at in document["updates"]
        ],
        failure=Failure(str(failure[0]), span(failure[1])) if failure else None,
        idle_variables=[*map(str, document.get("idle", ()))],
        pass_number=int(document["pass"]),
        passes=[PassSummary(float(loss), tuple(norms)) for loss, norms in document["passes"]],
    )


def _check(trace: TraceData) -> None:
    """The checksums catch damage. This catches parts that were written not to fit together."""
    values = trace.values
    fits = [as_dtype(value.data.dtype).kind == value.data.dtype.kind for value in values]
    fits += [values[number].data.shape == data.shape for number, data in trace.gradients.items()]
    fits += [values[share.value].data.shape == share.fitted.shape for share in trace.shares]
    fits += [
        trace.calls[s.call].inputs[s.position] == s.value
        for s in trace.shares
        if s.call is not None
    ]
    fits += [
        0 <= x < len(values)
        for group in (trace.results, *(t.versions for t in trace.targets))
        for x in group
    ]
    for number, call in enumerate(trace.calls):
        fits += [values[y].producer == number for y in call.outputs]
        shapes = [values[x].data.shape for x in call.inputs]
        # Replaying an op must not make more than the file itself holds.
        if call.op.result_shape and call.op.name != "index":
            fits.append(
                call.op.result_shape(*shapes, **call.params) == values[call.outputs[0]].data.shape
            )
        elif "shape" in call.params:
            fits.append(math.prod(call.params["shape"]) == values[call.outputs[0]].data.size)
    if not all(fits) or not (trace.results or trace.failure):
        raise ValueError("its parts do not fit together")


def _encoded(param: Any) -> Any:
    if isinstance(param, slice):
        return {"slice": [param.start, param.stop, param.step]}
    if isinstance(param, tuple):
        return [_encoded(part) for part in param]
    return {"ellipsis": True} if param is Ellipsis else param


def _decoded(param: Any) -> Any:
    if isinstance(param, dict):
        return slice(*param["slice"]) if "slice" in param else Ellipsis
    return tuple(map(_decoded, param)) if isinstance(param, list) else param
