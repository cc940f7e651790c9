"""A program before its first op has run: its inputs, and its statements on a few rows."""

from functools import lru_cache, partial

import numpy as np

from gradlab.trace.data import TraceData
from gradlab.trace.labels import label
from gradlab.trace.steps import Steps
from gradlab.views.drawing.canvas import Canvas
from gradlab.views.drawing.picture import END, Picture
from gradlab.views.drawing.syntax import coloured, with_lit
from gradlab.views.drawing.text import Parts, flowed, parts_width
from gradlab.views.numbers import with_shape
from gradlab.views.panes.source import draw_source
from gradlab.views.setting import TraceSetting
from gradlab.views.stage import best_fit
from gradlab.views.state import ViewState

_MOST_INPUTS = 6


def draw_given(trace: TraceData, picture: Picture) -> None:
    inputs = [at for at, x in enumerate(trace.values) if x.producer is None and not x.is_literal]
    shown = [(label(trace, at), trace.values[at].data) for at in inputs[:_MOST_INPUTS]]
    grids = [picture.grid(with_shape(name, data.shape), data, "value") for name, data in shown]
    more = [f"… {len(inputs) - len(grids):,} more"] if len(inputs) > len(grids) else []
    if grids:
        picture.line_up(*[item for grid in grids for item in (" ", grid)][1:], *more)
    for grid in grids:
        picture.fill(grid)


@np.errstate(all="ignore")
def inputs_picture(trace: TraceData, width: int, height: int) -> Picture:
    return best_fit(partial(draw_given, trace), width, height, TraceSetting(trace))


def draw_inputs(trace: TraceData, width: int, height: int) -> Canvas:
    canvas = Canvas(width, height)
    picture = inputs_picture(trace, width - 4, height - 2)
    canvas.frame(0, 0, width, height, "The inputs", "value.strong")
    x = max((width - picture.width) // 2, 2)
    y = max((height - picture.height) // 2, 1)
    canvas.paste(x, y, picture.frame(END))
    return canvas


@lru_cache(maxsize=8)
def _coloured(text: str) -> list[Parts]:
    return coloured(text.split("\n"))


def draw_program(steps: Steps, step: int, width: int, most_rows: int) -> Canvas:
    """An expression's statements side by side, with the current one lit. A script scrolls."""
    trace = steps.trace
    span = steps.span_at(step) if step >= 0 else None
    rows: list[Parts] = []
    lit = "value.lit" if step < steps.filter_start else "gradient.lit"
    for number, line in enumerate(_coloured(trace.recipe.text) if trace.recipe else (), 1):
        is_current = span and span.line == number
        own = with_lit(line, span.column, span.end_column, lit) if span and is_current else line
        if rows and parts_width(rows[-1]) + 3 + parts_width(own) <= width:
            rows[-1] = [*rows[-1], (";  ", "faint"), *own]
        else:
            rows += [own] if parts_width(own) <= width else flowed(own, width)
    if not rows or len(rows) > most_rows:
        lines = max((len(c.span.source.lines) for c in trace.calls[-1:] if c.span), default=1)
        return draw_source(steps, ViewState(max(step, 0)), width, min(lines, most_rows))
    canvas = Canvas(width, len(rows))
    canvas.put_rows(0, 0, rows)
    return canvas
