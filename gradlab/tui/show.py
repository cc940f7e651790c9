"""Showing a trace: in the stepper if there is a terminal, and else as text."""

import shutil
import sys

from gradlab.engine.errors import InvalidTypeError
from gradlab.tracing.steps import Steps
from gradlab.tracing.trace import Trace
from gradlab.tracing.watching import Watcher
from gradlab.tracing.why import Question
from gradlab.views.plain import plain_lines
from gradlab.views.why_tree import WhyTree, why_lines


def show(trace: Trace) -> None:
    """Open a trace in the stepper. Where there is no terminal, print its steps."""
    if not isinstance(trace, Trace):
        raise InvalidTypeError("show takes a trace, as in gl.show(gl.record(f, x)).")
    present(Steps(trace._data))


def present(
    steps: Steps,
    *,
    plain: bool = False,
    colours: str = "dark",
    speed: str = "normal",
    why: Question | None = None,
    watcher: Watcher | None = None,
) -> bool:
    """Gives False if the UI itself failed, after Textual has restored the terminal and said why."""
    if plain or not (sys.stdout.isatty() and sys.stdin and sys.stdin.isatty()):
        width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 100
        lines = plain_lines(steps, min(max(width, 40), 100))
        for line in why_lines(WhyTree(steps.trace, why)) if why else lines:
            print(line)
        return True
    from gradlab.tui.app import StepperApp  # Textual is slow to import, and text does not need it.

    app = StepperApp(steps, colours, speed, why, watcher)
    app.run_restoring_terminal()
    return not app.return_code
