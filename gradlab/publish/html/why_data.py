"""The terms of gradients' cells. Each cell's are stored once, and fixed_why.js nests them."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from gradlab.analysis.why import Question
from gradlab.control.why import WhyState
from gradlab.publish.html.store import Data, Store
from gradlab.trace.steps import Steps
from gradlab.trace.symbols import Notation
from gradlab.views.figures.steps import names_in
from gradlab.views.why_tree import WhyTree
from gradlab.web.html import View, button, row, tag
from gradlab.web.screens.base import key_list, panel, panel_keys
from gradlab.web.screens.why import heading, term


def key_of(question: Question) -> str:
    """`keyOf` in fixed_why.js gives the same."""
    return " ".join(",".join(map(str, each)) for each in (question.values, question.cell))


def shape_of(steps: Steps, question: Question) -> tuple[int, ...]:
    return tuple(steps.trace.values[question.values[0]].data.shape)


@np.errstate(all="ignore")
def why_data(
    store: Store, steps: Steps, asked: Sequence[Question], notation: Notation, most: int
) -> Data:
    """`asked` are the cells that the steps work out. With them go `most` more, at the most."""
    cells = {key_of(each): each for each in [*asked, *_whole_gradients(steps, asked, most)]}
    names = names_in(steps.trace)
    trees = {key: WhyTree(steps.trace, each, notation) for key, each in cells.items()}
    return {
        "cells": {key: _terms(store, steps, tree, names) for key, tree in trees.items()},
        "view": _frame(store, WhyState(steps, next(iter(trees.values())))) if trees else None,
        "most": most,
    }


def _whole_gradients(steps: Steps, asked: Iterable[Question], most: int) -> Iterator[Question]:
    """The cells of as many as fit, from the smallest up."""
    shapes = {each.values: (shape_of(steps, each), each) for each in asked}.values()
    for shape, question in sorted(shapes, key=lambda each: math.prod(each[0])):
        most -= math.prod(shape)
        if most < 0:
            return
        yield from (question._replace(cell=cell) for cell in np.ndindex(shape))


def _terms(store: Store, steps: Steps, tree: WhyTree, names: frozenset[str]) -> Data:
    terms = []
    for branch in tree.branches(()):
        told: Data = {"line": store.number(term(branch, names))}
        if reason := branch.reason:
            told["step"] = steps.step_of(reason.share)
            told["source"] = reason.source and key_of(reason.source)
        terms.append(told)
    return {"title": heading(tree, names), "terms": terms}


def _frame(store: Store, state: WhyState) -> int:
    """The panel, with no title and no terms in it yet."""
    keys = panel_keys(state, ["swap_notation"])
    visit = button("Go to its step", key="enter", id="visit")
    html = panel("", tag("div", "", id="terms"), row(visit), key_list(state, keys))
    return store.keep(state, View(html, keys))
