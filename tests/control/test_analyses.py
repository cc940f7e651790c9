"""The doctor and the derivation on a pass that is too large to be done between two keys."""

import numpy as np
import pytest

import gradlab as gl
from gradlab.control.doctor import DoctorState
from gradlab.control.stepper import StepperState, opening_stepper
from gradlab.services.analysis import AnalysisService
from gradlab.services.service import carry_out
from gradlab.trace.steps import Steps
from tests.control.driving import stepping
from tests.support import example_steps, steps_of
from tests.web.test_shell import Page

AT_WORK = "The doctor is at work"


def chain(turns):
    def f(x, w):
        for _ in range(turns):
            x = gl.tanh(x * w)
        return x

    return Steps(gl.record(f, 0.5, 0.9)._data)


def waiting(steps, key="d"):
    driver = stepping(steps)
    driver.services = []
    driver.press(key)
    return driver


def finish(driver):
    outcome = carry_out(driver.effects.pop(0), [AnalysisService()])
    driver.send(outcome.name, *outcome.arguments)


@pytest.fixture(scope="module")
def long():
    return chain(501)


def test_the_keys_go_on_and_the_findings_open_over_where_they_led(long):
    driver = waiting(long)
    driver.press("G", "d")
    assert AT_WORK in driver.shown
    finish(driver)
    assert "vanishing" in driver.shown
    driver.press("escape")
    assert driver.front.shown.step == len(long) - 1
    assert "? help" in driver.shown
    driver.press("d")
    assert "vanishing" in driver.shown
    assert driver.effects == []


def test_findings_do_not_open_over_a_line_that_is_being_typed(long):
    driver = waiting(long)
    driver.press("/")
    finish(driver)
    assert driver.front.line is not None
    driver.press("escape")
    assert "The doctor has finished. Press d." in driver.shown
    driver.press("d")
    assert "vanishing" in driver.shown


def test_escape_stops_the_waiting_and_the_work_is_not_lost(long):
    driver = waiting(long)
    driver.press("escape")
    finish(driver)
    assert "? help" in driver.shown
    assert isinstance(driver.front, StepperState)
    driver.press("d")
    assert "vanishing" in driver.shown


def test_findings_about_the_numbers_before_an_edit_are_never_shown(long):
    driver = waiting(long)
    driver.press("e")
    driver.enter("x = nan")
    driver.press("left")
    assert AT_WORK not in driver.shown
    driver.press("d")
    finish(driver)
    assert AT_WORK in driver.shown
    finish(driver)
    assert [each.code for each in driver.front.findings] == ["non-finite"]


def test_a_stepper_that_is_opened_for_the_doctor_says_that_it_is_at_work(long):
    opened, asked = opening_stepper(StepperState.of(long), with_doctor=True)
    assert AT_WORK in opened.arguments[0].shown.busy
    assert asked.name == "analyse"


def test_few_ops_on_many_cells_are_slow_too_and_a_small_pass_is_not():
    large = Steps(gl.record(gl.sum, np.ones((400, 400)))._data)
    assert AT_WORK in waiting(large).shown
    assert isinstance(waiting(example_steps()).front, DoctorState)


def test_a_long_derivation_opens_when_it_is_ready():
    driver = waiting(steps_of("; ".join(f"x{n + 1} = x{n} + 1" for n in range(51)), x0=1.0), "D")
    assert "Deriving ..." in driver.shown
    finish(driver)
    assert "The derivation so far" in driver.shown


def test_a_derivation_that_is_refused_says_why():
    driver = waiting(chain(1001), "D")
    finish(driver)
    assert "This pass has 2,002 ops" in driver.shown


def test_a_page_says_that_it_is_working_and_then_asks_for_the_findings(long):
    page = Page(StepperState.of(long)).press("doctor")
    assert AT_WORK in page.reply["said"]
    assert page.reply["wait"] == 0
    assert "vanishing" in page.send().reply["html"]
    assert page.reply["wait"] is None
