"""One tensor on the stage: where each of its cells goes, and how each is written."""

import itertools
import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gradlab.arrays import Array
from gradlab.views.drawing.canvas import Click, Hotspot, Piece
from gradlab.views.drawing.cells import plane_axes
from gradlab.views.drawing.number_window import NumberWindow
from gradlab.views.drawing.text import cut_label, width_of
from gradlab.views.drawing.theme import Ink, lit_role
from gradlab.views.numbers import Cell
from gradlab.wording import number

_MOST_NUMBERS = 400
_WITH_SHAPE = re.compile(r"(.*?)( \(\d+,[\d, ]*\).*)")
# The top, middle and bottom row of each bracket. Gradients get the heavy ones.
_BRACKETS = {"value": ("┌┐", "││", "└┘"), "gradient": ("┏┓", "┃┃", "┗┛")}


class TooBigError(Exception):
    """A drawing does not fit at this level of detail."""


class Detail(NamedTuple):
    """How generously to draw. A scene is tried at each level in turn, until one fits.

    `width` and `rows` bound each grid. Past them it is drawn as a map, if `heat` allows one.
    `turned` asks a scene for its other arrangement: down the stage in place of across, or back.
    `large_widths` are for large grids alone: one for that with the cursor, and one for the rest.
    """

    width: int
    rows: int
    label_width: int
    digits: int = 4
    airy: bool = False
    turned: bool = False
    heat: bool = False
    large_widths: tuple[int, int] | None = None
    has_cursor: bool = False

    def when_large(self) -> "Detail":
        if not self.large_widths:
            return self
        return self._replace(width=self.large_widths[0 if self.has_cursor else 1])


