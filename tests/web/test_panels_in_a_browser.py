"""The panels in Chromium, with this Python behind them."""

import pytest

from gradlab.control.contents import ContentsState
from gradlab.control.stepper import StepperState
from gradlab.control.training import TrainingState
from gradlab.course.catalogue import course
from gradlab.course.scripts import trace_program
from gradlab.trace.steps import Steps
from tests.support import example_steps
from tests.web.test_page import TEXTS, send, visit
from tests.web.test_panels import Runs
from tests.web.test_playground import WITH_A_SLIP

__all__ = ["visit"]
pytestmark = pytest.mark.slow

SMALL_TARGETS = """() => [...document.querySelectorAll("main :is(a, [data-do])")]
  .filter((e) => Math.min(e.offsetWidth, e.offsetHeight) < 44).map((e) => e.outerHTML)"""


def trained():
    runs = Runs()
    return TrainingState.of("Two runs", runs.jobs).on_news(*runs.look().arguments)


def test_on_a_phone_each_panel_is_legible_and_fits_a_thumb(visit):
    program = StepperState.of(Steps(trace_program(WITH_A_SLIP)))
    panels = [
        [["why"], ["expand"], ["expand"]],
        [["leave"], ["go_to", 0], ["jacobian"], ["column", 5]],
        [["leave"], ["derivation"], ["whole"]],
        [["leave"], ["doctor"]],
        [["leave"], ["passes"]],
    ]
    for first, moves in ((program, panels), (trained(), [[]]), (ContentsState(course()), [[]])):
        page = visit(first)
        page.set_viewport_size({"width": 390, "height": 800})
        page.wait_for_function("isNarrow.matches")
        for actions in moves:
            send(page, *actions)
            assert page.evaluate("document.documentElement.scrollWidth") <= 390
            assert page.evaluate(SMALL_TARGETS) == []
            for colours in ("light", "dark"):
                page.emulate_media(color_scheme=colours)
                assert [x for x in page.evaluate(TEXTS) if x[1] < 12 or x[2] < 4.5] == []


def test_why_needs_no_mouse(visit):
    page = visit(StepperState.of(example_steps(), step=15))
    for key, sign in (("w", "#terms"), ("ArrowRight", ".terms .terms"), ("Enter", "#stepper")):
        page.keyboard.press(key)
        page.wait_for_selector(sign)
    assert page.inner_text("#place") != "16 / 20"


def test_the_slider_and_the_chart_pick_a_pass_and_the_slider_keeps_the_focus(visit):
    page = visit(trained())
    page.focus("#scrub")
    page.keyboard.press("ArrowLeft")
    page.wait_for_selector("#place >> text=pass 9 of")
    assert page.input_value("#scrub") == "9"
    assert page.evaluate("document.activeElement.id") == "scrub"
    chart = page.locator("[data-cells]")
    chart.click(position={"x": chart.bounding_box()["width"] * 4.5 / 40, "y": 30})
    page.wait_for_selector("#place >> text=pass 5 of")
