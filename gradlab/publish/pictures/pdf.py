"""Canvases as the pages of a PDF, with real text and real lines."""

from collections.abc import Iterable, Mapping
from typing import BinaryIO

from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

from gradlab.publish.pictures.figures import styled
from gradlab.publish.pictures.fonts import ADVANCE, font_for, lacking_in
from gradlab.publish.pictures.plates import Plate
from gradlab.publish.pictures.terminal_shapes import (
    Ink,
    Patch,
    Pixels,
    Point,
    Stroke,
    Word,
    shapes_in,
)
from gradlab.views.drawing.canvas import Canvas

_POINTS_PER_INCH = 72


def write_pdf(
    file: BinaryIO,
    canvases: Iterable[Canvas],
    inks: Mapping[str, Ink],
    paper: tuple[float, float] | None = None,
) -> set[str]:
    """Each canvas is centred on `paper`, in inches, or else has a page just large enough.

    It returns the letters that no font has.
    """
    lacking: set[str] = set()
    metadata = {"Creator": "gradlab", "CreationDate": None}
    with styled("light", 10), PdfPages(file, metadata=metadata) as pages:
        for canvas in canvases:
            pages.savefig(_figure(canvas, inks, paper), facecolor=inks["text"].paper)
            lacking |= lacking_in(canvas)
    return lacking


def _rectangles(shape: Patch | Pixels, y: int) -> list[list[Point]]:
    if isinstance(shape, Patch):
        return [_rectangle(shape.x, y, shape.width, 1)]
    return [_rectangle(x, y + half / 2, width, 0.5) for x, half, width in shape.runs]


def _rectangle(x: float, y: float, width: float, height: float) -> list[Point]:
    return [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]


def _figure(canvas: Canvas, inks: Mapping[str, Ink], paper: tuple[float, float] | None) -> Figure:
    margin = 6 if paper else 1
    across = canvas.width + 2 * margin
    width, height = paper or (across / 8, (canvas.height + 1) / 4)
    cell = width * _POINTS_PER_INCH / across
    spare = height * _POINTS_PER_INCH / (2 * cell) - canvas.height
    figure = Figure(figsize=(width, height))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-margin, across - margin))
    axes.set_ylim(canvas.height + spare / 2, -spare / 2)
    axes.set_axis_off()
    if isinstance(canvas, Plate):
        axes.imshow(canvas.pixels, extent=canvas.extent, aspect="auto", interpolation="none")

    fills: list[tuple[list[Point], str]] = []
    lines: list[Stroke] = []
    for y in range(canvas.height):
        for shape in shapes_in(canvas, y):
            ink = inks[shape.role]
            if isinstance(shape, Patch | Pixels):
                fills += [(corners, ink.paper) for corners in _rectangles(shape, y)]
            elif isinstance(shape, Word):
                file, text = font_for(shape.text, ink.is_bold)
                font = FontProperties(fname=file, size=cell / ADVANCE)
                axes.text(shape.x, y + 0.79, text, color=ink.colour, fontproperties=font)
                if ink.is_struck:
                    through = [(shape.x, y + 0.55), (shape.x + shape.width, y + 0.55)]
                    lines.append(Stroke(shape.role, [*through], 0.08))
            elif shape.weight:
                lines.append(shape._replace(points=[(x, y + down) for x, down in shape.points]))
            else:
                fills.append(([(x, y + down) for x, down in shape.points], ink.colour))
    if fills:
        outlines, colours = zip(*fills, strict=True)
        axes.add_collection(PolyCollection(outlines, facecolors=colours, linewidths=0))
    if lines:
        collection = LineCollection(
            [each.points for each in lines],
            colors=[inks[each.role].colour for each in lines],
            linewidths=[each.weight * cell for each in lines],
            linestyles=[":" if each.is_dashed else "-" for each in lines],
        )
        axes.add_collection(collection)
    return figure
