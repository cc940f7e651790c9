"""The tape: one row for each op, with its lanes and how far the pass has got with it."""

from bisect import bisect_left
from functools import cached_property

from gradlab.tracing.data import Call
from gradlab.tracing.steps import STRIKE, SWEEP_DOWN, SWEEP_UP, Steps
from gradlab.views.canvas import Canvas, Click, Hotspot
from gradlab.views.notation import input_names, output_names, written
from gradlab.views.numbers import number as number_text
from gradlab.views.panes.lanes import Lanes
from gradlab.views.reasons import why_dropped_briefly
from gradlab.views.state import ViewState
from gradlab.views.text import counted, cut, padded, width_of


def window(count: int, height: int, centre: int) -> range:
    """The rows to show out of `count`, with `centre` as near the middle as the ends allow."""
    first = max(min(centre - height // 2, count - height), 0)
    return range(first, min(first + height, count))


class TapePane:
    def __init__(self, steps: Steps) -> None:
        self._steps, self._trace = steps, steps.trace
        self._lanes: dict[bool, Lanes] = {}

    @cached_property
    def _kept(self) -> list[int]:
        return [number for number, call in enumerate(self._trace.calls) if call.kept]

    @cached_property
    def _first_dropped(self) -> int:
        return next((at for at, call in enumerate(self._trace.calls) if not call.kept), 0)

    def _is_filtered(self, state: ViewState) -> bool:
        return bool(self._trace.results) and state.step >= self._steps.filter_start + STRIKE

    def title(self, state: ViewState) -> str:
        total = len(self._trace.calls)
        if state.kept_only:
            return f"Filtered tape · {len(self._kept):,} of {counted(total, 'op')}"
        if self._is_filtered(state):
            return f"Tape · {len(self._kept):,} of {counted(total, 'op')} kept"
        return f"Tape · {min(state.step + 1, total):,} of {counted(total, 'op')} run"

    def _centre(self, state: ViewState) -> int:
        call, (kind, item) = self._steps.call_at(state.step), self._steps[state.step]
        if call is not None:
            return call
        if kind == "filter":
            return {SWEEP_DOWN: 0, SWEEP_UP: len(self._trace.calls), STRIKE: self._first_dropped}[
                item
            ]
        return 0 if self._trace.results else len(self._trace.calls)

    def draw(self, state: ViewState, width: int, height: int) -> Canvas:
        canvas, trace = Canvas(width, height), self._trace
        listed = self._kept if state.kept_only else range(len(trace.calls))
        if state.kept_only not in self._lanes:
            self._lanes[state.kept_only] = Lanes(trace, listed)
        lanes = self._lanes[state.kept_only]
        rows = window(len(listed), height, bisect_left(listed, self._centre(state)))
        calls = [trace.calls[listed[row]] for row in rows]
        names = [output_names(trace, call) for call in calls]
        name_width = min(max(map(width_of, names), default=0), 12)
        texts = [
            f"{padded(name, name_width)} = {written(call, input_names(trace, call))}"
            for name, call in zip(names, calls, strict=True)
        ]
        left, size_width = lanes.width + 2, max([6, *(len(self._size(call)) for call in calls)])
        text_width = min(
            max(map(width_of, texts), default=0), max(width - left - size_width - 9, width // 3)
        )
        spacing = 2 if 2 * len(listed) - 1 <= height else 1
        for row, text in zip(rows, texts, strict=True):
            number, y = listed[row], (row - rows.start) * spacing
            dot, role = self._look(number, state)
            if spacing > 1:
                canvas.put(
                    0, y + 1, lanes.text_below(row), "quiet" if number < state.step else "faint"
                )
            canvas.put(0, y, lanes.text(row, dot), "faint" if role == "faint" else "quiet")
            canvas.put(left, y, cut(text, text_width), role)
            canvas.put_parts(left + text_width + 2, y, self._notes(number, state, size_width))
            canvas.hotspots.append(
                Hotspot(0, y, width, Click("step", (self._step_for(number, state),)))
            )
        return canvas

    def _look(self, number: int, state: ViewState) -> tuple[str, str]:
        if number > state.step:
            return "○", "faint"
        if number == self._steps.call_at(state.step):
            return "●", "value.lit" if number == state.step else "gradient.lit"
        if self._is_filtered(state) and not self._trace.calls[number].kept:
            return "×", "struck"
        return "●", "text"

    def _size(self, call: Call) -> str:
        """The shape of an op's result, or its value if it is a scalar."""
        data = self._trace.values[call.outputs[0]].data if call.outputs else None
        return "" if data is None else str(data.shape) if data.shape else number_text(data)

    def _notes(self, number: int, state: ViewState, size_width: int) -> list[tuple[str, str]]:
        steps, call = self._steps, self._trace.calls[number]
        if number > state.settled_step:
            return []
        if self._is_filtered(state) and not call.kept:
            return [(why_dropped_briefly(self._trace, call), "quiet")]
        notes = [(padded(self._size(call), size_width + 1), "value")]
        swept = state.settled_step - steps.filter_start
        if self._trace.results and SWEEP_DOWN <= swept < STRIKE:
            notes.append(("↓ " if call.from_wrt else "· ", "value.strong"))
            notes.append(
                ("" if swept < SWEEP_UP else "↑" if call.to_result else "·", "gradient.strong")
            )
        elif number in steps.backward_steps:
            first, last = steps.backward_steps[number]
            landed = sum(steps.landed(y, state.settled_step) for y in call.outputs)
            expected = sum(map(steps.share_count, call.outputs))
            if state.step > last:
                notes.append(("✓", "gradient"))
            elif state.step >= first:
                notes.append(("◀", "gradient.strong"))
            elif landed and expected > 1:
                notes.append((f"{landed} of {expected}", "gradient"))
        return notes

    def _step_for(self, number: int, state: ViewState) -> int:
        """A click goes to the op's forward step, or, on the way back, to its rule."""
        going_back = state.step >= self._steps.backward_start
        return self._steps.backward_steps.get(number, (number,))[0] if going_back else number
