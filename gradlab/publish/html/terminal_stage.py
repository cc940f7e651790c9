"""The terminal's pictures in place of figures, for a page that is exported with --terminal."""

import math

from gradlab.publish.pictures import terminal_svg
from gradlab.publish.pictures.terminal_shapes import inks
from gradlab.publish.pictures.terminal_svg import CELL_HEIGHT, CELL_WIDTH
from gradlab.views.drawing.canvas import Canvas
from gradlab.views.drawing.picture import Picture
from gradlab.views.drawing.text import width_of
from gradlab.views.inputs import inputs_picture
from gradlab.views.setting import SceneSetting
from gradlab.views.stage import best_fit
from gradlab.views.state import ViewState
from gradlab.views.stepper import StepperView
from gradlab.web.drawings import flying, timed
from gradlab.web.html import lines, tag

# In cells, on a laptop and on a phone.
_STAGES = ((74, 19), (42, 24))
_GRAPHS = ((100, 27), (44, 36))
_LEAST_SCALE = 0.73  # Its type is then 12 pixels.


class TerminalStage:
    """A `Look.stage`. It notes the roles that it draws, for its style."""

    def __init__(self) -> None:
        self._roles = {"text"}

    def __call__(self, view: StepperView, shown: ViewState | None, is_narrow: bool) -> str:
        room = _STAGES[is_narrow]
        if shown is None:
            return self._played(inputs_picture(view.steps.trace, *room), False, "The inputs")
        if shown.graph:
            return self._svg({0: view.graph(shown, *_GRAPHS[is_narrow]).trimmed()}, [], "The graph")
        scene = view.scene(shown)
        picture = best_fit(scene.draw, *room, SceneSetting(scene))
        return self._played(picture, shown.veiled, "The numbers")

    def style(self) -> str:
        def sheet(colours: str, within: str) -> str:
            return terminal_svg.style_sheet(inks(colours), self._roles, within)

        unnamed = sheet("dark", ":root:not([data-theme])")
        named = sheet("light", "") + sheet("dark", "[data-theme=dark]")
        return f"{named}@media (prefers-color-scheme:dark){{{unnamed}}}"

    def _rows(self, canvas: Canvas) -> str:
        rows = range(canvas.height)
        self._roles.update(role for y in rows for role in canvas.row_key(y)[1])
        return lines(*(terminal_svg.row_svg(canvas, y, y * CELL_HEIGHT) for y in rows))

    def _played(self, picture: Picture, is_veiled: bool, name: str) -> str:
        flights = []
        for start, end, path, text, role, is_eased in () if is_veiled else picture.flights:
            cargo = Canvas(width_of(text), 1)
            cargo.put(0, 0, text, role)
            way = [(x * CELL_WIDTH, y * CELL_HEIGHT) for x, y in path]
            flights.append(flying(self._rows(cargo), way, start, end, is_eased))
        times = [0.0] if is_veiled else picture.times_of_change()
        return self._svg({time: picture.frame(time, flying=False) for time in times}, flights, name)

    def _svg(self, frames: dict[float, Canvas], flights: list[str], name: str) -> str:
        ends = [*frames, math.inf][1:]
        parts = [
            timed(self._rows(canvas), start, end)
            for (start, canvas), end in zip(frames.items(), ends, strict=True)
        ]
        width, height = frames[0].width * CELL_WIDTH, frames[0].height * CELL_HEIGHT
        svg = tag(
            "svg",
            *parts,
            *flights,
            "",
            class_="cells",
            viewBox=f"0 0 {max(width, 1)} {max(height, 1)}",
            style=f"min-width:{width * _LEAST_SCALE:.0f}px;max-width:{width}px",
            role="img",
            aria_label=name,
        )
        return tag("div", svg, "", class_="drawing")
