"""One run as its parent sees it: orders go down, and its history grows as news comes up."""

import queue
import threading
from collections.abc import Callable
from pathlib import Path

from gradlab.record.saved import trace_from_file
from gradlab.system.child import Child
from gradlab.system.disk import scratch_folder
from gradlab.trace.data import TraceData
from gradlab.training.history import History
from gradlab.training.jobs import Job
from gradlab.training.monitor import train
from gradlab.training.reporter import Order, Pace, Save

# Matrices this small gain nothing from threads, and several runs share the cores.
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


class Run:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.history = History(job.label)
        self.over = threading.Event()
        self._answers: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self._asking = threading.Lock()
        self._has_died = False

    def send(self, order: Order) -> None:
        raise NotImplementedError

    def stop(self) -> None:
        raise NotImplementedError

    def _hear(self, message: History | bool) -> None:
        if isinstance(message, History):
            self.history = self.history.after(message)
            if message.is_over:
                self.over.set()
        else:
            self._answers.put(message)

    def _die(self, failure: str) -> None:
        """With no `failure`, it was stopped."""
        if failure and not self.over.is_set():
            self._hear(History(self.job.label, is_over=True, failure=failure))
        self._has_died = True
        self.over.set()
        self._answers.put(False)

    def held_pass(self, number: int) -> TraceData | None:
        """A pass, if the run still holds the whole of it."""
        with self._asking, scratch_folder() as folder:
            path = Path(folder, "pass.gradtrace")
            self.send(Save(number, path))
            is_written = not self._has_died and self._answers.get()
            return trace_from_file(path, self.job.limits) if is_written else None


class RunInAProcess(Run):
    def __init__(self, job: Job, pace: Pace, on_line: Callable[[str], object]) -> None:
        super().__init__(job)
        environment = _ONE_THREAD if job.code else {}
        self._child = Child(train, job, pace, on_line=on_line, environment=environment)
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        for message in self._child.messages():
            self._hear(message)
        self._die("" if self._child.was_stopped else "Its process died.")

    def send(self, order: Order) -> None:
        self._child.send(order)

    def stop(self) -> None:
        self._child.stop()
