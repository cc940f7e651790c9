"""A line that is being typed."""

from typing import NamedTuple

from gradlab.views.canvas import Canvas
from gradlab.views.text import printable, width_of


class Line(NamedTuple):
    """The text on each side of the cursor."""

    before: str = ""
    after: str = ""

    @property
    def text(self) -> str:
        return self.before + self.after

    def typed(self, text: str) -> "Line":
        return Line(self.before + printable(" ".join(text.splitlines())), self.after)

    def pressed(self, key: str) -> "Line | None":
        """The line after an editing key, or None for any other key."""
        before, after = self
        return {
            "left": Line(before[:-1], before[-1:] + after),
            "right": Line(before + after[:1], after[1:]),
            "home": Line("", self.text),
            "ctrl+a": Line("", self.text),
            "end": Line(self.text),
            "ctrl+e": Line(self.text),
            "backspace": Line(before[:-1], after),
            "delete": Line(before, after[1:]),
            "ctrl+w": Line(before.rstrip()[: before.rstrip().rfind(" ") + 1], after),
            "ctrl+u": Line("", after),
            "ctrl+k": Line(before),
        }.get(key)

    def draw(self, width: int, role: str = "strong") -> Canvas:
        canvas = Canvas(width, 1)
        slide = max(width_of(self.before) + 2 + bool(self.after) - width, 0)
        parts = [(self.before, role), (self.after[:1] or " ", "text.lit"), (self.after[1:], role)]
        canvas.put_parts(-slide, 0, parts)
        canvas.put(0, 0, "…" * bool(slide), "quiet")
        return canvas
