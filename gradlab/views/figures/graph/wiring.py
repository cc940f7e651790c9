"""Wires as strokes: what several share is drawn once, with a dot where they part.

Where two only cross, the level one is broken to let the upright one pass.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gradlab.views.figures.shapes import Point
from gradlab.views.graph.boxes import Box

_HALF_A_BREAK = 0.22


class Use(NamedTuple):
    """What a wire carries, and to which box. With no reader, it is the loose end of `maker`."""

    values: Sequence[int]
    reader: Box | None
    position: int | None = None
    maker: Box | None = None


class Wire(NamedTuple):
    points: Sequence[Point]
    uses: Sequence[Use]
    has_head: bool


class Stroke(NamedTuple):
    points: tuple[Point, ...]
    uses: Sequence[Use]
    has_head: bool
    ends_at_a_joint: bool


def strokes_of(wires: Sequence[Wire]) -> list[Stroke]:
    """Wires that begin at one point are one net, and have every joint among their points."""
    whole = list(_shared(wires))
    uprights = [
        (x, min(y, to_y), max(y, to_y))
        for stroke in whole
        for (x, y), (to_x, to_y) in itertools.pairwise(stroke.points)
        if x == to_x
    ]
    return [piece for stroke in whole for piece in _broken(stroke, uprights)]


def _shared(wires: Sequence[Wire]) -> Iterator[Stroke]:
    waiting = [(group, 0) for group in _by_next_stretch(wires, 0)]
    while waiting:
        group, start = waiting.pop()
        stop = start + 1
        while len(onward := _by_next_stretch(group, stop)) == 1:
            stop += 1
        waiting += [(each, stop) for each in onward]
        points = _straightened(group[0].points[start : stop + 1])
        uses = [use for wire in group for use in wire.uses]
        yield Stroke(points, uses, group[0].has_head and not onward, bool(onward))


def _by_next_stretch(wires: Sequence[Wire], at: int) -> list[list[Wire]]:
    groups = defaultdict(list)
    for wire in (each for each in wires if len(each.points) > at + 1):
        groups[wire.points[at], wire.points[at + 1]].append(wire)
    return list(groups.values())


def _straightened(points: Sequence[Point]) -> tuple[Point, ...]:
    triples = zip(points, points[1:], points[2:], strict=False)
    corners = (
        at for before, at, after in triples if before[0] != after[0] and before[1] != after[1]
    )
    return (points[0], *corners, points[-1])


def _broken(stroke: Stroke, uprights: list[tuple[float, float, float]]) -> Iterator[Stroke]:
    points = [stroke.points[0]]
    for (x, y), end in itertools.pairwise(stroke.points):
        left, right = sorted((x, end[0]))
        crossed = [at for at, top, bottom in uprights if left < at < right and top < y < bottom]
        half = _HALF_A_BREAK if x < end[0] else -_HALF_A_BREAK
        for at in sorted(crossed, reverse=half < 0):
            yield Stroke((*points, (at - half, y)), stroke.uses, False, False)
            points = [(at + half, y)]
        points.append(end)
    yield stroke._replace(points=tuple(points))
