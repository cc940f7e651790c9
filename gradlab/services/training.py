"""Training runs: starting and steering them, and telling of their passes."""

from collections.abc import Callable

from gradlab.control.messages import Action
from gradlab.course.blocks.experiments import jobs_of
from gradlab.course.format.lesson import Block
from gradlab.errors import GradlabError
from gradlab.services.service import Service
from gradlab.training.runs import Runs


class TrainingService(Service):
    """`when_over` is called once every run has ended, and gives a notice."""

    seconds_between_looks = 0.08

    def __init__(self, runs: Runs | None = None, when_over: Callable[[], str] = lambda: "") -> None:
        self._runs = runs or Runs([])
        self._when_over = when_over
        self.is_watching = runs is not None
        self._seen: object = None

    def look(self) -> Action | None:
        histories = self._runs.histories
        output = self._runs.output.copy()
        if (histories, output) != self._seen:
            self._seen = (histories, output)
            return Action("news", histories, list(output))
        if not all(each.is_over for each in histories):
            return None
        self.is_watching = False
        try:
            return Action("runs_ended", self._when_over())
        except GradlabError as error:
            return Action("runs_ended", str(error))

    def stop(self) -> None:
        self.is_watching = False
        self._runs.stop()

    def do_start_runs(self, block: Block, seconds: float) -> Action:
        self._runs = Runs(jobs_of(block, is_learners=True), seconds)
        self.is_watching = True
        return Action("runs_started", self._runs.jobs)

    do_stop_runs = stop

    def do_pause_runs(self, is_paused: bool) -> None:
        self._runs.set_pace(paused=is_paused, seconds=self._runs.seconds)

    def do_hurry_runs(self) -> None:
        self._runs.set_pace(paused=False, seconds=0)

    def do_set_rate(self, which: int, rate: float) -> None:
        self._runs.set_rate(which, rate)

    def do_fetch_pass(self, which: int, number: int, with_doctor: bool) -> Action:
        trace, is_same = self._runs.open_pass(which, number, with_doctor)
        return Action("pass_fetched", trace, is_same, with_doctor)
