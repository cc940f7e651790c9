"""What a learner's function returned, against what it should have."""

import re
from contextlib import suppress
from typing import Any

import numpy as np

from gradlab.arrays import Array, largest_finite
from gradlab.course.blocks.exercises import Case
from gradlab.course.grader.attempt import as_array
from gradlab.doctor.comparing import compare
from gradlab.doctor.query import first_cell
from gradlab.errors import GradlabError
from gradlab.wording import cell_name, counted, number

_TOLERANCE = 1e-4
_LEAST_SLACK, _MOST_SLACK = 1e-9, 1e-5
# As in: line 3 (np.tanh(f(z))).
_LINE = re.compile(r"line \d+(?: \(((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)\))?")
_MISSING_SHARE = (
    " A share is missing on the way to it: left out, overwritten, or not yet in when a gradient "
    "was passed on."
)


def what_is_wrong(returned: Any, case: Case) -> str:
    """A sentence or two, or "" if it is right."""
    names = list(case.expected)
    if returned is None:
        return f"It returned nothing. It should return {', '.join(names)}."
    if len(names) == 1:
        returned = [returned]
    if not isinstance(returned, list) or len(returned) != len(names):
        return f"It should return {counted(len(names), 'value')}: {', '.join(names)}."
    for name, given in zip(names, returned, strict=True):
        if problem := _first_wrong_cell(name, given, case.expected[name]):
            is_misshapen = (
                isinstance(given, np.ndarray) and given.shape != case.expected[name].shape
            )
            return problem if is_misshapen else problem + _slip(name, given, case)
    return ""


def _slip(name: str, given: Any, case: Case) -> str:
    """What `gl.compare` makes of it, if it can name the slip."""
    if case.trace and name[:1] == "d" and name[1:] in case.trace.gradients:
        with suppress(GradlabError):
            if (first := compare(case.trace, {name[1:]: given}).first) and first.slip:
                # Its lines, and its names for what lies between, are of code that is not shown.
                if first.slip == "missing-share":
                    return _MISSING_SHARE
                return " " + _LINE.sub(lambda m: m[1] or "the forward pass", first.message)
    return ""


def _first_wrong_cell(name: str, given: Any, right: Array) -> str:
    name = name if name.isidentifier() else "the result"
    if isinstance(given, list) and not any(cell is None for cell in given):
        given = as_array(given)
    if not isinstance(given, np.ndarray):
        kind = given if isinstance(given, str) else None
        return f"{name} should be made of numbers, and yours is {kind}."
    if given.shape != right.shape:
        return f"{name} should have the shape {right.shape}, and yours has {given.shape}."
    # A cell near 0 is allowed some slack, but never so much that zeros pass for a small gradient.
    slack = np.clip(largest_finite(right) * _TOLERANCE, _LEAST_SLACK, _MOST_SLACK)
    is_close = np.isclose(given, right, _TOLERANCE, slack, equal_nan=True)
    if is_close.all():
        return ""
    cell = first_cell(~is_close)
    wanted, yours = (number(each[cell], 6) for each in (right, given))
    return f"{cell_name(name, cell)} should be {wanted}, and yours is {yours}."
