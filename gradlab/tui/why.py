"""The why screen's keys."""

from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from gradlab.tracing.data import Share
from gradlab.tui.canvas_view import CanvasView
from gradlab.views.why_tree import Path, WhyTree
from gradlab.views.why_view import WhyState, draw_why


class WhyScreen(Screen[Share | None]):
    """It closes with the share whose step the learner asked to see, if they did."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move(1)"),
        Binding("up,k", "move(-1)"),
        Binding("right,l,pagedown,space", "open"),
        Binding("left,h,pageup", "close"),
        Binding("enter", "visit"),
        Binding("escape,w", "dismiss"),
    ]

    def __init__(self, tree: WhyTree, colours: str) -> None:
        super().__init__()
        self._terms, self._state, self.picture = tree, WhyState(), CanvasView(colours)

    def compose(self) -> ComposeResult:
        yield self.picture

    def on_resize(self) -> None:
        self._select(self._state.selected)

    def _select(
        self, path: Path, *, opening: Path | None = None, closing: Path | None = None
    ) -> None:
        open_paths = (self._state.open_paths | {opening or ()}) - {closing}
        self._state = WhyState(path, open_paths)
        self.picture.show(draw_why(self._terms, self._state, *self.size))

    def action_move(self, by: int) -> None:
        paths = [row.path for row in self._terms.branches(self._state.open_paths)]
        self._select(paths[max(0, min(paths.index(self._state.selected) + by, len(paths) - 1))])

    def action_open(self) -> None:
        """On to the largest term behind this one, so that holding the key leads to the seed."""
        path = self._state.selected
        if self._terms.question_at(path):
            self._select((*path, 0), opening=path)

    def action_close(self) -> None:
        path = self._state.selected
        parent = path if path in self._state.open_paths or len(path) == 1 else path[:-1]
        self._select(parent, closing=parent)

    def action_visit(self) -> None:
        rows = self._terms.branches(self._state.open_paths)
        if reason := next(row.reason for row in rows if row.path == self._state.selected):
            self.dismiss(reason.share)

    def on_click(self, event: events.Click) -> None:
        if click := self.picture.canvas.click_at(event.x, event.y):
            self._select(click.target, opening=click.target)
