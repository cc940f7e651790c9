"""Drawing a sum along axes: slices travel onto one another, and the total changes as they land."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from gradlab.engine.dtypes import Array
from gradlab.engine.shapes import Shape
from gradlab.views.cells import group_of, plane_axes, ravel, unravel, without_axes
from gradlab.views.grid import Grid
from gradlab.views.numbers import Cell
from gradlab.views.picture import Picture, waves
from gradlab.views.text import listed, width_of

_MOST_WAVES = 4


def axes_in_words(axes: Shape) -> str:
    return f"{'axis' if len(axes) == 1 else 'axes'} {listed([str(axis) for axis in axes])}"


def cells_in_group(grid: Grid, cell: Cell, axes: Shape) -> Iterator[Cell]:
    """One cell for each place in `grid` that shows a part of what is reduced into `cell`."""
    group = group_of(cell, axes, grid.data.ndim)
    for shown in grid.texts():
        pairs = zip(shown, group, strict=True)
        yield tuple(own if isinstance(fixed, slice) else fixed for own, fixed in pairs)


class Fold:
    """One reduction of `whole` along `axes`, to `shape`, in a few waves of slices.

    `named_axes` is what the caption calls the axes, if an earlier fold has renumbered them.
    """

    def __init__(
        self,
        whole: Array,
        axes: Shape,
        shape: Shape,
        *,
        is_sum: bool = True,
        named_axes: Shape = (),
    ) -> None:
        self.whole, self.axes, self._shape = whole, axes, shape
        self._caption = axes_in_words(named_axes or axes) if axes else ""
        if len(axes) == whole.ndim > 1:
            self._caption = "all cells"
        self._rest = without_axes(whole.shape, axes)
        slices = math.prod(whole.shape[axis] for axis in axes)
        self._per_wave = max(math.ceil(slices / _MOST_WAVES), 1)
        self._waves = math.ceil(slices / self._per_wave)
        self.totals: list[Array] = []
        if is_sum and whole.size:
            stacked = np.moveaxis(whole, axes, range(len(axes))).reshape(slices, *self._rest)
            with np.errstate(all="ignore"):
                parts = np.split(stacked, range(self._per_wave, slices, self._per_wave))
                running = np.cumsum([part.sum(axis=0) for part in parts], axis=0)
            self.totals = [total.reshape(shape) for total in running]

    def animate(
        self, picture: Picture, source: Grid, target: Grid, start: float, end: float
    ) -> None:
        for wave, (leave, land) in enumerate(waves(self._waves, start, end)):
            picture.fly(source, target, leave, land, to=partial(self._to, wave))
            if wave < len(self.totals) - 1:
                picture.fill(target, land, self.totals[wave])
            elif wave == self._waves - 1:
                picture.fill(target, land)
        if not self._waves:
            picture.fill(target)

    def _to(self, wave: int, cell: Cell) -> Cell | None:
        order = ravel([cell[axis] for axis in self.axes], [self.whole.shape[a] for a in self.axes])
        if order // self._per_wave != wave:
            return None
        return unravel(ravel(without_axes(cell, self.axes), self._rest), self._shape)

    def place(self, picture: Picture, source: Grid, target: Grid, verb: str) -> None:
        """Put the target where the slices fall: below when rows fold, and else to the right."""
        rank = source.data.ndim
        rows_fold = rank >= 2 and plane_axes(source.data.shape)[1] not in self.axes
        caption = f"{verb} over {self._caption}" if self.axes else verb
        room = int(picture.detail.airy)
        if rows_fold and not picture.detail.turned:
            y = source.y + source.height + room
            target.label_below = True
            picture.place(target, source.x, y + 1 + room)
            places = {target.locate(cell) for cell in target.texts()}
            for x in sorted({place[0] for place in places if place})[:: 1 + 2 * target.is_heat]:
                picture.write(x, y, target.placeholder("↓"), "strong")
            picture.write(
                source.x + max(source.body_width, target.body_width) + 2, y, caption, "quiet"
            )
        else:
            x, y = source.x + source.width + 2, source.y + source.middle
            # After a fold from above, the row over the arrow holds that fold's caption.
            words = ["", caption] if source.label_below else [verb, self._caption]
            length = max(map(width_of, words)) + 2 + 2 * room
            picture.write(x, y, "─" * (length - 1) + "▶", "strong")
            picture.write(x + 1, y - 1, words[0], "quiet")
            picture.write(x + 1, y + 1, words[1], "quiet")
            target.label_below = source.label_below
            picture.place(target, x + length + 2, max(y - target.middle, 0))
