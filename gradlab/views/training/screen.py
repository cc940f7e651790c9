"""The whole training screen, as a function of a view state and a size."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gradlab.training.history import History
from gradlab.training.jobs import MOST_RUNS, Job
from gradlab.views.drawing.canvas import Canvas, Size
from gradlab.views.drawing.text import cut, padded, width_of, wrap
from gradlab.views.panes.bars import KeyLabel, put_keys
from gradlab.views.training.axes import loss_axis
from gradlab.views.training.curves import Chart
from gradlab.views.training.fit import draw_fit, fit_title
from gradlab.views.training.norms import draw_norms
from gradlab.views.training.summary import outcome, standing, trouble

_RECENT = 32  # Passes.


@dataclass(frozen=True)
class TrainingViewState:
    """`cursor` is a pass, or None for the latest. With `is_log` None, the axis chooses."""

    title: str
    jobs: Sequence[Job]
    histories: Sequence[History]
    output: Sequence[str] = ()
    chosen: int = 0
    cursor: int | None = None
    is_log: bool | None = None
    is_paused: bool = False
    shows_output: bool = False
    presenting: bool = False
    can_go_back: bool = False
    notice: str = ""

    @property
    def history(self) -> History:
        return self.histories[self.chosen]

    @property
    def is_over(self) -> bool:
        return all(each.is_over for each in self.histories)

    @property
    def passes_in_all(self) -> int:
        runs = zip(self.jobs, self.histories, strict=True)
        planned = [job.steps or 0 for job, history in runs if not history.is_over]
        return max(*planned, *(len(each.losses) for each in self.histories), 1)

    @property
    def place(self) -> str:
        reached = len(self.history.losses)
        total = reached if self.history.is_over else self.jobs[self.chosen].steps
        phase = "done" if self.is_over else "paused" if self.is_paused else "training"
        return f"{phase} · pass {self.cursor or reached:,}" + (f" of {total:,}" if total else "")


def draw_training(state: TrainingViewState, size: Size) -> Canvas:
    width, height = size
    canvas = Canvas(width, height)
    output = state.output
    data = state.jobs[0].data
    table = data.data if data and data.data.summary else None
    _draw_heading(canvas, state)
    put_keys(canvas, _keys(state, has_table=bool(table)), state.notice)
    if state.shows_output:
        top = 1
        if table:
            top += _draw_notes(canvas, table.notes, (height - 2) // (2 if output else 1))
        if output or not table:
            _draw_output(canvas, output, top, height - 1 - top)
        return canvas
    legend = _draw_legend(state, table.summary if table else "", width)
    has_output = output and height >= 20 and not state.presenting
    printed = min(len(output), height // 7) + 2 if has_output else 0
    tall = height - 2 - legend.height - printed
    side = min(width * 3 // 8, 48) if width >= 70 and not state.presenting else 0
    axis = loss_axis(state.histories, state.is_log)
    heading = "Loss · log scale" if axis.is_log else "Loss"
    if data:
        heading += " · sparse dots are held-out"
    canvas.frame(0, 1, width - side, tall, heading, "value.strong")
    chart = Chart(axis, state.passes_in_all, width - side - 3, tall - 2)
    canvas.paste(1, 2, chart.draw(state.histories, state.chosen, state.cursor))
    if side:
        beside = _draw_side(state.jobs[state.chosen], state.history, state.cursor, side, tall)
        canvas.paste(width - side, 1, beside)
    canvas.paste(0, 1 + tall, legend)
    if printed:
        _draw_output(canvas, output, height - 1 - printed, printed)
    return canvas


def _draw_heading(canvas: Canvas, state: TrainingViewState) -> None:
    place = state.place
    canvas.put(1, 0, cut(f"gradlab · {state.title}", canvas.width - len(place) - 4), "strong")
    canvas.put(canvas.width - len(place) - 1, 0, place, "quiet")


def _draw_side(job: Job, history: History, cursor: int | None, width: int, height: int) -> Canvas:
    canvas = Canvas(width, height)
    norms, updates = layers_at(history, cursor)
    top = 0
    if job.data and (score := history.score_at(cursor)):
        top = height - 2 - min(max(len(norms), 1), height // 3)
        canvas.frame(0, 0, width, top, fit_title(job.data), "value.strong")
        canvas.paste(2, 1, draw_fit(job.data, score, width - 4, top - 2))
    title = "Gradient norms" if updates is None else "Layers"
    canvas.frame(0, top, width, height - top, title, "gradient.strong")
    canvas.paste(2, top + 1, draw_norms(norms, width - 4, height - top - 2, updates))
    return canvas


def layers_at(
    history: History, cursor: int | None
) -> tuple[dict[str, float], dict[str, float] | None]:
    """Each layer's gradient norm and, if the run tells of it, the size of its step."""
    at = min(cursor or len(history.norms), len(history.norms))
    recent = slice(max(at - (_RECENT if history.series else 1), 0), at)
    updates = _latest(history.updates[recent]) if history.updates else None
    return _latest(history.norms[recent]), updates


