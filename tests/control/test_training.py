"""Training, driven by keys."""

from pathlib import Path

import pytest

from gradlab.control.messages import Effect
from gradlab.control.training import TrainingState
from gradlab.errors import InvalidValueError
from gradlab.services.training import TrainingService
from gradlab.training.history import History
from gradlab.training.jobs import Job, jobs_for_data
from gradlab.training.runs import Runs
from gradlab.training.sources import load_data
from gradlab.training.split import split
from tests.control.driving import Driver
from tests.support import example_steps


def watching(*lengths):
    """Runs of 100 passes that have got this far, with no process behind them."""
    jobs = [Job(f"run {at}", Path("a.py"), steps=100) for at in range(len(lengths))]
    histories = [History("a", (1.0,) * n, ({},) * n, rate=0.5) for n in lengths]
    driver = Driver(TrainingState.of("a", jobs))
    driver.send("news", histories, [])
    return driver


def test_pause_change_the_rate_go_on_and_open_an_earlier_pass():
    jobs = jobs_for_data(split(load_data("xor"), 0), [0.5], ["sgd"], [4], steps=400)
    with Runs(jobs, seconds=200) as runs:
        driver = Driver(TrainingState.of("xor", jobs, "off"), TrainingService(runs))
        driver.look_until(lambda: len(driver.front.shown.histories[0].losses) > 1)
        driver.press("space")
        assert "paused" in driver.shown
        assert "Decision boundary" in driver.shown
        assert "dense2" in driver.shown
        driver.press("e")
        driver.enter("0")
        driver.press("s")
        driver.look_until(lambda: "done · pass 400" in driver.shown)
        (history,) = runs.histories
        (changed,) = history.rates
        assert history.losses[0] > history.losses[changed - 1] == history.losses[-1]

        driver.press("left", "enter")
        trace = driver.front.steps.trace
        assert trace.values[trace.results[0]].data == pytest.approx(history.losses[391])
        assert "h1 = gl.tanh(dense1(x))" in driver.shown
        driver.press("escape")
        assert "done · pass 392" in driver.shown


def test_there_is_nothing_to_open_before_the_first_pass():
    driver = watching(0)
    driver.press("home", "enter", "d")
    assert "starting" in driver.shown
    assert driver.effects == []


@pytest.mark.parametrize(
    ("keys", "cursor"),
    [("left", 58), ("H", 59), ("f right", 3), ("f left", 1), ("left G", None), ("left down", 10)],
)
def test_the_cursor_stays_among_the_chosen_runs_passes(keys, cursor):
    driver = watching(60, 10)
    driver.press(*keys.split())
    assert driver.front.shown.cursor == cursor


def test_a_rate_that_cannot_be_read_leaves_the_runs_paused():
    driver = watching(5)
    driver.press("e")
    driver.enter("fast")
    assert driver.front.problem
    assert driver.effects == [Effect("pause_runs", True)]
    driver.enter("0.1")
    assert driver.effects[1:] == [Effect("set_rate", 0, 0.1), Effect("pause_runs", False)]


def test_the_doctor_opens_over_its_pass_and_news_still_reaches_the_curves():
    driver = watching(5)
    driver.press("d")
    assert driver.effects[-1] == Effect("fetch_pass", 0, 5, True)
    driver.send("pass_fetched", example_steps().trace, False, True)
    assert "The doctor" in driver.shown
    driver.send("news", [History("a", (1.0,) * 5, ({},) * 5, is_over=True)], [])
    driver.press("escape")
    assert "did not repeat the first" in driver.shown
    driver.press("escape")
    assert "done · pass 5" in driver.shown


def test_a_file_that_cannot_be_written_at_the_end_is_told():
    def write():
        raise InvalidValueError("Cannot write loss.png.")

    jobs = [Job("a", Path("a.py"), "import gradlab as gl\ngl.grad(gl.square)(1.0)")]
    with Runs(jobs) as runs:
        driver = Driver(TrainingState.of("a", jobs), service := TrainingService(runs, write))
        driver.look_until(lambda: not service.is_watching)
    assert "Cannot write loss.png." in driver.shown
