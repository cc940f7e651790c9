"""One step, as the stepper and a lesson both show it."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from gradlab.views.drawing.picture import END
from gradlab.views.figures.lettering import words
from gradlab.views.figures.shapes import Figure, ink_of
from gradlab.views.figures.steps import StepFigures
from gradlab.views.state import ViewState
from gradlab.views.stepper import StepperView
from gradlab.web.drawings import drawing, stack_drawing
from gradlab.web.html import Look, Stage, lines, set_parts, tag, typeset

# Rooms in ems, on a laptop and on a phone.
STAGE = ((42, 14), (20, 22))
_GRAPH = ((56, 26), (17, 36))
_GRAPH_ON_STAGE = ((36, 19), (17, 30))
_SYMBOLS = (38, 20)
_LARGEST_TYPE = (24, 18)  # Pixels


@lru_cache(maxsize=8)
def figures_of(view: StepperView) -> StepFigures:
    return StepFigures(view)


@lru_cache(maxsize=2)
def settled(shown: ViewState) -> ViewState:
    """With nothing in it that a picture does not depend on, so that it can be a cache's key."""
    quiet = replace(shown, notice="", warning="", busy="")
    return replace(quiet, time=END, playing=False, can_go_back=False)


@lru_cache(maxsize=16)
def worded(view: StepperView, sentence: str) -> str:
    return typeset(words(sentence, figures_of(view).names))


def scene(view: StepperView, shown: ViewState, look: Look) -> str:
    inside = _scene(view, settled(shown), look.is_narrow, look.stage)
    ink = ink_of(view.scene(shown).role)
    return tag("div", inside, "", id="scene", data_ink=ink, data_take=look.take)


def inputs(view: StepperView, look: Look) -> str:
    if look.stage:
        picture = look.stage(view, None, look.is_narrow)
    else:
        picture = drawing(figures_of(view).inputs(*STAGE[look.is_narrow]), "The inputs")
    title = tag("h2", "The inputs", id="title")
    return tag("div", title, tag("div", picture, "", id="stage"), id="scene", data_ink="value")


def said(view: StepperView, shown: ViewState) -> str:
    title = view.scene(shown).title()
    return title if shown.veiled else f"{title}. {_sentence(view, settled(shown))}"


def graph(view: StepperView, shown: ViewState, look: Look) -> str:
    if look.stage:
        return look.stage(view, replace(shown, graph=True), look.is_narrow)
    return _graph(view, replace(settled(shown), cursor=None), _GRAPH[look.is_narrow])


@lru_cache(maxsize=16)
@np.errstate(all="ignore")
def _graph(view: StepperView, shown: ViewState, room: tuple[int, int]) -> str:
    return stack_drawing(figures_of(view).graph.rows_within(shown, *room), "The graph", largest=20)


@lru_cache(maxsize=16)
@np.errstate(all="ignore")
def _scene(view: StepperView, shown: ViewState, is_narrow: bool, other: Stage | None) -> str:
    heading = _heading(view, shown)
    if other:
        picture = other(view, shown, is_narrow)
    elif shown.graph:
        picture = _graph(view, shown, _GRAPH_ON_STAGE[is_narrow])
    else:
        numbers = figures_of(view).picture(shown, *STAGE[is_narrow])
        picture = drawing(numbers, "The numbers", _LARGEST_TYPE[is_narrow])
    stage = tag("div", picture, "", id="stage")
    if shown.veiled or shown.graph:
        return lines(heading, stage)
    formulas, ways, working = _worked(view, shown)
    figures = map(figures_of(view).symbols, ways)
    fitting = next((each for each in figures if each.width <= _SYMBOLS[is_narrow]), None)
    symbols = tag("div", _symbols(fitting) if fitting else "", "", id="symbols")
    return lines(heading, formulas, stage, symbols, working)


# The rest is the same at either width.


@lru_cache(maxsize=2)
def _heading(view: StepperView, shown: ViewState) -> str:
    title = tag("h2", worded(view, view.title(shown)), id="title")
    sentence = "" if shown.veiled else worded(view, _sentence(view, shown))
    return lines(title, tag("p", sentence, id="sentence"))


@lru_cache(maxsize=2)
def _sentence(view: StepperView, shown: ViewState) -> str:
    return figures_of(view).scene(shown).sentence()


@lru_cache(maxsize=2)
def _worked(view: StepperView, shown: ViewState) -> tuple[str, list[str], str]:
    """The formulas, the ways to write the chain rule, and one cell's arithmetic."""
    own = figures_of(view).scene(shown)
    rules = [tag("p", set_parts(parts, figures_of(view).names)) for parts in own.formulas()]
    working = own.working() if own.subject.size else ""
    return (
        tag("div", "".join(rules), id="formulas"),
        own.symbols() if working else [],
        tag("p", worded(view, working), id="working", class_="comes", style="--from:1"),
    )


@lru_cache(maxsize=2)
def _symbols(figure: Figure) -> str:
    return drawing(figure, "In symbols", 18)
