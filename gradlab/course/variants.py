"""The same program with other small whole numbers in it."""

from collections.abc import Iterator
from operator import le
from typing import NamedTuple

import numpy as np

from gradlab.analysis.what_if import inputs_of, with_input
from gradlab.arrays import dense
from gradlab.course.blocks.program import Program
from gradlab.course.input_roles import Role, input_roles
from gradlab.errors import GradlabError
from gradlab.record.expression.program import trace_expression
from gradlab.trace.data import TraceData

_TRIES = 200
_SATURATING_ROLES = ("squash", "takes scores", "softplus", "gelu")


def free_inputs(trace: TraceData, everything: bool) -> dict[str, np.ndarray]:
    """The inputs that are plain whole numbers; or with `everything`, fractions too."""
    roles = input_roles(trace)
    free = {}
    for name, x in inputs_of(trace).items():
        data = np.asarray(trace.values[x].data)
        is_plain = roles.get(x) in (Role.NUMBER, Role.CHANCE) and data.any()
        if is_plain and (everything or (data == np.round(data)).all()):
            free[name] = data
    return free


def renumbered(program: Program, rng: np.random.Generator) -> Iterator[Program]:
    """Candidates, for the caller to pick from. There are none for a Python block.

    A vector may be shuffled. Otherwise zeros and signs stay, since a lesson's point often rests on
    them, and so do large numbers and fractions. No candidate has more zeros in a share than the
    program has, since a forgotten share would then go unnoticed.
    """
    trace = program.trace
    free = free_inputs(trace, everything=False)
    if not free or not trace.recipe:
        return
    for attempt in range(_TRIES):
        recipe = trace.recipe
        for name, data in free.items():
            drawn = _redrawn(data, rng)
            if attempt % 2 and data.ndim:  # The lesson's own numbers, shuffled, often stay as tidy.
                drawn = rng.permuted(data, axis=-1)
            recipe = with_input(recipe, name, drawn) or recipe
        try:
            other = trace_expression(**recipe._asdict())
        except GradlabError:
            continue
        if _character(other) == _character(trace) and all(map(le, _zeros(other), _zeros(trace))):
            yield program.with_variables({}, other)


def _redrawn(data: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    is_small = abs(data) < 10
    largest = max(int(abs(data).max(initial=0, where=is_small)), 5)
    sizes = rng.integers(2 if data.size == 1 else 1, largest + 1, data.shape)
    return np.where(is_small, np.sign(data) * sizes, data).astype(data.dtype)


def _zeros(trace: TraceData) -> list[int]:
    arrays = [*(dense(share.raw) for share in trace.shares), *trace.gradients.values()]
    return [int(np.count_nonzero(each == 0)) for each in arrays]


def _character(trace: TraceData) -> list[object]:
    """What a page's words may rest on: which gates are open, which cells tie, and any NaN."""
    gates = {at: call for at, call in enumerate(trace.calls) if call.op.plays("router")}
    arrays = [trace.values[x].data for call in gates.values() for x in call.inputs]
    shares = [dense(share.raw) for share in trace.shares if share.call in gates]
    everything = [*(value.data for value in trace.values), *trace.gradients.values()]
    return [
        len(np.unique(np.concatenate([*map(np.ravel, arrays), []]))),
        [(np.asarray(share) == 0).tolist() for share in shares],
        sum(int((~np.isfinite(each)).sum()) for each in everything if each.dtype.kind == "f"),
    ]


def worked_cells(trace: TraceData) -> np.ndarray:
    """Every number that a learner would have to work out."""
    made = [value.data for value in trace.values if value.producer is not None]
    arrays = [np.ravel(each).astype(float) for each in (*made, *trace.gradients.values())]
    return np.concatenate([*arrays, np.zeros(0)])


class Hardness(NamedTuple):
    """`extremity` says how far out on a flat tail it is, where a calculator loses its digits."""

    extremity: int
    too_long: int
    too_large: int


def hard_numbers(program: Program) -> Hardness:
    """How hard those numbers are to work out in the head."""
    trace = program.trace
    sizes = abs(np.nan_to_num(worked_cells(trace), nan=0, posinf=0, neginf=0))
    saturating = [call for call in trace.calls if call.op.plays(*_SATURATING_ROLES)]
    squashed = [trace.values[call.inputs[0]].data for call in saturating]
    millionths = -np.log10(sizes.min(initial=1, where=sizes > 0)) // 6
    tens = [np.nan_to_num(abs(each)).max(initial=0) // 10 for each in squashed]
    return Hardness(
        int(max([millionths, *tens])),
        int(np.count_nonzero(~np.isclose(sizes, np.round(sizes, 2), rtol=1e-12, atol=0))),
        int((sizes > 150).sum() + 2 * (sizes > 1000).sum()),
    )
