"""Whatever comes, in whatever order, nothing raises and the state that is left can be drawn."""

import random
from pathlib import Path

import pytest

from gradlab.control.contents import ContentsState
from gradlab.control.lesson import LessonState
from gradlab.control.training import TrainingState
from gradlab.course.catalogue import course
from gradlab.course.grader.grading import Grade
from gradlab.course.progress import Record
from gradlab.services.service import SLOW_EFFECTS
from gradlab.trace.steps import Steps
from gradlab.training.history import History
from gradlab.training.jobs import Job
from tests.control.driving import Driver, stepping
from tests.support import example_steps, script_trace
from tests.views.test_stepper_view import AWKWARD

LESSONS = course()
SIZES = [(20, 5), (47, 13), (80, 24), (120, 36)]
TEXTS = [
    "",
    "1",
    "7",
    "dx",
    "[1, 2]",
    "(2, 3)",
    "x = 5",
    "x[0] = nan",
    "x = 3; x*x",
    "~(",
    "重\x1b",
]
JOBS = [Job(label, Path("a.py"), steps=100) for label in "ab"]
SCRIPT = """
    for w in (3.0, 2.0, 0.0, 1.0):
        def f(w):
            with gl.scope("root"):
                return gl.sum(gl.sqrt(w * gl.ones((2, 3))) ** 2)
        gl.grad(f)(w)
"""
SKIPPED_ALL = Record(marks={page.heading: "skipped" for each in LESSONS[:5] for page in each.pages})


def outcomes_of(effect, rng):
    """Made-up outcomes, so that no process is started and a seed settles the whole run."""
    history = History("a", (1.0, float("nan"), 2.0), ({"w": 1.0},) * 3, rate=0.5)
    return {
        "read_records": [("records", [SKIPPED_ALL] * len(LESSONS), "")],
        "read_progress": [("progress_read", Record(rng.randrange(12)))],
        "save_progress": [("progress_saved", Record(), rng.choice(["", "Not saved."]))],
        "draw_seed": [("seed", rng.randrange(100))],
        "open_workbook": [("workbook_opened", Path("a.py")), ("workbook_saved",)],
        "edit": [("edited", "")],
        "check": [("checked", *effect.arguments[:1], Grade(rng.random() < 0.5, "So.", ["x = 1"]))],
        "start_runs": [("runs_started", JOBS), ("news", [history, History("b")], ["printed"])],
        "fetch_pass": [("pass_fetched", example_steps().trace, True, rng.random() < 0.5)],
    }.get(effect.name, [])


def act_at_random(driver, rng):
    front = driver.front
    chance = rng.random()
    if chance < 0.05:
        driver.send("resize", *rng.choice(SIZES))
    elif chance < 0.15:
        spots = driver.session.draw().hotspots
        driver.send("click", *(rng.choice(spots)[:2] if spots else (0, 0)))
    elif chance < 0.2:
        driver.send("wheel", rng.choice([-1, 1]))
    elif chance < 0.3:
        driver.wait(rng.choice([0.1, 0.7, 5]))
    elif chance < 0.6 and front.line is not None:
        driver.send("typed", rng.choice(TEXTS))
        driver.press("enter")
    else:
        keys = rng.choice([front.KEYS[:1], front.KEYS, front.KEYS])
        driver.press(rng.choice(rng.choice(keys).names.split()))


def wander(driver, seed, count=150):
    """Gives the kinds of screen that it came to."""
    rng = random.Random(seed)
    visited = set()
    late = []
    for _ in range(count):
        while driver.effects:
            effect = driver.effects.pop(0)
            if effect.name in ("edit", *SLOW_EFFECTS):
                late += outcomes_of(effect, rng)
            else:
                for outcome in outcomes_of(effect, rng):
                    driver.send(*outcome)
        if late and rng.random() < 0.3:
            driver.send(*late.pop(0))
            continue
        act_at_random(driver, rng)
        visited.add(type(driver.front).__name__)
        assert len(driver.shown.split("\n")) == driver.front.size[1]
        assert "\x1b" not in driver.shown
    return visited


@pytest.mark.parametrize("name", AWKWARD)
def test_in_the_stepper(name):
    driver = stepping(AWKWARD[name](), speed="normal")
    assert any("PromptState" in wander(driver, seed) for seed in (name, 1, 2))


def test_among_a_scripts_passes_and_findings(tmp_path):
    steps = Steps(script_trace(tmp_path, SCRIPT))
    visited = set()
    for seed in range(8):
        visited |= wander(stepping(steps), seed, 50)
    assert {"DoctorState", "PassesState"} <= visited


@pytest.mark.parametrize("number", [1, 5, 7, 10, 17])
def test_in_the_course(number):
    first = LessonState.of(LESSONS[number - 1])
    assert "LessonState" in wander(Driver(ContentsState(LESSONS, first=first)), number)


def test_in_a_review():
    driver = Driver(ContentsState(LESSONS))
    driver.send("records", [SKIPPED_ALL] * len(LESSONS), "")
    driver.press("r")
    assert "ReviewState" in wander(driver, 0)


def test_in_training():
    driver = Driver(TrainingState.of("a", JOBS))
    driver.send("news", [History("a", (4.0, 2.0), ({}, {}), rate=0.5), History("b")], [])
    assert "StepperState" in wander(driver, 0, 300)
