"""A line of the chain rule, with each ∂L/∂x built up as a fraction."""

import re
from functools import lru_cache

from gradlab.views.figures.lettering import NameSet, line, plain, spelt, width, words
from gradlab.views.figures.shapes import Figure, Line, Text, beside

_NAME = (
    r"(?:[\w.#]*\w(?:\[\d+\])*(?<![ᵀᵢ-ᵪⱼₐ-ₜ])|\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)(?:#\d+)?)"
)
_FRACTION = re.compile(rf"(∂{_NAME})/(∂{_NAME})")
_HEIGHT = 2.5
_TALL_BRACKET = 2.1


@lru_cache(maxsize=16)
def with_fractions(text: str, names: NameSet, ink: str) -> Figure:
    fractions = list(_FRACTION.finditer(text))
    tall = _brackets_around(text, fractions)
    pieces = []
    done = 0
    marks = sorted([*((x.start(), x.end()) for x in fractions), *((at, at + 1) for at in tall)])
    for start, stop in marks:
        pieces.append(line(words(text[done:start], names), ink))
        if found := _FRACTION.fullmatch(text, start, stop):
            pieces.append(_fraction(found[1], found[2], names, ink))
        else:
            pieces.append(_bracket(text[start], ink))
        done = stop
    pieces.append(line(words(text[done:], names), ink))
    return beside(pieces)._replace(description=spelt(words(text, names)))


def _brackets_around(text: str, fractions: list[re.Match[str]]) -> list[int]:
    """Where the brackets are that hold a fraction."""
    opened: list[int] = []
    found = []
    for at, letter in enumerate(text):
        if letter in "([":
            opened.append(at)
        elif letter in ")]" and opened:
            first = opened.pop()
            found += [first, at] if any(first < x.start() < at for x in fractions) else []
    return found


@lru_cache(maxsize=64)
def _fraction(top: str, bottom: str, names: NameSet, ink: str) -> Figure:
    over, under = words(top, names), words(bottom, names)
    across = max(width(over), width(under)) + 0.4
    middle = _HEIGHT / 2
    shapes = (
        Text(across / 2, middle - 0.65, over, ink, 1, "middle"),
        Line(((0.1, middle), (across - 0.1, middle)), ink, 0.045),
        Text(across / 2, middle + 0.72, under, ink, 1, "middle"),
    )
    return Figure(across, _HEIGHT, shapes)


def _bracket(sign: str, ink: str) -> Figure:
    across = width(plain(sign), _TALL_BRACKET)
    return Figure(across, _HEIGHT, (Text(0, _HEIGHT / 2, plain(sign), ink, _TALL_BRACKET),))
