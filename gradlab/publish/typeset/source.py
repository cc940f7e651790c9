"""Pieces of typst source. Each is an expression, so in markup it follows a #."""

import re
import unicodedata
from collections.abc import Iterable

_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
# The letters that Chinese, Japanese and Korean share are drawn differently in each.
_LANGUAGES = {"ja": "[\u3041-\u30ff]", "ko": "[\uac00-\ud7a3]", "zh": "[\u4e00-\u9fff]"}


def string(text: str) -> str:
    """Any text as a literal, in which nothing is markup or code. Controls are spelt out."""
    text = _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\t", "    "))
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def array(items: Iterable[str]) -> str:
    return "(" + "".join(f"{each}, " for each in items) + ")"


def joined(items: Iterable[str]) -> str:
    """Strings and content, one after another, as content."""
    return "{" + "; ".join(["[]", *items]) + "}"


def is_right_to_left(text: str) -> bool:
    """The first letter decides, as in Unicode's own rule."""
    directions = map(unicodedata.bidirectional, text)
    return next((each for each in directions if each in ("L", "R", "AL")), "L") != "L"


def in_script_of(text: str, content: str) -> str:
    """`content` is a paragraph or more, and takes the direction and the letter forms of `text`."""
    if is_right_to_left(text):
        return f"{{set text(dir: rtl); block(width: 100%, {content})}}"
    for language, letters in _LANGUAGES.items():
        if re.search(letters, text):
            return f'text(lang: "{language}", {content})'
    return content


def paragraph(text: str) -> str:
    """Plain text on lines of its own, from the right if it is Arabic or Hebrew."""
    return in_script_of(text, f"par({string(text)})")
