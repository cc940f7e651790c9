"""Reading a typed answer as it was meant, and telling whether two answers are the same.

web/client/answers.js does the same in a browser, so change the two together.
"""

import math
import re
import unicodedata
from collections.abc import Collection, Sequence

from gradlab.course.blocks.arithmetic import FUNCTIONS, Cell, cells_in
from gradlab.errors import InvalidValueError
from gradlab.views.drawing.text import cut
from gradlab.views.typeset.markdown import plain_line
from gradlab.views.typeset.spans import Span, rewritten
from gradlab.wording import counted, listed

# Cells in reading order, the lengths of a shape, or the numbers of ops. None is "no gradient".
Answer = tuple[float, ...] | None

LONGEST = 2000
# 0 will do for any number under this.
_AS_GOOD_AS_ZERO = 1e-12
_NONE = re.compile(r"none|absent|null|nothing|no( gradient| path)?")
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)", re.ASCII)
_UNCLEAR = "That arithmetic is unclear. Give each cell by itself, in numbers, with * for times."
_TIGHT_COMMA = r"(?<=[0-9]),(?=[0-9])"
_FUNCTION = "|".join(FUNCTIONS)
_BETWEEN_FACTORS = rf"(?<=[\d)²³¹⁰-⁹]) (?=[(√π]|(e|{_FUNCTION})(?![a-z]))|(?<=\)) (?=\d)"
# As NumPy, PyTorch and gradlab make and print numbers.
_WRAPPED = (
    r"(^|=) *(?:[a-z]+\.)?(?:array|[Tt]ensor|float32|float64)\(([^=]*?)(?:, *[a-z_]+=[^()]*)?\) *$"
)


class UnreadableError(InvalidValueError):
    """An answer that cannot be read. It costs no attempt."""


def _tidied(text: str) -> str:
    if len(text) > LONGEST:
        raise UnreadableError(f"An answer has at most {LONGEST:,} characters.")
    # 1½ and 2² would become 11/2 and 22.
    if re.search(r"[0-9０-９.][¼-¾⅐-⅞²³¹⁰-₉]", text):
        raise UnreadableError("Write that in plain digits, as in 1.5.")
    signs = str.maketrans({"−": "-", "–": "-", "⁄": "/", "∞": "inf"})
    text = unicodedata.normalize("NFKC", text).translate(signs)
    text = re.sub(_WRAPPED, r"\1\2", text)
    # What follows the last = is the answer, so in `a = 1, b = 2` the 1 would be lost.
    if re.search(r"=[^=]*[0-9\])][\s,;]+(and )?[A-Za-z][A-Za-z0-9_]*(\[[^\]]*\])? *=", text):
        raise UnreadableError("That is several answers. Give one, as in [1, 2], without names.")
    return re.split(r"(?<![<>!])=", text)[-1].strip()


def read_numbers(
    text: str, counts: Sequence[int], shape: Sequence[int] = (), posed: Sequence[Cell] = ()
) -> Answer:
    """`counts` are how many numbers there may be. The first is the count for `shape`.

    That decides whether `0,5` is one number or two. `posed` is the arithmetic in the question.
    """
    text = re.sub("(?<=[0-9)e])⁻?[⁰¹²³⁴-⁹]+", r"^(\g<0>)", text)
    text = re.sub(",? and ", ", ", _tidied(text).lower().removesuffix("."))
    if _NONE.fullmatch(text):
        return None
    try:
        return _plain_numbers(text, counts, shape)
    except UnreadableError:
        worked_out = _worked_out(text, counts[0], posed)
        if worked_out is None:
            raise
    return _plain_numbers(worked_out, counts, shape)


def arithmetic_in(question: str) -> list[Cell]:
    """As the terminal shows it, with its formulas respelt as an answer is typed."""

    def as_typed(formula: Span) -> str:
        line = re.sub(rf"({_FUNCTION}) ([\d.]+)", r"\1(\2)", plain_line(formula.written))
        return re.sub(_BETWEEN_FACTORS, "", line)

    text = re.sub("(?<=[0-9)eπ])[⁰¹²³⁴-⁹⁺⁻⁽⁾ᵉ]+", r"^(\g<0>)", rewritten(question, as_typed))
    text = unicodedata.normalize("NFKC", text).lower().translate(str.maketrans("−–⋅∗", "--**", "`"))
    return [cell for cell in cells_in(text) if not cell.is_plain and math.isfinite(cell.value)]


