"""Named groups of ops, for the screen. They change nothing that is computed."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple, TypeAlias

from gradlab.engine.node import next_serial


class Scope(NamedTuple):
    """The serial tells apart two uses of one name, such as a layer that is called twice."""

    name: str
    serial: int


Scopes: TypeAlias = tuple[Scope, ...]

open_scopes: ContextVar[Scopes] = ContextVar("gradlab_scopes", default=())


@contextmanager
def scope(name: str) -> Iterator[None]:
    """Group the ops inside `with gl.scope("layer1"):` under that name in the stepper."""
    token = open_scopes.set((*open_scopes.get(), Scope(str(name), next_serial())))
    try:
        yield
    finally:
        open_scopes.reset(token)
