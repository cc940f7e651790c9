"""Whatever is left out for want of room is said to be."""

import re

import pytest

from gradlab.analysis.why import ask
from gradlab.publish.html.page import first_view, fixed_trace
from gradlab.publish.options import Options
from gradlab.views.inputs import draw_inputs
from gradlab.views.panes.gradients import draw_gradients, draw_gradients_row
from gradlab.views.scenes import scene_for
from gradlab.views.stage import Stage
from gradlab.views.state import ViewState
from gradlab.views.why_tree import WhyTree, why_lines
from tests.support import steps_of


def text_of(canvas):
    return " ".join(" ".join(canvas.lines()).split())


def sum_of_inputs(count):
    names = [f"x{at}" for at in range(count)]
    return steps_of("+".join(names), **dict.fromkeys(names, 1))


def test_inputs_and_gradients_that_do_not_fit_are_counted():
    few, many, state = sum_of_inputs(3), sum_of_inputs(10), ViewState(0)
    for draw, mark in [
        (lambda steps: draw_inputs(steps.trace, 100, 12), "… 4 more"),
        (lambda steps: draw_gradients(steps, state, 40, 5), "… 6 more"),
        (lambda steps: draw_gradients_row(steps, state, 200), "waiting …"),
    ]:
        assert mark in text_of(draw(many))
        assert "…" not in text_of(draw(few))
    assert "… 2 more" in first_view(fixed_trace(many, Options("1")))


def test_the_filter_marks_where_it_skips_ops():
    steps = sum_of_inputs(30)
    stage = Stage(scene_for(steps, steps.filter_start), 76, 12)
    assert re.search(r"\d… \(", text_of(stage.frame(1)))


def test_an_op_with_many_inputs_counts_them_all():
    steps = steps_of("einsum(',,,,,->', a, b, c, d, f, g)", **dict.fromkeys("abcdfg", 2))
    assert "takes a, b, c and 3 more" in scene_for(steps, 0).sentence()
    steps = steps_of("stack([a, b, c, d, f, g])", **dict.fromkeys("abcdfg", 2))
    assert "cells of a, b, c and 3 more" in scene_for(steps, 0).sentence()


@pytest.mark.parametrize(("count", "end"), [(5, "4) = 4"), (6, "4, …) = 5")])
def test_a_long_list_of_terms_ends_in_an_ellipsis(count, end):
    assert scene_for(steps_of("max(x)", x=[*range(count)]), 0).working().endswith(end)


@pytest.mark.parametrize(("ops", "is_cut"), [(200, False), (201, True)])
def test_why_says_when_it_stops_short_of_the_seed(ops, is_cut):
    trace = steps_of("h = -x;" + "h = -h;" * (ops - 1), x=1).trace
    lines = list(why_lines(WhyTree(trace, ask(trace, "x", ()))))
    assert any(", the seed" in line for line in lines) != is_cut
    assert ("short of the seed" in lines[-1]) == is_cut
