"""Reading a typed answer as it was meant, and telling whether two answers are the same."""

import math
import re
import unicodedata
from collections.abc import Collection, Sequence

from gradlab.engine.errors import InvalidValueError
from gradlab.tracing.wording import counted
from gradlab.views.text import cut, listed

# Cells in reading order, the lengths of a shape, or the numbers of ops. None is "no gradient".
Answer = tuple[float, ...] | None

LONGEST = 2000
_NONE = re.compile(r"none|absent|null|nothing|no( gradient| path)?")
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)", re.ASCII)


class UnreadableError(InvalidValueError):
    """An answer that cannot be read. It costs no attempt."""


def _tidied(text: str) -> str:
    if len(text) > LONGEST:
        raise UnreadableError(f"An answer has at most {LONGEST:,} characters.")
    # 1½ and 2² would become 11/2 and 22.
    if re.search(r"\d[¼-¾⅐-⅞²³¹⁰-⁹]", text):
        raise UnreadableError("Write that in plain digits, as in 1.5.")
    signs = str.maketrans({"−": "-", "–": "-", "⁄": "/", "∞": "inf"})
    return unicodedata.normalize("NFKC", text).translate(signs).rpartition("=")[2].strip()


def read_numbers(text: str, counts: Sequence[int]) -> Answer:
    """`counts` are how many numbers there may be, the expected count first.

    That decides whether `0,5` is one number or two.
    """
    text = _tidied(text).lower().removesuffix(".")
    if _NONE.fullmatch(text):
        return None
    text = re.sub(r" */ *", "/", re.sub(r"(^|[\[(,;] *)- +", r"\1-", text))
    readings = [text, re.sub(r"(?<=\d),(?=\d)", ".", text)]
    split = [[word for word in re.split(r"[\s,;\[\]()]+", each) if word] for each in readings]
    for count in counts:
        for words in split:
            if len(words) == count and None not in (cells := [*map(_number, words)]):
                if words is split[1] and re.search(r"(?<!\d)[1-9]\d{0,2},\d{3}(?!\d)", text):
                    raise UnreadableError("That comma could mean two things. Write 1500, or 1.5.")
                return tuple(cell for cell in cells if cell is not None)
    if stray := next((word for word in split[0] if _number(word) is None), None):
        raise UnreadableError(f"{cut(stray, 20)} is not a number. Write one as 0.5, -2 or 1/3.")
    raise UnreadableError(
        f"This needs {counted(counts[0], 'number')}, and that is {len(split[0])}."
    )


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


def read_choice(text: str, count: int) -> Answer:
    word = _tidied(text).lower().removeprefix("choice").strip("(). ")
    for at in range(count):
        if word in (str(at + 1), chr(ord("a") + at)):
            return (at,)
    raise UnreadableError(f"Type the number of a choice, from 1 to {count}.")


def read_ops(text: str, names: Sequence[Collection[str]]) -> Answer:
    """`names` holds, for each op, the names of its results."""
    words = [word for word in re.split(r"[\s,;\[\](){}]+", _tidied(text)) if word and word != "and"]
    if [word.lower() for word in words] in (["all"], ["none"]):
        return tuple(range(len(names) * (words[0].lower() == "all")))
    known = {name.lower(): at for at, own in enumerate(names) for name in own}
    known |= {name: at for at, own in enumerate(names) for name in own}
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
    # Float32 leaves dust where exact arithmetic leaves 0.
    if abs(known) < 1e-6:
        return abs(given - known) / 1e-6
    return abs(given - known) / (0.501 * math.pow(10, math.floor(math.log10(abs(known))) - 2))
