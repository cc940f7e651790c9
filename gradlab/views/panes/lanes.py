"""The lines beside the tape that show which op feeds which, in the manner of `git log --graph`."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gradlab.tracing.data import TraceData

MOST_LANES = 6
_SHORT_TAPE = 10_000

# By which of its four sides a cell connects to: up, down, left and right.
_JOINTS = {
    (True, True, False, False): "│",
    (True, True, False, True): "├",
    (True, True, True, False): "┤",
    (True, True, True, True): "┼",
    (True, False, False, True): "╰",
    (True, False, True, False): "╯",
    (True, False, True, True): "┴",
}


class Row(NamedTuple):
    """The lane of an op's own dot. The others are sets of lanes, one bit for each."""

    lane: int
    read: int
    going_on: int


class Lanes:
    """A result keeps a lane from the op that made it to the last that reads it.

    Results that find no free lane go undrawn, and their dots stand in a last column.
    """

    def __init__(self, trace: TraceData, calls: Sequence[int]) -> None:
        producers = [value.producer for value in trace.values]
        self._last_reader = {producers[x]: at for at in calls for x in trace.calls[at].inputs}
        self._rows: list[Row] = []
        self._more = self._each_row(trace, calls)
        widest = MOST_LANES
        if len(calls) <= _SHORT_TAPE:
            widest = max((self._row(at).lane for at in range(len(calls))), default=0)
        self.width = 2 * widest + 1

    def _each_row(self, trace: TraceData, calls: Sequence[int]) -> Iterator[Row]:
        lane_of: dict[int | None, int] = {}
        busy = 0
        for number in calls:
            read = ended = 0
            for feeder in {
                trace.values[x].producer for x in trace.calls[number].inputs
            } & lane_of.keys():
                read |= 1 << lane_of[feeder]
                if self._last_reader[feeder] == number:
                    ended |= 1 << lane_of.pop(feeder)
            busy &= ~ended
            free = ended or ~busy
            lane = min((free & -free).bit_length() - 1, MOST_LANES)
            if number in self._last_reader and lane < MOST_LANES:
                lane_of[number] = lane
                busy |= 1 << lane
            yield Row(lane, read, busy)

    def _row(self, row: int) -> Row:
        """Rows are worked out only as far down the tape as has been looked at."""
        self._rows += itertools.islice(self._more, max(row + 1 - len(self._rows), 0))
        return self._rows[row]

    def text(self, row: int, dot: str) -> str:
        lane, read, going_on = self._row(row)
        joined = [at for at in range(MOST_LANES + 1) if at == lane or read >> at & 1]
        first, last = joined[0], joined[-1]
        cells = []
        for at in range((self.width + 1) // 2):
            goes_on = bool(going_on >> at & 1)
            if at == lane:
                cells.append(dot)
            elif read >> at & 1:
                cells.append(_JOINTS[True, goes_on, at > first, at < last])
            else:
                cells.append("│" if goes_on else "─" if first < at < last else " ")
            cells.append("─" if first <= at < last else " ")
        return "".join(cells[:-1])

    def text_below(self, row: int) -> str:
        """The lanes that go on from this row to the next, for a tape drawn with room to spare."""
        going_on = self._row(row).going_on
        return " ".join("│" if going_on >> at & 1 else " " for at in range((self.width + 1) // 2))
