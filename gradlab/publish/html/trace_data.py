"""What the HTML player shows, as plain data. Every number and picture is worked out here."""

from dataclasses import replace
from functools import cache
from html import escape
from typing import Any

import numpy as np

from gradlab.course.blocks.step_references import INPUTS, Moment
from gradlab.publish.html.pictures import Pictures, TerminalPictures
from gradlab.publish.options import Options
from gradlab.trace.steps import Steps
from gradlab.views.drawing.canvas import window
from gradlab.views.drawing.syntax import between, coloured_line
from gradlab.views.drawing.text import Parts, printable
from gradlab.views.figures.steps import StepFigures
from gradlab.views.panes.gradients import standings
from gradlab.views.panes.source import nearest_span
from gradlab.views.state import ViewState
from gradlab.views.stepper import StepperView

_SOURCE_LINES = 9
_MOST_GRADIENTS = 8


def spans(parts: Parts) -> str:
    return "".join(
        f'<span class="{role.partition(".")[0]}">{escape(printable(text))}</span>'
        for text, role in parts
    )


class Views:
    """Collects the views of a page."""

    def __init__(self, options: Options) -> None:
        self.pictures = TerminalPictures() if options.as_terminal else Pictures()
        self.views: list[dict[str, Any]] = []
        self._notation = options.notation
        self._figures = cache(StepFigures)
        self._numbers: dict[tuple[StepperView, Moment, bool], int] = {}

    def number(self, view: StepperView, moment: Moment, comparing: bool = False) -> int:
        key = (view, moment._replace(graph=False), comparing)
        if key not in self._numbers:
            self._numbers[key] = len(self.views)
            with np.errstate(all="ignore"):
                self.views.append(self._view(*key))
        return self._numbers[key]

    def _view(self, view: StepperView, moment: Moment, comparing: bool) -> dict[str, Any]:
        steps = view.steps
        is_before = moment.step == INPUTS
        tells = not (moment.veiled or is_before)
        step = max(moment.step, 0)
        state = ViewState(step, cursor=moment.cursor, veiled=not tells, comparing=comparing)
        state = replace(state, notation=self._notation)
        figures = self._figures(view)
        scene = figures.scene(state)
        gradients = standings(steps, state, 44, _MOST_GRADIENTS)
        if left_out := len(steps.trace.targets) - len(gradients):
            gradients.append([(f"… {left_out:,} more", "quiet")])
        return {
            "step": moment.step,
            "phase": _phase(steps, moment.step),
            "title": "The inputs" if is_before else printable(scene.title()),
            "sentence": printable(scene.sentence()) if tells else "",
            "formulas": [spans(parts) for parts in scene.formulas()] if tells else [],
            "symbols": printable(next(iter(scene.symbols()), "")) if tells else "",
            "working": printable(scene.working()) if tells and scene.subject.size else "",
            "stage": self.pictures.stage(figures, None if is_before else state),
            "graph": self.pictures.graph(figures, state),
            "source": _source(steps, moment.step),
            "gradients": [spans(parts) for parts in gradients],
        }


def _phase(steps: Steps, step: int) -> str:
    if step < steps.filter_start:
        return "forward"
    return "filter" if step < steps.backward_start else "backward"


def _source(steps: Steps, step: int) -> str:
    span = nearest_span(steps, max(step, 0))
    if not span:
        return ""
    lines = span.source.lines
    is_current = step >= 0 and steps.span_at(step)
    shown = []
    for row in window(len(lines), _SOURCE_LINES, span.line - 1):
        line = lines[row]
        start = stop = 0
        if is_current and span.line <= row + 1 <= span.end_line:
            start = span.column if row + 1 == span.line else 0
            stop = span.end_column if row + 1 == span.end_line else len(line)
        parts = coloured_line(span.source, row)
        before, after = spans(between(parts, 0, start)), spans(between(parts, stop))
        marked = f"<mark>{escape(printable(line[start:stop]))}</mark>" if start < stop else ""
        shown.append(f'<span class="faint">{row + 1:>3} </span>{before}{marked}{after}')
    return "\n".join(shown)
