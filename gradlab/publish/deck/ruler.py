"""The room on a slide, and how tall typst sets a piece of text in it. Lengths are in points."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gradlab.publish.typeset.document import Document
from gradlab.publish.typeset.source import array

# What must shrink this far is too wide for its column, so it is made to measure too tall.
_STRICT = "#show <shrunk>: it => if it.value < 0.8 { block(height: 9999pt) }"


class Room(NamedTuple):
    x: float
    y: float
    width: float
    height: float


BODY = Room(48, 98, 864, 400)


class Ruler:
    """`preamble` and `files` are those of the document that the text is for."""

    def __init__(self, preamble: str, files: Mapping[str, bytes]) -> None:
        self._preamble = preamble
        self._files = files
        self._known: dict[tuple[str, float, float, bool], float] = {}

    def heights(
        self, sources: Sequence[str], width: float, size: float, *, is_strict: bool = False
    ) -> list[float]:
        """One that `is_strict` lets no formula or table shrink much, and no line of code break."""
        setting = (width, size, is_strict)
        if new := [each for each in sources if (each, *setting) not in self._known]:
            pieces = array(new)
            measured = f"measure(block(width: {width}pt, each)).height.pt()"
            asking = (
                f"{self._preamble}\n{_STRICT if is_strict else ''}\n#set text(size: {size}pt)\n"
                f"#context [#metadata({pieces}.map(each => {measured}))<heights>]"
            )
            files = {name: file for name, file in self._files.items() if name in pieces}
            found = Document(asking, files).evaluate("query(<heights>).first().value")
            self._known |= {(each, *setting): tall for each, tall in zip(new, found, strict=True)}
        return [self._known[each, *setting] for each in sources]
