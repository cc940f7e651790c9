"""Showing a trace: in the stepper, in a notebook, or as text."""

from __future__ import annotations

import dataclasses
import importlib
import sys
from typing import TYPE_CHECKING

from gradlab.analysis.why import Question
from gradlab.errors import InvalidTypeError
from gradlab.system.ascii_fallback import use_stand_ins
from gradlab.system.terminal import has_terminal, text_width
from gradlab.trace.steps import Steps
from gradlab.trace.symbols import Notation
from gradlab.views.plain_text import plain_lines, scene_lines
from gradlab.views.scenes.comparison import Comparison
from gradlab.views.why_tree import WhyTree, why_lines

if TYPE_CHECKING:  # These are slow to import, and `gradlab step` seldom needs them.
    from gradlab.doctor.comparing import Difference, Report
    from gradlab.record.watching import Watcher
    from gradlab.trace_api import Trace


def show(trace: Trace | Report) -> None:
    """Open a trace in the stepper, or a report of `compare` at its first difference.

    In a notebook the stepper is the cell's output, and where there is neither, it prints.
    """
    from gradlab.doctor.comparing import Report
    from gradlab.trace_api import Trace

    use_stand_ins()
    if isinstance(trace, Report):
        print(trace)
        if trace.ok:
            return
        steps = Steps(trace._trace)
        difference = trace.first
    elif isinstance(trace, Trace):
        steps = Steps(trace._data)
        difference = None
    else:
        raise InvalidTypeError("show takes a trace, as in gl.show(gl.record(f, x)).")
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        _display(steps, difference)
    else:
        present(steps, difference=difference)


def _display(steps: Steps, difference: Difference | None) -> None:
    from gradlab.publish.html.notebook import output_of  # It loads the widgets, which is slow.

    importlib.import_module("IPython.display").display(output_of(steps, difference), raw=True)


def present(
    steps: Steps,
    *,
    plain: bool = False,
    colours: str = "dark",
    notation: Notation = "code",
    speed: str = "normal",
    why: Question | None = None,
    watcher: Watcher | None = None,
    difference: Difference | None = None,
    presenting: bool = False,
    predicting: bool = False,
) -> bool:
    """Gives False if the UI itself failed, after Textual has restored the terminal and said why."""
    if plain or not has_terminal():
        lines = plain_lines(steps, text_width(), notation)
        if difference:
            lines = scene_lines(Comparison(steps, difference, None, notation), text_width())
        for line in why_lines(WhyTree(steps.trace, why, notation)) if why else lines:
            print(line)
        return True
    # Textual is slow to import, and text does not need it.
    from gradlab.control.stepper import StepperState
    from gradlab.services.script import ScriptService
    from gradlab.tui.app import GradlabApp

    stepper = StepperState.of(steps, speed, presenting=presenting)
    stepper = dataclasses.replace(stepper, first_question=why)
    if predicting:
        stepper = stepper.predicting_from_the_start()
    if difference:
        stepper = stepper.comparing(difference)
    services = [ScriptService(watcher)] if watcher else []
    app = GradlabApp(stepper, *services, colours=colours, notation=notation)
    return app.run_restoring_terminal()
