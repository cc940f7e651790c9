"""The fonts that come with matplotlib, so that a picture looks the same on every machine."""

from functools import cache
from pathlib import Path

import matplotlib as mpl
from matplotlib.ft2font import FT2Font

from gradlab.publish.pictures.terminal_shapes import DRAWN
from gradlab.views.drawing.canvas import Canvas

# How far DejaVu Sans Mono moves on for each letter, in font sizes.
ADVANCE = 1233 / 2048


@cache
def _letters(path: Path) -> frozenset[int]:
    return frozenset(FT2Font(str(path)).get_charmap())


def font_for(text: str, is_bold: bool) -> tuple[Path, str]:
    """A font that has these letters. If none has, question marks stand in for empty boxes."""
    folder = Path(mpl.get_data_path(), "fonts", "ttf")
    weight = "-Bold" if is_bold else ""
    choices = [folder / f"{name}{weight}.ttf" for name in ("DejaVuSansMono", "DejaVuSans")]
    choices += [
        folder / "DejaVuSans.ttf",
        folder / "STIXGeneral.ttf",
        folder / "STIXGeneralItalic.ttf",
    ]
    for path in choices:
        if _letters(path).issuperset(map(ord, text)):
            return path, text
    return choices[0], "?"


def lacking_in(canvas: Canvas) -> set[str]:
    """The letters that question marks will stand in for."""
    cells = {cell for y in range(canvas.height) for cell in canvas.row_key(y)[0]}
    drawn = (cell for cell in cells if not cell.isascii() and cell not in DRAWN)
    return {cell for cell in drawn if font_for(cell, False)[1] != cell}
