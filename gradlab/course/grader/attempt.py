"""Running a learner's code apart from the grader. It is given the inputs, and no answers."""

import copy
import importlib
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import chdir
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gradlab.course.grader.borrowing import watching_for_libraries
from gradlab.course.grader.limits import GIGABYTES_ALLOWED, limit_memory_and_files, start_clock
from gradlab.course.grader.loading import OwnModules, told
from gradlab.course.grader.statements import Line
from gradlab.record.script import run_script
from gradlab.system.child import Parent

ENDED = "It ended Python before it had answered."
_MOST_CELLS = 10**7


class Task(NamedTuple):
    """`imports` names the modules that `call` may use. It runs in `folder`."""

    path: Path
    name: str
    call: str
    imports: Mapping[str, str]
    cases: Sequence[Mapping[str, Any]]
    stopped: Mapping[Line, str]
    folder: Path
    search_path: Sequence[Path]


class Loaded(NamedTuple):
    """The file has run, and defines the function."""


class Outcome(NamedTuple):
    """Of one call: what it returned, or else the `problem` that stopped it.

    `library` is one that worked out a gradient during the call.
    """

    returned: Any = None
    problem: str = ""
    library: str = ""


class Halted(NamedTuple):
    """The process can go no further."""

    problem: str


def attempt_within_limits(parent: Parent, task: Task) -> None:
    limit_memory_and_files()
    start_clock(parent.send)
    attempt(parent.send, task)


def attempt(tell: Callable[[object], None], task: Task) -> None:
    sys.dont_write_bytecode = True
    sys.path[:0] = map(str, task.search_path)
    with chdir(task.folder):
        error = run_script(task.path, (), 0, lambda: _load_and_call(tell, task))
    if isinstance(error, MemoryError):
        tell(Halted(f"It needed more than {GIGABYTES_ALLOWED} GB of memory."))
    elif error:
        tell(Halted(told(error)))


def _load_and_call(tell: Callable[[object], None], task: Task) -> None:
    usual = {name: importlib.import_module(module) for name, module in task.imports.items()}
    modules = OwnModules(task.search_path, task.stopped, tell)
    defined = vars(modules.load(task.path))
    if not callable(defined.get(task.name)):
        tell(Halted(f"{task.path.name} has no function called {task.name}."))
        return
    tell(Loaded())
    for arguments in task.cases:
        names = usual | defined | copy.deepcopy(dict(arguments))
        libraries: list[str] = []
        try:
            with watching_for_libraries(modules.names) as libraries:
                returned = eval(task.call, names)
            outcome = Outcome(_plain(returned))
        except MemoryError:
            raise
        except SystemExit:
            outcome = Outcome(problem=ENDED)
        except BaseException as error:
            outcome = Outcome(problem=told(error))
        tell(outcome._replace(library=next(iter(libraries), "")))


def _plain(value: Any) -> Any:
    """Arrays, None, or a list of them. Anything else becomes the name of its type."""
    if isinstance(value, tuple | list):
        return [_plain(part) for part in value]
    array = as_array(value)
    return f"far too large, at {np.shape(array)}" if np.size(array) > _MOST_CELLS else array


def as_array(value: Any) -> Any:
    """None stays None, and what is not numbers becomes words for its type."""
    try:
        return None if value is None else np.asarray(value, float)
    except (TypeError, ValueError):
        return f"a {type(value).__name__}"
