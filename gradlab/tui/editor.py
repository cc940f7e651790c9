"""A small editor for an exercise, for a learner who has no other open."""

import itertools
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.screen import Screen
from textual.widgets import TextArea

from gradlab.engine.errors import GradlabError
from gradlab.tracing.disk import read_text, replacing, stamp
from gradlab.tui.screen import key
from gradlab.views.text import printable


class _Code(TextArea):
    def on_key(self, event: events.Key) -> None:
        """Enter keeps the indent, and deepens it after a colon."""
        if event.key == "enter":
            event.prevent_default()
            row, column = self.cursor_location
            line = self.document.get_line(row)[:column]
            indent = len(line) - len(line.lstrip(" ")) + 4 * line.rstrip().endswith(":")
            self.replace("\n" + " " * indent, *self.selection, maintain_selection_offset=False)


class Editor(Screen[str]):
    """Leaving it saves. It closes with a notice, if there is anything to tell."""

    BINDINGS: ClassVar[list[BindingType]] = [key("escape,ctrl+s", "save")]

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path, self._stamp = path, stamp(path)
        self.code = _Code(read_text(path), tab_behavior="indent", show_line_numbers=True)
        self._opened_with = self.code.text

    def compose(self) -> ComposeResult:
        self.code.border_title = Text(printable(self._path.name))
        self.code.border_subtitle = "Esc save and check   Ctrl+Z undo"
        yield self.code

    def on_mount(self) -> None:
        self.code.move_cursor((max(self.code.document.line_count - 2, 0), 1000))

    def action_save(self) -> None:
        path = self._path
        if stamp(path) not in (None, self._stamp):  # Another editor has saved it meanwhile.
            copies = (path.with_stem(f"{path.stem}_{count}") for count in itertools.count(2))
            path = next(each for each in copies if not each.exists())
        if self.code.text == self._opened_with:
            self.dismiss("")
            return
        try:
            with replacing(path) as file:
                file.write(self.code.text.encode())
        except GradlabError as error:
            self.code.border_subtitle = Text(printable(f"{error} Esc again leaves without saving."))
            self._opened_with = self.code.text
        else:
            changed = f"The file changed meanwhile, so this is saved as {path.name}"
            self.dismiss(changed * (path != self._path))
