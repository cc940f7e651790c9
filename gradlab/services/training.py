"""Training runs: starting and steering them, and telling of their passes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from gradlab.control.messages import Action
from gradlab.course.format.lesson import Block
from gradlab.errors import GradlabError
from gradlab.services.service import Service

if TYPE_CHECKING:
    from gradlab.training.runs import OpenedPass, Runs

_SECONDS_BETWEEN_LOOKS = 0.08


class TrainingService(Service):
    """`when_over` is called once every run has ended, and gives a notice.

    Where there are no processes, all training is done in `look`, a slice at a time.
    """

    seconds_between_looks = _SECONDS_BETWEEN_LOOKS

    def __init__(self, runs: Runs | None = None, when_over: Callable[[], str] = lambda: "") -> None:
        self._latest = runs
        self._when_over = when_over
        self.is_watching = self._is_training = runs is not None
        self._seen: object = None
        self._opening: Iterator[OpenedPass | None] | None = None
        self._with_doctor = False

    @property
    def _runs(self) -> Runs:
        assert self._latest, "Control steers only the runs that it has started."
        return self._latest

    def look(self) -> Action | None:
        if self._opening:
            return self._go_on_opening(self._opening)
        self.seconds_between_looks = 0 if self._runs.go_on() else _SECONDS_BETWEEN_LOOKS
        histories = self._runs.histories
        output = self._runs.output.copy()
        if (histories, output) != self._seen:
            self._seen = (histories, output)
            return Action("news", histories, list(output))
        if not all(each.is_over for each in histories):
            return None
        self.is_watching = self._is_training = False
        try:
            return Action("runs_ended", self._when_over())
        except GradlabError as error:
            return Action("runs_ended", str(error))

    def stop(self) -> None:
        self.is_watching = self._is_training = False
        self._opening = None
        if self._latest:
            self._latest.stop()

    def do_start_runs(self, block: Block, seconds: float) -> Action:
        # Most lessons are left before they train, and these are slow to load.
        from gradlab.course.blocks.experiments import jobs_of
        from gradlab.training.runs import Runs

        self.stop()  # A run that was only dropped would unwind outside its compartment.
        self._latest = Runs(jobs_of(block, is_learners=True), seconds)
        self.is_watching = self._is_training = True
        return Action("runs_started", self._runs.jobs)

    do_stop_runs = stop

    def do_pause_runs(self, is_paused: bool) -> None:
        self._runs.set_pace(paused=is_paused, seconds=self._runs.seconds)

    def do_hurry_runs(self) -> None:
        self._runs.set_pace(paused=False, seconds=0)

    def do_set_rate(self, which: int, rate: float) -> None:
        self._runs.set_rate(which, rate)

    def do_fetch_pass(self, which: int, number: int, with_doctor: bool) -> Action | None:
        if not self._runs.are_in_turns:
            opened = self._runs.open_pass(which, number, with_doctor)
            return Action("pass_fetched", *opened, with_doctor)
        self._with_doctor = with_doctor
        return self._go_on_opening(self._runs.opening(which, number, with_doctor))

    def _go_on_opening(self, opening: Iterator[OpenedPass | None]) -> Action | None:
        self._opening = None
        self.is_watching = self._is_training
        try:
            if opened := next(opening):
                return Action("pass_fetched", *opened, self._with_doctor)
        except GradlabError as error:
            return Action("fetch_pass_failed", str(error))
        self._opening = opening
        self.is_watching = True
        self.seconds_between_looks = 0
        return None
