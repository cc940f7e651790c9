"""The stepper, driven by keys, clicks and ticks."""

from dataclasses import replace

import pytest

from gradlab.analysis.why import read_question
from gradlab.control.messages import Action, Effect
from gradlab.control.playback import SECONDS_TO_READ, SPEEDS
from gradlab.control.screen import update
from gradlab.control.stepper import StepperState
from gradlab.record.script import trace_script
from gradlab.record.watching import Watcher
from gradlab.services.script import ScriptService
from gradlab.trace.limits import Limits
from gradlab.trace.steps import Steps
from gradlab.views.stage import Stage
from tests.control.driving import Driver, stepping
from tests.support import ROOT, example_steps, find_step, script_trace, write_script


def test_an_update_leaves_the_old_state_as_it_was():
    before = StepperState.of(example_steps(), "off")
    after, effects = update(before, Action("step", 1))
    assert before.shown.step == 0
    assert after.shown.step == 1
    assert effects == []


def test_stepping_there_and_back_gives_the_same_screens():
    driver = stepping(example_steps())
    screens = [driver.shown]
    for key in ["right", "l", "pagedown"] * 3:
        driver.press(key)
        screens.append(driver.shown)
    assert len(set(screens)) == 10
    for key in ["left", "h", "pageup"] * 3:
        assert driver.shown == screens.pop()
        driver.press(key)
    driver.press("left")
    assert driver.shown == screens.pop()


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("end right", "Result: dw = 360"),
        ("G", "Result: dw = 360"),
        ("b", "Seed the gradient of loss"),
        ("b t", "Filtered tape · 4 of 5 ops"),
        ("G f", "Forward: h = x * w"),
        ("down", "h[1,0] = 4 × 2 = 8"),
        ("down shift+up", "h[0,0] = 1 × 2 = 2"),
        ("n", "14 / 20"),
        ("z", "This step is not inside a layer"),
        ("p", "There is no other pass."),
        ("s", "Animation: normal."),
        ("b left i", "This step is not about an op."),
    ],
)
def test_keys_lead_to_their_screens(keys, expected):
    driver = stepping(example_steps(), size=(120, 36))
    driver.press(*keys.split())
    assert expected in driver.shown


def test_an_animation_follows_the_clock_and_then_needs_no_ticks():
    driver = stepping(steps := example_steps(), speed="normal")
    driver.send("go_to", find_step(steps, "unbroadcast", "b"))
    driver.wait(SPEEDS["normal"] / 2)
    assert driver.front.shown.time == 0.5
    assert "db waiting" in driver.shown
    driver.wait(SPEEDS["normal"])
    assert "db [10 14 18]" in driver.shown
    assert not driver.session.is_moving
    driver.press("r")
    assert driver.front.shown.time == 0


def test_an_animation_never_delays_a_key_and_a_burst_lays_out_only_its_last_step(monkeypatch):
    laid_out = []

    def stage(scene, *size):
        laid_out.append(scene.index)
        return Stage(scene, *size)

    monkeypatch.setattr("gradlab.views.stepper.Stage", stage)
    driver = stepping(example_steps(), speed="normal")
    driver.press(*["right"] * 15)
    assert "16 / 20" in driver.shown
    assert laid_out == [15]


def test_a_step_with_nothing_to_animate_settles_at_the_first_tick():
    driver = stepping(example_steps(), speed="normal")
    driver.press("g", "right")
    driver.wait(0)
    assert not driver.session.is_moving


def test_space_plays_to_the_end_and_pauses():
    driver = stepping(example_steps())
    driver.press("space")
    driver.wait(SECONDS_TO_READ / 2)
    assert "space pause" in driver.shown
    driver.press("space")
    assert driver.front.shown.step == 1
    assert not driver.session.is_moving
    driver.press("space")
    for _ in range(20):
        driver.wait(SECONDS_TO_READ + 0.1)
    assert "Result: dw" in driver.shown
    assert not driver.session.is_moving


def test_a_presenter_can_hide_each_result_with_a_clicker_alone():
    driver = stepping(example_steps(), size=(60, 16))
    driver.press("f5", ".", "pagedown")
    assert "Tape" not in driver.shown
    assert "z[0,2]" not in driver.shown
    assert " 11 " not in driver.shown
    driver.press("pagedown")
    assert "2 / 20" in driver.shown
    assert "z[0,2] = 6 + (-1) = 5" in driver.shown


def test_the_mouse_works_on_the_timeline_the_tape_and_the_cells():
    driver = stepping(example_steps())
    driver.click("   z * h")
    driver.click("132")
    assert "(z * h)[1,2] = 11 × 12 = 132" in driver.shown
    driver.click("backward")
    driver.click("z    = h + b")
    assert "Back through z = h + b" in driver.shown
    driver.press("f")
    driver.send("wheel", 1)
    assert "2 / 20" in driver.shown


def test_a_screen_that_is_covered_hears_no_click_or_wheel():
    driver = stepping(example_steps())
    driver.press("e")
    driver.click("backward")
    driver.send("wheel", 1)
    assert "1 / 20" in driver.shown


