"""The one screen of the terminal: events go in as actions, effects are done, and it paints."""

import asyncio
import time
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.screen import Screen
from textual.timer import Timer

from gradlab.control.messages import Action, Effect
from gradlab.control.screen import Chore
from gradlab.control.session import Session, update
from gradlab.services.analysis import AnalysisService
from gradlab.services.service import LONG_EFFECTS, SLOW_EFFECTS, Service, carry_out
from gradlab.system.threads import in_a_daemon
from gradlab.tui.canvas_view import CanvasView
from gradlab.tui.line import Line
from gradlab.tui.sheet import Sheet, two_columns
from gradlab.views.drawing.theme import theme
from gradlab.views.prompt import LINE

_FRAMES_PER_SECOND = 40
_SECONDS_BEFORE_PREPARING = 0.06
_SECONDS_BETWEEN_CHORES = 0.002


class Shell(Screen[None]):
    AUTO_FOCUS = ""

    def __init__(self, session: Session, services: Sequence[Service]) -> None:
        super().__init__()
        self.session = session
        self.picture = CanvasView()
        self.line = Line()
        self._services = [*services, AnalysisService()]
        self._paint_is_due = False

    def compose(self) -> ComposeResult:
        yield self.picture
        yield self.line

    def on_mount(self) -> None:
        self._frames = self.set_interval(1 / _FRAMES_PER_SECOND, self._ask_for_paint, pause=True)
        self._looks = {
            each: self.set_interval(each.seconds_between_looks, partial(self._look, each))
            for each in self._services
        }
        self.on_resize()
        self.send(Action("start"))

    def on_unmount(self) -> None:
        for service in self._services:
            service.stop()

    def send(self, action: Action | None) -> None:
        if action is None:
            return
        self.session, effects = update(self.session, action)
        for effect in effects:
            # It is not called until its turn, which may never come.
            later: Any = partial(self._in_a_thread, effect)
            # With no description, Textual would write out the effect and every array of its trace.
            start = partial(self.run_worker, later, description=effect.name)
            if effect.name in SLOW_EFFECTS:
                start(exclusive=True)  # In place of any under way.
            elif effect.name in LONG_EFFECTS:
                start(group="long")
            else:
                self.send(carry_out(effect, [self, *self._services]))
        self.line.hold(self.session.front.line)
        self._ask_for_paint()

    async def _in_a_thread(self, effect: Effect) -> None:
        run = in_a_daemon if effect.name in LONG_EFFECTS else asyncio.to_thread
        self.send(await run(partial(carry_out, effect, self._services)))

    # Events

    async def take(self, event: events.Key | events.Paste) -> None:
        front = self.session.front
        if isinstance(event, events.Key) and front.action_for(_name_of(event)):
            self.send(Action("key", _name_of(event)))
        elif front.line is not None:
            await self.line.edit(event)
            self.send(Action("typed", self.line.value))

    def on_resize(self) -> None:
        self.send(Action("resize", *self.app.size))

    def on_click(self, event: events.Click) -> None:
        self.send(Action("click", *event.screen_offset))

    def on_mouse_scroll_down(self) -> None:
        self.send(Action("wheel", 1))

    def on_mouse_scroll_up(self) -> None:
        self.send(Action("wheel", -1))

    def _look(self, service: Service) -> None:
        if service.is_watching:
            self.send(service.look())

    # Painting

    def _ask_for_paint(self) -> None:
        """Painting waits its turn, so that a burst of keys draws only the step where it ends."""
        if not self._paint_is_due:
            self._paint_is_due = True
            self.call_later(self._paint)

    def _paint(self) -> None:
        self.send(Action("tick", time.monotonic()))
        self._paint_is_due = False
        session = self.session
        self.app.theme = session.colours
        only_256 = self.app.console.color_system == "256"
        inks = theme(session.colours, session.backdrop.is_presenting, only_256)
        canvas = session.draw()
        self.picture.show(canvas, inks)
        places = [spot for spot in canvas.hotspots if spot.click == LINE]
        self.line.lay_over(places[-1] if places else None, inks["strong"])
        _keep_going(self._frames, session.is_moving)
        for service, timer in self._looks.items():
            _keep_going(timer, service.is_watching)
        if not session.is_moving:
            prepare = partial(self._prepare, session, iter(session.front.preparations()))
            self.set_timer(_SECONDS_BEFORE_PREPARING, prepare)

    def _prepare(self, painted: Session, chores: Iterator[Chore]) -> None:
        """One at a time, so that a key need wait for no more than one."""
        if self.session is painted and (chore := next(chores, None)):
            chore()
            self.set_timer(_SECONDS_BETWEEN_CHORES, partial(self._prepare, painted, chores))

    # The effects that need the terminal

    def do_quit(self) -> None:
        self.app.exit()

    def do_show_help(self, rows: Iterable[tuple[str, str]]) -> None:
        self.app.push_screen(Sheet("Keys and words", two_columns(rows)))

    def do_show_source(self, title: str, code: str) -> None:
        self.app.push_screen(Sheet(title, Text(code)))

    def do_edit(self, path: Path, opening: str) -> None:
        from gradlab.tui.editor import Editor  # It is slow to import, and few screens need it.

        self.app.push_screen(
            Editor(path, opening), lambda notice: self.send(Action("edited", notice))
        )


def _keep_going(timer: Timer, is_needed: bool) -> None:
    """With no timer left running, an idle screen uses no CPU."""
    if is_needed:
        timer.resume()
    else:
        timer.pause()


def _name_of(event: events.Key) -> str:
    """Control names a key by its character if it has one, where Textual spells that out."""
    is_plain = event.is_printable and event.key != "space" and "+" not in event.key
    return event.character if is_plain and event.character else event.key
