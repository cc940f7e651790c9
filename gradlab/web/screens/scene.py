"""One step, as the stepper and a lesson both show it."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from gradlab.views.drawing.picture import END
from gradlab.views.figures.lettering import inked, words
from gradlab.views.figures.shapes import ink_of
from gradlab.views.figures.steps import StepFigures
from gradlab.views.state import ViewState
from gradlab.views.stepper import StepperView
from gradlab.web.drawings import drawing
from gradlab.web.html import Look, Stage, lines, tag, typeset

# Rooms in ems, on a laptop and on a phone.
STAGE = ((42, 14), (20, 22))
_GRAPH = ((56, 26), (17, 36))
_GRAPH_ON_STAGE = ((36, 19), (17, 30))
_SYMBOLS = (38, 20)


@lru_cache(maxsize=8)
def figures_of(view: StepperView) -> StepFigures:
    return StepFigures(view)


def settled(shown: ViewState) -> ViewState:
    """With nothing in it that a picture does not depend on, so that it can be a cache's key."""
    return replace(shown, time=END, notice="", warning="", playing=False, can_go_back=False)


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
    own = figures_of(view).scene(shown)
    return own.title() if shown.veiled else f"{own.title()}. {own.sentence()}"


def graph(view: StepperView, shown: ViewState, look: Look) -> str:
    if look.stage:
        return look.stage(view, replace(shown, graph=True), look.is_narrow)
    return _graph(view, replace(settled(shown), cursor=None), _GRAPH[look.is_narrow])


@lru_cache(maxsize=16)
@np.errstate(all="ignore")
def _graph(view: StepperView, shown: ViewState, room: tuple[int, int]) -> str:
    return drawing(figures_of(view).graph.within(shown, *room), "The graph", largest=20)


@lru_cache(maxsize=16)
@np.errstate(all="ignore")
def _scene(view: StepperView, shown: ViewState, is_narrow: bool, other: Stage | None) -> str:
    figures = figures_of(view)
    own = figures.scene(shown)
    title = tag("h2", worded(view, view.title(shown)), id="title")
    sentence = tag("p", "" if shown.veiled else worded(view, own.sentence()), id="sentence")
    if other:
        picture = other(view, shown, is_narrow)
    elif shown.graph:
        picture = _graph(view, shown, _GRAPH_ON_STAGE[is_narrow])
    else:
        picture = drawing(figures.picture(shown, *STAGE[is_narrow]), "The numbers")
    stage = tag("div", picture, "", id="stage")
    if shown.veiled or shown.graph:
        return lines(title, sentence, stage)
    rules = [
        "".join(typeset(inked(words(text, figures.names), role)) for text, role in parts)
        for parts in own.formulas()
    ]
    working = own.working() if own.subject.size else ""
    ways = map(figures.symbols, own.symbols() if working else ())
    symbols = next((each for each in ways if each.width <= _SYMBOLS[is_narrow]), None)
    return lines(
        title,
        sentence,
        tag("div", "".join(tag("p", each) for each in rules), id="formulas"),
        stage,
        tag("div", drawing(symbols, "In symbols", 18) if symbols else "", "", id="symbols"),
        tag("p", worded(view, working), id="working", class_="comes", style="--from:1"),
    )
