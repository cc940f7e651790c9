"""A canvas as shapes to draw: its lines become real lines, so no font can leave gaps in them.

Lengths are in cells, which are half as wide as they are tall.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from rich.style import Style

from gradlab.views.drawing.canvas import Canvas
from gradlab.views.drawing.pixels import role_of, shades_of
from gradlab.views.drawing.theme import theme

Point = tuple[float, float]

_SIDES = {"u": (0.5, 0.0), "d": (0.5, 1.0), "l": (0.0, 0.5), "r": (1.0, 0.5), "c": (0.5, 0.5)}
# Each stroke goes from side to side, and through the centre if it has a c.
_LIGHT = {"─": "lr", "│": "ud", "┌": "dcr", "┐": "dcl", "└": "ucr", "┘": "ucl", "┄": "lr"}
_JOINTS = {"├": "ud cr", "┤": "ud cl", "┬": "lr cd", "┴": "lr cu", "┼": "ud lr"}
_HEAVY = {"━": "lr", "┃": "ud", "┏": "dcr", "┓": "dcl", "┗": "ucr", "┛": "ucl"}
_ROUND = {"╭": "dr", "╮": "dl", "╰": "ur", "╯": "ul"}
_HEADS = {"▶": [(0.0, 0.27), (1.1, 0.5), (0.0, 0.73)], "◀": [(1.0, 0.27), (-0.1, 0.5), (1.0, 0.73)]}
_STRAIGHT = _LIGHT | _JOINTS | _HEAVY
DRAWN = {*_STRAIGHT, *_ROUND, *_HEADS}


class Ink(NamedTuple):
    colour: str
    paper: str
    is_bold: bool
    is_struck: bool


class Patch(NamedTuple):
    """The background of some cells."""

    role: str
    x: int
    width: int


class Pixels(NamedTuple):
    """Those of one shade in a row, each run as its x, its half (0 is the upper) and its width."""

    role: str
    runs: list[tuple[int, int, int]]


class Word(NamedTuple):
    role: str
    x: int
    width: int
    text: str


class Stroke(NamedTuple):
    """`weight` is the line's thickness in widths of a cell. At 0 the shape is filled."""

    role: str
    points: list[Point]
    weight: float
    is_dashed: bool = False


def _ink_of(style: Style) -> Ink:
    assert style.color
    assert style.bgcolor
    pair = [each.get_truecolor().hex for each in (style.color, style.bgcolor)]
    colour, paper = pair[::-1] if style.reverse else pair
    return Ink(colour, paper, bool(style.bold), bool(style.strike))


class _Inks(dict[str, Ink]):
    """As in a theme, the roles of pixels are not listed."""

    def __init__(self, styles: Mapping[str, Style]) -> None:
        super().__init__({role: _ink_of(style) for role, style in styles.items()})
        self._styles = styles

    def __missing__(self, role: str) -> Ink:
        return _ink_of(self._styles[role])


def inks(colours: str, presenting: bool = False) -> dict[str, Ink]:
    return _Inks(theme(colours, presenting))


def roles_drawn(role: str) -> list[str]:
    """A cell of two pixels is drawn as two shapes, each in one shade."""
    return [role_of(shade, shade) for shade in shades_of(role)] or [role]


def _pixels_in(roles: list[str]) -> Iterator[Pixels]:
    runs = defaultdict(list)
    for half in (0, 1):
        x = 0
        for shade, run in itertools.groupby(shades_of(role)[half : half + 1] for role in roles):
            width = len(list(run))
            if shade:
                runs[shade[0]].append((x, half, width))
            x += width
    return (Pixels(role_of(shade, shade), each) for shade, each in runs.items())


def strokes_of(sign: str, role: str, x: int = 0, count: int = 1) -> Iterator[Stroke]:
    """With a `count`, a level line that is that many cells long."""
    paths: list[list[Point]]
    if sign in _HEADS:
        paths = [_HEADS[sign]]
    elif sign in _ROUND:
        (_, end), (side, _) = (_SIDES[letter] for letter in _ROUND[sign])
        bend = [
            (0.5 + (side - 0.5) * t * t, 0.5 + (end - 0.5) * (1 - t) ** 2 / 2)
            for t in (0, 0.25, 0.5, 0.75, 1)
        ]
        paths = [[(0.5, end), *bend]]
    else:
        paths = [[_SIDES[letter] for letter in word] for word in _STRAIGHT[sign].split()]
    weight = 0 if sign in _HEADS else 0.26 if sign in _HEAVY else 0.13
    for path in paths:
        points = [(x + across * count, down) for across, down in path]
        yield Stroke(role, points, weight, is_dashed=sign == "┄")


def shapes_in(canvas: Canvas, y: int) -> Iterator[Patch | Pixels | Word | Stroke]:
    """One row, backgrounds first."""
    signs, roles = canvas.row_key(y)
    cells = [" " if shades_of(role) else sign for sign, role in zip(signs, roles, strict=True)]
    yield from _pixels_in(roles)
    for role, run in itertools.groupby(range(canvas.width), roles.__getitem__):
        if any(kind in role for kind in (".lit", ".heat", ".on")):
            xs = list(run)
            yield Patch(role, xs[0], len(xs))

    def kind(x: int) -> tuple[str, object]:
        """Letters join into a word, and a level line into a stroke. Other signs stand alone."""
        if cells[x] in (" ", "─", "━", "┄"):
            return roles[x], cells[x]
        if not cells[x]:  # The second half of a wide character.
            return roles[x], x - 1
        return roles[x], None if cells[x].isascii() else x

    for (role, _), run in itertools.groupby(range(canvas.width), kind):
        xs = list(run)
        if (first := cells[xs[0]]) in DRAWN:
            yield from strokes_of(first, role, xs[0], len(xs))
        elif first != " ":
            yield Word(role, xs[0], len(xs), "".join(cells[x] for x in xs))