def _worked_out(text: str, count: int, posed: Sequence[Cell]) -> str | None:
    """The text with a number for each piece of arithmetic, or None if it has none."""
    cells = list(cells_in(text))
    if all(cell.is_plain for cell in cells):
        return None
    if re.search(_TIGHT_COMMA, text) and (len(cells) != count or re.search("[0-9],0[0-9]", text)):
        raise UnreadableError(
            "In arithmetic, write decimals with a point, and put a space after each comma."
        )
    for cell in reversed(cells):
        own = cut(text[cell.start : cell.end], 20)
        if math.isnan(cell.value) and not cell.operands:
            raise UnreadableError(_UNCLEAR)
        if not math.isfinite(cell.value):
            raise UnreadableError(f"{own} is not a number: it is too large, or has no value.")
        if not cell.is_plain and any(_repeats(cell, each) for each in posed):
            raise UnreadableError(f"{own} only repeats the question. Work it out.")
        text = f"{text[: cell.start]} {cell.value!r} {text[cell.end :]}"
    # The plain reader would join a sign that is left over to the number after it.
    if re.search(r"[-+/] ", text):
        raise UnreadableError(_UNCLEAR)
    return text.strip()


def _repeats(cell: Cell, posed: Cell) -> bool:
    """In any order, and with anything added that changes nothing."""
    is_equal = abs(cell.value - posed.value) <= 1e-9 * abs(posed.value)
    return is_equal and set(posed.operands) <= set(cell.operands)


def _plain_numbers(text: str, counts: Sequence[int], shape: Sequence[int]) -> Answer:
    text = re.sub(r" */ *", "/", re.sub(r"(^|[\[(,;] *)- +", r"\1-", text))
    if _has_decimal_commas(text, counts):
        text = re.sub(_TIGHT_COMMA, ".", text)
    words = _words(text)
    if stray := next((word for word in words if _number(word) is None), None):
        raise UnreadableError(f"{cut(stray, 20)} is not a number. Write one as 0.5, -2 or 1/3.")
    if len(words) not in counts:
        advice = " Write decimals with a point." if re.search(_TIGHT_COMMA, text) else ""
        raise UnreadableError(
            f"This needs {counted(counts[0], 'number')}, and you gave {len(words)}.{advice}"
        )
    if len(words) == counts[0]:
        _require_rows(text, shape or counts[:1], is_matrix=len(shape) > 1)
        _require_axes(text, len(shape))
    return tuple(cell for cell in map(_number, words) if cell is not None)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\s,;\[\]()]+", text)


def _has_decimal_commas(text: str, counts: Sequence[int]) -> bool:
    """Whether the commas between digits are decimal marks. Where it could be either, it raises."""
    as_list = _words(text)
    as_decimals = _words(re.sub(_TIGHT_COMMA, ".", text))
    has_padding = re.search(r"[0-9],0[0-9]", text)  # No list has a cell such as 05 or 000.
    if as_list == as_decimals or (len(as_list) == counts[0] and not has_padding):
        return False
    is_bracketed_pair = re.search(r"[\[(] *[^\s,;\[\]()]+,[^\s,;\[\]()]+ *[\])]", text)
    fits = len(as_decimals) in counts and None not in map(_number, as_decimals)
    if (is_bracketed_pair or not fits) and not has_padding:
        return False
    if re.search(r"(?<![0-9])[1-9][0-9]{0,2},[0-9]{3}(?![0-9])", text):
        raise UnreadableError("That comma could mean two things. Write 1500, or 1.5.")
    if has_padding:
        return True
    # `4,0; 6,0` may be two numbers, or two rows.
    signs_of_a_list = [
        len(as_list) in counts,
        len(as_decimals) > 1,
        not re.search(r"[0-9],[1-9]", text),
    ]
    if sum(signs_of_a_list) > 1:
        raise UnreadableError(
            "Those commas could mean two things. Write 4.5 for a decimal, or 4, 5 for two numbers."
        )
    return True


