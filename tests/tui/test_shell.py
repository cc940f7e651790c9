"""The wiring: that keys, clicks and timers reach control, and that what it draws is painted."""

import random
import threading

import pytest
from textual import events

from gradlab.control import playback, stepper
from gradlab.control.contents import ContentsState
from gradlab.control.lesson import LessonState
from gradlab.course.catalogue import course
from gradlab.record.watching import Watcher
from gradlab.services.course import CourseService
from gradlab.services.script import ScriptService
from gradlab.services.training import TrainingService
from gradlab.trace.data import TraceData
from gradlab.trace.limits import Limits
from gradlab.trace.steps import Steps
from gradlab.tui.app import GradlabApp
from gradlab.tui.sheet import Sheet
from tests.support import example_steps, write_script
from tests.tui.driving import burst, front, in_event_loop, shown, stepper_app, until


@in_event_loop
async def test_resize_help_source_colours_and_quit():
    app = stepper_app(example_steps())
    async with app.run_test(size=(80, 24)) as pilot:
        assert "╭─ Source" not in shown(app)
        await pilot.resize_terminal(120, 36)
        await until(pilot, lambda: "╭─ Source" in shown(app))  # Textual waits for more resizes.
        await pilot.press("question_mark")
        assert isinstance(app.screen, Sheet)
        await pilot.press("escape", "i")
        assert "return left * right" in app.screen.body
        await pilot.press("i", "c")
        assert next(iter(app.shell.picture.render_line(0))).style.bgcolor.name == "#fcfbf7"
        await pilot.press("q")
    assert app.return_code == 0


@in_event_loop
async def test_a_click_and_the_wheel_reach_the_stepper():
    app = stepper_app(example_steps())
    async with app.run_test(size=(80, 24)) as pilot:
        await pilot.click(offset=(shown(app).index("backward"), 0))
        assert "Seed the gradient of loss" in shown(app)
        app.post_message(events.MouseScrollDown(None, 9, 9, 0, 0, 0, False, False, False))
        await until(pilot, lambda: "Back through loss" in shown(app))


@in_event_loop
async def test_the_clock_plays_to_the_end_and_then_nothing_is_painted(monkeypatch):
    monkeypatch.setitem(playback.SPEEDS, "normal", 0.05)
    monkeypatch.setattr(playback, "SECONDS_TO_READ", 0.001)
    app = stepper_app(example_steps(), speed="normal")
    async with app.run_test() as pilot:
        await pilot.press("G", "left", "left", "left", "space")
        await until(pilot, lambda: not app.shell.session.is_moving)
        assert "Result: dw" in shown(app)
        await pilot.pause(0.1)
        idle = app.shell.session
        await pilot.pause(0.1)
        assert app.shell.session is idle


@in_event_loop
async def test_a_burst_of_keys_reaches_a_prompt_whole_and_in_order():
    app = stepper_app(example_steps())
    async with app.run_test(size=(80, 24)) as pilot:
        await burst(pilot, "end", "e", "ctrl+u", *"w=53", "left", "backspace", "enter", "left")
        await until(pilot, lambda: "db [15 21 27]" in shown(app))
        assert front(app).shown.step == 18
        assert not app.shell.line.display


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        ("home delete", "b cd"),
        ("ctrl+a right ctrl+k", "a"),
        ("left left ctrl+u ctrl+e e", "cde"),
        ("ctrl+w q question_mark", "ab q?"),
        ("shift+left shift+left x", "ab x"),
        ("tab up f5", "ab cd"),
    ],
)
@in_event_loop
async def test_the_keys_that_edit_a_line(keys, text):
    app = stepper_app(example_steps())
    async with app.run_test() as pilot:
        await burst(pilot, "/", "a", "b", "space", "c", "d", *keys.split())
        assert front(app).line == text


@in_event_loop
async def test_a_paste_becomes_one_line_and_stays_text():
    app = stepper_app(example_steps())
    async with app.run_test() as pilot:
        await pilot.press("slash")
        app.post_message(events.Paste("[red]a\n\x1b[2J重"))
        await until(pilot, lambda: front(app).line)
        assert app.shell.line.render_line(0).text.rstrip() == r"[red]a \x1b[2J重"


@in_event_loop
async def test_the_line_lies_in_its_box_with_the_end_of_a_long_suggestion_in_sight():
    app = stepper_app(example_steps())
    async with app.run_test(size=(60, 24)) as pilot:
        await pilot.press("x")
        line = app.shell.line
        await until(pilot, lambda: line.render_line(0).text.rstrip().endswith("sum(z * h)"))
        assert "╭─ Sandbox" in shown(app).splitlines()[line.region.y - 1]
        assert line.region.column_span == (2, 58)
        assert line.render_line(0).text.startswith("…")
        await pilot.press("home")
        assert line.render_line(0).text.startswith("x = [[1, 2, 3]")
        assert line.render_line(0).text.endswith("…")


@in_event_loop
async def test_a_save_is_noticed_and_the_script_runs_in_the_background(tmp_path):
    path = write_script(tmp_path, "gl.grad(gl.square)(3)")
    watcher = Watcher(path, [str(path)], Limits())
    app = stepper_app(Steps(watcher.run()), ScriptService(watcher))
    async with app.run_test(size=(80, 24)) as pilot:
        await pilot.press("end")
        write_script(tmp_path, "gl.grad(gl.square)(40)", name="new.py").replace(path)
        await until(pilot, lambda: "Result: dx = 80" in shown(app))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@in_event_loop
async def test_random_keys_and_sizes_never_crash(seed):
    rng = random.Random(seed)
    keys = [*"ag1[-,drwvP.xie", "tab", "tab", "tab", "right", "left", "down", "up", "enter", "o"]
    keys += ["question_mark", "exclamation_mark", "escape", "backspace", "pagedown", "end", "space"]
    lessons = course()
    contents = ContentsState(lessons, first=LessonState.of(lessons[3 * seed]))
    app = GradlabApp(contents, CourseService(), TrainingService())
    async with app.run_test(size=(80, 24)) as pilot:
        for _ in range(150):
            await burst(pilot, *rng.choices(keys, k=rng.randrange(1, 6)))
            if rng.random() < 0.15:
                await pilot.resize_terminal(*rng.choice([(20, 5), (45, 12), (80, 24), (150, 45)]))
        assert app.is_running


@in_event_loop
async def test_keys_work_while_the_doctor_does_and_quitting_need_not_wait_for_it(monkeypatch):
    may_finish = threading.Event()
    threads = []
    doctor = stepper.DOCTOR

    def held_up(trace):
        threads.append(threading.current_thread())
        assert may_finish.wait(60)
        return doctor.work(trace)

    monkeypatch.setattr(stepper, "DOCTOR", doctor._replace(work=held_up, few_ops=0))
    monkeypatch.setattr(TraceData, "__repr__", None)  # That of a long tape takes minutes.
    app = stepper_app(example_steps())
    async with app.run_test() as pilot:
        await pilot.press("d", "right", "right")
        await until(pilot, lambda: threads and "3 / 20" in shown(app))
        assert "The doctor is at work" in shown(app)
        may_finish.set()
        await until(pilot, lambda: "The doctor · 0 findings" in shown(app))
    assert [each.daemon for each in threads] == [True]
