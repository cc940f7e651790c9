"""Which programs make problems to work by hand, and which of a lesson's to set."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from gradlab.analysis.what_if import inputs_of
from gradlab.arrays import Array
from gradlab.course.blocks.program import run_block
from gradlab.course.format.lesson import Page
from gradlab.course.variants import worked_cells
from gradlab.publish.worksheets.difficulty import flaws_of
from gradlab.record.expression.program import IN_FLOAT32, trace_expression
from gradlab.record.expression.rounding import without_dust
from gradlab.record.replay import replayed
from gradlab.trace.data import TraceData
from gradlab.trace.description import OpDescription
from gradlab.trace.symbols import is_made_up, is_one, result_symbol
from gradlab.wording import number

MOST_OPS = 20
MOST_BLANKS = 200
LONGEST_AXIS = 6
_USUAL_PROBLEMS = 4
_MOST_USUAL_BLANKS = 48
_MOST_TYPED_DIGITS = 10
ROUNDED_TO = 4


def fits_a_sheet(trace: TraceData) -> bool:
    return (
        trace.recipe is not None
        and 0 < len(trace.calls) <= MOST_OPS
        and all(each.data.dtype.kind in "fib" and each.data.ndim <= 2 for each in trace.values)
        and all(0 < length <= LONGEST_AXIS for each in trace.values for length in each.data.shape)
        and len(worked_cells(trace)) <= MOST_BLANKS
    )


def for_paper(trace: TraceData) -> tuple[TraceData, list[str]]:
    """In float64, with plain names. The inputs that it lists were too long, and are rounded."""
    if trace.recipe and trace.title == IN_FLOAT32:
        trace = trace_expression(**trace.recipe._asdict(), on_paper=True)
    trace = _renamed(trace)
    (seed,) = trace.seeds
    too_long = {name: x for name, x in inputs_of(trace).items() if _is_long(trace.values[x].data)}
    if too_long or _is_long(seed.fitted):
        shorter = {x: _rounded(trace.values[x].data, ROUNDED_TO) for x in too_long.values()}
        dy = _rounded(seed.fitted, ROUNDED_TO) if _is_long(seed.fitted) else None
        trace = without_dust(replayed(trace, shorter, dy))
    return trace, [*too_long]


def _renamed(trace: TraceData) -> TraceData:
    """A loss with no name is L, and the second value that is called h is h₂."""
    (seed,) = trace.seeds
    names = [value.name for value in trace.values]
    if is_one(seed) and is_made_up(trace, seed.value):
        names[seed.value] = result_symbol(trace)
    for x, name in enumerate(names):
        numbered = re.sub(r"(?<=\D)#", "", name)
        names[x] = name if numbered in names else numbered
    values = [value._replace(name=name) for value, name in zip(trace.values, names, strict=True)]
    return replace(trace, values=values)


def _is_long(data: Array) -> bool:
    """As 1/3 is, or a random number."""
    return not np.allclose(data, _rounded(data, _MOST_TYPED_DIGITS), 1e-14, 0, equal_nan=True)


def _rounded(data: Array, digits: int) -> Array:
    return np.reshape([float(number(cell, digits)) for cell in np.ravel(data)], np.shape(data))


def problems_on(pages: dict[int, Page]) -> dict[int, TraceData]:
    """By page number. A program that differs from an earlier one only in its numbers is left out.

    So is one that is there to show a NaN.
    """
    problems: dict[Hashable, tuple[int, TraceData]] = {}
    for at, page in pages.items():
        is_an_expression = page.program and "python" not in page.program.flags.lower().split()[:1]
        trace = run_block(page.program).trace if page.program and is_an_expression else None
        if trace and fits_a_sheet(trace) and not flaws_of(trace).not_finite:
            problems.setdefault(_wiring(trace), (at, trace))
    return dict(problems.values())


def _wiring(trace: TraceData) -> Hashable:
    order = list(dict.fromkeys(x for call in trace.calls for x in (*call.inputs, *call.outputs)))
    ops = [(call.op, str(call.params), *map(order.index, call.inputs)) for call in trace.calls]
    return (*ops, *(trace.values[x].data.ndim for x in order))


def usual_choice(problems: dict[int, TraceData]) -> dict[int, TraceData]:
    """One from each stretch of the lesson: that with the most rules that are not yet set."""
    chosen: dict[int, TraceData] = {}

    def worth(page: int) -> tuple[int, int, int]:
        trace = problems[page]
        is_short = len(worked_cells(trace)) <= _MOST_USUAL_BLANKS
        new_rules = _rules_in(trace).difference(*map(_rules_in, chosen.values()))
        return is_short, len(new_rules), len(trace.shares)

    for stretch in _stretches([*problems]):
        page = max(stretch, key=worth)
        chosen[page] = problems[page]
    return chosen


def usual_questions(pages: Sequence[int]) -> list[int]:
    """The last of each stretch, since a lesson's questions build up."""
    return [stretch[-1] for stretch in _stretches(pages)]


def _stretches(pages: Sequence[int]) -> list[list[int]]:
    return [each.tolist() for each in np.array_split(pages, _USUAL_PROBLEMS) if each.size]


def _rules_in(trace: TraceData) -> set[OpDescription]:
    return {call.op for call in trace.calls if call.kept}
