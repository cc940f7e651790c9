"""The source of a gradient rule, as the engine runs it."""

import inspect
import textwrap
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Static

from gradlab.engine.op import Op


class RuleSource(ModalScreen[None]):
    """An op's kernel, and its rule for one input or, with no position, for each."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,i,q,enter", "dismiss")]

    def __init__(self, op: Op, position: int | None) -> None:
        super().__init__()
        rules = [rule for at, rule in op.rules.items() if position in (None, at)]
        functions = dict.fromkeys([op.kernel, *rules, *filter(None, [op.rules.shared])])
        self.text = "\n".join(textwrap.dedent(inspect.getsource(each)) for each in functions)
        self._title = f"{op.name}, in {op.kernel.__module__.replace('.', '/')}.py"

    def compose(self) -> ComposeResult:
        with VerticalScroll() as box:
            box.border_title, box.border_subtitle = Text(self._title), "↑ ↓ scroll   Esc close"
            yield Static(Text(self.text.rstrip()))
