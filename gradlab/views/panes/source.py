"""The user's source, with the span of the current op highlighted."""

from gradlab.tracing.data import Span
from gradlab.tracing.steps import Steps
from gradlab.views.canvas import Canvas
from gradlab.views.panes.tape import window
from gradlab.views.state import ViewState
from gradlab.views.text import width_of


def nearest_span(steps: Steps, step: int) -> Span | None:
    """The step's own span, or else that of the result, so that the pane keeps its place."""
    trace = steps.trace
    producers = [trace.values[y].producer for y in trace.results] + [len(trace.calls) - 1]
    spans = [trace.calls[at].span for at in producers if at is not None and at >= 0]
    return steps.span_at(step) or next(filter(None, spans), None)


def draw_source(steps: Steps, state: ViewState, width: int, height: int) -> Canvas:
    canvas, span = Canvas(width, height), nearest_span(steps, state.step)
    if span is None or not 0 < span.line <= len(span.source.lines):
        canvas.put(0, 0, "The source is not available.", "faint")
        return canvas
    lines, is_current = span.source.lines, steps.span_at(state.step) is not None
    kind = steps[state.step].kind
    lit = {"forward": "value.lit", "update": "value.lit", "result": "alarm.lit"}.get(
        kind, "gradient.lit"
    )
    rows = window(len(lines), height, span.line - 1)
    gutter = len(str(rows.stop)) + 2
    text = Canvas(width - gutter, height)
    shift = _shift(span, [lines[row] for row in rows], text.width)
    for y, row in enumerate(rows):
        line, number = lines[row], row + 1
        is_inside = is_current and span.line <= number <= span.end_line
        canvas.put(0, y, str(number).rjust(gutter - 2), "strong" if is_inside else "faint")
        start = span.column if number == span.line else len(line) - len(line.lstrip())
        stop = span.end_column if number == span.end_line else len(line)
        if is_inside:
            parts = [(line[:start], "text"), (line[start:stop], lit), (line[stop:], "text")]
        else:
            parts = [(line, "quiet")]
        text.put_parts(-shift, y, parts)
        if shift and line[:shift].strip():
            text.put(0, y, "…", "quiet")
    canvas.paste(gutter, 0, text)
    return canvas


def _shift(span: Span, shown: list[str], width: int) -> int:
    """How far to scroll left: past the indent that all lines share, and on to show the span."""
    indent = min(
        (width_of(line[: -len(line.lstrip())]) for line in shown if line.strip()), default=0
    )
    line = span.source.lines[span.line - 1]
    start = width_of(line[: span.column])
    stop = width_of(line[: span.end_column] if span.end_line == span.line else line)
    return max(indent, min(stop + 1 - width, start - 1))
