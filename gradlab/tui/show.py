"""Showing a trace: in the stepper if there is a terminal, and else as text."""

import shutil
import sys

from gradlab.doctor.comparing import Difference, Report
from gradlab.engine.errors import InvalidTypeError
from gradlab.tracing.steps import Steps
from gradlab.tracing.trace import Trace
from gradlab.tracing.watching import Watcher
from gradlab.tracing.why import Question
from gradlab.views.plain import plain_lines, scene_lines
from gradlab.views.scenes.comparison import Comparison
from gradlab.views.why_tree import WhyTree, why_lines


def has_terminal() -> bool:
    return bool(sys.stdout.isatty() and sys.stdin and sys.stdin.isatty())


def text_width() -> int:
    return min(max(shutil.get_terminal_size().columns, 40), 100) if sys.stdout.isatty() else 100


def show(trace: Trace | Report) -> None:
    """Open a trace in the stepper, or a report of `compare` at its first difference.

    Where there is no terminal, print it.
    """
    if isinstance(trace, Report):
        print(trace)
        if trace.first:
            present(Steps(trace._trace), difference=trace.first)
    elif isinstance(trace, Trace):
        present(Steps(trace._data))
    else:
        raise InvalidTypeError("show takes a trace, as in gl.show(gl.record(f, x)).")


def present(
    steps: Steps,
    *,
    plain: bool = False,
    colours: str = "dark",
    speed: str = "normal",
    why: Question | None = None,
    watcher: Watcher | None = None,
    difference: Difference | None = None,
) -> bool:
    """Gives False if the UI itself failed, after Textual has restored the terminal and said why."""
    if plain or not has_terminal():
        lines = plain_lines(steps, text_width())
        if difference:
            lines = scene_lines(Comparison(steps, difference, None), text_width())
        for line in why_lines(WhyTree(steps.trace, why)) if why else lines:
            print(line)
        return True
    # Textual is slow to import, and text does not need it.
    from gradlab.tui.app import GradlabApp
    from gradlab.tui.stepper import Stepper
    from gradlab.tui.watch import WatchingStepper

    screen = WatchingStepper(steps, speed, why, watcher) if watcher else Stepper(steps, speed, why)
    if difference:
        screen.compare(difference)
    return GradlabApp(screen, colours).run_restoring_terminal()
