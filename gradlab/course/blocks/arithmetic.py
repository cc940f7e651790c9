"""Working out the arithmetic in a typed answer, such as `0.25^3` or `[4*-3, 1 + 1]`.

web/client/arithmetic.js does the same in a browser, so change the two together.
"""

import math
import operator
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

_DEEPEST = 40
_NUMBER = r"([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?(?![0-9.])"
_PLAIN = rf"[( ]*[-+]? *{_NUMBER}( */ *-?{_NUMBER})?[) ]*"
FUNCTIONS: dict[str, Callable[[float], float]] = {
    "exp": math.exp,
    "log": math.log,
    "ln": math.log,
    "sqrt": math.sqrt,
    "√": math.sqrt,
    "sin": math.sin,
    "cos": math.cos,
    "tanh": math.tanh,
}
_CONSTANTS = {"e": math.e, "pi": math.pi, "π": math.pi}
_SIGNS = {"+": operator.add, "-": operator.sub, "/": operator.truediv, "÷": operator.truediv}
_CALL = rf"(np\.|math\.)?(?P<name>{'|'.join(FUNCTIONS)})(?=\()|√"
_CONSTANT = r"(np\.|math\.)?(?P<name>e|pi|π)(?![a-z0-9])"
_TIGHT_FACTOR = "(?=[(0-9a-z√π])"


class Cell(NamedTuple):
    """A number or a piece of arithmetic in a text. Its value is NaN if it has none.

    One that breaks off, as `2*` does, has no `operands` either.
    """

    start: int
    end: int
    value: float
    operands: list[float]
    is_plain: bool


class _NotArithmeticError(Exception):
    pass


def cells_in(text: str) -> Iterator[Cell]:
    """What lies between them, such as the brackets of a list, is passed over."""
    at = 0
    while at < len(text):
        reader = _Reader(text, at)
        try:
            value = reader.sum(0)
        except _NotArithmeticError:
            if text[at] == "(" or not reader.operands:  # It may start a list, or be a word.
                word = re.match("[a-z0-9._]+", text[at:])
                at += word.end() if word else 1
                continue
            value = math.nan
            reader.operands.clear()
        is_plain = re.fullmatch(_PLAIN, text[at : reader.at])
        yield Cell(at, reader.at, value, reader.operands, bool(is_plain))
        at = reader.at


def _finite(function: Callable[..., float], *operands: float) -> float:
    """Once a part has no finite value, the whole has none. Floats make 9^9^9^9 quick to refuse."""
    try:
        value = function(*operands)
    except (ArithmeticError, ValueError):
        return math.nan
    return value if all(map(math.isfinite, (value, *operands))) else math.nan


class _Reader:
    def __init__(self, text: str, at: int) -> None:
        self._text = text
        self.at = at
        self.operands: list[float] = []

    def _take(self, pattern: str) -> re.Match[str] | None:
        found = re.compile(pattern).match(self._text, self.at)
        self.at = found.end() if found else self.at
        return found

    def sum(self, depth: int) -> float:
        value = self._product(depth)
        # A sign with a space only before it starts the next cell, as in `1 -2`.
        while sign := self._take("[-+] *| +[-+] +"):
            value = _finite(_SIGNS[sign[0].strip()], value, self._product(depth))
        return value

    def _product(self, depth: int) -> float:
        value = self._signed(depth)
        may_run_on = True
        while sign := self._take(f" *[*×·/÷] *|{_TIGHT_FACTOR}"):
            if not sign[0] and not may_run_on:  # 1/2(3) could mean two things.
                raise _NotArithmeticError
            may_run_on = sign[0].strip() not in ("/", "÷")
            value = _finite(_SIGNS.get(sign[0].strip(), operator.mul), value, self._signed(depth))
        return value

    def _signed(self, depth: int) -> float:
        if depth > _DEEPEST:
            raise _NotArithmeticError
        if sign := self._take("[-+] *"):
            return (-1 if "-" in sign[0] else 1) * self._signed(depth + 1)
        base = self._atom(depth)
        if not self._take(r" *(\^|\*\*) *"):
            return base
        return _finite(math.pow, base, self._signed(depth + 1))

    def _atom(self, depth: int) -> float:
        if number := self._take(_NUMBER):
            self.operands.append(float(number[0]))
            return float(number[0])
        if depth > _DEEPEST:
            raise _NotArithmeticError
        if call := self._take(_CALL):
            return _finite(FUNCTIONS[call["name"] or "√"], self._atom(depth + 1))
        if constant := self._take(_CONSTANT):
            return _CONSTANTS[constant["name"]]
        if self._take(r"\( *"):
            value = self.sum(depth + 1)
            if self._take(r" *\)"):
                return value
        raise _NotArithmeticError
