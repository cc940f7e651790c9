"""`gl.export`: one trace or lesson, to the kind of file that its name asks for."""

import os
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import BinaryIO

from gradlab.course.blocks.program import run_block
from gradlab.course.format.lesson import Lesson
from gradlab.errors import InvalidTypeError, InvalidValueError
from gradlab.publish.graphviz import dot_text
from gradlab.publish.html.page import lesson_html, trace_html
from gradlab.publish.options import Options, read_size, require_few_steps
from gradlab.publish.pictures.terminal_shapes import inks
from gradlab.publish.pictures.terminal_svg import svg_document
from gradlab.publish.screens import frames_of, lesson_slides, trace_slides
from gradlab.system.disk import replacing
from gradlab.trace import files
from gradlab.trace.data import TraceData
from gradlab.trace.steps import Steps
from gradlab.trace_api import Trace
from gradlab.views.drawing.canvas import Canvas
from gradlab.views.drawing.picture import END
from gradlab.views.drawing.theme import PALETTES
from gradlab.views.graph.drawing import Graph
from gradlab.views.state import ViewState
from gradlab.wording import listed

SUFFIXES = (".html", ".gif", ".png", ".svg", ".pdf", ".dot", ".gradtrace")
_GIF_CELL = 11
_PNG_CELL = 20
_MOST_PIXELS = 80_000_000


def export(
    trace: Trace,
    path: str | os.PathLike[str],
    *,
    range: str | int | None = None,
    size: str = "80x24",
    theme: str | None = None,
    graph: bool = False,
    present: bool = False,
) -> None:
    """Write a trace as .html, .gif, .png, .svg, .pdf, .dot or .gradtrace, by the file's name.

    The options are those of `gradlab export`, as in range="3:9". A failure spares an old file.
    """
    if not isinstance(trace, Trace):
        raise InvalidTypeError('export takes a trace, as in gl.export(gl.record(f, x), "a.html").')
    if theme not in (None, *PALETTES):
        raise InvalidValueError(f'The theme is "dark" or "light", and not {theme!r}.')
    range_text = None if range is None else str(range)
    options = Options(range_text, read_size(str(size).strip("()[]")), theme, graph, present)
    warn_of_lacking(write(trace._data, Path(path), options))


def warn_of_lacking(letters: Collection[str]) -> None:
    if letters:
        names = listed(sorted(letters), most=20)
        print(f"Warning: The fonts lack {names}, so each is drawn as ?.", file=sys.stderr)


def write(subject: TraceData | Lesson, path: Path, options: Options) -> set[str]:
    """It returns the letters that it could not draw."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InvalidValueError(f"{path.name} must end in {', '.join(SUFFIXES)}")
    if isinstance(subject, Lesson) and (options.graph or suffix in (".dot", ".gradtrace")):
        if not subject.blocks("step"):
            raise InvalidValueError(f"The lesson {subject.title} has no step block.")
        subject = run_block(subject.blocks("step")[0]).trace
    if isinstance(subject, TraceData) and suffix == ".gradtrace":
        files.save(subject, path)
        return set()
    with replacing(path) as file:
        if isinstance(subject, TraceData) and suffix == ".dot":
            file.write(dot_text(subject).encode())
        elif isinstance(subject, Lesson) and suffix in (".pdf", ".png", ".svg"):
            from gradlab.publish.deck.lesson import write_deck  # It loads matplotlib.

            return write_deck(subject, file, suffix, options)
        elif suffix != ".html":
            return _write_pictures(subject, file, suffix, options)
        elif isinstance(subject, Lesson):
            file.write(lesson_html(subject, options).encode())
        else:
            file.write(trace_html(Steps(subject), options).encode())
    return set()


def _write_pictures(
    subject: TraceData | Lesson, file: BinaryIO, suffix: str, options: Options
) -> set[str]:
    from gradlab.publish.pictures.pdf import write_pdf  # These load matplotlib, which is slow.
    from gradlab.publish.pictures.raster import Painter

    usual = "dark" if suffix == ".gif" else "light"
    colours = inks(options.colours or usual, options.presenting)
    count = len(subject.pages if isinstance(subject, Lesson) else Steps(subject))
    is_figure = options.graph and not (suffix == ".pdf" and options.range_text)
    if suffix in (".png", ".svg") or (suffix == ".pdf" and is_figure):
        options = options._replace(range_text=options.range_text or str(count))
        if len(options.chosen(count)) > 1:
            raise InvalidValueError(f"A {suffix} file holds one step. Name it, as in --range 7.")
    if isinstance(subject, Lesson):
        slides = lesson_slides(subject, options, has_images=suffix == ".pdf")
    else:
        slides = trace_slides(Steps(subject), options)
    if suffix == ".gif":
        painter = Painter(colours, _GIF_CELL)
        painter.write_gif(file, frames_of(slides))
        return painter.lacking
    canvases: Iterator[Canvas] = (slide(END) for slide in slides)
    if is_figure and isinstance(subject, TraceData):
        require_few_steps(len(subject.calls))
        state = ViewState(options.chosen(count)[0])
        canvases = iter([Graph(Steps(subject)).whole(state, options.size[0])])
    if suffix == ".pdf":
        return write_pdf(file, canvases, colours)
    if suffix == ".svg":
        file.write(svg_document(next(canvases), colours).encode())
        return set()
    canvas = next(canvases)
    fitting = int((_MOST_PIXELS / (2 * (canvas.width + 2) * (canvas.height + 1))) ** 0.5)
    painter = Painter(colours, min(_PNG_CELL, fitting))
    painter.paint(canvas).save(file, "png")
    return painter.lacking
