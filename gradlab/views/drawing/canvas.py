"""A rectangle of characters that views draw on. The UI and plain text both show what it holds."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

from rich.cells import get_character_cell_size
from rich.segment import Segment
from rich.style import Style

from gradlab.views.drawing.pixels import UPPER_HALF, is_signed, shades_of
from gradlab.views.drawing.text import Parts, cut_names, printable

# A width and a height, in cells.
Size = tuple[int, int]
# What to draw at an x and a y: text in a role, or a canvas, which has roles of its own.
Piece: TypeAlias = "tuple[int, int, str | Canvas, str]"


class Click(NamedTuple):
    """What a click asks for: a step, a cell, a term, a pass, a row, a fold, or the line."""

    kind: Literal["step", "cell", "term", "pass", "row", "fold", "line"]
    target: tuple[int, ...]


class Hotspot(NamedTuple):
    x: int
    y: int
    width: int
    click: Click


class Canvas:
    """Drawing outside it is not an error: what does not fit is left off."""

    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = max(width, 0), max(height, 0)
        # The second half of a wide character is an empty string.
        self._cells = [[" "] * self.width for _ in range(self.height)]
        self._roles = [["text"] * self.width for _ in range(self.height)]
        self.hotspots: list[Hotspot] = []

    @classmethod
    def of_cells(cls, cells: list[list[str]], roles: list[list[str]]) -> Canvas:
        canvas = cls(len(cells[0]), len(cells))
        canvas._cells = cells
        canvas._roles = roles
        return canvas

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    def put(self, x: int, y: int, text: str, role: str = "text") -> int:
        """Write on one row, and return the column after the text."""
        cells = _cells_of(text)
        self._write(x, y, cells, [role] * len(cells))
        return x + len(cells)

    def put_parts(self, x: int, y: int, parts: Parts) -> int:
        """Write pieces one after another, ending in an ellipsis if they pass the right edge."""
        for text, role in parts:
            x = self.put(x, y, text, role)
        if x > self.width:
            self.put(self.width - 1, y, "…", "quiet")
        return x

    def put_lines(self, x: int, top: int, lines: Iterable[str], role: str = "text") -> None:
        for y, line in enumerate(lines, top):
            self.put(x, y, line, role)

    def put_rows(self, x: int, top: int, rows: Iterable[Parts]) -> None:
        for y, parts in enumerate(rows, top):
            self.put_parts(x, y, parts)

    def _write(self, x: int, y: int, cells: Sequence[str], roles: list[str]) -> None:
        end = x + len(cells)
        start = x if x > 0 else 0  # A frame comes here a thousand times, and `max` is a call.
        stop = end if end < self.width else self.width
        if not 0 <= y < self.height or start >= stop:
            return
        row = self._cells[y]
        if not row[start]:
            row[start - 1] = " "
        row[start:stop] = cells[start - x : stop - x]
        self._roles[y][start:stop] = roles[start - x : stop - x]
        # A wide character that an edge has halved gives way to a space.
        row[start] = row[start] or " "
        if stop < self.width:
            row[stop] = row[stop] or " "
        if stop < end and not cells[stop - x]:
            row[stop - 1] = " "

    def paste(self, x: int, y: int, other: Canvas) -> None:
        for row, (cells, roles) in enumerate(zip(other._cells, other._roles, strict=True), y):
            self._write(x, row, cells, roles)
        self.hotspots += [
            Hotspot(spot.x + x, spot.y + y, min(spot.width, other.width - spot.x), spot.click)
            for spot in other.hotspots
            if 0 <= spot.y < other.height
            and 0 <= spot.y + y < self.height
            and spot.x + x + spot.width > 0
            and spot.x + x < self.width
        ]

    def frame(self, x: int, y: int, width: int, height: int, title: str, role: str) -> None:
        """A rounded box, with a title in its top edge."""
        self.put(x, y, "╭" + "─" * (width - 2) + "╮", "faint")
        self.put(x, y + height - 1, "╰" + "─" * (width - 2) + "╯", "faint")
        for row in range(y + 1, y + height - 1):
            self.put(x, row, "│", "faint")
            self.put(x + width - 1, row, "│", "faint")
        self.put(x + 2, y, f" {cut_names(title, width - 6)} ", role)

    def cropped(self, x: int, y: int, width: int, height: int) -> Canvas:
        canvas = Canvas(width, height)
        canvas.paste(-x, -y, self)
        return canvas

    def trimmed(self) -> Canvas:
        """Without the empty rows and columns around it."""
        ys = [y for y, row in enumerate(self._cells) if set(row) != {" "}] or [0]
        columns = zip(*self._cells, strict=True)
        xs = [x for x, column in enumerate(columns) if set(column) != {" "}] or [0]
        return self.cropped(xs[0], ys[0], xs[-1] + 1 - xs[0], ys[-1] + 1 - ys[0])

    def click_at(self, x: int, y: int) -> Click | None:
        under = (spot for spot in self.hotspots if spot.y == y and 0 <= x - spot.x < spot.width)
        return next((spot.click for spot in under), None)

    def row_key(self, y: int) -> tuple[list[str], list[str]]:
        """Equal for two rows exactly when they look the same."""
        return self._cells[y], self._roles[y]

    def segments(
        self, y: int, theme: Mapping[str, Style], *, in_colour: bool = True
    ) -> list[Segment]:
        segments = []
        start = 0
        for role, run in itertools.groupby(self._roles[y]):
            stop = start + len(list(run))
            text = "".join(self._cells[y][start:stop])
            if not in_colour and is_signed(role):
                segments.append(Segment(text, theme["text"]))
            else:
                segments.append(
                    Segment(UPPER_HALF * len(text) if shades_of(role) else text, theme[role])
                )
            start = stop
        return segments

    def lines(self) -> list[str]:
        return ["".join(row).rstrip() for row in self._cells]


def window(count: int, height: int, centre: int) -> range:
    """The rows to show out of `count`, with `centre` as near the middle as the ends allow."""
    first = max(min(centre - height // 2, count - height), 0)
    return range(first, min(first + height, count))


@lru_cache(maxsize=4096)
def _cells_of(text: str) -> Sequence[str]:
    text = printable(text)
    if text.isascii() or not text.strip("─│━┃╭╮╰╯┄·▲▼ "):
        return list(text)
    cells: list[str] = []
    for character in text:
        size = get_character_cell_size(character)
        if size:
            cells += [character, ""][:size]
        elif cells:  # An accent rides on the character before it.
            cells[-1 if cells[-1] else -2] += character
    return cells
