"""The same problem with other numbers, picked to be worked by hand."""

import itertools
from collections.abc import Iterator

import numpy as np

from gradlab.course.program import Program
from gradlab.course.renumbering import renumbered
from gradlab.tracing.data import TraceData

MOST_OPS, MOST_BLANKS, LONGEST_AXIS = 16, 200, 6
_CANDIDATES = 24


def _cells(trace: TraceData) -> np.ndarray:
    arrays = [
        *(value.data for value in trace.values if value.producer is not None),
        *trace.gradients.values(),
    ]
    return np.concatenate([np.ravel(each).astype(float) for each in arrays] + [np.zeros(0)])


def fits_a_sheet(trace: TraceData) -> bool:
    return (
        trace.recipe is not None
        and 0 < len(trace.calls) <= MOST_OPS
        and all(each.data.dtype.kind in "fib" and each.data.ndim <= 2 for each in trace.values)
        and all(0 < length <= LONGEST_AXIS for each in trace.values for length in each.data.shape)
        and len(_cells(trace)) <= MOST_BLANKS
    )


def _toil(program: Program) -> int:
    """How many of its numbers are too long or too large to work out in the head."""
    cells = np.nan_to_num(_cells(program.trace), nan=1e9, posinf=1e9, neginf=1e9)
    is_long = abs(cells * 100 - np.round(cells * 100)) > 1e-3
    return int(2 * is_long.sum() + (abs(cells) > 150).sum() + 2 * (abs(cells) > 1000).sum())


def variants_of(program: Program, rng: np.random.Generator) -> Iterator[Program]:
    """Without end. None repeats until a round of tries finds no other."""
    used: set[bytes] = set()

    def rank(each: Program) -> tuple[bool, int]:
        return _cells(each.trace).tobytes() in used, _toil(each)

    while True:
        drawn = itertools.chain(renumbered(program, rng, everything=True), renumbered(program, rng))
        best = min(itertools.islice(drawn, _CANDIDATES), key=rank, default=program)
        used.add(_cells(best.trace).tobytes())
        yield best
