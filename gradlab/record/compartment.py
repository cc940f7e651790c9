"""Where there are no processes: a program's own view of all that is global to Python."""

import builtins
import contextvars
import io
import itertools
import linecache
import math
import os
import random
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeVar
from weakref import WeakSet, WeakValueDictionary

import numpy as np

import gradlab.optim as optim
from gradlab.engine.tensor import variable
from gradlab.nn import module
from gradlab.ops import random as gradlab_random
from gradlab.record.numpy.following.reach import is_users
from gradlab.system.printed import Printed

_Result = TypeVar("_Result")

# How to read, and to set, what is in no module's variables.
_SETTINGS: list[tuple[Callable[[], Any], Callable[[Any], object]]] = [
    (os.getcwd, os.chdir),
    (random.getstate, random.setstate),
    (np.random.get_state, np.random.set_state),
    (sys.getrecursionlimit, sys.setrecursionlimit),
]


def _as_in_a_new_process(output: io.TextIOWrapper) -> dict[ModuleType, dict[str, Any]]:
    """Any variable of these modules may be rebound by a program. Those named start afresh."""
    return {
        builtins: {},
        math: {},
        np: {},
        np.random: {},
        os: {"environ": dict(os.environ)},
        linecache: {"cache": {}},
        warnings: {"filters": list(warnings.filters)},
        sys: {
            "stdin": io.StringIO(),
            "stdout": output,
            "stderr": output,
            "path": list(sys.path),
            "meta_path": list(sys.meta_path),
            "path_importer_cache": dict(sys.path_importer_cache),
            "dont_write_bytecode": True,
            "breakpointhook": lambda *_, **__: None,
        },
        variable: {"_numbers": itertools.count(1), "_alive": WeakValueDictionary()},
        module: {"_numbers": defaultdict(lambda: itertools.count(1))},
        optim: {"LIVE_OPTIMIZERS": WeakSet()},
        gradlab_random: {"_shared": None},
    }


class Compartment:
    """Programs in different ones can take turns, and neither they nor gradlab notice.

    It guards against accidents, and is no sandbox. Each line that is printed goes to `on_line`.
    """

    def __init__(self, on_line: Callable[[str], object]) -> None:
        self._output = Printed(on_line).as_text()
        self._context = contextvars.Context()
        self._variables = _as_in_a_new_process(self._output)
        self._settings = [read() for read, _ in _SETTINGS]
        self._own_modules: dict[str, ModuleType] = {}

    def run(self, work: Callable[..., _Result], *arguments: Any) -> _Result:
        outer_modules = set(sys.modules)
        sys.modules.update(self._own_modules)
        self._swap()
        try:
            return self._context.run(work, *arguments)
        finally:
            self._swap()
            # A library stays loaded, since many cannot be imported twice.
            own = filter(_is_users_module, sys.modules.keys() - outer_modules)
            self._own_modules = {name: sys.modules.pop(name) for name in own}

    def close(self) -> None:
        self._output.close()

    def _swap(self) -> None:
        for owner, waiting in self._variables.items():
            self._variables[owner] = dict(vars(owner))
            vars(owner).update(waiting)
        for at, (read, put) in enumerate(_SETTINGS):
            waiting = self._settings[at]
            self._settings[at] = read()
            put(waiting)


def run_apart(work: Callable[[], _Result], on_line: Callable[[str], object]) -> _Result:
    """All in one turn."""
    compartment = Compartment(on_line)
    try:
        return compartment.run(work)
    finally:
        compartment.close()


def _is_users_module(name: str) -> bool:
    names = getattr(sys.modules[name], "__dict__", {})
    # A folder with no __init__.py has only a path.
    place = names.get("__file__") or next(iter(getattr(names.get("__path__"), "_path", ())), None)
    return bool(place) and is_users(str(place))
