"""The loss of each run against the pass, as a figure that is quick to make."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from gradlab.arrays import Array
from gradlab.training.history import History
from gradlab.views.figures.animation import Animation, Pickable
from gradlab.views.figures.lettering import plain, width
from gradlab.views.figures.shapes import Box, Figure, Line, Point, Shape, Text
from gradlab.views.training.axes import Axis
from gradlab.views.training.curves import curve_colour
from gradlab.wording import number

_BANDS = 70  # Across the whole chart. Each keeps the lowest and the highest point of a curve.
_BADGE = 1.25
_LEFT, _RIGHT, _TOP, _BELOW = 3.2, 1.9, 0.8, 2.7
_EMS_A_TICK = (5, 2.4)


def loss_chart(
    histories: Sequence[History],
    axis: Axis,
    passes: int,
    room: Point,
    chosen: int = 0,
    cursor: int | None = None,
) -> Animation:
    """Each curve ends in its number, so that colour is not the only signal. Held-out is dashed."""
    chart = _Chart(axis, passes, room)
    shapes = [*chart.axes(cursor)]
    ends = []
    for at, history in sorted(enumerate(histories), key=lambda run: run[0] == chosen):
        weight = 0.15 if at == chosen else 0.09
        scored = [score.pass_number for score in history.scores]
        for points in chart.stretches(scored, [score.loss for score in history.scores]):
            shapes.append(Line(points, f"run{at}", 0.08, is_dashed=True))
        for turn, curve in enumerate(history.curves):
            colour = curve_colour(at, turn, len(histories))
            stretches = chart.stretches(curve.passes, curve.losses)
            shapes += [Line(points, f"run{colour}", weight) for points in stretches]
            ends.append((stretches[-1][-1] if stretches else (chart.plot.x, _TOP), colour))
        shapes += [chart.change_of_rate(each, f"run{at}") for each in history.rates]
    if len(ends) > 1:
        shapes += chart.badges(ends)
    scale = "log" if axis.is_log else "linear"
    figure = Figure(*room, tuple(shapes), f"Over {passes:,} passes, on a {scale} scale.")
    picked = Pickable(chart.plot, (1,), columns=passes, across=(1,))
    return Animation.of(figure)._replace(pickable=[picked])


class _Chart:
    def __init__(self, axis: Axis, passes: int, room: Point) -> None:
        self._axis = axis
        self._passes = passes
        down = room[1] - _TOP - _BELOW
        ticks = axis.ticks(max(int(down / _EMS_A_TICK[1]), 3) + 1)
        self._labels = {tick: plain(number(tick, 3).replace("-", "−")) for tick in ticks}
        left = max(_LEFT, 0.5 + max(map(width, self._labels.values())))
        self.plot = Box(left, _TOP, room[0] - left - _RIGHT, down)
        self._bottom = _TOP + down

    def _x(self, numbers: Array | float) -> Array:
        along = np.minimum((np.asarray(numbers) - 1) / max(self._passes - 1, 1), 1)
        return self.plot.x + self.plot.width * along

    def axes(self, cursor: int | None) -> Iterator[Shape]:
        left, right, bottom = self.plot.x, self.plot.x + self.plot.width, self._bottom
        for tick, label in self._labels.items():
            y = bottom - self.plot.height * float(self._axis.heights(np.array(tick)))
            yield Line(((left, y), (right, y)), "text/14")
            yield Text(left - 0.4, y, label, "quiet", anchor="end")
        most = min(int(self.plot.width / _EMS_A_TICK[0]) + 1, self._passes) + 1
        for tick in Axis(0, max(self._passes, 2), is_log=False).ticks(most):
            if tick == int(tick):
                x = float(self._x(max(tick, 1)))
                yield Line(((x, bottom), (x, bottom + 0.3)), "quiet")
                yield Text(x, bottom + 1, plain(f"{max(tick, 1):,.0f}"), "quiet", anchor="middle")
        yield Line(((left, _TOP), (left, bottom), (right, bottom)), "quiet")
        yield Text((left + right) / 2, bottom + 2.1, plain("pass"), "quiet", anchor="middle")
        if cursor:
            x = float(self._x(cursor))
            yield Line(((x, _TOP), (x, bottom)), "text", 0.08)

    def stretches(self, numbers: Sequence[int], losses: Sequence[float]) -> list[tuple[Point, ...]]:
        """A curve ends at the edge where it leaves the chart, and breaks where it is no number."""
        if not losses:
            return []
        heights = self._axis.heights(np.array(losses))
        is_inside = np.pad((heights >= 0) & (heights <= 1), 1)
        is_shown = (is_inside[:-2] | is_inside[1:-1] | is_inside[2:]) & ~np.isnan(heights)
        kept = _extremes(heights, max(self._passes // _BANDS, 1))
        xs = self._x(np.array(numbers)[kept])
        ys = self._bottom - self.plot.height * np.clip(heights[kept], 0, 1)
        points = zip(is_shown[kept].tolist(), xs.tolist(), ys.tolist(), strict=True)
        groups = itertools.groupby(points, lambda point: point[0])
        return [tuple((x, y) for _, x, y in own) for shown, own in groups if shown]

    def change_of_rate(self, pass_number: int, ink: str) -> Line:
        x = float(self._x(pass_number))
        return Line(((x, self._bottom), (x, self._bottom - 0.8)), ink, 0.1, has_head=True)

    def badges(self, ends: Sequence[tuple[Point, int]]) -> Iterator[Shape]:
        """From the lowest up, each gives way to those that it would cover."""
        placed: list[Point] = []
        for (x, end), colour in sorted(ends, key=lambda each: -each[0][1]):
            y = min(end, self._bottom - _BADGE / 2)
            for other_x, other_y in sorted(placed, key=lambda each: -each[1]):
                if abs(other_x - x) < _BADGE and abs(other_y - y) < _BADGE:
                    y = other_y - _BADGE
            if y < _BADGE / 2:  # There is no room above, so it goes below them all.
                y = _BADGE + max((b for a, b in placed if abs(a - x) < _BADGE), default=0)
            placed.append((x, y))
            ink = f"run{colour}"
            yield Line(((x, end), (x + 0.5, y)), ink)
            yield Box(x + 0.5, y - _BADGE / 2, _BADGE, _BADGE, "paper", ink, _BADGE / 2, 0.12)
            yield Text(x + 0.5 + _BADGE / 2, y, plain(str(colour + 1)), anchor="middle")


def _extremes(heights: Array, band: int) -> Array:
    """The places of the ends, and of each band's lowest and highest, so no spike is lost."""
    bands = np.pad(heights, (0, -len(heights) % band), "edge").reshape(-1, band)
    starts = band * np.arange(len(bands))
    ends = [0, len(heights) - 1]
    for missing, choose in ((np.inf, np.argmin), (-np.inf, np.argmax)):
        ends += (starts + choose(np.where(np.isnan(bands), missing, bands), axis=1)).tolist()
    return np.array(sorted(set(ends)))
