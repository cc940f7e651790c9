"""A figure as SVG."""

import base64
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from html import escape

from gradlab.system.disk import bundled
from gradlab.views.drawing.theme import PALETTES, Palette, high_contrast, mix
from gradlab.views.figures.lettering import width
from gradlab.views.figures.shapes import (
    DROP,
    HEAD_LENGTH,
    SCRIPT_SIZE,
    Box,
    Face,
    Figure,
    Line,
    Point,
    Shape,
    Text,
    Tiles,
)

# Units to an em. Browsers set very small type badly, however much it is enlarged.
EM = 16
# From an ink to a colour.
Paint = Callable[[str], str]

# Times is narrower, so a program that ignores the fonts in the file still sets no label too wide.
_TEXT = "'New Computer Modern','Times New Roman',serif"
_FACES: dict[Face, str] = {
    "roman": "",
    "other": "",
    "italic": ' font-style="italic"',
    "bold": ' font-weight="bold"',
    "symbol": " font-family=\"'New Computer Modern Math','Cambria Math',serif\"",
    "code": " font-family=\"'DejaVu Sans Mono',Menlo,Consolas,monospace\"",
}
_FONTS: dict[Face, str] = {
    "roman": "font-family:'New Computer Modern'",
    "italic": "font-family:'New Computer Modern';font-style:italic",
    "bold": "font-family:'New Computer Modern';font-weight:bold",
    "symbol": "font-family:'New Computer Modern Math'",
}
_BEHIND = {"start": 0.0, "middle": 0.5, "end": 1.0}
_RISE = {-1: -0.18, 0: 0.0, 1: 0.38}
# What the outermost element sets for all within it.
_ROOT = f'font-family="{_TEXT}" fill="none" stroke-linejoin="round" xml:space="preserve"'


def palette_of(colours: str, presenting: bool = False) -> Palette:
    """A light picture is for white paper."""
    palette = high_contrast(colours) if presenting else PALETTES[colours]
    return palette._replace(paper="#ffffff") if colours == "light" else palette


@cache
def paint_of(palette: Palette) -> Paint:
    @cache
    def paint(ink: str) -> str:
        name, _, percent = ink.partition("/")
        colour: str = name if name.startswith("#") else getattr(palette, name)
        return mix(palette.paper, colour, int(percent) / 100) if percent else colour

    return paint


def as_variables(ink: str) -> str:
    """The paint for a page, whose style sheet names each colour of its theme."""
    name, _, percent = ink.partition("/")
    colour = name if name.startswith("#") else f"var(--{name})"
    return f"color-mix(in srgb,{colour} {percent}%,var(--paper))" if percent else colour


def page_style() -> str:
    """For the SVG elements of the class `drawn`."""
    fonts = _font_rules(["roman", "italic", "symbol"])
    look = f"font-family:{_TEXT};fill:none;stroke-linejoin:round"
    return f"{fonts}.drawn{{{look}}}.drawn text{{white-space:pre}}"


def _font_rules(faces: Iterable[Face]) -> str:
    """CSS that carries the fonts themselves."""
    rules = []
    for face in sorted(_FONTS.keys() & faces):
        font = base64.b64encode((bundled("assets") / "fonts" / f"{face}.woff2").read_bytes())
        rules.append(
            f"@font-face{{{_FONTS[face]};src:url(data:font/woff2;base64,{font.decode()})}}"
        )
    return "".join(rules)


def svg_document(figure: Figure, palette: Palette, *, stands_alone: bool = False) -> str:
    """An em is `EM` units. One that `stands_alone` has its own paper, and carries its fonts."""
    across, down = _n(max(figure.width, 0.1)), _n(max(figure.height, 0.1))
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{across}" height="{down}" '
        f'viewBox="0 0 {across} {down}" role="img" {_ROOT}>',
        f"<desc>{escape(figure.description)}</desc>",
    ]
    if stands_alone:
        faces = {run.face for each in figure.shapes if isinstance(each, Text) for run in each.runs}
        lines.append(f"<style>{_font_rules(faces)}</style>")
        lines.append(f'<rect width="{across}" height="{down}" fill="{palette.paper}"/>')
    lines += [element(shape, paint_of(palette)) for shape in figure.shapes]
    return "\n".join([*lines, "</svg>\n"])


def element(shape: Shape, paint: Paint) -> str:
    if isinstance(shape, Text):
        return _text(shape, paint)
    if isinstance(shape, Line):
        return _line(shape, paint)
    return _box(shape, paint) if isinstance(shape, Box) else _tiles(shape, paint)


@lru_cache(maxsize=4096)
def _n(ems: float) -> str:
    return f"{ems * EM:.2f}".rstrip("0").rstrip(".")


def _at(point: Point) -> str:
    return f"{_n(point[0])} {_n(point[1])}"


