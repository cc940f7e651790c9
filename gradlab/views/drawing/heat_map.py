"""A tensor too large to write out, as a heat map with its smallest, mean and largest value."""

import math
from typing import NamedTuple

import numpy as np

from gradlab.arrays import Array
from gradlab.views.drawing.memo import per_array
from gradlab.views.drawing.theme import HEAT_LEVELS, Ink
from gradlab.wording import number

TILE_WIDTH = 2
_MOST_REMEMBERED = 10_000


class Summary(NamedTuple):
    """`low` and `high` are those of the finite cells."""

    low: float
    mean: float
    high: float
    not_finite: int

    @property
    def scale(self) -> float:
        return max(abs(self.low), abs(self.high))

    def span(self, width: int) -> str:
        """From the smallest to the largest, with fewer digits if need be. A NaN matters more."""
        if self.not_finite:
            return f"{self.not_finite:,} not finite"
        return self._extremes(width)

    def _extremes(self, width: int) -> str:
        ways = [
            between.join(number(each, digits) for each in (self.low, self.high))
            for digits, between in ((3, " to "), (2, " to "), (1, " to "), (1, "…"))
        ]
        return next((way for way in ways if len(way) <= width), ways[-1])

    def lines(self, width: int, most: int) -> list[str]:
        """On one line if that fits, and else on two, if `most` allows."""
        middle = self.span(width) if self.not_finite else f"mean {number(self.mean, 3)}"
        line = f"min {number(self.low, 3)}  {middle}  max {number(self.high, 3)}"
        if len(line) <= width:
            return [line]
        return [self._extremes(width), middle] if most > 1 else [self.span(width)]


@per_array(_MOST_REMEMBERED)
def summary(data: Array) -> Summary:
    reals, copies = _without_copies(data)
    with np.errstate(all="ignore"):
        low, mean, high = float(reals.min()), float(reals.mean()), float(reals.max())
    if math.isfinite(low) and math.isfinite(high):
        return Summary(low, mean, high, 0)
    finite = reals[np.isfinite(reals)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0, 0)
    return Summary(low, mean, high, (reals.size - finite.size) * copies)


@per_array(_MOST_REMEMBERED)
@np.errstate(all="ignore")
def norm_of(data: Array) -> float:
    known = summary(data)
    if known.not_finite:
        return abs(known.mean)
    reals, copies = _without_copies(data)
    scale = known.scale or 1  # So that no square overflows.
    scaled = reals / scale
    return scale * math.sqrt(float(np.vdot(scaled, scaled)) * copies)


def _without_copies(data: Array) -> tuple[Array, int]:
    """One of a broadcast's copies, which stands for them all, and how many there are."""
    reals = as_reals(data[*(slice(None) if stride else slice(1) for stride in data.strides), ...])
    return reals, data.size // reals.size


def as_reals(data: Array) -> Array:
    """Strings are shaded by their length, and complex numbers by their size."""
    if data.dtype.kind == "U":
        return np.strings.str_len(data)
    return np.abs(data) if data.dtype.kind == "c" else data


def tile(value: float, scale: float, ink: Ink) -> tuple[str, str]:
    """A cell's text and role. The shade gives the size; so does the text, with the sign."""
    if not math.isfinite(value):
        return "NN" if math.isnan(value) else "∞∞", "alarm.lit"
    if not value:
        return "0 " if isinstance(value, int) else "· ", f"{ink}.heat0"
    strength = min(abs(value) / scale, 1) if scale else 1
    weak, strong = ("+ ", "▲ ") if value > 0 else ("- ", "▼ ")
    level = 1 + min(int(strength * (HEAT_LEVELS - 1)), HEAT_LEVELS - 2)
    if isinstance(value, int) and 0 < value <= scale < 100:  # A label, an index or a truth.
        return f"{value:<2d}", f"{ink}.heat{level}"
    return strong if strength >= 0.5 else weak, f"{ink}.heat{level}"
