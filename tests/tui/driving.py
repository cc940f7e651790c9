"""Driving the terminal's shell from a test."""

import asyncio
import functools

from textual import events
from textual.keys import key_to_character

from gradlab.control.lesson import LessonState
from gradlab.control.stepper import StepperState
from gradlab.services.course import CourseService
from gradlab.services.training import TrainingService
from gradlab.tui.app import GradlabApp


def stepper_app(steps, *services, speed="off"):
    return GradlabApp(StepperState.of(steps, speed), *services)


def lesson_app(lesson):
    return GradlabApp(LessonState.of(lesson, "off"), CourseService(), TrainingService())


def in_event_loop(test):
    @functools.wraps(test)
    def run(*args, **kwargs):
        asyncio.run(test(*args, **kwargs))

    return run


def front(app):
    return app.shell.session.front


def shown(app):
    picture = app.shell.picture
    return "\n".join(picture.render_line(y).text for y in range(app.size.height))


async def until(pilot, condition):
    async with asyncio.timeout(60):
        while not condition():
            await pilot.pause(0.01)


async def burst(pilot, *keys):
    """All at once, as a fast typist or a slow line would send them."""
    for key in keys:
        pilot.app.post_message(events.Key(key, key if len(key) == 1 else key_to_character(key)))
    await pilot.pause()
    await pilot.pause()
