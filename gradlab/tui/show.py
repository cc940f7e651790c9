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


def has_terminal() -> bool:
    return bool(sys.stdout.isatty() and sys.stdin and sys.stdin.isatty())


def text_width() -> int:
    return min(max(shutil.get_terminal_size().columns, 40), 100) if sys.stdout.isatty() else 100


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
    if plain or not has_terminal():
        lines = plain_lines(steps, text_width())
        for line in why_lines(WhyTree(steps.trace, why)) if why else lines:
            print(line)
        return True
    # Textual is slow to import, and text does not need it.
    from gradlab.tui.app import GradlabApp
    from gradlab.tui.stepper import Stepper
    from gradlab.tui.watch import WatchingStepper

    screen = WatchingStepper(steps, speed, why, watcher) if watcher else Stepper(steps, speed, why)
    return GradlabApp(screen, colours).run_restoring_terminal()
