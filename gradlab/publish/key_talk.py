"""Sentences about the terminal's keys, which a slide or an exported page does not have."""

import re

from markdown_it import MarkdownIt

_BLOCKS = MarkdownIt("commonmark", {"html": False}).disable("inline")
_KEY = r"(?:`[^`\s]`|Enter\b|Esc\b|Tab\b)"
_ABOUT_KEYS = re.compile(
    rf"\b[Pp]ress\s+{_KEY}|\bwith\s+`[←↑→↓]`|\b(?:Enter|Esc|Tab)\s+(?:opens|shows|twice)\b"
    rf"|^`[^`\s]`\s+(?:opens|asks the doctor)\b|`!`\s+shows|\band\s+`\?`\s+gives\s+a\s+hint"
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?![a-z])")
_TYPING = re.compile(
    r"(?:^|(?<=[.?,]\s)|(?<=\band\s))[Tt]ype(?=\s(?:an?|its?|both|them|the|what|three)\b)"
    r"|(?<=You may\s)type\b",
    re.MULTILINE,
)


def without_keys(text: str, *, is_question: bool) -> str:
    """Such sentences are left out where they end a paragraph.

    Where it goes on after them, the rest may rest on them, so it all becomes an aside.
    """
    lines = text.split("\n")
    for token in reversed(_BLOCKS.parse(text)):
        if token.type == "paragraph_open" and token.map and not token.level:
            own = slice(*token.map)
            kept = _trimmed("\n".join(lines[own]))
            lines[own] = [to_write(kept) if is_question else kept]
    return "\n".join(lines)


def _trimmed(paragraph: str) -> str:
    sentences = _SENTENCE_END.split(paragraph)
    are_keys = [bool(_ABOUT_KEYS.search(each)) for each in sentences]
    if not any(are_keys):
        return paragraph
    first = are_keys.index(True)
    kept = " ".join(sentences[:first])
    if all(are_keys[first:]):
        return kept
    aside = " ".join(sentences[first:]).replace("\n", "\n> ")
    return f"{kept}\n\n> In `gradlab learn`: {aside}"


def to_write(text: str) -> str:
    """A class writes the answer that a learner at a terminal types."""
    return _TYPING.sub(lambda found: "Write" if found[0] == "Type" else "write", text)
