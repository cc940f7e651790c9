"""The HTML document around a view, with its style and its scripts."""

import base64
from collections.abc import Iterable
from importlib import resources

from gradlab.system.disk import bundled
from gradlab.views.drawing.theme import PALETTES, mix
from gradlab.views.figures.svg import page_style
from gradlab.web.html import attribute, lines, tag, text


def client(*names: str) -> str:
    """These files of client/, one after another."""
    folder = resources.files(__package__) / "client"
    return "\n".join((folder / name).read_text(encoding="utf-8") for name in names)


def style_sheet(*, has_formulas: bool = True) -> str:
    """It carries its fonts. Without one made for mathematics, brackets and roots do not stretch."""
    folder = resources.files(__package__) / "client"
    others = sorted(each.name for each in folder.iterdir() if each.name.endswith(".css"))
    rules = [*_themes(), page_style(), client(*dict.fromkeys(["page.css", *others]))]
    if has_formulas:
        font = base64.b64encode((bundled("assets") / "math.woff2").read_bytes()).decode()
        rules.append(f"@font-face{{font-family:Formulas;src:url(data:font/woff2;base64,{font})}}")
    return "\n".join(rules)


def _themes() -> Iterable[str]:
    """The reader's own, unless the page names one."""
    light, dark = _colours("light"), _colours("dark")
    yield f":root{{{light}}}:root[data-theme=dark]{{{dark}}}"
    yield f"@media (prefers-color-scheme:dark){{:root:not([data-theme]){{{dark}}}}}"


def _colours(name: str) -> str:
    """The terminal's faint ink is too faint for a page's text, and is left to its lines."""
    palette = PALETTES[name]
    inks = palette._asdict()
    inks |= {f"run{at}": colour for at, colour in enumerate(inks.pop("runs"))}
    inks["faint"] = mix(palette.paper, palette.quiet, 0.88)
    inks["line"] = mix(palette.paper, palette.text, 0.18)
    inks["ground"] = mix(palette.paper, palette.text, 0.05)
    return f"color-scheme:{name};" + "".join(f"--{key}:{value};" for key, value in inks.items())


def document(
    title: str, *, head: str, body: str, policy: str, links: str = "", colours: str | None = None
) -> str:
    """`body` holds the element with the id `view`. `links` stand in the header."""
    theme = attribute("data-theme", colours) if colours else ""
    swap = '<button id="theme" type="button" title="Swap dark and light">Colours</button>'
    return lines(
        "<!doctype html>",
        f'<html lang="en"{theme}>',
        "<head>",
        '<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy"{attribute("content", policy)}>',
        '<link rel="icon" href="data:,">',
        tag("title", text(title)),
        head,
        "</head>",
        "<body>",
        tag("header", tag("h1", text(title)), links, swap),
        '<p id="said" class="unseen" aria-live="polite"></p>',
        body,
        "</body>",
        "</html>\n",
    )
