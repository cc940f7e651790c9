"""A figure as SVG for a page. CSS plays it, by the times that its parts carry."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from operator import attrgetter

from gradlab.views.drawing.picture import END
from gradlab.views.figures.animation import Animation, Flight, Pickable
from gradlab.views.figures.shapes import SCRIPT_SIZE, Figure, Line, Point, Runs, Shape, Stack, Text
from gradlab.views.figures.svg import EM, as_variables, element
from gradlab.web.html import lines, tag

_SMALLEST_TYPE = 12.05  # Pixels
_MOST_CORNERS = 16


def drawing(picture: Animation | Figure, name: str, largest: float = 24) -> str:
    """It shrinks to the page until its type would be too small, and then it scrolls.

    `largest` is the most pixels to an em. `name` says what it is, before its own description.
    """
    animation = Animation.of(picture) if isinstance(picture, Figure) else picture
    elements = [
        *_parts(animation),
        *map(_flight, animation.flights),
        *map(_pickable, animation.pickable),
    ]
    smallest = min(_type_sizes(part.shape for part in animation.parts), default=1)
    return _framed(elements, animation, name, smallest, largest)


def stack_drawing(stack: Stack, name: str, largest: float = 24) -> str:
    """Each row is put in its place as a whole, so it is the same HTML wherever it stands."""
    elements = []
    sizes = []
    y = 0.0
    for row in stack.rows:
        shapes, smallest = _row(row.shapes)
        place = f"scale({stack.scale:.5g}) translate(0 {y * EM:.2f})"
        elements += [f'<g transform="{place}">', shapes, "</g>"] if shapes else []
        sizes.append(smallest * stack.scale)
        y += row.height
    smallest = min(filter(math.isfinite, sizes), default=1)
    return _framed(elements, stack, name, smallest, largest)


@lru_cache(maxsize=128)
def _row(shapes: tuple[Shape, ...]) -> tuple[str, float]:
    """With the size of its smallest type."""
    return lines(*map(_element, shapes)), min(_type_sizes(shapes), default=math.inf)


def _framed(
    elements: Sequence[str], whole: Animation | Stack, name: str, smallest: float, largest: float
) -> str:
    across, down = max(whole.width, 0.1), max(whole.height, 0.1)
    least = _SMALLEST_TYPE / smallest
    svg = tag(
        "svg",
        *elements,
        "",
        class_="drawn",
        viewBox=f"0 0 {across * EM:.1f} {down * EM:.1f}",
        style=f"min-width:{across * least:.0f}px;max-width:{across * max(largest, least):.0f}px",
        role="img",
        aria_label=f"{name}. {whole.description}".strip(),
    )
    return tag("div", svg, "", class_="drawing")


def _type_sizes(shapes: Iterable[Shape]) -> list[float]:
    """The smallest in each text."""
    return [text.size * _least_scale(text.runs) for text in shapes if isinstance(text, Text)]


def _least_scale(runs: Runs) -> float:
    return SCRIPT_SIZE if any(run.level for run in runs) else 1


def _written(shape: Shape) -> str:
    """A curve is seldom drawn twice, and would fill the cache."""
    is_curve = isinstance(shape, Line) and len(shape.points) > _MOST_CORNERS
    return element(shape, as_variables) if is_curve else _element(shape)


@lru_cache(maxsize=20_000)
def _element(shape: Shape) -> str:
    """Thinned ink is too faint to read on a screen."""
    if isinstance(shape, Text):
        shape = shape._replace(ink=shape.ink.partition("/")[0])
    return element(shape, as_variables)


def _parts(animation: Animation) -> Iterator[str]:
    for (start, end), parts in itertools.groupby(animation.parts, attrgetter("start", "end")):
        yield timed(lines(*[_element(part.shape) for part in parts]), start, end)


def timed(elements: str, start: float, end: float) -> str:
    if not start and end > END:
        return elements
    if math.isinf(end):
        return tag("g", elements, class_="comes", style=f"--from:{start:.3g}")
    return tag("g", elements, class_="passes", style=_times(start, end))


def _times(start: float, end: float) -> str:
    return f"--from:{start:.3g};--for:{end - start:.3g}"


def _flight(flight: Flight) -> str:
    path = [(x * EM, y * EM) for x, y in flight.path]
    return flying(_cargo(flight.cargo), path, flight.start, flight.end, flight.eased)


@lru_cache(maxsize=256)
def _cargo(figure: Figure) -> str:
    return "".join(map(_element, figure.at(-figure.width / 2, -figure.height / 2)))


def flying(cargo: str, path: Sequence[Point], start: float, end: float, is_eased: bool) -> str:
    way = "L".join(f"{x:.1f} {y:.1f}" for x, y in path)
    style = f"{_times(start, end)};offset-path:path('M{way}')"
    return tag("g", cargo, class_="flies" if is_eased else "flies steadily", style=style)


@lru_cache(maxsize=1024)
def _pickable(cells: Pickable) -> str:
    x, y, width, height = (f"{each * EM:.1f}" for each in cells.box[:4])
    grid = [[int(at) for at in each] for each in (cells.first, cells.down, cells.across)]
    data = [*grid, cells.rows, cells.columns]
    return tag("rect", x=x, y=y, width=width, height=height, data_cells=data)
