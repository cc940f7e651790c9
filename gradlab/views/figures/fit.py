"""What a model has learnt, as a figure: its decision boundary, or its fit to a number."""

import math
from collections.abc import Iterator

import numpy as np

from gradlab.arrays import Array
from gradlab.training.scoring import GRID_POINTS, extent
from gradlab.training.split import Split
from gradlab.views.drawing.theme import RUN_COLOURS
from gradlab.views.figures.shapes import Box, Figure, Line, Point, Shape, Tiles
from gradlab.views.training.fit import MOST_POINTS, range_of, within

_ACROSS, _DOWN = 18, 13
_RADIUS = 0.24
_WASHES = np.array([f"run{at}/22" for at in range(RUN_COLOURS)], dtype=object)
_FRAME = Box(0, 0, _ACROSS, _DOWN, edge="quiet")


def boundary(data: Split, classes: Array) -> Figure:
    """Each place is shaded by the class that the model gives it, under the held-out points."""
    inks = tuple(map(tuple, _WASHES[classes[::-1] % RUN_COLOURS].tolist()))
    xs, ys = map(within, data.held_out.x.T, extent(data))
    labels = (data.held_out.y % RUN_COLOURS).tolist()
    marks = [_mark(place, labels[at]) for at, place in _places(xs, ys)]
    shapes = (Tiles(0, 0, _ACROSS, _DOWN, inks), *marks, _FRAME)
    told = (
        "The model's class at each place, under the held-out points, with a shape for each class."
    )
    return Figure(_ACROSS, _DOWN, shapes, told)


def fit_to_a_number(data: Split, fit: Array) -> Figure:
    truth = data.held_out.y.ravel()
    ends = range_of(truth)
    if data.held_out.x.shape[1] == 1:
        dots = _places(within(data.held_out.x[:, 0], extent(data)[0]), within(truth, ends))
        along = np.linspace(0, _ACROSS, GRID_POINTS).tolist()
        heights = (_DOWN * (1 - np.clip(within(fit, ends), 0, 1))).tolist()
        line = Line(tuple(zip(along, heights, strict=True)), "value", 0.14)
        told = "The model's curve through the held-out points."
    else:
        dots = _places(within(truth, ends), within(fit, ends))
        line = Line(((0, _DOWN), (_ACROSS, 0)), "quiet", is_dashed=True)
        told = "A point on the diagonal is predicted exactly."
    shapes: list[Shape] = [_dot(place, "quiet") for _, place in dots]
    return Figure(_ACROSS, _DOWN, (*shapes, line, _FRAME), told)


def _places(xs: Array, ys: Array) -> Iterator[tuple[int, Point]]:
    """Of those that are in the frame, each with its row."""
    for at, (x, y) in enumerate(zip(xs[:MOST_POINTS].tolist(), ys.tolist(), strict=False)):
        if 0 <= x <= 1 and 0 <= y <= 1:
            yield at, (x * _ACROSS, (1 - y) * _DOWN)


def _dot(place: Point, ink: str) -> Box:
    x, y = place
    return Box(x - 0.8 * _RADIUS, y - 0.8 * _RADIUS, 1.6 * _RADIUS, 1.6 * _RADIUS, ink, "", _RADIUS)


def _mark(place: Point, label: int) -> Shape:
    """A dot, and then triangles and squares at several turns, and a pentagon."""
    if not label:
        return _dot(place, "run0")
    sides, turn = ((3, 0), (4, 45), (3, 180), (4, 0), (3, 90), (3, 270), (5, 0))[label - 1]
    angles = [math.radians(turn + 360 * at / sides) for at in range(sides + 1)]
    x, y = place
    corners = tuple((x + _RADIUS * math.sin(a), y - _RADIUS * math.cos(a)) for a in angles)
    return Line(corners, f"run{label}", 0.09)
