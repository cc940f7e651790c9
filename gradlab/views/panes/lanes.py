"""The lines beside the tape that show which op feeds which, in the manner of `git log --graph`."""

from collections.abc import Sequence
from typing import NamedTuple

from gradlab.tracing.data import TraceData

MOST_LANES = 6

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
        feeders = {
            number: {trace.values[x].producer for x in trace.calls[number].inputs}
            for number in calls
        }
        last_reader = {feeder: number for number in calls for feeder in feeders[number]}
        lane_of: dict[int | None, int] = {}
        self._rows: list[Row] = []
        busy = 0
        for number in calls:
            read = ended = 0
            for feeder in feeders[number] & lane_of.keys():
                read |= 1 << lane_of[feeder]
                if last_reader[feeder] == number:
                    ended |= 1 << lane_of.pop(feeder)
            busy &= ~ended
            free = ended or ~busy
            lane = min((free & -free).bit_length() - 1, MOST_LANES)
            if number in last_reader and lane < MOST_LANES:
                lane_of[number] = lane
                busy |= 1 << lane
            self._rows.append(Row(lane, read, busy))
        self.width = 2 * max((row.lane for row in self._rows), default=0) + 1

    def text(self, row: int, dot: str) -> str:
        lane, read, going_on = self._rows[row]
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
        going_on = self._rows[row].going_on
        return " ".join("│" if going_on >> at & 1 else " " for at in range((self.width + 1) // 2))
