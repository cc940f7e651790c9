"""The application around the stepper."""

import asyncio
import signal
import threading
from typing import ClassVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.theme import Theme

from gradlab.tracing.steps import Steps
from gradlab.tracing.why import Question
from gradlab.tui.canvas_view import CanvasView
from gradlab.tui.help import Help
from gradlab.tui.stepper import Stepper
from gradlab.views.theme import PALETTES


class StepperApp(App[None]):
    CSS_PATH = "gradlab.tcss"
    ENABLE_COMMAND_PALETTE = False
    TITLE = "gradlab"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("c", "colours", "dark or light colours", key_display="c", id="colours"),
        Binding("question_mark", "help", "this help", key_display="?", id="help"),
        Binding("q,ctrl+c", "quit", "quit", key_display="q", id="quit"),
    ]

    def __init__(
        self,
        steps: Steps,
        colours: str = "dark",
        speed: str = "normal",
        why: Question | None = None,
    ) -> None:
        super().__init__()
        self._why = why
        self.stepper = Stepper(steps, colours, speed)
        for name, palette in PALETTES.items():
            self.register_theme(
                Theme(
                    name,
                    primary=palette.value,
                    foreground=palette.text,
                    background=palette.paper,
                    dark=name == "dark",
                )
            )
        self.theme = colours

    def compose(self) -> ComposeResult:
        yield self.stepper

    def on_mount(self) -> None:
        if self._why:
            self.stepper.explain(self._why)

    def run_restoring_terminal(self) -> None:
        """Left to itself, a signal would end the process with the terminal still in raw mode."""

        def leave(number: int, frame: object) -> None:
            asyncio.get_running_loop().call_soon_threadsafe(self.exit)

        async def run() -> None:
            is_main = threading.current_thread() is threading.main_thread()
            endings = (signal.SIGINT, signal.SIGTERM) if is_main else ()
            previous = {number: signal.signal(number, leave) for number in endings}
            try:
                await self.run_async()
            finally:
                for number, handler in previous.items():
                    signal.signal(number, handler)

        asyncio.run(run())

    def action_colours(self) -> None:
        self.theme = "light" if self.theme == "dark" else "dark"
        for view in (view for screen in self.screen_stack for view in screen.query(CanvasView)):
            view.colours = self.theme
            view.refresh()

    def action_help(self) -> None:
        self.push_screen(Help([*Stepper.BINDINGS, *self.BINDINGS]))
