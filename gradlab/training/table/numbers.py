"""Cells as numbers, whether the file writes 1,234.5 or 1.234,5."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress

import numpy as np

from gradlab.arrays import Array
from gradlab.training.table.cells import END, joined, parted, passing, pooled_text

_SHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
MISSING = frozenset({"", "?", "na", "n/a", "n.a.", "<na>", "nan", "null", *_SHEET_ERRORS})
# Where numbers belong, these are gaps too. Among class names, "none" and "-" are names.
GAPS = MISSING | {"none", "-", "--", "–", "—", ".", "..", "inf", "-inf"}


def _number_pattern(mark: str, thousands: str) -> re.Pattern[str]:
    gap = rf"[{thousands}'’\s]"
    whole = rf"(?:[1-9]\d{{0,2}}(?:{gap}\d{{2,3}})*{gap}\d{{3}}|\d+)"
    digits = rf"(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+−]?\d+)?"
    sign = "[-+−–]?"
    money = r"\s?[$€£¥]?\s?"
    usual = rf"'?(?:{sign}{money}|{money}{sign}){digits}{money}%?"
    return re.compile(rf"{usual}|\({money}{digits}\)|{digits}-")


_PATTERNS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_INTO_SHAPE = bytes.maketrans(b"23456789", b"11111111")


@lru_cache(maxsize=4096)
def decimal_marks(cell: str) -> str:
    """The marks under which a cell is a number: "." for 1.5, both for 1,234, none for a word."""
    return "".join(mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(cell))


def is_word(cell: str) -> bool:
    return not decimal_marks(cell) and cell.lower() not in GAPS


class Shapes:
    """Some cells, judged with 2 to 9 turned into 1. A million numbers have few shapes to look at.

    Each array has an entry for each cell.
    """

    def __init__(self, cells: Sequence[str]) -> None:
        self._cells = cells
        shapes = joined(cells).encode().translate(_INTO_SHAPE).decode()
        self._shapes, self._places = pooled_text(shapes)
        self._fits = {mark: passing(_PATTERNS[mark].fullmatch, self._shapes) for mark in ".,"}
        self._are_numbers = self._fits["."] | self._fits[","]

    def are_numbers(self) -> Array:
        return self._are_numbers[self._places]

    def are_words(self) -> Array:
        are_gaps = are_among(GAPS, self._shapes)
        return ~(self._are_numbers | are_gaps)[self._places]

    def are_ambiguous(self) -> Array:
        have_marks = passing(re.compile("[.,]").search, self._shapes)
        return (self._fits["."] & self._fits[","] & have_marks)[self._places]

    def proven_marks(self) -> set[str]:
        """The decimal marks that some cell cannot be read without."""
        one_way = self._fits["."] != self._fits[","]
        return {mark for mark, fits in self._fits.items() if (fits & one_way).any()}

    def numbers(self, mark: str) -> Array:
        """NaN where a cell is no number. `mark` decides the cells that can be read both ways."""
        other = "," if mark == "." else "."
        values = np.full(len(self._cells), np.nan)
        for each, fits in (mark, self._fits[mark]), (other, self._fits[other] & ~self._fits[mark]):
            if fits.any():
                chosen = fits[self._places]
                cells = self._cells if fits.all() else list(compress(self._cells, chosen.tolist()))
                shapes = joined(list(compress(self._shapes, fits.tolist())))
                values[chosen] = np.array(_as_python_writes(cells, shapes, each), float)
        # Accountants write -5 as 5-.
        values[self._end_with("-")] *= -1
        values[self._end_with("%")] /= 100
        return values

    def _end_with(self, sign: str) -> Array:
        return np.array([shape.endswith(sign) for shape in self._shapes], bool)[self._places]


def are_among(words: frozenset[str], cells: Sequence[str]) -> Array:
    """In any letter case."""
    return np.fromiter(map(words.__contains__, map(str.lower, cells)), bool, len(cells))


def _as_python_writes(cells: Sequence[str], shapes: str, mark: str) -> Sequence[str]:
    """Numbers of those shapes, but for a minus or a % at their end."""
    changes = {"-" + END: END}
    changes |= {each: "" for each in set(shapes) - {*"-eE", END, mark} if not each.isdecimal()}
    changes |= dict.fromkeys("−–(", "-")  # Accountants also write -5 as (5).
    needed = [(old, new) for old, new in changes.items() if old in shapes]
    if mark == ",":
        needed.append((",", "."))
    if not needed:
        return cells
    text = joined(cells)
    for old, new in needed:
        text = text.replace(old, new)
    return parted(text)
