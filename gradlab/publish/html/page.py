"""One HTML file that needs nothing else: the player, with a trace or a lesson packed inside."""

import base64
import gzip
import hashlib
import json
from html import escape
from importlib import resources
from string import Template
from typing import Any

from gradlab.course.blocks.step_references import Moment
from gradlab.course.format.lesson import Lesson
from gradlab.doctor.comparing import Difference
from gradlab.publish.html.trace_data import Views
from gradlab.publish.options import Options
from gradlab.system.disk import bundled
from gradlab.trace.steps import Steps
from gradlab.views.drawing.text import printable
from gradlab.views.drawing.theme import PALETTES
from gradlab.views.panes.bars import heading
from gradlab.views.stepper import StepperView


def trace_html(steps: Steps, options: Options, difference: Difference | None = None) -> str:
    view = StepperView(steps, difference)
    views = Views(options)
    chosen = options.chosen(len(steps))
    numbers = []
    for done, step in enumerate(chosen):
        options.on_progress(done, len(chosen))
        numbers.append(views.number(view, Moment(step)))
    first = numbers[0]
    if difference:
        first = views.number(view, Moment(difference._step), comparing=True)
    page = {"view": first, "steps": numbers, "graph": options.graph}
    return _document(heading(steps), views, {"pages": [page], "total": len(steps)}, options)


def lesson_html(lesson: Lesson, options: Options) -> str:
    from gradlab.publish.html.lesson_data import lesson_pages  # It loads matplotlib, which is slow.

    views = Views(options)
    pages = lesson_pages(lesson, views, options)
    return _document(lesson.heading, views, {"pages": pages, "isLesson": True}, options)


def _part(name: str) -> str:
    return resources.files(__package__).joinpath("player", name).read_text(encoding="utf-8")


def _math_font() -> str:
    """Without a font made for mathematics, brackets and roots do not stretch."""
    font = base64.b64encode((bundled("assets") / "math.woff2").read_bytes()).decode()
    return f"@font-face{{font-family:Formulas;src:url(data:font/woff2;base64,{font})}}"


def _document(title: str, views: Views, data: dict[str, Any], options: Options) -> str:
    data |= {"parts": list(views.pictures.parts), "views": views.views, "theme": options.colours}
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    packed = gzip.compress(text.encode(), mtime=0)
    script = "".join(map(_part, ("arithmetic.js", "answers.js", "pictures.js", "player.js")))
    style = [_part("player.css"), views.pictures.style()]
    if "<math" in text:
        style.append(_math_font())
    for name, palette in PALETTES.items():
        colours = [f"--{key}:{value};" for key, value in palette._asdict().items() if key != "runs"]
        style.append(f"[data-theme={name}]{{color-scheme:{name};{''.join(colours)}}}")
    return Template(_part("player.html")).substitute(
        title=escape(printable(title)),
        style="\n".join(style),
        script=script,
        # The browser will run this one script, and fetch nothing.
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=base64.b64encode(packed).decode(),
    )


def framed(page: str) -> str:
    """For a notebook, whose own styles and keys must not reach the player."""
    return (
        f'<iframe title="gradlab" sandbox="allow-scripts" srcdoc="{escape(page)}" '
        'style="width:100%;height:680px;border:0"></iframe>'
    )
