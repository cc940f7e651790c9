"""Why a function runs eagerly, and the line of the user's code that is the cause."""

import sys
from types import FrameType
from typing import NamedTuple

from gradlab.record.sites import is_library

ONLY_ON_THE_CPU = "the code that is written runs only on the CPU"


class Line(NamedTuple):
    file: str
    number: int


class Way(NamedTuple):
    """How the code names a thing, and where."""

    path: str
    line: Line | None = None

    def to(self, step: str, line: Line | None = None) -> "Way":
        return Way(self.path + step, line or self.line)


class CannotCompileError(Exception):
    """It never reaches the user, who gets the eager result and these words."""

    def __init__(self, cause: str, line: Line | None = None) -> None:
        super().__init__(placed(cause, line))
        self.line = line


def placed(cause: str, line: Line | None) -> str:
    return f"{cause} ({line.file}, line {line.number})" if line else cause


def users_line() -> Line | None:
    """Where the innermost of the user's functions is now."""
    frame: FrameType | None = sys._getframe()
    while frame and is_library[frame.f_code.co_filename]:
        frame = frame.f_back
    return Line(frame.f_code.co_filename, frame.f_lineno) if frame else None
