"""A shell with no UI. It carries out effects at once, and its clock moves only when told to."""

import time

from gradlab.control.messages import Action
from gradlab.control.session import Session, update
from gradlab.control.stepper import StepperState
from gradlab.services.analysis import AnalysisService
from gradlab.services.service import carry_out
from gradlab.views.prompt import LINE


class Driver:
    """Effects that no service carries out are only kept, in `effects`."""

    def __init__(self, first, *services, size=(80, 24)):
        self.session = Session((first,))
        self.services = [*services, AnalysisService()]
        self.effects = []
        self.now = 0.0
        self.send("resize", *size)
        self.send("start")

    @property
    def front(self):
        return self.session.front

    def send(self, name, *arguments):
        self.session, effects = update(self.session, Action(name, *arguments))
        self.effects += effects
        for effect in effects:
            if any(hasattr(each, f"do_{effect.name}") for each in self.services):
                self._tell(carry_out(effect, self.services))

    def _tell(self, action):
        if action:
            self.send(action.name, *action.arguments)

    def press(self, *keys):
        for key in keys:
            self.send("key", key)

    def enter(self, text):
        assert self.front.line is not None
        assert LINE in [spot.click for spot in self.session.draw().hotspots]
        self.send("typed", text)
        self.press("enter")

    def click(self, text):
        rows = enumerate(self.shown.splitlines())
        self.send("click", *next((line.rindex(text), y) for y, line in rows if text in line))

    def wait(self, seconds):
        self.send("tick", self.now)
        self.now += seconds
        self.send("tick", self.now)

    def look(self):
        for service in self.services:
            if service.is_watching:
                self._tell(service.look())

    def look_until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, self.shown
            time.sleep(0.01)
            self.look()

    @property
    def shown(self):
        self.send("tick", self.now)
        return "\n".join(self.session.draw().lines())


def stepping(steps, *services, speed="off", size=(80, 24)):
    return Driver(StepperState.of(steps, speed), *services, size=size)
