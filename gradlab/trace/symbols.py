"""What a gradient is called: `dw` as in code, or ∂L/∂w as in a book."""

import itertools
import re
from typing import Literal
from weakref import WeakKeyDictionary

from gradlab.trace.data import Share, TraceData
from gradlab.trace.rows import column
from gradlab.trace.sketch import kept_cell

Notation = Literal["code", "math"]

_MADE_UP = re.compile(r"y|out|result|t\d+")
_ASSIGNED = re.compile(r"(?:^|;)\s*(\w+)\s*=")
# Finding one reads every name, and a tape may have a million.
_symbols: WeakKeyDictionary[TraceData, str] = WeakKeyDictionary()


def gradient_name(trace: TraceData, name: str, notation: Notation) -> str:
    """`name` is a value's label."""
    name = as_one_symbol(name)
    return f"∂{result_symbol(trace)}/∂{name}" if notation == "math" else f"d{name}"


def as_one_symbol(name: str) -> str:
    """So that it can follow a d or a ∂: dexp(x) would read as a function called dexp."""
    return f"({name})" if "(" in name and not name.startswith("(") else name


def in_code_notation(trace: TraceData, typed: str) -> str:
    """∂L/∂w[0] as dw[0]. Few keyboards have ∂, so dL/dw[0] will do too."""
    found = re.fullmatch(r"[∂d](.+?)/[∂d](.+)", typed.strip())
    return f"d{found[2]}" if found and found[1] in ("L", result_symbol(trace)) else typed


def result_symbol(trace: TraceData) -> str:
    """The L of ∂L/∂w: the user's name for the result, or else a letter that is free.

    A result of many cells, or one with a seed other than 1, gets a letter even if it has a name.
    It is a weighted sum that is differentiated then, and ∂z/∂w would be a Jacobian.
    """
    if trace not in _symbols:
        _symbols[trace] = _users_name(trace) or _free_letter(trace)
    return _symbols[trace]


def is_one(seed: Share) -> bool:
    """Whether the result is the very number that is differentiated."""
    return bool(seed.fitted.size == 1 and kept_cell(seed.fitted, (0,) * seed.fitted.ndim) == 1)


def is_made_up(trace: TraceData, value: int) -> bool:
    """Whether an op's result has a name that gradlab chose for it."""
    name, _, producer, _ = trace.values[value]
    if producer is None or not _MADE_UP.fullmatch(name) or trace.aliases.get(name) == value:
        return False
    span = trace.calls[producer].span
    lines = span.source.lines[span.line - 1 : span.line] if span else []
    return not any(name in _ASSIGNED.findall(line) for line in lines)


def _users_name(trace: TraceData) -> str | None:
    if len(trace.seeds) != 1:
        return None
    (seed,) = trace.seeds
    name, _, producer, _ = trace.values[seed.value]
    # A loss that was added up in a loop is loss#13, which would clutter every ∂.
    is_plain = producer is not None and "#" not in name and not is_made_up(trace, seed.value)
    return name if is_one(seed) and is_plain else None


def _free_letter(trace: TraceData) -> str:
    taken = {*column(trace.values, "name"), *trace.aliases, *column(trace.targets, "name")}
    letters = itertools.chain("LJE", (f"L{number}" for number in itertools.count(1)))
    return next(letter for letter in letters if letter not in taken)
