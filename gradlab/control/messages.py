"""What passes between control and a shell. Actions go in, and effects come out."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, init=False)
class _Message:
    name: str
    arguments: tuple[Any, ...]

    def __init__(self, name: str, *arguments: Any) -> None:
        vars(self).update(name=name, arguments=arguments)


class Action(_Message):
    """Something that happened. `Action("step", 1)` is handled by a screen's `on_step(1)`."""


class Effect(_Message):
    """Something that only a shell can do. docs/control.md lists them, with their outcomes."""


def opening(screen: object) -> Effect:
    """Put a screen over this one. The session does that itself, so no shell sees it."""
    return Effect("open", screen)


def unless_covered(then: Action) -> Effect:
    """Go on with an action, if this screen is in front. The session does that too."""
    return Effect("go_on", then)


def closing(then: Action | None = None) -> Effect:
    """Take this screen away, and hand an action to those under it. No shell sees this either."""
    return Effect("close", then)
