"""A line to type into, with any error shown in place."""

from collections.abc import Callable
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from gradlab.engine.errors import GradlabError
from gradlab.views.text import printable


class Prompt(ModalScreen[None]):
    """It closes once `act` takes the text without raising."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss")]

    def __init__(self, title: str, hint: str, text: str, act: Callable[[str], None]) -> None:
        super().__init__()
        self._heading, self._text, self._act = title, printable(text), act
        self.message = Static(Text(printable(hint)))

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title, box.border_subtitle = self._heading, "Enter   Esc cancel"
            yield Input(self._text, select_on_focus=False, compact=True)
            yield self.message

    def on_input_submitted(self, event: Input.Submitted) -> None:
        try:
            self._act(event.value)
        except GradlabError as error:
            self.message.update(Text("\n".join(map(printable, str(error).splitlines()))))
            self.message.add_class("error")
        else:
            self.dismiss()
