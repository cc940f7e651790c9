"""Moving through a trace in time, which the stepper and a lesson share."""

from dataclasses import dataclass, replace
from typing import Any, Self

from gradlab.control.screen import Screen
from gradlab.trace.steps import Steps
from gradlab.trace.symbols import Notation
from gradlab.views.drawing.picture import END
from gradlab.views.folds import Outline
from gradlab.views.state import ViewState
from gradlab.views.stepper import StepperView
from gradlab.views.words.notation import symbol_explained

# How long one animation takes, in seconds.
SPEEDS = {"normal": 1.2, "slow": 3.0, "off": 0.0}
SECONDS_TO_READ = 1.8


@dataclass(frozen=True)
class Playback(Screen):
    """`since` is the first tick of this animation, or of the pause for reading after it."""

    view: StepperView
    shown: ViewState
    speed: str
    since: float | None = None

    @property
    def steps(self) -> Steps:
        return self.view.steps

    @property
    def outline(self) -> Outline:
        return self.view.outline(self.shown)

    @property
    def is_moving(self) -> bool:
        return self.shown.time < END or self.shown.playing

    @property
    def is_presenting(self) -> bool:
        return self.shown.presenting

    def is_animated(self) -> bool:
        """Only a tick asks, since this lays the step out, and a burst of keys passes most by."""
        return self.view.is_animated(self.shown, *self.size)

    def neighbour(self, by: int) -> int:
        return self.outline.neighbour(self.shown.step, by)

    def showing(self, **changes: Any) -> Self:
        return replace(self, shown=replace(self.shown, **changes))

    def saying(self, notice: str) -> Self:
        return self.showing(notice=notice)

    def at(self, step: int, *, animate: bool, playing: bool = False) -> Self:
        """Any animation under way is dropped, so a key never waits for one."""
        step = max(0, min(step, len(self.steps) - 1))
        cursor = self.shown.cursor if step == self.shown.step else None
        state = self.showing(step=step, cursor=cursor, notice="", playing=playing, veiled=False)
        if animate and SPEEDS[self.speed]:
            return replace(state, since=None).showing(time=0.0)
        return state._settled(None)

    def _settled(self, now: float | None) -> Self:
        playing = self.shown.playing and self.shown.step < len(self.steps) - 1
        return replace(self, since=now).showing(time=END, playing=playing)

    def on_tick(self, now: float) -> Self:
        """`now` is in seconds, on any clock that does not go back."""
        if not self.is_moving:
            return self
        if self.since is None:
            return replace(self, since=now).on_tick(now)
        if self.shown.time < END:
            time = (now - self.since) / SPEEDS[self.speed]
            is_under_way = time < END and self.is_animated()
            return self.showing(time=time) if is_under_way else self._settled(now)
        if now - self.since < SECONDS_TO_READ:
            return self
        return self.at(self.neighbour(1), animate=True, playing=True).on_tick(now)

    def on_settle(self, now: float) -> Self:
        """For a shell that plays each animation by itself, and so sends no ticks during one."""
        return self._settled(now)

    def on_replay(self) -> Self:
        return self.at(self.shown.step, animate=True)

    def on_graph(self) -> Self:
        return self.showing(graph=not self.shown.graph, notice="")

    def on_notation(self, notation: Notation) -> Self:
        """A narrow screen has no other place to say what L is."""
        if notation == self.shown.notation:
            return self
        explained = symbol_explained(self.steps.trace) if notation == "math" else ""
        return self.showing(notation=notation, notice=explained and f"{explained}.")

    def on_present(self) -> Self:
        return self.showing(presenting=not self.shown.presenting, notice="")

    def on_speed(self) -> Self:
        names = list(SPEEDS)
        speed = names[(names.index(self.speed) + 1) % len(names)]
        state = replace(self, speed=speed)
        state = state.at(self.shown.step, animate=True, playing=self.shown.playing)
        return state.saying(f"Animation: {speed}. Press s to change it again.")
