"""One step as a whole slide: its title, its line of source, the graph, and the scene."""

import dataclasses
import itertools
from collections.abc import Iterator
from functools import cached_property

from gradlab.trace.rows import column
from gradlab.views.drawing.canvas import Canvas
from gradlab.views.drawing.picture import END
from gradlab.views.figures.animation import Animation, together
from gradlab.views.figures.lettering import CODE_WIDTH, line, plain, words
from gradlab.views.figures.shapes import LINE_HEIGHT, Box, Figure, Line, Shape, Text, ink_of
from gradlab.views.figures.steps import StepFigures, fitted
from gradlab.views.inputs import draw_program
from gradlab.views.state import ViewState

_MARGIN = 1.4
_GAP = 0.6
_TITLE_SIZE = 1.45
_SENTENCE_SIZE = 1.15
_SOURCE_SIZE = 0.85
_SOURCE_ROWS = 2
# The height that a scene needs, if all its values are single numbers and if not.
_FOR_SCALARS = 8.5
_FOR_TENSORS = 17.0
_MOST_OPS_IN_A_STRIP = 12
_LOWEST_STRIP = 5.0
_LARGEST_ZOOM = 1.6
_LARGEST_STRIP = 1.25
_LARGEST_WORDS = 1.3
_MOST_OPS_LISTED_UNDER_A_STRIP = 4


class StepSlides:
    """The graph stands over the scene where both have room. With `is_bare` it never does."""

    def __init__(self, figures: StepFigures, across: float, down: float, is_bare: bool) -> None:
        self._figures = figures
        self._steps = figures.steps
        self._size = (across, down)
        self._width = across - 2 * _MARGIN
        self._is_bare = is_bare

    def slide(self, state: ViewState) -> Animation:
        parts = [Animation(*self._size, ())]
        y = _MARGIN - _GAP
        for figure in (self._heading(state), self._source(state)):
            parts.append(Animation.of(figure).at(_MARGIN, y))
            y += figure.height + _GAP
        room = self._size[1] - _MARGIN - y
        if not state.graph and (strip := self._strip_height(state, room)):
            graph = self._graph(state, strip, _LARGEST_STRIP)
            parts.append(graph.at(_MARGIN, y))
            y += graph.height + _GAP
        sentence = self._sentence(state)
        parts += [] if state.veiled else [Animation.of(sentence).at(_MARGIN, y)]
        y += sentence.height + _GAP
        room = self._size[1] - _MARGIN - y
        body = self._graph(state, room, _LARGEST_ZOOM) if state.graph else self._scene(state, room)
        return together([*parts, body.at(_MARGIN, y + (room - body.height) * 0.35)])

    def _heading(self, state: ViewState) -> Figure:
        scene = self._figures.scene(state)
        ink = ink_of(scene.role)
        counter = line(plain(f"{state.step + 1:,} / {len(self._steps):,}"), "quiet", 0.9)
        title = line(words(self._figures.view.title(state), self._figures.names), ink, _TITLE_SIZE)
        height = title.height + 0.25
        title = title.scaled(title.scale_to_fit(self._width - counter.width - 1, height))
        reached = self._width * (state.step + 1) / len(self._steps)
        shapes = (
            *title.at(0, (height - title.height) / 2 - 0.1),
            *counter.at(self._width - counter.width, (height - counter.height) / 2),
            Line(((0, height), (self._width, height)), "faint/45", 0.08),
            Line(((0, height), (reached, height)), ink, 0.08),
        )
        return Figure(self._width, height, shapes, f"{title.description}.")

    def _source(self, state: ViewState) -> Figure:
        columns = int(self._width / (CODE_WIDTH * _SOURCE_SIZE))
        canvas = draw_program(self._steps, state.step, columns, _SOURCE_ROWS)
        size = (canvas.width * CODE_WIDTH, canvas.height * LINE_HEIGHT)
        return Figure(*size, tuple(_as_code(canvas))).scaled(_SOURCE_SIZE)

    def _sentence(self, state: ViewState) -> Figure:
        """A long one is set smaller."""
        sentence = self._figures.sentence(state, self._width, _SENTENCE_SIZE)
        most = self._size[1] / 5
        if sentence.height > most:
            sentence = self._figures.sentence(state, self._width, 0.9)
        return sentence.scaled(sentence.scale_to_fit(self._width, most))

    def _strip_height(self, state: ViewState, room: float) -> float:
        """That of the graph over the scene: the same at every step, or 0 if it has no place."""
        needed = _FOR_SCALARS if self._is_all_scalars else _FOR_TENSORS
        spare = room - needed - 2 * _GAP - LINE_HEIGHT * _SENTENCE_SIZE
        is_a_list = self._steps[state.step].kind == "filter"
        most_ops = _MOST_OPS_LISTED_UNDER_A_STRIP if is_a_list else _MOST_OPS_IN_A_STRIP
        has_few_ops = 0 < len(self._steps.trace.calls) <= most_ops
        has_room = has_few_ops and spare >= _LOWEST_STRIP and not self._is_bare
        return spare if has_room and self._figures.graph.fits(state, self._width, spare) else 0

    @cached_property
    def _is_all_scalars(self) -> bool:
        return not any(data.ndim for data in column(self._steps.trace.values, "data"))

    def _graph(self, state: ViewState, room: float, most: float) -> Animation:
        """What the step gives comes onto the graph when its numbers have landed."""
        before, after = (
            self._figures.graph.within(dataclasses.replace(state, time=time), self._width, room)
            for time in (0, END)
        )
        return fitted(Animation.between(before, after), self._width, room, most)

    def _scene(self, state: ViewState, room: float) -> Animation:
        size = min(max(room / _FOR_TENSORS, 1), _LARGEST_WORDS)
        return fitted(self._figures.worked(state, self._width, room, size), self._width, room)


def _as_code(canvas: Canvas) -> Iterator[Shape]:
    for row in range(canvas.height):
        cells, roles = canvas.row_key(row)
        y = (row + 0.5) * LINE_HEIGHT
        for role, run in itertools.groupby(range(canvas.width), roles.__getitem__):
            columns = list(run)
            x = columns[0] * CODE_WIDTH
            ink = ink_of(role)
            if role.endswith(".lit"):
                across = len(columns) * CODE_WIDTH
                yield Box(x - 0.1, y - 0.65, across + 0.2, 1.3, f"{ink}/15", radius=0.2)
            if text := "".join(cells[at] for at in columns).rstrip():
                yield Text(x, y, plain(text, "code"), ink)
