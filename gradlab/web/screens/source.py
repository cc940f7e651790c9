"""The user's source, with the current op marked."""

from gradlab.trace.steps import Steps
from gradlab.views.drawing.canvas import window
from gradlab.views.drawing.syntax import coloured_line, with_lit
from gradlab.views.panes.source import nearest_span
from gradlab.web.html import spans, tag

_MOST_LINES = 9


def source(steps: Steps, step: int) -> str:
    """Before the first step, nothing is marked."""
    span = nearest_span(steps, max(step, 0))
    if not span:
        return ""
    lines = span.source.lines
    is_current = step >= 0 and steps.span_at(step)
    shown = []
    for row in window(len(lines), _MOST_LINES, span.line - 1):
        parts = coloured_line(span.source, row)
        if is_current and span.line <= row + 1 <= span.end_line:
            start = span.column if row + 1 == span.line else 0
            stop = span.end_column if row + 1 == span.end_line else len(lines[row])
            parts = with_lit(parts, start, stop, "text.lit")
        shown.append(tag("li", spans(parts), value=str(row + 1)))
    return tag("ol", *shown, "", id="source", aria_label="The source")