def _require_rows(text: str, shape: Sequence[int], *, is_matrix: bool) -> None:
    """The cells may come in one run. If they are set out in rows, those must be the right rows."""
    rows = [len(words) for part in re.split(r"[\[\]();]", text) if (words := _words(part))]
    is_one_run = len(rows) == 1 or set(rows) == {1}
    is_nested = re.match(r"[\[(] *[\[(]", text)
    if set(rows) == {shape[-1]} or (is_one_run and not (is_matrix and is_nested)):
        return
    lengths = listed([str(length) for length in dict.fromkeys(rows)])
    raise UnreadableError(
        f"This needs {counted(shape[-1], 'number')} in a row, and that has rows of {lengths}."
    )


def _require_axes(text: str, rank: int) -> None:
    """One pair of brackets only holds the cells together. More than that states a shape."""
    depth = len(re.findall(r"[\[(]", re.split(r"[^\[( ]", text)[0]))
    if depth > 1 and depth != rank:
        raise UnreadableError(f"Those brackets make {depth} axes, and the answer has {rank}.")


def _number(word: str) -> float | None:
    top, slash, bottom = word.partition("/")
    if not _NUMBER.fullmatch(top) or (slash and not (_NUMBER.fullmatch(bottom) and float(bottom))):
        return None
    return float(top) / float(bottom or 1)


def read_shape(text: str) -> Answer:
    text = _tidied(text).lower()
    if text in ("scalar", "a scalar") or re.fullmatch(r"\( *\)|\[ *\]", text):
        return ()
    words = [word for word in re.split(r"[\s,;\[\]()x×*]+|by", text) if word]
    if not words or not all(re.fullmatch(r"[0-9]{1,9}", word) for word in words):
        raise UnreadableError("Write a shape as (2, 3), as (3,), or as () for a scalar.")
    return tuple(map(float, words))


def read_choice(text: str, choices: Sequence[str]) -> Answer:
    """By its number or letter, or else by its text: all of that, or what comes before a colon."""
    count = len(choices)
    word = _tidied(text).lower().removeprefix("choice").strip("(). ")
    for at in range(count):
        if word in (str(at + 1), chr(ord("a") + at)):
            return (at,)
    names = [{_bare(choice), _bare(choice.partition(":")[0])} - {""} for choice in choices]
    for fold in (str, str.lower):
        found = [at for at, own in enumerate(names) if fold(_bare(text)) in map(fold, own)]
        if len(found) == 1:
            return (found[0],)
    raise UnreadableError(f"Type the number of a choice, from 1 to {count}.")


def _bare(text: str) -> str:
    return re.sub(r"[\s`]", "", unicodedata.normalize("NFKC", text)).removesuffix(".")


def read_ops(text: str, names: Sequence[Collection[str]]) -> Answer:
    """`names` holds, for each op, the names of its results."""
    words = [word for word in re.split(r"[\s,;\[\](){}]+", _tidied(text)) if word and word != "and"]
    known = {name.lower(): at for at, own in enumerate(names) for name in own}
    known |= {name: at for at, own in enumerate(names) for name in own}
    if (whole := " ".join(words).lower()) in ("all", "none") and whole not in known:
        return tuple(range(len(names))) if whole == "all" else ()
    if not words or not all(word in known or word.lower() in known for word in words):
        choices = listed([min(own) for own in names if own], "or", most=12)
        raise UnreadableError(f"Name each op by its result: {choices}.")
    return tuple(sorted({known[word if word in known else word.lower()] for word in words}))


def distance(given: Answer, known: Answer) -> float:
    """How far apart two answers are, where 1 is the most that three significant digits allow."""
    if given is None or known is None or len(given) != len(known):
        return 0 if given == known else math.inf
    return max(map(_cell_distance, given, known), default=0)


def _cell_distance(given: float, known: float) -> float:
    if not (math.isfinite(given) and math.isfinite(known)):
        return 0 if str(given) == str(known) else math.inf
    if given == 0 or known == 0:
        return abs(given - known) / _AS_GOOD_AS_ZERO
    magnitude = math.pow(10, max(math.floor(math.log10(abs(known))), -300))
    return abs(given - known) / (0.00501 * magnitude)
