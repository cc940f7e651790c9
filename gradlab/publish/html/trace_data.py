"""What the HTML player shows, as plain data. Every number and picture is worked out here."""

from collections.abc import Mapping
from html import escape
from typing import Any

import numpy as np

from gradlab.course.blocks.step_references import INPUTS, Moment
from gradlab.publish.pictures.terminal_svg import row_svg
from gradlab.trace.steps import Steps
from gradlab.views.drawing.canvas import Canvas, window
from gradlab.views.drawing.picture import Picture
from gradlab.views.drawing.syntax import between, coloured_line
from gradlab.views.drawing.text import Parts, printable, width_of
from gradlab.views.inputs import inputs_picture
from gradlab.views.panes.gradients import standings
from gradlab.views.panes.source import nearest_span
from gradlab.views.setting import SceneSetting
from gradlab.views.stage import best_fit
from gradlab.views.state import ViewState
from gradlab.views.stepper import StepperView

# In cells: for a laptop, and for a phone.
_STAGES = ((74, 19), (42, 24))
_GRAPHS = ((112, 27), (44, 36))
_SOURCE_LINES = 9
_MOST_GRADIENTS = 8


def spans(parts: Parts) -> str:
    return "".join(
        f'<span class="{role.partition(".")[0]}">{escape(printable(text))}</span>'
        for text, role in parts
    )


class Views:
    """Collects the views of a page. Rows of pictures repeat a lot, so each is stored once."""

    def __init__(self) -> None:
        self.rows: dict[str, int] = {"": 0}
        self.roles = {"text"}
        self.views: list[dict[str, Any]] = []
        self._numbers: dict[tuple[StepperView, Moment, bool], int] = {}
        self._known_rows: dict[tuple[tuple[str, ...], ...], int] = {}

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
        scene = view.scene(state)
        pictures = [
            inputs_picture(steps.trace, *size)
            if is_before
            else best_fit(scene.draw, *size, SceneSetting(scene))
            for size in _STAGES
        ]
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
            "stage": [self._picture(each, moment.veiled and not is_before) for each in pictures],
            "graph": [self._still(view.graph(state, *size).trimmed()) for size in _GRAPHS],
            "source": _source(steps, moment.step),
            "gradients": [spans(parts) for parts in gradients],
        }

    def _rows(self, canvas: Canvas) -> list[int]:
        numbers = []
        for y in range(canvas.height):
            key = tuple(map(tuple, canvas.row_key(y)))
            if key not in self._known_rows:
                self.roles.update(key[1])
                self._known_rows[key] = self.rows.setdefault(row_svg(canvas, y), len(self.rows))
            numbers.append(self._known_rows[key])
        return numbers

    def _still(self, canvas: Canvas) -> Mapping[str, Any]:
        frames = [[0, self._rows(canvas)]]
        return {"size": [canvas.width, canvas.height], "frames": frames, "flights": []}

    def _picture(self, picture: Picture, veiled: bool) -> Mapping[str, Any]:
        flights = []
        for start, end, path, text, role, eased in () if veiled else picture.flights:
            cargo = Canvas(width_of(text), 1)
            cargo.put(0, 0, text, role)
            flights.append([round(start, 3), round(end, 3), path, self._rows(cargo)[0], eased])
        times = [0.0] if veiled else picture.times_of_change()
        frames = [[round(time, 3), self._rows(picture.frame(time, flying=False))] for time in times]
        return {"size": [picture.width, picture.height], "frames": frames, "flights": flights}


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
