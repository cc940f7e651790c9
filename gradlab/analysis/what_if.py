"""What if one input cell were different? An expression is run again, and other ops are replayed."""

import re

import numpy as np

from gradlab.analysis.why import split_cell
from gradlab.arrays import Array
from gradlab.engine.tensor.devices import CPU, device
from gradlab.errors import InvalidValueError
from gradlab.record.expression.program import read_value, trace_expression
from gradlab.record.replay import replayed
from gradlab.trace.data import Recipe, TraceData
from gradlab.trace.labels import label
from gradlab.trace.limits import Limits
from gradlab.trace.probes import has_sketches
from gradlab.trace.sketch import KEEP_MORE, NotKeptError, only_sketched


def inputs_of(trace: TraceData) -> dict[str, int]:
    return {
        label(trace, number): number
        for number, value in enumerate(trace.values)
        if value.producer is None and not value.is_literal and value.data.dtype.kind == "f"
    }


def what_if(trace: TraceData, text: str) -> tuple[TraceData, str]:
    """The pass after an edit such as "b[1] = 5", or "b = [1, 2, 3]" for a whole input.

    With it comes a warning of where a replay is not what the program would have done, or ''.
    """
    if has_sketches(trace):
        raise NotKeptError(
            f"This pass cannot be run again. {only_sketched('its largest tensors')} {KEEP_MORE}"
        )
    place, equals, written = text.partition("=")
    shown = inputs_of(trace)
    known = shown | {trace.values[number].name: number for number in shown.values()}
    name, cell = (place.strip(), []) if place.strip() in known else split_cell(place)
    if not equals or name not in known or not trace.results:
        raise InvalidValueError(f"Write NAME[CELL] = NUMBER. The inputs are: {', '.join(shown)}.")
    data = np.array(trace.values[known[name]].data)
    new = read_value(name, written, Limits()).numpy()
    try:
        data[tuple(cell)] = new
    except (IndexError, ValueError):
        if cell or not (trace.recipe and with_input(trace.recipe, name, new)):
            problem = f"That does not fit {name}, whose shape is {data.shape}."
            raise InvalidValueError(problem) from None
        data = new
    if trace.recipe and (recipe := with_input(trace.recipe, name, data)):
        return trace_expression(**recipe._asdict()), ""
    with device(CPU):
        after = replayed(trace, {known[name]: data})
    return after, _warning(trace, after)


def with_input(recipe: Recipe, name: str, data: Array) -> Recipe | None:
    if name in recipe.inputs:
        return recipe._replace(inputs={**recipe.inputs, name: data})
    lines = recipe.text.split("\n")
    for at, line in enumerate(lines):
        if line.startswith(f"{name} = ") and data.size <= 100:
            cells = data.astype(str).astype(float).tolist()
            lines[at] = f"{name} = " + re.sub(r"\.0\b", "", str(cells))
            return recipe._replace(text="\n".join(lines))
    return None


def _warning(before: TraceData, after: TraceData) -> str:
    for value, _, span, taken in before.exits:
        old, new = (np.asarray(trace.values[value].data) for trace in (before, after))
        where = f"Line {span.line}" if span else "The script"
        if taken == "truth" and bool(old) != bool(new):
            return f"{where}: an `if` would now go the other way. These are still the old ops."
        if taken != "truth" and not np.array_equal(old, new, equal_nan=old.dtype.kind == "f"):
            name = label(before, value)
            return f"{where} took {name} off the tape; its uses keep the old value."
    return ""
