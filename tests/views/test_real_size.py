"""Screens of passes with large tensors, long labels and layers."""

import re

import numpy as np
import pytest

from gradlab.trace.labels import label
from gradlab.trace.steps import Steps
from gradlab.views.drawing.grid import Detail
from gradlab.views.drawing.large_grid import HeatGrid
from gradlab.views.drawing.text import cut_label
from gradlab.views.scenes import scene_for
from gradlab.views.stage import Stage
from tests.analysis.test_images import noise
from tests.control.driving import stepping
from tests.support import find_step, steps_of

LONG_NAMED = {"temperature": [0.1, 0.2], "concentration_of_salt": [0.3, 0.4]}
BLOCK = """
    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm = nn.LayerNorm(32)
            self.widening_projection = nn.Linear(32, 64)
            self.narrow = nn.Linear(64, 32)
        def forward(self, x):
            h = x + self.narrow(torch.tanh(self.widening_projection(self.norm(x))))
            return h
    block, x = Block(), torch.randn(4, 10, 32)
    optimizer = torch.optim.SGD(block.parameters(), lr=0.1)
    loss = block(x).square().mean()
    loss.backward()
    optimizer.step()
"""


@pytest.fixture(scope="module")
def block(tmp_path_factory):
    pytest.importorskip("torch")
    from tests.torch_programs.programs import trace_of

    return Steps(trace_of(tmp_path_factory.mktemp("block"), BLOCK))


def at(steps, step):
    driver = stepping(steps)
    driver.send("go_to", step)
    return driver


def by_statement(steps):
    driver = stepping(steps)
    driver.press("S")
    return driver


@pytest.mark.parametrize(("count", "said"), [(1, "The one kernel k"), (3, "Each of the 3 kernels")])
def test_a_convolution_counts_its_kernels(count, said):
    steps = steps_of("sum(conv2d(x, k))", x=np.ones((1, 4, 4, 2)), k=np.ones((2, 2, 2, count)))
    assert scene_for(steps, 0, None).sentence().startswith(said)


def test_a_long_sum_over_two_axes_has_a_term_for_each_use():
    steps = steps_of("sum(x + b)", wrt="b", x=np.ones((4, 10, 8)), b=np.ones(8))
    scene = scene_for(steps, find_step(steps, "unbroadcast", "b"), (0,))
    assert scene.working() == "db[0] = 1 + 1 + 1 + … 36 more … + 1 = 40"


def test_an_update_says_a_long_name_once(block):
    scenes = [scene_for(block, at, None) for at, step in enumerate(block) if step.kind == "update"]
    (scene,) = [each for each in scenes if each.subject_name == "widening_projection.weight"]
    assert scene.sentence().count("widening_projection") == 1
    assert "so that cell goes" in scene.sentence()


def test_a_blocks_line_starts_from_its_input_and_not_from_a_weight(block):
    driver = stepping(block)
    driver.press("g")
    assert re.search(r"[●○]x[^\[\n]*▶.?.?layer_norm", driver.shown), driver.shown


def test_a_layer_with_no_name_is_written_once_on_the_tape(block):
    tape = at(block, 0).shown.partition("Tape ·")[2]
    assert "norm(x)" in tape
    assert "norm(x) =" not in tape


def test_the_title_of_a_rule_keeps_its_receiver_in_sight(block):
    assert ", to narrow.bias ─" in at(block, find_step(block, "rule", "narrow.bias")).shown


def test_a_letter_is_not_left_out_of_a_label():
    steps = steps_of("sum(tanh(exp(a) * cos(beta + 1)))", a=1.0, beta=2.0)
    assert label(steps.trace, steps.trace.calls[-2].outputs[0]) == "tanh(exp(a) * cos(…))"


def test_a_formula_that_wraps_gives_way_to_a_heat_map(block):
    scene = scene_for(block, find_step(block, "rule", "narrow.weight"), None)
    low, tall = ("\n".join(Stage(scene, 66, rows).frame(1).lines()) for rows in (14, 30))
    assert "here:" in tall
    assert "here:" not in low
    assert "linear:" in low


