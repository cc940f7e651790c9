"""Setting a scene on a stage of a given size."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from gradlab.views.drawing.canvas import Canvas
from gradlab.views.drawing.grid import TooBigError
from gradlab.views.drawing.picture import END, Picture, Setting, details
from gradlab.views.drawing.text import Parts, parts_width, width_of, wrap
from gradlab.views.scenes.base import Scene
from gradlab.views.setting import SceneSetting

_ROOMY = 20
_ROWS_FOR_A_MAP = 7


class Stage:
    """The layout is settled once; `frame` then draws any moment of the animation."""

    @np.errstate(all="ignore")  # Scenes compute with whatever the pass held, NaN included.
    def __init__(self, scene: Scene, width: int, height: int, *, airy: bool = True) -> None:
        self.scene = scene
        self._width = width
        self._height = height
        self._sentence = wrap(scene.sentence(), width, min(max(height // 4, 1), 4))
        formulas = scene.formulas()
        self._formulas = _last_that_fit(formulas, width, int(height * scene.formula_room))
        working = scene.working() if scene.subject.size else ""
        self._working = wrap(working, width, min(height // 5, 3))
        symbols = scene.symbols() if self._working else []
        self._symbols = [x for x in symbols if width_of(x) <= width and x != working][:1]
        self.picture = self._fitted(airy)
        # Long labels can make a formula wrap, and the map of a large tensor then needs the rows.
        is_wrapped = any(parts_width(each) > width for each in formulas)
        if is_wrapped and self.picture.detail.heat and self._room < _ROWS_FOR_A_MAP:
            shortest = _in_rows([min(formulas, key=parts_width)], width)
            self._formulas = min(self._formulas, shortest, key=len)
            self.picture = self._fitted(airy)

    @property
    def _text_height(self) -> int:
        return len(self._sentence) + len(self._formulas) + len(self._symbols + self._working)

    @property
    def _room(self) -> int:
        return self._height - self._text_height - (4 if self._height >= _ROOMY else 0)

    def _fitted(self, airy: bool) -> Picture:
        setting = SceneSetting(self.scene)
        return best_fit(self.scene.draw_as_worked, self._width, self._room, setting, airy=airy)

    def frame(self, time: float, *, trimmed: bool = False, veiled: bool = False) -> Canvas:
        """Trimmed, the canvas is only as tall as what is on it. Veiled, it has no words."""
        picture = self.picture
        time = 0 if veiled else time
        spare = max(self._height - self._text_height - picture.height, 0)
        above_picture = min(spare, 1)
        below_picture = min(spare - above_picture, 1) if self._working else 0
        above_formulas = min(spare - above_picture - below_picture, 1) if self._formulas else 0
        spare -= above_picture + below_picture + above_formulas
        canvas = Canvas(self._width, self._height - spare if trimmed else self._height)
        if not trimmed:
            above_picture += spare * 2 // 5
            below_picture += 1 if spare > 4 else 0

        y = len(self._sentence) + above_formulas
        if not veiled:
            canvas.put_lines(0, 0, self._sentence, "strong")
            canvas.put_rows(0, y, self._formulas)
        y += len(self._formulas) + above_picture

        def indent(width: int) -> int:
            return min(2, self._width - width) if trimmed else max((self._width - width) // 2, 0)

        canvas.paste(max(indent(picture.width), 0), y, picture.frame(time, flying=not veiled))
        below = [*self._symbols, *self._working]
        y = min(y + picture.height + below_picture, canvas.height - len(below))
        for row, line in enumerate(below):
            is_symbols = row < len(self._symbols)
            canvas.put(0, y + row, " " * self._width)
            if time >= END or (is_symbols and not veiled):
                x = indent(max(map(width_of, below)))
                canvas.put(x, y + row, line, "gradient" if is_symbols else "text")
        return canvas


def _last_that_fit(formulas: list[Parts], width: int, most_rows: int) -> list[Parts]:
    """The last says most: of a rule's, it is the one in the user's own names."""
    for first in range(len(formulas)):
        if len(rows := _in_rows(formulas[first:], width)) <= most_rows:
            return rows
    return _in_rows(formulas[-1:], width, most_rows)


def _in_rows(formulas: list[Parts], width: int, rows_each: int = 3) -> list[Parts]:
    if not rows_each:
        return []
    joined = [part for parts in formulas for part in (*parts, ("     ", "text"))][:-1]
    if formulas and parts_width(joined) <= width:
        return [joined]
    rows: list[Parts] = []
    for *lead, (text, role) in formulas:
        first, *rest = wrap(text, width - parts_width(lead), rows_each)
        first = f" {first.lstrip()}" if text.startswith(" ") else first.lstrip()
        rows.append([*lead, (first, role)])
        rows += [[(" " * parts_width(lead) + line, role)] for line in rest]
    return rows


def best_fit(
    draw: Callable[[Picture], None],
    width: int,
    height: int,
    setting: Setting | None = None,
    *,
    airy: bool = True,
) -> Picture:
    """The first level of detail that fits. If none does, the last, which is then cut off."""
    levels = [detail for detail in details(width, height) if airy or not detail.airy]
    for detail in levels:
        picture = Picture(detail, None if detail is levels[-1] else (width, height), setting)
        with suppress(TooBigError):
            draw(picture)
            # Wide spacing is worth having only if it leaves air around the picture too.
            air = 3 if detail.airy else 0
            if picture.width <= width and picture.height + air <= height:
                break
    return picture
