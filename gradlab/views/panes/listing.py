"""The rows of the tape: one for each op, under a heading for each scope that it opens."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from gradlab.engine.scopes import Scopes
from gradlab.tracing.collector import collector_paused
from gradlab.tracing.data import TraceData
from gradlab.views.folds import Folds, folded_depth
from gradlab.views.panes.lanes import Lanes


class Row(NamedTuple):
    """A heading belongs to the first call under it, and holds the depth of its scope."""

    call: int
    lane_row: int
    heading: int | None = None


class Listing:
    @collector_paused()
    def __init__(self, trace: TraceData, calls: Sequence[int], folds: Folds) -> None:
        self.lanes = Lanes(trace, calls)
        self.rows: list[Row] = []
        before: Scopes = ()
        for lane_row, number in enumerate(calls):
            scopes = trace.calls[number].scopes
            hidden_from = folded_depth(trace.calls[number], folds)
            scopes = scopes if hidden_from is None else scopes[: hidden_from + 1]
            if scopes != before:
                opened = [at for at in range(len(scopes)) if scopes[: at + 1] != before[: at + 1]]
                self.rows += [Row(number, lane_row, depth) for depth in opened]
            if hidden_from is None:
                self.rows.append(Row(number, lane_row))
            before = scopes

    def row_of(self, call: int) -> int:
        """The row of a call or, if it is not listed, of the last one before it."""
        return max(bisect_right(self.rows, call, key=lambda row: row.call) - 1, 0)