def _text(text: Text, paint: Paint) -> str:
    """typst sets a whole element in one font if a face lacks any of its letters, so they part."""
    groups = itertools.groupby(text.runs, lambda run: run.face in ("symbol", "other") and run)
    stretches = [tuple(runs) for _, runs in groups]
    if len(stretches) == 1:
        return _stretch(text, paint)
    x = text.x - width(text.runs, text.size) * _BEHIND[text.anchor]
    elements = []
    for runs in stretches:
        elements.append(_stretch(text._replace(x=x, runs=runs, anchor="start"), paint))
        x += width(runs, text.size)
    return "".join(elements)


def _stretch(text: Text, paint: Paint) -> str:
    spans = []
    level = 0
    for run in text.runs:
        look = _FACES[run.face]
        if run.level != level:
            look += f' dy="{_n((_RISE[level] - _RISE[run.level]) * text.size)}"'
            level = run.level
        if level:
            look += f' font-size="{_n(text.size * SCRIPT_SIZE)}"'
        if run.ink:
            look += f' fill="{paint(run.ink)}"'
        letters = escape(run.text, quote=False)
        spans.append(f"<tspan{look}>{letters}</tspan>" if look else letters)
    anchor = "" if text.anchor == "start" else f' text-anchor="{text.anchor}"'
    place = f'x="{_n(text.x)}" y="{_n(text.y + DROP * text.size)}"{anchor}'
    look = f'font-size="{_n(text.size)}" fill="{paint(text.ink)}"'
    return f"<text {place} {look}>{''.join(spans)}</text>"


def _stroke(shape: Line | Box, colour: str) -> str:
    dashes = f' stroke-dasharray="{_n(4 * shape.weight)}"' if shape.is_dashed else ""
    return f' stroke="{colour}" stroke-width="{_n(shape.weight)}"{dashes}'


def _towards(start: Point, end: Point, length: float) -> Point:
    part = length / math.dist(start, end)
    return start[0] + (end[0] - start[0]) * part, start[1] + (end[1] - start[1]) * part


def _line(line: Line, paint: Paint) -> str:
    points = [point for point, _ in itertools.groupby(line.points)]
    if len(points) < 2:
        return ""
    head = ""
    if line.has_head:
        length = HEAD_LENGTH * (line.weight / 0.055) ** 0.5
        head = f'<path d="{_head(points[-1], points[-2], length)}" fill="{paint(line.ink)}"/>'
        # The line stops inside its head, or it would blunt the tip.
        last_leg = math.dist(*points[-2:])
        points[-1] = _towards(points[-1], points[-2], min(0.7 * length, 0.9 * last_leg))
    if not line.radius:
        return f'<path d="M{"L".join(map(_at, points))}"{_stroke(line, paint(line.ink))}/>{head}'
    path = f"M{_at(points[0])}"
    for before, corner, after in zip(points, points[1:], points[2:], strict=False):
        radius = min(line.radius, math.dist(before, corner) / 2, math.dist(corner, after) / 2)
        path += f"L{_at(_towards(corner, before, radius))}"
        path += f"Q{_at(corner)} {_at(_towards(corner, after, radius))}"
    return f'<path d="{path}L{_at(points[-1])}"{_stroke(line, paint(line.ink))}/>{head}'


def _head(tip: Point, behind: Point, length: float) -> str:
    x, y = _towards(tip, behind, length)
    aside_x, aside_y = 0.38 * (y - tip[1]), 0.38 * (tip[0] - x)
    notch = _towards(tip, behind, 0.76 * length)
    corners = [tip, (x + aside_x, y + aside_y), notch, (x - aside_x, y - aside_y)]
    return f"M{'L'.join(map(_at, corners))}Z"


def _box(box: Box, paint: Paint) -> str:
    look = f' rx="{_n(box.radius)}"' if box.radius else ""
    look += f' fill="{paint(box.fill)}"' if box.fill else ""
    look += _stroke(box, paint(box.edge)) if box.edge else ""
    size = f'width="{_n(box.width)}" height="{_n(box.height)}"'
    return f'<rect x="{_n(box.x)}" y="{_n(box.y)}" {size}{look}/>'


def _tiles(tiles: Tiles, paint: Paint) -> str:
    """One path for each ink. Each run of tiles is a line one tile thick, which takes few bytes."""
    runs = defaultdict(list)
    for y, row in enumerate(tiles.inks):
        x = 0
        for ink, run in itertools.groupby(row):
            length = len(list(run))
            runs[ink].append(f"M{x} {y}.5h{length}")
            x += length
    paths = "".join(f'<path d="{"".join(runs[ink])}" stroke="{paint(ink)}"/>' for ink in runs)
    scale = f"{tiles.width * EM / len(tiles.inks[0]):.4g} {tiles.height * EM / len(tiles.inks):.4g}"
    place = f'transform="translate({_at((tiles.x, tiles.y))}) scale({scale})"'
    return f'<g {place} shape-rendering="crispEdges">{paths}</g>'
