"""A tensor with no room for all its numbers: a map of it, and the numbers around the focus."""

import itertools
from collections.abc import Collection, Iterator
from functools import cached_property, partial

import numpy as np

from gradlab.arrays import Array
from gradlab.views.drawing import heat_map
from gradlab.views.drawing.canvas import Piece, Size
from gradlab.views.drawing.cells import page
from gradlab.views.drawing.grid import Grid
from gradlab.views.drawing.number_window import NumberWindow
from gradlab.views.numbers import Cell

_MOST_HEAT_ROWS = 13
_NARROWEST_WINDOW = 14


class LargeGrid(Grid):
    """It shares its room between the numbers and the map, which a subclass draws."""

    is_heat = True

    @cached_property
    def _summary(self) -> heat_map.Summary:
        return heat_map.summary(self.data)

    @property
    def _extent(self) -> tuple[int, int]:
        """How many rows and columns the plane with the focus has."""
        return self._shape[self._axes[0]], self._shape[self._axes[1]]

    @property
    def _centre(self) -> tuple[int, int]:
        """The row and the column of the focus."""
        focus = self._padded(self._focus)
        return focus[self._axes[0]], focus[self._axes[1]]

    def _cell_at(self, row: int, column: int) -> Cell:
        return self._index(self._planes[0], row, column)

    def _needs(self) -> tuple[int, Size]:
        """The most columns that the map can use, and the least room in which it is legible."""
        raise NotImplementedError

    def _lay_out_map(self, width: int, rows: int) -> None:
        """Set the size of the body, and the notes, of which one has a row of its own."""
        raise NotImplementedError

    def _lay_out(self) -> None:
        self._detail = self._detail.when_large()
        width, rows = self._detail.width, self._detail.rows + 1
        self._is_window_beside = False
        if self._detail.has_cursor or not self._detail.large_widths:
            self.window = self._window_in(width, rows)
        if not self.window:
            self._lay_out_map(width, rows)
        elif self._is_window_beside:
            self._lay_out_map(width - 1 - self.window.width, rows)
        else:
            self._lay_out_map(width, rows - self.window.height)
        self._map_width = self.body_width
        self._map_height = self.body_height
        if self.window and self._is_window_beside:
            self.body_width += 1 + self.window.width
            self.body_height = max(self.body_height, self.window.height)
        elif self.window:
            self.body_width = max(self.body_width, self.window.width)
            self.body_height += self.window.height

    def _window_in(self, width: int, rows: int) -> NumberWindow | None:
        """Below the map or beside it, whichever leaves it legible.

        Short of both, only the grid with the cursor has one, and its map gives way.
        """
        widest, (least_width, least_rows) = self._needs()
        has_cursor = self._detail.has_cursor
        below = rows - least_rows - 1  # The columns' indices take a row.
        beside = width - 1 - min(widest, max(width // 3 - 1, least_width))
        if has_cursor:
            beside = max(beside, min(width // 2 + 1, 18))
        sized = partial(
            NumberWindow, self.data, self.ink, self._cell_at, self._extent, self._centre
        )
        is_below_better = below >= 7 or beside < _NARROWEST_WINDOW or self._extent[0] == 1
        if is_below_better and below >= min(self._extent[0], 3):
            return sized(width, 5 if below >= 9 else 3)
        if beside >= _NARROWEST_WINDOW:
            self._is_window_beside = True
            return sized(beside, 5 if rows > 5 else 3 if rows > 3 else 1)
        return sized(width, 1) if has_cursor and rows > 3 else None

    @property
    def middle(self) -> int:
        return super().middle - (self.body_height - self._map_height) // 2

    def move_to(self, x: int, y: int) -> None:
        super().move_to(x, y)
        if self.window and self._is_window_beside:
            down = (self.body_height - self.window.height) // 2
            self.window.move_to(x + self._map_width + 1, self.top + down)
        elif self.window:
            self.window.move_to(x, self.top + self._map_height)

    def placeholder(self, mark: str = "·") -> str:
        return mark.ljust(self.slot)


class HeatGrid(LargeGrid):
    """Its map has a tile for each cell of the page with the focus."""

    def _needs(self) -> tuple[int, Size]:
        rows, columns = self._extent
        digits = sorted(len(str(length)) for length in self.data.shape)
        longest_caption = sum(digits) + sum(digits[-2:]) + len(digits) + 3
        widest = max(heat_map.TILE_WIDTH * columns + 2, longest_caption)
        return widest, (longest_caption, 1 + min(rows, 2))

    def _lay_out_map(self, width: int, rows: int) -> None:
        height, length = self._extent
        has_spare_row = rows > min(height, 4) + 1
        self.notes = self._summary.lines(self._detail.width, 2 if has_spare_row else 1)
        rows = min(rows + 1 - len(self.notes), _MOST_HEAT_ROWS)
        columns = max((width - 2) // heat_map.TILE_WIDTH, 1)
        if height > rows or length > columns or self.data.ndim > 2:
            rows = max(rows - 1, 1)  # A caption will say which part this is.
        self._rows = page(self._centre[0], height, rows)
        if self.window and self._is_window_beside and len(self.window.rows) == len(self._rows):
            self._rows = self.window.rows  # Side by side, they are read row for row.
        self._columns = page(self._centre[1], length, columns)
        self._measure(heat_map.TILE_WIDTH, row_step=1)

    def _texts(self, data: Array) -> dict[Cell, tuple[str, str]]:
        values = heat_map.as_reals(np.array([data[cell] for cell in self.places]))
        scale = self._summary.scale
        tiles = [heat_map.tile(value, scale, self.ink) for value in values.tolist()]
        return dict(zip(self.places, tiles, strict=True))

    def lit(self, cells: Collection[Cell], as_copies: bool) -> Iterator[Piece]:
        """With brackets around each row of the cells whose numbers are shown."""
        for cell in filter(cells.__contains__, self.places):
            text, role = self.texts()[cell]
            yield *self.places[cell], text, role if role == "alarm.lit" else "text.lit"
        in_window = self.window.places if self.window else {}
        places = [self.places[cell] for cell in in_window if cell in self.places]
        for y, row in itertools.groupby(places, lambda place: place[1]):
            xs = [x for x, _ in row]
            yield xs[0] - 1, y, "[", "strong"
            yield xs[-1] + 1, y, "]", "strong"
