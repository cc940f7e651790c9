"""Cut the figures' fonts from New Computer Modern, and measure their letters.

python scripts/make_fonts.py FOLDER_WITH_THE_OTF_FILES
"""

import json
import sys
from pathlib import Path

from fontTools import subset
from fontTools.ttLib import TTFont

FONTS = Path(__file__).parents[1] / "assets" / "fonts"
LATIN = "".join(map(chr, [*range(0x20, 0x7F), *range(0xA0, 0x100)]))
GREEK = "".join(map(chr, [*range(0x391, 0x3AA), *range(0x3B1, 0x3CA)]))
TEXT = LATIN + GREEK + "−–—‘’“”…"
FACES = {
    "roman": ("NewCM10-Regular.otf", TEXT),
    "italic": ("NewCM10-Italic.otf", TEXT),
    "bold": ("NewCM10-Bold.otf", TEXT),
    "symbol": ("NewCMMath-Regular.otf", "∂∇∑∏√∞≈≠≤≥±∓⊙⊗⊕∘⋅∗‖′→←↓↑↔⇒⋯⋮⋱✓●▶◀▲▼⊤"),
}


def cut(source: Path, letters: str, target: Path) -> dict[str, int]:
    """Gives each letter's width, in thousandths of an em."""
    font = TTFont(source, recalcTimestamp=False)
    options = subset.Options(layout_features=["kern"], hinting=False, name_IDs=["*"])
    options.drop_tables += ["MATH"]
    cutter = subset.Subsetter(options)
    cutter.populate(text=letters)
    cutter.subset(font)
    font.flavor = "woff2"
    font.save(target)
    return {chr(code): font["hmtx"][name][0] for code, name in sorted(font.getBestCmap().items())}


if __name__ == "__main__":
    widths = {
        face: cut(Path(sys.argv[1], name), letters, FONTS / f"{face}.woff2")
        for face, (name, letters) in FACES.items()
    }
    text = json.dumps(widths, ensure_ascii=False, separators=(",", ":"))
    (FONTS / "widths.json").write_text(text + "\n", encoding="utf-8")
