"""Typst source and the files that it names, compiled to PDF, PNG or SVG."""

import json
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

from gradlab.errors import InvalidValueError
from gradlab.publish.typeset.source import string

TEXT_FONT = "New Computer Modern"
MATH_FONT = "New Computer Modern Math"
CODE_FONT = "DejaVu Sans Mono"

_PREAMBLE = f"""\
#import "library.typ": *
#set document(date: none)
#set text(font: (hebrew-font, "{TEXT_FONT}", "{MATH_FONT}"), ligatures: false)
#show math.equation: set text(font: ("{MATH_FONT}", "{TEXT_FONT}"))
#show raw: set text(font: "{CODE_FONT}")
"""
_LIBRARY = Path(__file__).with_name("library.typ")
# Unicode promises that this is never a letter, so no font has it.
_NO_LETTER = "\U0010ffff"


@dataclass(frozen=True)
class Document:
    """`source` is gradlab's own markup, which users' text enters only through `string`.

    It can read `files`, by their names, and nothing else.
    """

    source: str
    files: Mapping[str, bytes] = field(default_factory=dict)

    def pdf(self) -> bytes:
        return _pages(self._project(), format="pdf")[0]

    def pngs(self, ppi: float) -> list[bytes]:
        return _pages(self._project(), format="png", ppi=ppi)

    def svgs(self) -> list[bytes]:
        return _pages(self._project(), format="svg")

    def evaluate(self, expression: str) -> Any:
        """Ask about the finished pages, as in `query(heading).len()`."""
        return json.loads(_run("eval", self._project(), expression=expression))

    @cached_property
    def lacking(self) -> set[str]:
        """The letters that no font has. Each is drawn as a question mark."""
        drawings = (each for name, each in self.files.items() if name.endswith(".svg"))
        text = self.source + "".join(each.decode(errors="ignore") for each in drawings)
        return _lacking_among("".join(sorted(each for each in set(text) if not each.isascii())))

    def _project(self) -> dict[str, bytes]:
        project = {**self.files, "main.typ": (_PREAMBLE + self.source).encode()}
        for name in project:
            for letter in self.lacking if name.endswith((".svg", ".typ")) else ():
                project[name] = project[name].replace(letter.encode(), b"?")
        return project


@lru_cache(maxsize=64)
def _lacking_among(letters: str) -> set[str]:
    """Typst draws one empty box for whatever it lacks, so each letter is compared with that."""
    if not letters:
        return set()
    pages = "".join(f"#page({string(each)})" for each in _NO_LETTER + letters)
    source = f"{_PREAMBLE}#set page(width: auto, height: auto, margin: 0pt)\n{pages}"
    empty_box, *drawn = _pages({"main.typ": source.encode()}, format="svg")
    return {letter for letter, page in zip(letters, drawn, strict=True) if page == empty_box}


def _pages(project: Mapping[str, bytes], **options: Any) -> list[bytes]:
    pages = _run("compile", project, **options)
    return pages if isinstance(pages, list) else [pages]


def _run(command: str, project: Mapping[str, bytes], **options: Any) -> Any:
    import typst

    # Typst can read whatever is under its root, so that holds the document's files alone.
    with tempfile.TemporaryDirectory() as root:
        for name, content in {**project, _LIBRARY.name: _LIBRARY.read_bytes()}.items():
            Path(root, name).write_bytes(content)
        main = Path(root, "main.typ")
        try:
            return getattr(typst, command)(main, root=root, font_paths=_fonts(), **options)
        except RuntimeError as error:
            raise InvalidValueError(f"The document cannot be typeset: {error}") from None


@cache
def _fonts() -> Any:
    import typst

    return typst.Fonts()