class Grid:
    """A small tensor, with every number. It raises TooBigError if they do not fit.

    `states` holds other values that the grid will show during an animation, so that they fit too.
    `digits_of` holds the numbers that are written more fully, where there is room.
    `axes` are those to draw as rows and columns, if they are known.
    """

    is_heat = False
    # A name is cut no shorter than this to keep the shape beside it.
    _shortest_name = 4

    def __init__(
        self,
        label: str,
        data: Array,
        ink: Ink,
        detail: Detail,
        focus: Cell | None = None,
        states: Sequence[Array] = (),
        digits_of: Mapping[Any, int] | None = None,
        axes: tuple[int, int] | None = None,
    ) -> None:
        self.data = np.asarray(data)
        self.ink = ink
        self._detail = detail if self.data.ndim else detail._replace(digits=4)
        self._digits_of = digits_of if digits_of and self._detail.digits > 3 else {}
        self.x = self.y = 0
        self.label_below = False
        self.notes: list[str] = []
        self.window: NumberWindow | None = None
        self._focus = (0,) * (self.data.ndim - len(focus or ())) + (focus or ())
        # A scalar or a vector is drawn as a matrix with one row.
        self._shape = (1,) * (2 - self.data.ndim) + self.data.shape
        self._axes = axes or plane_axes(self._shape)
        self._rows, self._columns = (range(self._shape[axis]) for axis in self._axes)
        self._planes = [self._plane_of(self._padded(self._focus))]
        self._states = states
        self._lay_out()
        label_width = min(self._detail.label_width, self._detail.width)
        self.label = _fitted(label, max(label_width, self.body_width), ink, self._shortest_name)

    def _lay_out(self) -> None:
        if not self.data.size:
            self._planes = []
            self._rows = range(0)
            self._columns = range(0)
            self._measure(slot=0, row_step=1)
        elif not self._lay_out_numbers():
            raise TooBigError

    def _padded(self, cell: Cell) -> Cell:
        return (0,) * (len(self._shape) - len(cell)) + cell

    def _plane_of(self, cell: Cell) -> Cell:
        return tuple(at for axis, at in enumerate(cell) if axis not in self._axes)

    def _lay_out_numbers(self) -> bool:
        """Every slice if they fit; where heat maps are allowed, else the one with the focus."""
        others = [length for axis, length in enumerate(self._shape) if axis not in self._axes]
        choices = [self._planes] if self._detail.heat or not others else []
        if others and self.data.size <= _MOST_NUMBERS:
            choices.insert(0, list(itertools.product(*map(range, others))))
        if len(self._rows) > self._detail.rows or 2 * len(self._columns) > self._detail.width:
            return False
        for planes in choices:
            self._planes = planes
            self._fit_numbers()
            gap = 4 if self._detail.airy else 2 if self._detail.digits > 3 else 1
            self._margin = max(gap // 2, 1)
            self._measure(self._whole + self._fraction + gap, 2 if self._detail.airy else 1)
            if self.body_width <= self._detail.width and self.body_height <= self._detail.rows:
                return True
        return False

    def _fit_numbers(self) -> None:
        """Find the room that the cells need on each side of the decimal point."""
        self._choose_decimals()
        halves = [self._halves(value) for value in self._values_to_fit(_MOST_NUMBERS)]
        self._whole = max(width_of(whole) for whole, _ in halves)
        self._fraction = max(width_of(fraction) for _, fraction in halves)

    def _choose_decimals(self) -> None:
        self._most_decimals = None
        if self._detail.digits < 4 and self.data.dtype.kind == "f":
            sizes = map(abs, filter(math.isfinite, self._values_to_fit(_MOST_NUMBERS)))
            largest = max(sizes, default=0) or 1
            self._most_decimals = self._detail.digits - 1 - math.floor(math.log10(largest))

    def _values_to_fit(self, most_of_a_state: int) -> list[Any]:
        values = self._values_in_sight()
        for state in self._states:
            values += np.ravel(state)[:most_of_a_state].tolist()
        return values

    def _values_in_sight(self) -> list[Any]:
        if len(self._planes) * len(self._rows) * len(self._columns) == self.data.size:
            return list(self.data.ravel().tolist())
        return [self.data[cell] for cell in self._cells()]

    def _halves(self, value: object) -> tuple[str, str]:
        digits = self._digits_of.get(value, self._detail.digits)
        text = number(value, digits, self._most_decimals)
        point = min((text.find(mark) for mark in ".e" if mark in text), default=len(text))
        return (text[:point], text[point:]) if self.data.dtype.kind == "f" else (text, "")

    def _measure(self, slot: int, row_step: int) -> None:
        self.slot = slot
        self._row_step = row_step
        self._edge = 1 if self.data.ndim else 0
        # Numbers that are one space apart need a last space before the bracket.
        tail = 0 if self.is_heat or self._detail.digits > 3 else 1
        self._plane_width = slot * len(self._columns) + tail + 2 * self._edge
        self._plane_height = max(row_step * (len(self._rows) - 1) + 1, 1)
        is_part = len(self._rows) * len(self._columns) < self.data.size
        self._caption_height = 1 if self._planes and (is_part or self.data.ndim > 2) else 0
        captions = [len(self._caption(plane)) for plane in self._planes if self._caption_height]
        self._plane_stride = max([self._plane_width, *captions]) + 2
        count = max(len(self._planes), 1)
        self._across = min(max((self._detail.width + 2) // self._plane_stride, 1), count)
        self.body_width = self._across * self._plane_stride - 2
        down = math.ceil(count / self._across)
        self.body_height = down * (self._caption_height + self._plane_height)
        self._plane_numbers = {plane: number for number, plane in enumerate(self._planes)}

    @property
    def width(self) -> int:
        return max(self.body_width, width_of(self.label), *map(len, self.notes), 0)

    @property
    def height(self) -> int:
        return 1 + self.body_height + len(self.notes)

    @property
    def top(self) -> int:
        """The first row of the body."""
        return self.y if self.label_below else self.y + 1

    @property
    def middle(self) -> int:
        """The row at which a sign beside the grid belongs, counted from its first."""
        body = self._caption_height + (self.body_height - self._caption_height - 1) // 2
        return body if self.label_below else body + 1

    def _index(self, plane: Cell, row: Any, column: Any) -> tuple[Any, ...]:
        """An index into the data, from a plane and what goes on its two axes."""
        index = [*plane]
        index.insert(self._axes[0], row)
        index.insert(self._axes[1], column)
        return tuple(index[len(index) - self.data.ndim :])

    def _caption(self, plane: Cell) -> str:
        rows, columns = (
            ":" if len(shown) == self._shape[axis] else f"{shown.start}:{shown.stop}"
            for shown, axis in zip((self._rows, self._columns), self._axes, strict=True)
        )
        return f"[{','.join(map(str, self._index(plane, rows, columns)))}]"

    def _cells(self) -> list[Cell]:
        places = itertools.product(self._planes, self._rows, self._columns)
        return [self._index(*place) for place in places]

    def _corner(self, plane: Cell) -> tuple[int, int]:
        down, across = divmod(self._plane_numbers[plane], self._across)
        stride = self._caption_height + self._plane_height
        return self.x + across * self._plane_stride, self.top + down * stride + self._caption_height

    def move_to(self, x: int, y: int) -> None:
        self.x, self.y = x, y

    @cached_property
    def places(self) -> dict[Cell, tuple[int, int]]:
        """Where each cell in sight is drawn. It is asked for once the grid has been put down."""
        corners = map(self._corner, self._planes)
        steps = itertools.product(corners, range(len(self._rows)), range(len(self._columns)))
        return {
            cell: (left + self._edge + column * self.slot, top + row * self._row_step)
            for cell, ((left, top), row, column) in zip(self._cells(), steps, strict=True)
        }

    def spread(self, cell: Cell, slot: int) -> tuple[int, int]:
        """Where a cell would be if each were at least `slot` wide, about the same middle."""
        x, y = self.places[cell]
        middle = self.x + self.body_width / 2
        return round(middle + (x - middle) * max(slot / self.slot, 1)), y

    def texts(self, data: Array | None = None) -> Mapping[Cell, tuple[str, str]]:
        """The text and role of each cell in sight, for the grid's own values or for others."""
        return self._own_texts if data is None else self._texts(np.asarray(data))

    @cached_property
    def _own_texts(self) -> dict[Cell, tuple[str, str]]:
        return self._texts(self.data)

    def _texts(self, data: Array) -> dict[Cell, tuple[str, str]]:
        return {cell: self._text(data[cell]) for cell in self.places}

    def _text(self, value: Array) -> tuple[str, str]:
        whole, fraction = self._halves(value)
        text = " " * (self._margin + self._whole - width_of(whole)) + whole + fraction
        is_spoilt = self.data.dtype.kind == "f" and not math.isfinite(value)
        return text + " " * (self.slot - width_of(text)), "alarm" if is_spoilt else self.ink

    def placeholder(self, mark: str = "·") -> str:
        """What stands in a cell that has no number yet."""
        return (" " * (self._margin + self._whole - 1) + mark).ljust(self.slot)

    def outline(self) -> Iterator[Piece]:
        """All that is there before the numbers are: label, brackets, captions and dots."""
        label_row = self.y + self.height - 1 if self.label_below else self.y
        yield self.x, label_row, self.label, f"{self.ink}.strong"
        yield from self._frame()
        yield from self._blanks()

    def _frame(self) -> Iterator[Piece]:
        if not self.data.size:
            yield self.x, self.top, "[]", f"{self.ink}.copy"
        for plane in self._planes if self._edge else ():
            x, y = self._corner(plane)
            if self._caption_height:
                yield x, y - 1, self._caption(plane), "quiet"
            for row, pair in enumerate(brackets(self.ink, self._plane_height), y):
                yield x, row, pair[0], f"{self.ink}.copy"
                yield x + self._plane_width - 1, row, pair[1], f"{self.ink}.copy"

    def _blanks(self) -> Iterator[Piece]:
        for x, top in map(self._corner, self._planes):
            for y in range(top, top + self._plane_height, self._row_step):
                yield x + self._edge, y, self.placeholder() * len(self._columns), "faint"

    def filled(
        self, data: Array | None, only: Callable[[Cell], object], as_copies: bool
    ) -> Iterator[Piece]:
        """The cells that `only` allows, of the grid's own values or of other `data`."""
        for cell, (text, role) in self.texts(data).items():
            if only(cell) and as_copies and role == self.ink:
                yield *self.places[cell], _in_brackets(text), f"{self.ink}.copy"
            elif only(cell):
                yield *self.places[cell], text, role

    def lit(self, cells: Collection[Cell], as_copies: bool) -> Iterator[Piece]:
        for cell in filter(cells.__contains__, self.places):
            text, role = self.texts()[cell]
            yield *self.places[cell], _in_brackets(text) if as_copies else text, lit_role(role)

    def hotspots(self) -> Iterator[Hotspot]:
        for cell, place in self.places.items():
            yield Hotspot(*place, self.slot, Click("cell", cell))

    @property
    def parts(self) -> "list[Grid | NumberWindow]":
        """Each shows some of its cells."""
        return [self, self.window] if self.window else [self]


def _in_brackets(text: str) -> str:
    """ " 12 " as "(12)", where there is a space on each side to give up."""
    if not text.endswith(" "):
        return text
    return f"({text.strip()})".rjust(len(text.rstrip()) + 1).ljust(len(text))


def brackets(ink: Ink, height: int) -> list[str]:
    top, middle, bottom = _BRACKETS[ink]
    return [top, *[middle] * (height - 2), bottom] if height > 1 else ["[]"]


def _fitted(label: str, width: int, ink: Ink, shortest_name: int) -> str:
    """The shape gives up its spaces first. Then a long name gives way, and last the shape."""
    found = _WITH_SHAPE.fullmatch(label)
    name, shape = found.groups() if found else (label, "")
    if width_of(label) > width:
        shape = shape.replace(", ", ",")
    if width - width_of(shape) < min(width_of(name), shortest_name):
        shape = shape.partition(")")[2] if shape.endswith("stretched") else ""
    return cut_label(name, width - width_of(shape), ink == "gradient") + shape
