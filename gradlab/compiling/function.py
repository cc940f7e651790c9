"""`gl.compile`, and the function that it returns, which picks a program for each call."""

import logging
import threading
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gradlab.arrays import HOST_TYPES, Array
from gradlab.compiling.guards import Guards
from gradlab.compiling.program import Program
from gradlab.compiling.refusal import ONLY_ON_THE_CPU, placed, users_line
from gradlab.compiling.tracing import Tracing
from gradlab.engine.context import current
from gradlab.engine.grad import Function, ValueAndGrads, value_and_grads
from gradlab.engine.tensor import Tensor, TensorLike
from gradlab.engine.tensor.convert import as_tensor
from gradlab.engine.tensor.devices import CPU, default_device
from gradlab.engine.tensor.dtypes import FLOAT32, FLOAT64

_MOST_SHAPES = 64
_MOST_PER_SHAPE = 3
# Tracing takes as long as dozens of eager calls. To do it again for shapes that have been seen
# costs this much credit, of which each call earns 1.
_PRICE = 200
_MOST_CREDIT = 4 * _PRICE

_log = logging.getLogger("gradlab")


class _Entry(NamedTuple):
    guards: Guards
    program: Program | None
    cause: str


class Compiled:
    """Made by `gl.compile`, and called as the function that `gl.value_and_grads` makes is."""

    def __init__(self, f: Function) -> None:
        self._f = f
        self._eagerly = value_and_grads(f)
        self._name = getattr(f, "__name__", type(f).__name__)
        self._entries: dict[Hashable, tuple[_Entry, ...]] = {}
        self._credit = _MOST_CREDIT
        self._latest: Program | str = "it has not been called yet"
        self._told: set[str] = set()
        self._lock = threading.Lock()

    @property
    def source(self) -> str:
        """The NumPy for the latest call. If that ran eagerly, a comment that says why."""
        latest = self._latest
        if isinstance(latest, str):
            return f"# {self._name} has no code: {latest}.\n"
        return latest.source

    def __repr__(self) -> str:
        state = f"has no code: {self._latest}" if isinstance(self._latest, str) else "is compiled"
        return f"<gl.compile of {self._name}, which {state}>"

    def __call__(self, args: Sequence[TensorLike], dy: TensorLike | None = None) -> ValueAndGrads:
        context = current.get()
        if context.listeners or context.size_check:
            return self._without_code("a tape or a recorder is listening to its ops", args, dy)
        if default_device.get() != CPU:
            return self._without_code(ONLY_ON_THE_CPU, args, dy)
        if not isinstance(args, list | tuple):
            return self._eagerly(args, dy)
        try:
            xs = [x._data if type(x) is Tensor else _array_for(x) for x in args]
            shapes = tuple([(x.shape, x.dtype, isinstance(x, HOST_TYPES)) for x in xs])
        except (TypeError, ValueError):
            return self._eagerly(args, dy)
        self._credit += 1
        for guards, program, cause in self._entries.get(shapes, ()):
            live = guards.live_arrays()
            if live is not None:
                self._latest = program or cause
                result = program and program.run(xs, live, dy)
                return result or self._instead_of(program, args, dy)
        return self._traced(shapes, args, dy)

    def _instead_of(self, program: Program | None, args: Any, dy: Any) -> ValueAndGrads:
        result = self._eagerly(args, dy)
        if program:
            self._tell("a call met an infinity, a NaN or a 0 that the formulas are not written for")
        return result

    def _without_code(self, cause: str, args: Any, dy: Any) -> ValueAndGrads:
        self._latest = cause
        result = self._eagerly(args, dy)
        self._tell(cause)
        return result

    def _traced(self, shapes: Hashable, args: Any, dy: Any) -> ValueAndGrads:
        if shapes in self._entries or len(self._entries) >= _MOST_SHAPES:
            credit = min(self._credit, _MOST_CREDIT)
            if credit < _PRICE:
                return self._without_code(self._restless(shapes), args, dy)
            self._credit = credit - _PRICE
        tracing = Tracing(self._f, args, dy)
        with self._lock:
            entry = _Entry(tracing.guards, tracing.program, tracing.cause)
            self._entries[shapes] = (entry, *self._entries.pop(shapes, ()))[:_MOST_PER_SHAPE]
            if len(self._entries) > _MOST_SHAPES:
                del self._entries[next(iter(self._entries))]
        self._latest = tracing.program or tracing.cause
        if tracing.cause:
            self._tell(tracing.cause, is_placed=True)
        return tracing.result

    def _restless(self, shapes: Hashable) -> str:
        if shapes not in self._entries:
            return f"its inputs have had more than {_MOST_SHAPES} sets of shapes"
        return self._entries[shapes][0].cause or (
            "a number or an array that it reads keeps changing. Keep that in a Tensor or a Variable"
        )

    def _tell(self, cause: str, *, is_placed: bool = False) -> None:
        """Once for each cause. A warning would be an error under some test runners."""
        if cause not in self._told:
            self._told.add(cause)
            words = cause if is_placed else placed(cause, users_line())
            _log.warning("gl.compile runs %s eagerly: %s.", self._name, words)


def _array_for(x: Any) -> Array:
    """An array needs no copy, since the code writes to none and is over before it can change."""
    if type(x) is np.ndarray and x.ndim and (x.dtype is FLOAT32 or x.dtype is FLOAT64):
        return x
    return as_tensor(x)._data


def compile(f: Function) -> Compiled:
    """Like `value_and_grads`, but it runs NumPy code that it writes from f's tape.

    The code is written once for each set of shapes and dtypes, and `.source` shows it. Where it
    might give something else than f would, f runs eagerly, and the reason is logged once.
    """
    return Compiled(f)
