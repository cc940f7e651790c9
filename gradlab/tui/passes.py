"""The keys of the list of passes."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from gradlab.tracing.data import TraceData
from gradlab.tui.canvas_view import CanvasView
from gradlab.views.passes import draw_passes


class PassesScreen(Screen[TraceData | None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move(1)"),
        Binding("up,k", "move(-1)"),
        Binding("pagedown", "move(20)"),
        Binding("pageup", "move(-20)"),
        Binding("n", "next_kept"),
        Binding("enter", "open"),
        Binding("escape,p", "dismiss"),
    ]

    def __init__(self, trace: TraceData, colours: str) -> None:
        super().__init__()
        self._trace, self._chosen, self.picture = trace, trace.pass_number, CanvasView(colours)

    def compose(self) -> ComposeResult:
        yield self.picture

    def on_resize(self) -> None:
        self.action_move(0)

    def action_move(self, by: int) -> None:
        passes = self._trace.passes
        self._chosen = max(1, min(self._chosen + by, len(passes)))
        self.picture.show(draw_passes(passes, self._trace.kept_passes, self._chosen, *self.size))

    def action_next_kept(self) -> None:
        kept = sorted(self._trace.kept_passes, key=lambda number: (number <= self._chosen, number))
        self.action_move(kept[0] - self._chosen if kept else 0)

    def action_open(self) -> None:
        if self._chosen in self._trace.kept_passes:
            self.dismiss(self._trace.kept_passes[self._chosen]())
