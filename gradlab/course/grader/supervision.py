"""One attempt as its parent sees it: what was skipped, what each call gave, and why it stopped."""

import copy
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterator
from pathlib import Path

from gradlab.course.grader.attempt import (
    ENDED,
    Halted,
    Loaded,
    Outcome,
    Task,
    attempt,
    attempt_within_limits,
)
from gradlab.course.grader.limits import Tick
from gradlab.course.grader.loading import Opened, Running, Skipped
from gradlab.course.grader.statements import Line
from gradlab.record.compartment import run_apart
from gradlab.system import host
from gradlab.system.child import Child
from gradlab.wording import number

LINES_PRINTED = 8
_LATE = "It was still running after {} s. Is there a loop that never ends?"
_SECONDS_BETWEEN_LOOKS = 0.1
# Each attempt has one core, and gives the same result each time.
_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONBREAKPOINT": "0",
    "PYTHONHASHSEED": "0",
}


class _InThisProcess:
    """Stands for a child where there can be none. Only whoever started Python can stop it."""

    was_stopped = False

    def __init__(self, task: Task, on_line: Callable[[str], object]) -> None:
        self._sent: list[object] = []
        run_apart(lambda: attempt(self._send, task), on_line)

    def _send(self, message: object) -> None:
        self._sent.append(copy.deepcopy(message))  # A later call may write to the same array.

    def messages(self) -> Generator[object, None, None]:
        yield from self._sent

    def stop(self) -> None:
        """It has ended already."""


class Run:
    """Loading may take `seconds`, and so may the calls. Setting `cancelled` ends it at once.

    If it stops early, `problem` says why, and `culprit` is the statement to blame, if one is.
    """

    def __init__(self, task: Task, seconds: float, cancelled: threading.Event) -> None:
        self.printed = deque[str](maxlen=LINES_PRINTED + 1)
        self.opened: list[Path] = []
        self.skipped: list[Skipped] = []
        self.has_function = False
        self.problem = ""
        self.culprit: Line | None = None
        self._seconds = seconds
        self._late = _LATE.format(number(seconds, 6))
        self._spent: dict[Line | None, float] = defaultdict(float)
        self._line: Line | None = None
        self._silence = 0.0
        self._closed = threading.Event()
        self._child: Child | _InThisProcess
        if host.HAS_PROCESSES:
            self._child = Child(
                attempt_within_limits, task, on_line=self.printed.append, environment=_ENVIRONMENT
            )
            threading.Thread(target=self._guard, args=[cancelled], daemon=True).start()
        else:
            self._child = _InThisProcess(task, self.printed.append)
        self._messages = self._child.messages()

    def _guard(self, cancelled: threading.Event) -> None:
        """A loop in C, such as 9**9**9, stops the child's own clock too."""
        while not self._closed.wait(_SECONDS_BETWEEN_LOOKS):
            # A slow start is not the learner's doing.
            self._silence += _SECONDS_BETWEEN_LOOKS if self.opened else 0
            if cancelled.is_set() or self._silence > 2 * self._seconds + 10:
                self._child.stop()
                return

    def outcomes(self) -> Iterator[Outcome]:
        for message in self._messages:
            self._silence = 0
            if isinstance(message, Outcome):
                yield message
            self._hear(message)
            if self.problem:
                return
        self._stop(self._late if self._child.was_stopped else ENDED, self._line)

    def _hear(self, message: object) -> None:
        match message:
            case Opened(path):
                self.opened.append(path)
            case Running(line):
                self._line = line
            case Skipped():
                self.skipped.append(message)
            case Loaded():
                self.has_function = True
                self._spent.clear()
            case Tick(seconds):
                self._spent[self._line] += seconds
                if sum(self._spent.values()) > self._seconds:
                    self._stop(self._late, max(self._spent, key=self._spent.__getitem__))
            case Halted(problem):
                self._stop(problem, self._line)

    def _stop(self, problem: str, culprit: Line | None) -> None:
        self.problem = problem
        self.culprit = culprit

    def close(self) -> None:
        self._closed.set()
        self._child.stop()
        self._messages.close()
