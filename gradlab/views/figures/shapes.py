"""What a figure is made of. Lengths are in ems of its usual type, and y runs down.

An ink is a colour of the palette, such as "value", "quiet" or "paper". "value/15" is that colour
thinned with the paper to 15%, and "#f80" is itself in every theme.
"""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, TypeAlias

Point: TypeAlias = tuple[float, float]
# "other" is whichever font has the letters, as for Chinese.
Face: TypeAlias = Literal["roman", "italic", "bold", "symbol", "code", "other"]

LINE_HEIGHT = 1.3
# From the middle of a line of text down to its baseline.
DROP = 0.27
SCRIPT_SIZE = 0.72
HEAD_LENGTH = 0.5


class Run(NamedTuple):
    """Letters in one face. `level` is 1 for a superscript and -1 for a subscript.

    With no `ink` of its own it has that of its Text.
    """

    text: str
    face: Face = "roman"
    level: int = 0
    ink: str = ""


Runs: TypeAlias = tuple[Run, ...]


class Text(NamedTuple):
    """`y` is the middle of its line: the height of a minus sign."""

    x: float
    y: float
    runs: Runs
    ink: str = "text"
    size: float = 1
    anchor: Literal["start", "middle", "end"] = "start"


class Line(NamedTuple):
    """Its corners are rounded to `radius`. If it has a head, the tip is its last point."""

    points: tuple[Point, ...]
    ink: str = "text"
    weight: float = 0.055
    radius: float = 0
    has_head: bool = False
    is_dashed: bool = False


class Box(NamedTuple):
    """A square with a `radius` of half its side is a circle. An empty ink is not drawn."""

    x: float
    y: float
    width: float
    height: float
    fill: str = ""
    edge: str = ""
    radius: float = 0
    weight: float = 0.055
    is_dashed: bool = False


class Tiles(NamedTuple):
    """A heat map or an image: rows of equal tiles that fill a rectangle, each with its ink."""

    x: float
    y: float
    width: float
    height: float
    inks: tuple[tuple[str, ...], ...]


Shape: TypeAlias = Text | Line | Box | Tiles


class Figure(NamedTuple):
    """All its shapes lie between (0, 0) and its size. `description` says it in words."""

    width: float = 0
    height: float = 0
    shapes: tuple[Shape, ...] = ()
    description: str = ""

    def at(self, x: float, y: float, scale: float = 1) -> list[Shape]:
        """Its shapes, for a place in a larger figure."""
        return [moved(shape, x, y, scale) for shape in self.shapes]

    def scaled(self, scale: float) -> "Figure":
        shapes = tuple(self.at(0, 0, scale))
        return Figure(self.width * scale, self.height * scale, shapes, self.description)

    def padded(self, margin: float) -> "Figure":
        shapes = tuple(self.at(margin, margin))
        return Figure(self.width + 2 * margin, self.height + 2 * margin, shapes, self.description)

    def scale_to_fit(self, width: float, height: float, most: float = 1) -> float:
        return min(width / (self.width or 1), height / (self.height or 1), most)


class Stack(NamedTuple):
    """Figures one under another, each still whole, so that one that recurs can be written once."""

    rows: Sequence[Figure]
    scale: float = 1
    title: str = ""

    @property
    def width(self) -> float:
        return self.scale * max(row.width for row in self.rows)

    @property
    def height(self) -> float:
        return self.scale * sum(row.height for row in self.rows)

    @property
    def description(self) -> str:
        return f"{self.title} {_descriptions(self.rows)}".strip()

    def fitted(self, width: float, height: float) -> "Stack":
        """Shrunk, if it must be."""
        shrinking = Figure(self.width, self.height).scale_to_fit(width, height)
        return self._replace(scale=self.scale * shrinking)

    def joined(self) -> Figure:
        figure = stacked(self.rows, align=0)._replace(description=self.description)
        return figure if self.scale == 1 else figure.scaled(self.scale)


def moved(shape: Shape, x: float, y: float, scale: float = 1) -> Shape:
    """Scaled about the origin first."""
    if isinstance(shape, Line):
        points = tuple([(x + scale * across, y + scale * down) for across, down in shape.points])
        return Line(points, shape.ink, shape.weight * scale, shape.radius * scale, *shape[4:])
    x, y = x + scale * shape.x, y + scale * shape.y
    if isinstance(shape, Text):
        return Text(x, y, shape.runs, shape.ink, shape.size * scale, shape.anchor)
    width, height = shape.width * scale, shape.height * scale
    if isinstance(shape, Tiles):
        return Tiles(x, y, width, height, shape.inks)
    radius, weight = shape.radius * scale, shape.weight * scale
    return Box(x, y, width, height, shape.fill, shape.edge, radius, weight, shape.is_dashed)


def beside(figures: Sequence[Figure], gap: float = 0, align: float = 0.5) -> Figure:
    """`align` is 0 for their tops, 0.5 for their middles and 1 for their bottoms."""
    height = max((each.height for each in figures), default=0)
    shapes: list[Shape] = []
    x = 0.0
    for each in figures:
        shapes += each.at(x, (height - each.height) * align)
        x += each.width + gap
    return Figure(max(x - gap, 0), height, tuple(shapes), _descriptions(figures))


def stacked(figures: Sequence[Figure], gap: float = 0, align: float = 0.5) -> Figure:
    """`align` is 0 for their left edges, 0.5 for their middles and 1 for their right edges."""
    width = max((each.width for each in figures), default=0)
    shapes: list[Shape] = []
    y = 0.0
    for each in figures:
        shapes += each.at((width - each.width) * align, y)
        y += each.height + gap
    return Figure(width, max(y - gap, 0), tuple(shapes), _descriptions(figures))


def _descriptions(figures: Iterable[Figure]) -> str:
    return " ".join(each.description for each in figures if each.description)


def ink_of(role: str) -> str:
    """The ink for one of the terminal's roles."""
    name, _, look = role.partition(".")
    name = {"strong": "text", "struck": "quiet"}.get(name, name)
    return f"{name}/70" if look == "copy" else name
