"""What any run does between its passes: send news, keep its pace, and take orders."""

import math
import queue
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import gradlab.optim as optim
from gradlab.errors import GradlabError
from gradlab.trace import files
from gradlab.trace.data import PassSummary, TraceData
from gradlab.training.history import History
from gradlab.training.jobs import Job
from gradlab.training.scoring import Score

_SECONDS_BETWEEN_NEWS = 0.05


class Pace(NamedTuple):
    """An order: the least time that a pass may take. An infinite one is a pause."""

    seconds: float


class SetRate(NamedTuple):
    rate: float


class Save(NamedTuple):
    """An order to write a pass to a trace file. The answer is whether that pass was still held."""

    pass_number: int
    path: Path


Order = Pace | SetRate | Save


class Parent(Protocol):
    @property
    def send(self) -> Callable[[Any], None]: ...

    @property
    def orders(self) -> queue.SimpleQueue[Order]: ...


class Reporter:
    summaries: list[PassSummary]

    def __init__(self, parent: Parent, job: Job, pace: Pace) -> None:
        self._parent = parent
        self._job = job
        self._pace = pace
        self._reported = 0
        self._reported_at = 0.0
        self._passed_at = time.monotonic()
        self._norms: tuple[dict[str, float], ...] = ()
        self._scores: tuple[Score, ...] = ()
        self._rates: dict[int, float] = {}
        self._rate: float | None = None

    def run(self) -> None:
        raise NotImplementedError

    def _held_pass(self, number: int) -> TraceData | None:
        raise NotImplementedError

    def _set_rate(self, rate: float) -> None:
        raise NotImplementedError

    @property
    def due(self) -> float:
        """When the next pass is, by the monotonic clock."""
        return self._passed_at + self._pace.seconds

    def _count_pass(self) -> None:
        """A little lateness is made up, so that runs at one pace stay side by side."""
        self._passed_at = max(self.due, time.monotonic() - 0.25)

    def _wait(self) -> None:
        while True:
            due = self.due
            now = time.monotonic()
            if due == math.inf or now - self._reported_at > _SECONDS_BETWEEN_NEWS:
                self.report()
            if not self._parent.orders.empty() or due == math.inf:
                self.obey_next()
            elif now < due:
                time.sleep(min(due - now, _SECONDS_BETWEEN_NEWS))
            else:
                self._count_pass()
                return

    def obey_next(self) -> None:
        order = self._parent.orders.get()
        if isinstance(order, Pace):
            self._pace = order
            self._passed_at = time.monotonic()
        elif isinstance(order, SetRate):
            self._set_rate(order.rate)
        else:
            self._parent.send(self._has_saved(order))

    def _has_saved(self, order: Save) -> bool:
        try:
            if trace := self._held_pass(order.pass_number):
                files.save(trace, order.path)
        except GradlabError as error:  # A full disk must not end the run.
            print(error, file=sys.stderr)
            return False
        return bool(trace)

    def report(self, **ending: Any) -> None:
        losses = tuple(summary.loss for summary in self.summaries[self._reported :])
        rate = next((optimizer.lr for optimizer in optim.LIVE_OPTIMIZERS), self._rate)
        news = History(self._job.label, losses, self._norms, self._scores, self._rates, rate)
        self._parent.send(replace(news, **ending))
        self._reported += len(losses)
        self._reported_at = time.monotonic()
        self._norms = ()
        self._scores = ()
        self._rates = {}
