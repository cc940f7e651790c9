"""`gl.export`: one trace or lesson, to the kind of file that its name asks for."""

import os
import sys
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from gradlab.errors import InvalidTypeError, InvalidValueError
from gradlab.publish.graphviz import dot_text
from gradlab.publish.html.page import lesson_html, trace_html
from gradlab.publish.options import Options, read_size
from gradlab.system.disk import replacing
from gradlab.trace import files
from gradlab.trace.data import TraceData
from gradlab.trace.steps import Steps
from gradlab.trace.symbols import Notation
from gradlab.trace_api import Trace
from gradlab.views.drawing.theme import PALETTES
from gradlab.wording import listed

if TYPE_CHECKING:
    from gradlab.course.format.lesson import Lesson

SUFFIXES = (".html", ".gif", ".png", ".svg", ".pdf", ".dot", ".gradtrace")


def export(
    trace: Trace,
    path: str | os.PathLike[str],
    *,
    range: str | int | None = None,
    size: str = "80x24",
    theme: str | None = None,
    graph: bool = False,
    present: bool = False,
    predict: bool = False,
    notation: Notation = "code",
    terminal: bool = False,
) -> None:
    """Write a trace as .html, .gif, .png, .svg, .pdf, .dot or .gradtrace, by the file's name.

    The options are those of `gradlab export`, as in range="3:9". A failure spares an old file.
    """
    if not isinstance(trace, Trace):
        raise InvalidTypeError('export takes a trace, as in gl.export(gl.record(f, x), "a.html").')
    if theme not in (None, *PALETTES):
        raise InvalidValueError(f'The theme is "dark" or "light", and not {theme!r}.')
    if notation not in get_args(Notation):
        raise InvalidValueError(f'The notation is "code" or "math", and not {notation!r}.')
    range_text = None if range is None else str(range)
    options = Options(range_text, read_size(str(size).strip("()[]")), theme, graph, present)
    options = options._replace(as_terminal=terminal, notation=notation, predicting=predict)
    warn_of_lacking(write(trace._data, Path(path), options))


def warn_of_lacking(letters: Collection[str]) -> None:
    if letters:
        names = listed(sorted(letters), most=20)
        print(f"Warning: The fonts lack {names}, so each is drawn as ?.", file=sys.stderr)


def write(subject: "TraceData | Lesson", path: Path, options: Options) -> set[str]:
    """It returns the letters that it could not draw."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InvalidValueError(f"{path.name} must end in {', '.join(SUFFIXES)}")
    if not isinstance(subject, TraceData) and (options.graph or suffix in (".dot", ".gradtrace")):
        from gradlab.course.blocks.program import run_block  # A trace has no need of the course.

        if not subject.blocks("step"):
            raise InvalidValueError(f"The lesson {subject.title} has no step block.")
        subject = run_block(subject.blocks("step")[0]).trace
    if isinstance(subject, TraceData) and suffix == ".gradtrace":
        files.save(subject, path)
        return set()
    with replacing(path) as file:
        if isinstance(subject, TraceData) and suffix == ".dot":
            file.write(dot_text(subject).encode())
        elif suffix != ".html":
            from gradlab.publish.picture_files import write_pictures  # It loads Pillow.

            return write_pictures(subject, file, suffix, options)
        elif not isinstance(subject, TraceData):
            file.write(lesson_html(subject, options).encode())
        else:
            file.write(trace_html(Steps(subject), options).encode())
    return set()