@pytest.mark.parametrize(("length", "rows"), [(3, 5), (300, 3)])
def test_the_tape_gives_rows_to_large_tensors(length, rows):
    steps = steps_of("sum(exp(tanh(x * 2 + 1) * 3))", x=np.ones(length))
    below_title = stepping(steps).shown.partition("Tape ·")[2].splitlines()[1:]
    assert len(below_title) == rows + 2


def test_the_cursor_of_a_closed_statement_reaches_every_cell():
    x = np.arange(600.0).reshape(20, 30)
    driver = by_statement(steps_of("y = x * 2 + 1; sum(y)", x=x))
    driver.press(*"J" * 12, *"j" * 20)
    assert driver.front.shown.cursor == (12, 22)
    assert "y[10:14, 19:25]" in driver.shown
    assert f" {x[12, 22] * 2 + 1:.0f} " in driver.shown


def test_a_closed_statement_draws_its_images_in_both_directions():
    text = "h = relu(conv2d(x, k)); p = max_pool(h * 2, 2); sum(p * p)"
    steps = steps_of(text, x=noise(2, 14, 14, 1), k=noise(3, 3, 1, 4))
    driver = by_statement(steps)
    assert "14×14 images" in driver.shown
    assert "12×12 maps" in driver.shown
    assert "Also in this step: k." in driver.shown
    while "Back through p =" not in driver.shown:
        assert driver.front.shown.step < steps.backward_end
        driver.press("right")
    assert "6×6 maps" in driver.shown
    assert "12×12 maps" in driver.shown


def test_the_derivation_says_which_label_a_stored_name_stands_for():
    terms = " + ".join(f"{n} * x**{n}" for n in range(2, 9))
    steps = steps_of(f"sum(tanh({terms}))", x=[0.1, 0.2])
    driver = at(steps, steps.filter_start - 1)
    driver.press("D")
    name, told = re.search(
        r"In the stepper, (t\d+) is (.+?)(?:\. |, | and )", driver.shown
    ).groups()
    (value,) = [at for at, each in enumerate(steps.trace.values) if each.name == name]
    assert label(steps.trace, value) == f"({told})"


def test_a_map_beside_as_many_rows_of_numbers_shows_the_same_rows():
    detail = Detail(30, 3, 20, heat=True, has_cursor=True)
    grid = HeatGrid("x", noise(100, 1), "value", detail, (6, 0))
    grid.move_to(0, 0)
    assert list(grid.places) == list(grid.window.places) == [(5, 0), (6, 0), (7, 0)]


def test_labels_that_begin_alike_are_cut_so_that_they_differ():
    assert cut_label("d(Wf @ xhs[15] + bf)", 12, is_gradient=True) == "d(Wf @…+ bf)"
    assert cut_label("d(Wf @ xhs[15])", 12, is_gradient=True) == "d(Wf @…[15])"


def test_a_term_with_long_names_keeps_its_last_number():
    text = "rate_of_the_whole_reaction = temperature * concentration_of_salt; "
    steps = steps_of(f"{text}sum(rate_of_the_whole_reaction ** 2)", **LONG_NAMED)
    driver = at(steps, find_step(steps, "rule", "temperature"))
    driver.press("m", "w")
    assert "[1] (0.4)" in driver.shown.splitlines()[1]


def test_upstream_shows_the_cursors_own_cell_where_many_feed_it():
    steps = steps_of("sum(softmax(x) * x)", x=noise(30, 90))
    rules = [at for at, step in enumerate(steps) if step.kind == "rule"]
    scene = scene_for(steps, rules[-1], (0, 85))
    shown = "\n".join(Stage(scene, 76, 14).frame(1).lines())
    starts = [int(each) for each in re.findall(r"\[\d+:\d+,(\d+):\d+\]", shown)]
    assert len(starts) >= 2
    assert min(starts) > 60, shown
