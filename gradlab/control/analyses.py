"""The questions about a whole pass that may take long: the doctor's, and the derivation."""

from collections.abc import Callable
from typing import NamedTuple

from gradlab.errors import GradlabError
from gradlab.trace.data import TraceData
from gradlab.trace.rows import column

_FEW_CELLS = 100_000


class Analysis(NamedTuple):
    """`name` is that of the stepper's action which opens its result."""

    name: str
    work: Callable[[TraceData], object]
    few_ops: int
    while_at_work: str
    when_done: str

    def is_quick(self, trace: TraceData) -> bool:
        """Then it is done at once, so that keys which are typed ahead reach its screen."""
        if len(trace.calls) > self.few_ops:
            return False
        return sum(data.size for data in column(trace.values, "data")) <= _FEW_CELLS

    def result_for(self, trace: TraceData) -> object:
        """If it cannot be done, the error that says why."""
        try:
            return self.work(trace)
        except GradlabError as error:
            return error


# Each is imported when it is first asked for, since the first frame needs neither.


def _diagnosed(trace: TraceData) -> object:
    from gradlab.control.doctor import DoctorState

    return DoctorState.of(trace)


def _derived(trace: TraceData) -> object:
    from gradlab.analysis.derive.derivation import derive

    return derive(trace)


DOCTOR = Analysis(
    "doctor", _diagnosed, 1000, "The doctor is at work ...", "The doctor has finished. Press d."
)
DERIVATION = Analysis(
    "derivation", _derived, 50, "Deriving ...", "The derivation has finished. Press D."
)
