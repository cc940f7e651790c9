"""A tensor too large to write out, as a heat map with its smallest, mean and largest value."""

import math

import numpy as np

from gradlab.engine.dtypes import Array
from gradlab.views.numbers import number
from gradlab.views.theme import HEAT_LEVELS, Ink

TILE_WIDTH = 2


def as_reals(data: Array) -> Array:
    if data.dtype.kind == "U":
        return np.strings.str_len(data).astype(float)
    return (
        np.abs(data)
        if data.dtype.kind == "c"
        else data.astype(float)
        if data.dtype.kind != "f"
        else data
    )


def tile_starts(length: int, most: int) -> list[int]:
    """Where each tile begins along an axis that has room for `most` of them."""
    return list(range(0, length, math.ceil(length / max(most, 1))))


def tile_values(plane: Array, row_starts: list[int], column_starts: list[int]) -> Array:
    """The value furthest from 0 in each tile, so that one large cell or one NaN is never lost."""
    bands = np.split(as_reals(plane), row_starts[1:])
    with np.errstate(all="ignore"):
        high = np.maximum.reduceat([band.max(axis=0) for band in bands], column_starts, axis=1)
        low = np.minimum.reduceat([band.min(axis=0) for band in bands], column_starts, axis=1)
        return np.where(-low > high, low, high)


def tile(value: float, scale: float, ink: Ink) -> tuple[str, str]:
    """A tile's text and role. The shade gives the size; so does the text, with the sign."""
    if not math.isfinite(value):
        return "NN" if math.isnan(value) else "∞∞", "alarm.lit"
    if not value:
        return "· ", f"{ink}.heat0"
    strength = min(abs(value) / scale, 1) if scale else 1
    sign = "+" if value > 0 else "-"
    level = 1 + min(int(strength * (HEAT_LEVELS - 1)), HEAT_LEVELS - 2)
    return sign + (sign if strength >= 0.5 else " "), f"{ink}.heat{level}"


def summary(data: Array, width: int) -> list[str]:
    """The smallest, mean and largest value: on one line if that fits, and else on two."""
    if data.dtype.kind == "U":
        return ["shaded by length"]
    reals, spoilt = as_reals(data), ""
    with np.errstate(all="ignore"):
        low, mean, high = reals.min(), reals.mean(), reals.max()
        if not np.isfinite([low, high]).all():
            finite = reals[np.isfinite(reals)]
            spoilt = f"{reals.size - finite.size:,} not finite"
            low, high = (finite.min(), finite.max()) if finite.size else (low, high)
    average = spoilt or f"mean {number(mean, 3)}"
    line = f"min {number(low, 3)}  {average}  max {number(high, 3)}"
    return [line] if len(line) <= width else [f"{number(low, 3)} to {number(high, 3)}", average]
