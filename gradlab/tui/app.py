"""The application around the shell: its colours, and leaving the terminal as it was."""

import asyncio
import signal
import threading
from typing import ClassVar

from textual import events
from textual.app import App
from textual.binding import BindingType
from textual.theme import Theme

from gradlab.control.screen import Screen
from gradlab.control.session import Session
from gradlab.services.service import Service
from gradlab.trace.symbols import Notation
from gradlab.tui.shell import Shell
from gradlab.views.drawing.theme import PALETTES


class GradlabApp(App[None]):
    CSS_PATH = "gradlab.tcss"
    ENABLE_COMMAND_PALETTE = False
    TITLE = "gradlab"
    BINDINGS: ClassVar[list[BindingType]] = [("ctrl+c", "quit")]

    def __init__(
        self, first: Screen, *services: Service, colours: str = "dark", notation: Notation = "code"
    ) -> None:
        super().__init__()
        self.shell = Shell(Session((first,), colours, notation), services)
        for name, palette in PALETTES.items():
            theme = Theme(
                name,
                primary=palette.value,
                error=palette.alarm,
                foreground=palette.text,
                background=palette.paper,
                dark=name == "dark",
            )
            self.register_theme(theme)
        self.theme = colours

    def get_default_screen(self) -> Shell:
        return self.shell

    async def on_event(self, event: events.Event) -> None:
        """The shell gets each key before the next is read, so that a burst stays in order."""
        if isinstance(event, events.Key | events.Paste) and self.screen is self.shell:
            self.app_focus = True
            await self.shell.take(event)
        else:
            await super().on_event(event)

    def run_restoring_terminal(self) -> bool:
        """Left to itself, a signal would end the process with the terminal still in raw mode.

        Gives False if the UI itself failed, after Textual has said why.
        """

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
        return not self.return_code

    async def action_quit(self) -> None:
        """In the editor it saves and closes that, since quitting would lose what was typed."""
        if save := getattr(self.screen, "action_save", None):
            save()
        else:
            self.exit()
