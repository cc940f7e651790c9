"""A step's pictures for the HTML player, in two sizes: for a laptop, and for a phone.

Pictures repeat a lot from step to step, so each part of SVG is stored once and has a number.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from gradlab.publish.pictures import terminal_svg
from gradlab.publish.pictures.terminal_shapes import inks
from gradlab.publish.pictures.terminal_svg import CELL_HEIGHT, CELL_WIDTH
from gradlab.views.drawing.canvas import Canvas
from gradlab.views.drawing.picture import END, Picture
from gradlab.views.drawing.text import width_of
from gradlab.views.drawing.theme import PALETTES
from gradlab.views.figures import svg
from gradlab.views.figures.animation import Animation
from gradlab.views.figures.shapes import Point
from gradlab.views.figures.steps import StepFigures
from gradlab.views.inputs import inputs_picture
from gradlab.views.setting import SceneSetting
from gradlab.views.stage import best_fit
from gradlab.views.state import ViewState

# In ems, and in the terminal's cells.
_STAGES = ((44, 17), (25, 21))
_GRAPHS = ((62, 30), (25, 44))
_TERMINAL_STAGES = ((74, 19), (42, 24))
_TERMINAL_GRAPHS = ((112, 27), (44, 36))
_NEVER = 2

_Data = dict[str, Any]


class Pictures:
    def __init__(self) -> None:
        self.parts: dict[str, int] = {}
        self._element = cache(lambda shape: svg.element(shape, svg.as_variables))

    def style(self) -> str:
        return svg.page_style()

    def stage(self, figures: StepFigures, state: ViewState | None) -> list[_Data]:
        """With no `state`, the inputs."""
        pictures = (figures.picture(state, *x) if state else figures.inputs(*x) for x in _STAGES)
        return [*map(self._animation, pictures)]

    def graph(self, figures: StepFigures, state: ViewState) -> list[_Data]:
        return [self._animation(Animation.of(figures.graph.within(state, *x))) for x in _GRAPHS]

    def _animation(self, animation: Animation) -> _Data:
        parts = [(self._element(shape), start, end) for shape, start, end in animation.parts]
        flights = []
        for start, end, path, cargo, eased in animation.flights:
            shapes = cargo.at(-cargo.width / 2, -cargo.height / 2)
            way = [(svg.EM * x, svg.EM * y) for x, y in path]
            flights.append(
                self._flight(start, end, way, "".join(map(self._element, shapes)), eased)
            )
        size = (svg.EM * animation.width, svg.EM * animation.height)
        return self._picture("drawn", size, parts, flights) | {"label": animation.description}

    def _number(self, part: str) -> int:
        return self.parts.setdefault(part, len(self.parts))

    def _flight(
        self, start: float, end: float, path: Sequence[Point], cargo: str, eased: bool
    ) -> list[Any]:
        way = [(round(x, 1), round(y, 1)) for x, y in path]
        return [round(start, 3), round(end, 3), way, self._number(cargo), eased]

    def _picture(
        self, look: str, size: Point, parts: Iterable[tuple[str, float, float]], flights: list[Any]
    ) -> _Data:
        """A part that is always there is its number. Any other also has its start and its end."""
        listed: list[Any] = []
        moves = bool(flights)
        for part, start, end in parts:
            times = [round(start, 3), round(min(end, _NEVER), 3)]
            listed.append(
                [self._number(part), *times] if start or end <= END else self._number(part)
            )
            moves |= 0 < start < END
        size = (max(math.ceil(size[0]), 1), max(math.ceil(size[1]), 1))
        return {"look": look, "size": size, "parts": listed, "flights": flights, "moves": moves}


class TerminalPictures(Pictures):
    def __init__(self) -> None:
        super().__init__()
        self._roles = {"text"}

    def style(self) -> str:
        sheets = (
            terminal_svg.style_sheet(inks(name), self._roles, f"[data-theme={name}]")
            for name in PALETTES
        )
        return "".join(sheets)

    def stage(self, figures: StepFigures, state: ViewState | None) -> list[_Data]:
        if state is None:
            trace = figures.steps.trace
            return [self._played(inputs_picture(trace, *x), False) for x in _TERMINAL_STAGES]
        scene = figures.view.scene(state)
        pictures = (best_fit(scene.draw, *x, SceneSetting(scene)) for x in _TERMINAL_STAGES)
        return [self._played(each, state.veiled) for each in pictures]

    def graph(self, figures: StepFigures, state: ViewState) -> list[_Data]:
        canvases = (figures.view.graph(state, *size).trimmed() for size in _TERMINAL_GRAPHS)
        return [self._frames({0: each}, []) for each in canvases]

    def _rows(self, canvas: Canvas) -> list[str]:
        rows = range(canvas.height)
        self._roles.update(role for y in rows for role in canvas.row_key(y)[1])
        return [terminal_svg.row_svg(canvas, y, y * CELL_HEIGHT) for y in rows]

    def _played(self, picture: Picture, veiled: bool) -> _Data:
        flights = []
        for start, end, path, text, role, eased in () if veiled else picture.flights:
            cargo = Canvas(width_of(text), 1)
            cargo.put(0, 0, text, role)
            way = [(x * CELL_WIDTH, y * CELL_HEIGHT) for x, y in path]
            flights.append(self._flight(start, end, way, self._rows(cargo)[0], eased))
        times = [0.0] if veiled else picture.times_of_change()
        return self._frames({time: picture.frame(time, flying=False) for time in times}, flights)

    def _frames(self, frames: dict[float, Canvas], flights: list[Any]) -> _Data:
        ends = [*frames, math.inf][1:]
        parts = [
            (row, start, end)
            for (start, canvas), end in zip(frames.items(), ends, strict=True)
            for row in self._rows(canvas)
        ]
        size = (frames[0].width * CELL_WIDTH, frames[0].height * CELL_HEIGHT)
        return self._picture("cells", size, parts, flights)