def test_a_script_that_raised_opens_at_its_error(tmp_path):
    driver = stepping(Steps(script_trace(tmp_path, "h = gl.tensor([1, 2]) * 2\nh @ gl.ones(3)")))
    assert "Stopped at line 4 of script.py" in driver.shown
    assert "matmul cannot multiply (2,) by (3,)" in driver.shown
    driver.press("left")
    assert "Forward: h = " in driver.shown


def test_why_opens_on_the_cell_under_the_cursor_and_leads_to_a_terms_step():
    driver = stepping(example_steps())
    driver.press("end", "left", "down", "w")
    assert "Why is db[2] = 18?" in driver.shown
    driver.press("down", "right")
    assert "6 = d(z * h)[0,2] (1) × h[0,2] (6)" in driver.shown
    driver.press("left")
    assert "d(z * h)[0,2] (1)" not in driver.shown
    driver.press("right", "enter")
    assert "Back through z * h, to z" in driver.shown
    driver.press("b", "left", "w")
    assert "There is no gradient cell here" in driver.shown


def test_it_can_start_on_a_cells_terms():
    steps = example_steps()
    question = read_question(steps.trace, "db[1]")
    driver = Driver(replace(StepperState.of(steps), first_question=question))
    assert "Why is db[1] = 14?" in driver.shown
    driver.press("escape", "escape")
    assert "Forward: h = x * w" in driver.shown
    assert driver.effects == []


def test_from_a_transformers_weight_to_its_loss_without_leaving_the_ui():
    driver = stepping(Steps(trace_script(ROOT / "examples" / "transformer.py")))
    driver.press("end", "w")
    assert "Why is dembed.weight[" in driver.shown
    driver.press(*["right"] * 40)
    assert "= dloss (1) ×" in driver.shown
    assert "1, the seed" in driver.shown
    driver.press("escape")
    assert "Result: dembed.weight" in driver.shown


def test_what_if_suggests_a_cell_and_stays_on_the_step():
    driver = stepping(example_steps())
    driver.press("/")
    driver.enter("db")
    driver.press("right", "e")
    assert driver.front.line == "b[1] = 0"
    driver.enter("w = 3")
    assert "db[1] = 6 + 15 = 21" in driver.shown
    driver.press("/")
    assert driver.front.line == "db"


@pytest.mark.parametrize(
    ("key", "text", "problem"),
    [("x", "x = 3; sinus(x)", "Did you mean sin"), ("/", "nope", "No step has nope.")],
)
def test_a_prompt_shows_an_error_in_place_and_keeps_the_text(key, text, problem):
    driver = stepping(example_steps())
    before = driver.shown
    driver.press(key)
    driver.enter(text)
    assert problem in driver.shown
    assert driver.front.line == text
    driver.press("escape")
    assert driver.shown == before


def test_the_sandbox_starts_at_its_first_step():
    driver = stepping(example_steps())
    driver.press("G", "x")
    driver.enter("q = 3; q*q")
    assert "Forward: y = q * q" in driver.shown


def test_the_graph_fills_in_and_a_rules_source_is_one_key_away():
    driver = stepping(example_steps(), size=(120, 36))
    driver.press("g")
    assert "│ sum ├" in driver.shown
    assert "loss 356" not in driver.shown
    driver.press("end")
    assert "loss 356" in driver.shown
    assert "dw 360" in driver.shown
    assert "db [10 14 18]" in driver.shown
    driver.press("b", "right", "right", "i")
    _, code = driver.effects[-1].arguments
    assert "return upstream * right" in code
    assert "upstream * left" not in code


def test_a_folded_layer_is_one_step_and_another_pass_can_be_opened():
    driver = stepping(Steps(trace_script(ROOT / "examples" / "two_moons.py")))
    driver.press("Z", "right", "right", "right")
    assert "Forward: all of dense" in driver.shown
    assert "and make logits." in driver.shown
    driver.send("resize", 80, 30)
    assert driver.shown.count("▸ dense") == 2
    driver.press("p", "n", "enter")
    assert "pass 200 of 200" in driver.shown


def test_watch_runs_the_script_again_when_it_is_saved_even_under_another_screen(tmp_path):
    path = write_script(tmp_path, "gl.grad(gl.square)(3)")
    watcher = Watcher(path, [str(path)], Limits())
    driver = stepping(Steps(watcher.run()), ScriptService(watcher))
    driver.press("end", "w")
    write_script(tmp_path, "gl.grad(gl.square)(40)", name="new.py").replace(path)
    driver.look()
    driver.press("escape")
    assert "Result: dx = 80" in driver.shown
    write_script(tmp_path, "pass")
    driver.look()
    assert "without asking gradlab" in driver.shown


def test_colours_and_quit():
    driver = stepping(example_steps())
    driver.press("c", "q")
    assert driver.session.colours == "light"
    assert driver.effects == [Effect("quit")]
