"""The user's source, with the current op marked."""

from gradlab.trace.steps import Steps
from gradlab.views.drawing.canvas import window
from gradlab.views.drawing.syntax import between, coloured_line, with_lit
from gradlab.views.drawing.text import Parts
from gradlab.views.panes.source import nearest_span
from gradlab.web.html import spans, tag

_MOST_LINES = 9
# Every step holds its own copy of the marked line, which may be the whole program.
_LONGEST_LINE = 400
_MARGIN = 100
_LEFT_OUT = (" … ", "quiet")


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
        start = stop = 0
        if is_current and span.line <= row + 1 <= span.end_line:
            start = span.column if row + 1 == span.line else 0
            stop = span.end_column if row + 1 == span.end_line else len(lines[row])
            parts = with_lit(parts, start, stop, "text.lit")
        if len(lines[row]) > _LONGEST_LINE:
            parts = _around(parts, start, stop)
        shown.append(tag("li", spans(parts), value=str(row + 1)))
    return tag("ol", *shown, "", id="source", aria_label="The source")


def _around(parts: Parts, start: int, stop: int) -> Parts:
    """What is near either end of the mark. The edges move seldom, so the text stays in place."""
    first, last = (at - at % _MARGIN for at in (start, stop))
    opening = max(first - _MARGIN, 0)
    kept = [(opening, first + _MARGIN), (last - _MARGIN, last + 2 * _MARGIN)]
    if last - first <= 2 * _MARGIN:
        kept = [(opening, last + 2 * _MARGIN)]
    shown = [_LEFT_OUT] if opening else []
    for stretch in kept:
        shown += [*between(parts, *stretch), _LEFT_OUT]
    return shown if between(parts, kept[-1][1]) else shown[:-1]
