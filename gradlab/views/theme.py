"""Colours. Views name a role for each character, and a theme gives each role its style.

Values are blue and gradients orange, a pair that stays apart under every common colour blindness.
Colour is never the only signal: gradients also have a d and heavy brackets, and highlights reverse.
"""

from typing import Literal, NamedTuple

from rich.color import Color, blend_rgb
from rich.style import Style

Ink = Literal["value", "gradient"]
HEAT_LEVELS = 5


class Palette(NamedTuple):
    paper: str
    text: str
    quiet: str
    faint: str
    value: str
    gradient: str
    alarm: str


PALETTES = {
    "dark": Palette("#11151c", "#e3e8ef", "#98a3b3", "#566173", "#6cb8ff", "#ffb14e", "#ff7ad9"),
    "light": Palette("#fcfbf7", "#1c2128", "#555f6d", "#98a0ab", "#0a5cc0", "#a84e00", "#b0138a"),
}


def _mix(paper: str, ink: str, amount: float) -> str:
    under, over = (Color.parse(each).get_truecolor() for each in (paper, ink))
    return blend_rgb(under, over, amount).hex


def _styles(palette: Palette) -> dict[str, Style]:
    styles = {
        "text": Style(color=palette.text),
        "strong": Style(color=palette.text, bold=True),
        "quiet": Style(color=palette.quiet),
        "faint": Style(color=palette.faint),
        "struck": Style(color=palette.quiet, strike=True),
        "text.lit": Style(color=palette.text, bold=True, reverse=True),
    }
    for name in ("value", "gradient", "alarm"):
        colour = getattr(palette, name)
        styles[name] = Style(color=colour, bold=name == "alarm")
        styles[f"{name}.strong"] = Style(color=colour, bold=True)
        styles[f"{name}.lit"] = Style(color=colour, bold=True, reverse=True)
        styles[f"{name}.copy"] = Style(color=_mix(palette.paper, colour, 0.65))
        for level in range(HEAT_LEVELS):
            amount = 0.08 + 0.82 * level / (HEAT_LEVELS - 1)
            styles[f"{name}.heat{level}"] = Style(
                color=palette.paper if amount > 0.6 else palette.text,
                bgcolor=_mix(palette.paper, colour, amount),
            )
    return {role: Style(bgcolor=palette.paper) + style for role, style in styles.items()}


THEMES = {name: _styles(palette) for name, palette in PALETTES.items()}
