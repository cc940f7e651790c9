"""Checking a learner's code. It runs in a process of its own, which never sees the answers."""

import copy
import re
import runpy
import sys
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gradlab.course.exercises import Case, Exercise
from gradlab.course.program import written
from gradlab.doctor.comparing import compare
from gradlab.engine.dtypes import Array
from gradlab.engine.errors import GradlabError
from gradlab.tracing.child import Child, Parent
from gradlab.tracing.disk import read_text
from gradlab.tracing.script import failure_of
from gradlab.tracing.source import SourceIndex
from gradlab.views.numbers import cell_name, number
from gradlab.views.text import counted, cut

SECONDS_ALLOWED = 10.0
_TOLERANCE = 1e-4
_LINES_PRINTED = 8


class Mark(NamedTuple):
    """`details` show the input that failed, and what the code printed."""

    passed: bool
    message: str
    details: Sequence[str] = ()


def mark(
    exercise: Exercise, path: Path, seconds: float = SECONDS_ALLOWED, seed: int | None = None
) -> Mark:
    cases, printed = exercise.cases(seed), deque[str](maxlen=_LINES_PRINTED)
    arguments = [case.arguments for case in cases]
    child = Child(
        _attempt, path.absolute(), exercise.name, exercise.call, arguments, on_line=printed.append
    )
    clock = threading.Timer(seconds, child.stop)
    clock.daemon = True
    messages, verdict = child.messages(), None
    try:
        next(messages, None)  # It has started. A slow start is not the learner's doing.
        clock.start()
        for case in cases:
            outcome = next(messages, None)
            if outcome is None:
                is_late = child.was_stopped
                late = f"It was still running after {seconds:g} s. Is there a loop that never ends?"
                ended = "It ended Python before it had answered."
                verdict = Mark(False, late if is_late else ended, _inputs(exercise, case))
            elif problem := outcome if isinstance(outcome, str) else _difference(outcome, case):
                is_about_input = not isinstance(outcome, _LoadFailure)
                verdict = Mark(False, problem, _inputs(exercise, case) * is_about_input)
            if verdict:
                break
    finally:
        clock.cancel()
        child.stop()
        messages.close()
    if verdict is None:
        return Mark(True, f"{exercise.name} is right on {len(cases)} random inputs.")
    output = ["It printed:", *(f"  {line}" for line in printed)] if printed else []
    with suppress(GradlabError):
        if read_text(path).replace("\r", "").rstrip().endswith(exercise.starter):
            verdict = verdict._replace(message=f"This is still the starter. {verdict.message}")
    return verdict._replace(details=[*verdict.details, *output])


class _LoadFailure(str):
    """What went wrong before any input was tried."""

    __slots__ = ()


def _attempt(parent: Parent, path: Path, name: str, call: str, cases: list[dict[str, Any]]) -> None:
    parent.send("started")
    sys.path.insert(0, str(path.parent))
    try:
        defined = runpy.run_path(str(path))
    except BaseException as error:
        parent.send(_LoadFailure(failure_of(error, SourceIndex()).told()))
        return
    if not callable(defined.get(name)):
        parent.send(_LoadFailure(f"{path.name} has no function called {name}."))
        return
    for arguments in cases:
        try:
            parent.send(_Returned(_plain(eval(call, defined | copy.deepcopy(arguments)))))
        except BaseException as error:
            parent.send(failure_of(error, SourceIndex()).told())


class _Returned(NamedTuple):
    value: Any


def _plain(value: Any) -> Any:
    """Arrays, None, or a list of them. Anything else becomes the name of its type."""
    if isinstance(value, tuple | list):
        return [_plain(part) for part in value]
    return _as_array(value)


def _as_array(value: Any) -> Any:
    try:
        return None if value is None else np.asarray(value, float)
    except (TypeError, ValueError):
        return f"a {type(value).__name__}"


def _difference(outcome: _Returned, case: Case) -> str:
    returned, names = outcome.value, list(case.expected)
    if returned is None:
        return f"It returned nothing. It should return {', '.join(names)}."
    if len(names) == 1:
        returned = [returned]
    if not isinstance(returned, list) or len(returned) != len(names):
        return f"It should return {counted(len(names), 'value')}: {', '.join(names)}."
    for name, given in zip(names, returned, strict=True):
        if problem := _first_wrong_cell(name, given, case.expected[name]):
            return problem + _slip(name, given, case)
    return ""


def _slip(name: str, given: Any, case: Case) -> str:
    """What `gl.compare` makes of it, if it can name the slip."""
    if case.trace and name[:1] == "d" and name[1:] in case.trace.gradients:
        with suppress(GradlabError):
            if (first := compare(case.trace, {name[1:]: given}).first) and first.slip:
                # The line numbers are those of code that the learner has not seen.
                return " " + re.sub(
                    r"line \d+(?: \((.*?)\)(?=[,. ]|$))?",
                    lambda m: m[1] or "the forward pass",
                    first.message,
                )
    return ""


def _first_wrong_cell(name: str, given: Any, right: Array) -> str:
    name = name if name.isidentifier() else "the result"
    if isinstance(given, list) and not any(cell is None for cell in given):
        given = _as_array(given)
    if not isinstance(given, np.ndarray):
        return (
            f"{name} should be made of numbers, and yours is "
            f"{given if isinstance(given, str) else None}."
        )
    if given.shape != right.shape:
        return f"{name} should have the shape {right.shape}, and yours has {given.shape}."
    is_close = np.isclose(given, right, _TOLERANCE, _TOLERANCE / 10, equal_nan=True)
    if is_close.all():
        return ""
    cell = tuple(map(int, np.argwhere(~is_close)[0]))
    return (
        f"{cell_name(name, cell)} should be {number(right[cell], 6)}, and yours is "
        f"{number(given[cell], 6)}."
    )


def _inputs(exercise: Exercise, case: Case) -> list[str]:
    def shown(value: Any) -> str:
        is_numbers = isinstance(value, np.ndarray | np.floating)
        return cut(written(np.asarray(value)) if is_numbers else repr(value), 600)

    return [
        f"In {exercise.call}, with",
        *(f"  {n} = {shown(v)}" for n, v in case.arguments.items()),
    ]
