"""The line that is being typed: Textual's Input, laid over its place on the canvas."""

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding
from textual.color import Color
from textual.geometry import Region
from textual.strip import Strip
from textual.widgets import Input

from gradlab.views.drawing.canvas import Hotspot
from gradlab.views.drawing.text import printable, width_of

_EDITS = {each.key: each.action for each in Binding.make_bindings(Input.BINDINGS)}


class Line(Input):
    def __init__(self) -> None:
        super().__init__(compact=True, select_on_focus=False)
        self.cursor_blink = False  # So that an idle screen uses no CPU.
        self._is_in_use = False

    def replace(self, text: str, start: int, end: int) -> None:
        """Every edit comes through here, so what is pasted becomes one line that cannot act."""
        super().replace(printable(" ".join(text.splitlines())), start, end)

    async def edit(self, event: events.Key | events.Paste) -> None:
        """At once, where Textual would queue it, so that no Enter overtakes the keys before it."""
        if isinstance(event, events.Paste):
            self.replace(event.text, *self.selection)
        elif event.character and event.is_printable:
            self.replace(event.character, *self.selection)
        elif event.key in _EDITS:
            await self.run_action(_EDITS[event.key])

    def hold(self, text: str | None) -> None:
        """With no line to hold it keeps the last, since any change lays the whole screen out."""
        if text is not None and (text != self.value or not self._is_in_use):
            self.value = printable(text)
            self.cursor_position = len(self.value)
        self._is_in_use = text is not None

    def on_hide(self, event: events.Hide) -> None:
        """It keeps the focus, which brings it no keys. Losing it would repaint the screen again."""
        event.prevent_default()

    def lay_over(self, place: Hotspot | None, ink: Style) -> None:
        self.display = place is not None
        if place:
            self.styles.offset = (place.x, place.y)
            self.styles.width = max(place.width, 1)
            self.styles.color = Color.from_rich_color(ink.color)
            self.styles.background = Color.from_rich_color(ink.bgcolor)
            self.screen.set_focus(self, scroll_visible=False)

    @property
    def _cursor_column(self) -> int:
        return width_of(self.value[: self.cursor_position])

    def on_resize(self) -> None:
        self.scroll_to_region(Region(self._cursor_column, 0, 1, 1), force=True, animate=False)

    def render_line(self, y: int) -> Strip:
        """An ellipsis stands at each end past which text is hidden, unless the cursor is there."""
        strip = super().render_line(y)
        first = self.scroll_offset.x
        last = first + self.size.width - 1
        ellipsis = Strip([Segment("…", self.rich_style)])
        if 0 < first < self._cursor_column:
            strip = ellipsis + strip.crop(1)
        if self._cursor_column < last < width_of(self.value) - 1:
            strip = strip.crop(0, last - first) + ellipsis
        return strip
