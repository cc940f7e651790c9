"""Driving the UI from a test."""

import asyncio
import functools

from textual import events

from gradlab.tui.app import GradlabApp
from gradlab.tui.stepper import Stepper
from gradlab.tui.watch import WatchingStepper


class StepperApp(GradlabApp):
    CSS_PATH = "../../gradlab/tui/gradlab.tcss"

    def __init__(self, steps, colours="dark", speed="normal", why=None, watcher=None):
        self.stepper = (
            WatchingStepper(steps, speed, why, watcher) if watcher else Stepper(steps, speed, why)
        )
        super().__init__(self.stepper, colours)


def in_event_loop(test):
    @functools.wraps(test)
    def run(*args, **kwargs):
        asyncio.run(test(*args, **kwargs))

    return run


def shown(app):
    picture = app.screen.picture
    return "\n".join(picture.render_line(y).text for y in range(app.size.height))


def place_of(app, text):
    rows = enumerate(shown(app).splitlines())
    return next((line.rindex(text), y) for y, line in rows if text in line)


async def until(pilot, condition):
    async with asyncio.timeout(60):
        while not condition():
            await pilot.pause(0.01)


async def enter(pilot, key, text):
    await pilot.press(key, "ctrl+u", *text, "enter")
    await pilot.pause()


async def burst(pilot, *keys):
    """All at once, as a fast typist or a slow line would send them."""
    for key in keys:
        character = {"question_mark": "?"}.get(key, key if len(key) == 1 else None)
        pilot.app.post_message(events.Key(key, character))
    await pilot.pause()
    await pilot.pause()
