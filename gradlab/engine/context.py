"""Who is listening to ops. Each thread and each asyncio task has its own answer.

Even a Tensor looks here, so this file comes first. It imports none of the engine's classes, and
writes `Any` for them.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from gradlab.arrays import Shape

AnyTape: TypeAlias = Any  # A Tape, or the bare Notes of passes/notes.py.


class Listener(Protocol):
    """Anything that is handed the Node of each op as it runs."""

    @property
    def hear(self) -> Callable[[Any], object]: ...


class Observer(Listener, Protocol):
    """A recorder. It sees all that happens, inside a tape or not, and changes none of it."""

    def site(self) -> Any:
        """Where in the user's code the program is."""

    def assigned(self, variable: Any, before: Any) -> None:
        """A Variable was given a new value."""

    def watch_backward(self, request: Any, moves: Any) -> Any:
        """A backward pass is about to run. Give the Moves that it should use."""

    def finish_backward(self, request: Any, gradients: Sequence[Any] | None) -> None:
        """That pass has ended. There is None for each unconnected x, or for all if it raised."""

    def tape_interrupted(self, error: BaseException) -> None:
        """An error has closed a tape, part way through a forward pass."""


@dataclass(slots=True)
class Context:
    """`listeners` holds the tapes and the observer too, so that an op has one loop to run.

    `size_check` is given the shape of each result before that is allocated, and may refuse it.
    """

    listeners: tuple[Listener, ...] = ()
    tapes: tuple[AnyTape, ...] = ()
    observer: Observer | None = None
    size_check: Callable[[Shape], None] | None = None

    def with_tape(self, tape: AnyTape) -> Context:
        return Context((*self.listeners, tape), (*self.tapes, tape), self.observer, self.size_check)


# A new thread inherits no tape, and starts with this. It is the only context that ever changes.
_UNATTENDED = Context()
_changing_it = threading.Lock()

current: ContextVar[Context] = ContextVar("gradlab_context", default=_UNATTENDED)
# Told of each Tensor whose values are read, and how, while `gl.compile` traces a function.
on_look: ContextVar[Callable[[Any, str], None] | None] = ContextVar("gradlab_look", default=None)


@contextmanager
def using(context: Context) -> Iterator[None]:
    token = current.set(context)
    try:
        yield
    finally:
        current.reset(token)


def open_tapes() -> list[AnyTape]:
    # A task that was started inside a tape inherits it, and may outlive it.
    return [tape for tape in current.get().tapes if tape.is_open]


def recording_tapes() -> list[AnyTape]:
    """The open tapes, and any notes that are being taken inside a custom op."""
    return [tape for tape in current.get().tapes if tape.is_open or tape.is_aside]


def overhear_other_threads(notes: AnyTape) -> None:
    with _changing_it:
        _UNATTENDED.listeners = _UNATTENDED.tapes = (*_UNATTENDED.tapes, notes)


def stop_overhearing(notes: AnyTape) -> None:
    with _changing_it:
        others = tuple([tape for tape in _UNATTENDED.tapes if tape is not notes])
        _UNATTENDED.listeners = _UNATTENDED.tapes = others


def note_departure(what: str, fix: str, holds: Callable[[], bool] = lambda: True) -> None:
    """For a recorder: NumPy would do otherwise here, if `holds()` once the forward pass is over."""
    context = current.get()
    if context.observer and context.tapes:
        context.tapes[-1].departures.append((what, fix, context.observer.site(), holds))


def reserve(shape: Shape) -> None:
    """Announce an array that is about to be made without an op."""
    size_check = current.get().size_check
    if size_check:
        size_check(shape)
