"""What the states of all screens share, and the one way that any of them changes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self, TypeAlias

from gradlab.control.keys import EVERYWHERE, Key, help_rows
from gradlab.control.messages import Action, Effect, closing
from gradlab.trace.symbols import Notation
from gradlab.views.drawing.canvas import Canvas

Next: TypeAlias = tuple["Screen", list[Effect]]
Chore: TypeAlias = Callable[[], object]


def update(state: Screen, action: Action) -> Next:
    """The state after an action, and the effects that it asks for. It touches nothing."""
    after = getattr(state, f"on_{action.name}")(*action.arguments)
    return after if isinstance(after, tuple) else (after, [])


@dataclass(frozen=True)
class Screen:
    """A method `on_NAME` handles the action NAME. It gives the next state, and any effects."""

    KEYS: ClassVar[tuple[Key, ...]] = ()
    _actions: ClassVar[dict[str, Action]] = {}

    size: tuple[int, int] = field(default=(80, 24), kw_only=True)

    def __init_subclass__(cls) -> None:
        """Of two rows that name the same key, the first holds."""
        rows = reversed((*cls.KEYS, *EVERYWHERE))
        cls._actions = {name: row.action for row in rows for name in row.names.split()}

    def draw(self) -> Canvas:
        raise NotImplementedError

    def preparations(self) -> Iterable[Chore]:
        """While the learner reads, these fill the caches. The likeliest to be needed is first."""
        return ()

    @property
    def line(self) -> str | None:
        """The text that is being typed, if any is."""
        return None

    @property
    def is_moving(self) -> bool:
        """Whether it needs ticks. While no screen does, a shell has no timer running."""
        return False

    @property
    def is_presenting(self) -> bool:
        return False

    def handles(self, action: Action) -> bool:
        return hasattr(self, f"on_{action.name}")

    def action_for(self, key: str) -> Action | None:
        """None leaves the key to the line that is being typed, if there is one."""
        return self._actions.get(key)

    def on_start(self) -> Screen | Next:
        return self

    def on_resize(self, width: int, height: int) -> Self:
        return replace(self, size=(width, height))

    def on_tick(self, now: float) -> Self:
        return self

    def on_notation(self, notation: Notation) -> Self:
        """The session's, when this screen opens and at each swap."""
        return self

    def on_pick(self, kind: str, *target: int) -> Screen | Next:
        """A click on something that the canvas has marked with a `Click`."""
        return self

    def on_wheel(self, by: int) -> Self:
        return self

    def on_leave(self) -> Screen | Next:
        return self, [closing()]

    def on_help(self) -> Next:
        return self, [Effect("show_help", help_rows(self.KEYS))]

    def on_quit(self) -> Next:
        return self, [Effect("quit")]
