"""Training where there are no processes: each run is a coroutine, and they take turns."""

import math
import queue
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from types import FrameType
from typing import Any, NamedTuple

from gradlab.engine.tensor.devices import device
from gradlab.errors import GradlabError, InvalidValueError, LimitError
from gradlab.record.compartment import Compartment
from gradlab.record.pausing import PausingScript, pause
from gradlab.training.jobs import Job
from gradlab.training.monitor import Monitor
from gradlab.training.reporter import Order, Pace
from gradlab.training.run import Run

SLICE = 0.05  # In seconds, as all of these are.
# A loop just after a gradient is most likely its update, and a pause there would split the pass.
_LONGEST_UPDATE = 2
_LONGEST_TURN = 5
_CANNOT_PAUSE = (
    "In a browser, training has to pause between passes, and this script's loop cannot. "
    "Write it as a for or while statement, outside any comprehension, generator or callback."
)


class _Parent(NamedTuple):
    send: Callable[[Any], None]
    orders: queue.SimpleQueue[Order]


class _PausingMonitor(Monitor):
    def __init__(self, parent: _Parent, job: Job, pace: Pace, root: FrameType) -> None:
        super().__init__(parent, job, pace, root)
        self.begin_turn()

    def begin_turn(self) -> None:
        self._turn_began = time.monotonic()
        self._passes_before = len(self.summaries)

    async def run_pausing(self, code: str) -> None:
        job, recording = self._job, self._recording
        filename = str(job.path.absolute())
        script = PausingScript(code, filename, lambda: len(self.summaries), self._is_overdue)
        recording.names.update(self._given(), __name__="__main__")
        with recording.running(job.arguments, job.seed):
            await script.run(recording.names)
        self._conclude()

    def _is_overdue(self) -> bool:
        has_passed = len(self.summaries) > self._passes_before
        return time.monotonic() - self._turn_began > (_LONGEST_UPDATE if has_passed else SLICE)

    def _wait(self) -> None:
        """The waiting was done between turns."""
        has_passed = len(self.summaries) > self._passes_before + 1
        if has_passed and time.monotonic() - self._turn_began > _LONGEST_TURN:
            raise LimitError(_CANNOT_PAUSE)
        self._count_pass()


class RunInTurns(Run):
    """It goes on only in `take_turns`."""

    _monitor: _PausingMonitor

    def __init__(self, job: Job, pace: Pace, on_line: Callable[[str], object]) -> None:
        super().__init__(job)
        if job.code is None:
            raise InvalidValueError(f"Training {job.path.name} needs a process of its own.")
        self._parent = _Parent(self._hear, queue.SimpleQueue())
        self._compartment = Compartment(on_line)
        self._training = self._train(job.code, pace)
        self._compartment.run(self._training.send, None)
        self.turns = 0

    async def _train(self, code: str, pace: Pace) -> None:
        self._monitor = _PausingMonitor(self._parent, self.job, pace, sys._getframe())
        await pause()
        try:
            with device(self.job.device):
                await self._monitor.run_pausing(code)
        except GradlabError as error:
            self._monitor.report(is_over=True, failure=str(error))
        except Exception as error:  # Such as the model's, on the held-out rows.
            self._monitor.report(is_over=True, failure=f"{type(error).__name__}: {error}")

    @property
    def due(self) -> float:
        return math.inf if self.over.is_set() else self._monitor.due

    def take_turn(self) -> None:
        self.turns += 1
        self._monitor.begin_turn()
        with suppress(StopIteration):
            self._compartment.run(self._training.send, None)

    def report(self) -> None:
        if not self.over.is_set():
            self._compartment.run(self._monitor.report)

    def send(self, order: Order) -> None:
        if not self._has_died:
            self._parent.orders.put(order)
            self._compartment.run(self._monitor.obey_next)
            self.report()

    def stop(self) -> None:
        with suppress(RuntimeError):  # The script caught its own ending, and went on.
            self._compartment.run(self._training.close)
        self._compartment.close()
        self._die("")


def take_turns(runs: Sequence[RunInTurns], seconds: float) -> bool:
    """For about so long, or until none is due. Gives whether any still is."""
    end = time.monotonic() + seconds
    moved: set[RunInTurns] = set()
    while due := [run for run in runs if run.due <= time.monotonic()]:
        if moved and time.monotonic() > end:
            break
        run = min(due, key=lambda each: each.turns)
        run.take_turn()
        moved.add(run)
    for run in moved:
        run.report()
    return bool(due)