def _latest(passes: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """A GAN trains its two models in turn, and a pass need not end in an update."""
    order = [
        layer for each in sorted(passes, key=lambda each: (-len(each), [*each])) for layer in each
    ]
    sizes = {layer: size for each in passes for layer, size in each.items()}
    return {layer: sizes[layer] for layer in order}


def run_label(history: History) -> str:
    is_changed = history.rates and history.rate is not None
    return history.label + (f" → {history.rate:g}" if is_changed else "")


def _draw_legend(state: TrainingViewState, summary: str, width: int) -> Canvas:
    histories = state.histories
    has_summary = bool(summary) and not state.presenting
    canvas = Canvas(width, len(histories) + 1 if has_summary else len(histories))
    if has_summary:
        canvas.put(1, len(histories), cut(f"Table: {summary}", width - 2), "quiet")
    labels = [*map(run_label, histories)]
    left = min(max(map(width_of, labels)), width // 3)
    for at, (history, label) in enumerate(zip(histories, labels, strict=True)):
        pointer = "▶" if at == state.chosen and len(histories) > 1 else " "
        parts = [(pointer, "strong"), (str(at + 1), f"run{at}.lit")]
        parts.append((f" {padded(label, left)}  ", f"run{at}"))
        if told := trouble(history):
            parts.append((f"{told}  ", "alarm"))
        if len(histories) == 1 < len(history.curves):
            del parts[1]
            for turn, curve in enumerate(history.curves[:MOST_RUNS]):
                told = standing(curve, state.cursor, is_alone=False)
                parts += [
                    (str(turn + 1), f"run{turn}.lit"),
                    (f" {told.removeprefix('loss ')}  ", "text"),
                ]
        else:
            parts.append((outcome(history, state.cursor), "text"))
        canvas.put_parts(0, at, parts)
    return canvas


def _draw_output(canvas: Canvas, output: Sequence[str], top: int, height: int) -> None:
    canvas.frame(0, top, canvas.width, height, "The script's output", "quiet")
    for y, line in enumerate(output[len(output) - min(height - 2, len(output)) :], top + 1):
        canvas.put(2, y, cut(line, canvas.width - 4))


def _draw_notes(canvas: Canvas, notes: Sequence[str], room: int) -> int:
    """What was made of a table. Gives the height that it took."""
    width = canvas.width - 6
    heights = [len(wrap(note, width)) for note in notes]
    is_whole = sum(heights) <= room - 2
    while not is_whole and sum(heights) > room - 3 and max(heights) > 1:
        heights[heights.index(max(heights))] -= 1  # So that a long note hides no other.
    lines = []
    for note, height in zip(notes, heights, strict=True):
        first, *others = wrap(note, width, height)
        lines += [first, *(f"  {line}" for line in others)]
    if not is_whole:
        lines[max(room - 3, 0) :] = ["… `gradlab train` with --plain prints the rest."]
    canvas.frame(0, 1, canvas.width, len(lines) + 2, "What was read", "quiet")
    canvas.put_lines(2, 2, lines)
    return len(lines) + 2


def _keys(state: TrainingViewState, has_table: bool) -> list[KeyLabel]:
    keys = [] if state.is_over else [("space", "go on" if state.is_paused else "pause", 0)]
    keys.append(("← →", "pass", 2))
    if len(state.jobs) > 1:
        keys.append(("↑ ↓", "run", 3))
    keys.append(("Enter", "step it", 1))
    if not state.is_over:
        has_no_rate = state.history.losses and state.history.rate is None
        keys += [*([] if has_no_rate else [("e", "edit rate", 2)]), ("s", "full speed", 5)]
    keys += [("y", "axis", 4), ("d", "doctor", 4)]
    if state.output or has_table:
        keys.append(("u", "output", 4) if state.output else ("u", "table", 2))
    return [*keys, ("?", "help", 3), ("Esc", "back", 0) if state.can_go_back else ("q", "quit", 0)]
