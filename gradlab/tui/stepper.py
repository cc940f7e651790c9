"""The stepper widget: it turns keys, clicks and the clock into view states."""

import dataclasses
import time
from functools import partial
from typing import Any, ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.timer import Timer

from gradlab.tracing.data import Call, Share, TraceData
from gradlab.tracing.searching import next_notable
from gradlab.tracing.steps import Steps
from gradlab.tracing.why import Question
from gradlab.tui.canvas_view import CanvasView
from gradlab.tui.rule_source import RuleSource
from gradlab.tui.why import WhyScreen
from gradlab.views import folds
from gradlab.views.cells import moved
from gradlab.views.picture import END
from gradlab.views.state import ViewState
from gradlab.views.stepper import StepperView
from gradlab.views.why_tree import WhyTree

FRAMES_PER_SECOND = 40
# How long one animation takes, in seconds.
SPEEDS = {"normal": 1.2, "slow": 3.0, "off": 0.0}
SECONDS_TO_READ = 1.8
_SECONDS_BEFORE_PREPARING = 0.06


def _key(keys: str, action: str, display: str, description: str) -> Binding:
    return Binding(keys, action, description, key_display=display, id=action)


class Stepper(CanvasView, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        _key("right,l,pagedown", "step(1)", "→  l  PageDown", "next step"),
        _key("left,h,pageup", "step(-1)", "←  h  PageUp", "previous step"),
        _key("home,f", "first", "f  Home", "start of the forward pass"),
        _key("b", "backward", "b", "start of the backward pass"),
        _key("end", "last", "End", "last step"),
        _key("space", "play", "space", "play or pause"),
        _key("r", "replay", "r", "replay this step"),
        _key("down,j", "cursor(1, 0, 0)", "↓  j", "work out the next cell"),
        _key("up,k", "cursor(-1, 0, 0)", "↑  k", "work out the previous cell"),
        _key("shift+down,J", "cursor(0, 1, 0)", "Shift+↓  J", "the cell below"),
        _key("shift+up,K", "cursor(0, -1, 0)", "Shift+↑  K", "the cell above"),
        _key("right_square_bracket", "cursor(0, 0, 1)", "]", "next slice"),
        _key("left_square_bracket", "cursor(0, 0, -1)", "[", "previous slice"),
        _key("w", "why", "w", "why this gradient cell is that number"),
        _key("g", "graph", "g", "the graph, or the stage again"),
        _key("z", "fold", "z", "fold or unfold this op's scope or layer"),
        _key("Z", "fold_all", "Z", "fold or unfold them all"),
        _key("i", "source", "i", "the source of this op and its rule"),
        _key("n", "notable", "n", "next broadcast, fan-out, NaN or infinity"),
        _key("t", "tape", "t", "whole tape or filtered tape"),
        _key("s", "speed", "s", "animation: normal, slow, off"),
    ]

    def __init__(self, steps: Steps, colours: str, speed: str) -> None:
        super().__init__(colours)
        self.view, self.speed = StepperView(steps), speed
        # A script that broke off opens at its error.
        self.state = ViewState(step=0 if steps.trace.results else len(steps) - 1)
        self._started = 0.0
        self._paint_is_due = False
        self._timer: Timer | None = None

    def open(self, trace: TraceData, notice: str = "", *, warning: str = "") -> None:
        """Show another trace, at the same step and cell as far as it has them."""
        self.view = StepperView(Steps(trace))
        self.state = dataclasses.replace(self.state, folds=frozenset(), warning=warning)
        self.go_to(self.state.step if trace.results else len(self.view.steps), animate=False)
        self.say(notice)

    def say(self, notice: str) -> None:
        self._change(notice=notice)

    def on_resize(self) -> None:
        self._change()

    def _change(self, **changes: Any) -> None:
        """Painting waits its turn, so that a burst of keys draws only the step where it ends."""
        self.state = dataclasses.replace(self.state, **changes)
        if not self._paint_is_due:
            self._paint_is_due = True
            self.call_later(self._paint)

    def _paint(self) -> None:
        if self.state.time < END and not self.view.is_animated(self.state, *self.size):
            self._settle()
        self._paint_is_due = False
        self.show(self.view.draw(self.state, *self.size))
        if self.state.time >= END:
            self.set_timer(_SECONDS_BEFORE_PREPARING, partial(self._prepare_next, self.state))

    def _prepare_next(self, painted: ViewState) -> None:
        """While the learner reads, lay out the step that they are most likely to ask for."""
        if self.state is painted and (step := self._neighbour(1)) < len(self.view.steps):
            self.view.draw(
                dataclasses.replace(painted, step=step, cursor=None, notice=""), *self.size
            )

    def go_to(self, step: int, *, animate: bool, playing: bool = False) -> None:
        """Any animation under way is dropped, so a key never waits for one."""
        self._stop_timer()
        step = max(0, min(step, len(self.view.steps) - 1))
        cursor = self.state.cursor if step == self.state.step else None
        self._change(step=step, cursor=cursor, notice="", playing=playing, time=0.0)
        if animate and SPEEDS[self.speed]:
            self._started = time.monotonic()
            self._timer = self.set_interval(1 / FRAMES_PER_SECOND, self._tick)
        else:
            self._settle()

    def _tick(self) -> None:
        progress = (time.monotonic() - self._started) / SPEEDS[self.speed]
        if progress < END:
            self._change(time=progress)
        else:
            self._settle()

    def _settle(self) -> None:
        """End on the last frame. With no timer left running, an idle stepper uses no CPU."""
        self._stop_timer()
        step = self.state.step
        playing = self.state.playing and step < len(self.view.steps) - 1
        self._change(time=END, playing=playing)
        if playing:
            self._timer = self.set_timer(
                SECONDS_TO_READ, lambda: self.go_to(self._neighbour(1), animate=True, playing=True)
            )

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.stop()
            self._timer = None

    def _neighbour(self, by: int) -> int:
        return folds.neighbour(self.view.steps, self.state.step, by, self.state.folds)

    def _call(self) -> Call | None:
        number = self.view.steps.call_at(self.state.step)
        return None if number is None else self.view.steps.trace.calls[number]

    def action_notable(self) -> None:
        if (step := next_notable(self.view.steps, self.state.step)) is None:
            self.say("This pass has no broadcast, no fan-out and no value that is not finite.")
        else:
            self.go_to(step, animate=True)

    def action_graph(self) -> None:
        self._change(graph=not self.state.graph, notice="")

    def action_fold(self) -> None:
        if (call := self._call()) and call.scopes:
            self._change(folds=folds.toggled(call, self.state.folds), notice="")
        else:
            self._change(notice="This step is not inside a layer or a gl.scope.")

    def action_fold_all(self) -> None:
        self._change(folds=folds.all_toggled(self.view.steps, self.state.folds), notice="")

    def action_source(self) -> None:
        kind, item = self.view.steps[self.state.step]
        if call := self._call():
            position = self.view.steps.trace.shares[item].position if kind == "rule" else None
            self.app.push_screen(RuleSource(call.op, position))
        else:
            self._change(notice="This step is not about an op.")

    def action_step(self, by: int) -> None:
        step = self._neighbour(by)
        self.go_to(step, animate=by > 0 and step < len(self.view.steps))

    def action_first(self) -> None:
        self.go_to(0, animate=False)

    def action_backward(self) -> None:
        self.go_to(self.view.steps.backward_start, animate=True)

    def action_last(self) -> None:
        self.go_to(len(self.view.steps), animate=False)

    def action_replay(self) -> None:
        self.go_to(self.state.step, animate=True)

    def action_play(self) -> None:
        if self.state.playing:
            self.go_to(self.state.step, animate=False)
        else:
            self.go_to(self._neighbour(1) % len(self.view.steps), animate=True, playing=True)

    def action_cursor(self, cells: int, rows: int, slices: int) -> None:
        scene = self.view.scene(self.state.step, self.state.cursor)
        if scene.subject.size:
            shape = scene.subject.shape
            self._put_cursor(moved(scene.focus, shape, cells=cells, rows=rows, slices=slices))

    def _put_cursor(self, cell: tuple[int, ...]) -> None:
        self.state = dataclasses.replace(self.state, cursor=cell)
        self.go_to(self.state.step, animate=False)

    def action_why(self) -> None:
        question = self.view.scene(self.state.step, self.state.cursor).question()
        if question:
            self.explain(question)
        else:
            self._change(
                notice="There is no gradient cell here. Press End, pick one with ↓, then w."
            )

    def explain(self, question: Question) -> None:
        steps = self.view.steps

        def visit(share: Share | None) -> None:
            if share:
                self.go_to(steps.step_of(share), animate=True)

        self.go_to(self.state.step, animate=False)
        self.app.push_screen(WhyScreen(WhyTree(steps.trace, question), self.colours), visit)

    def action_tape(self) -> None:
        if self.view.steps.trace.results:
            self._change(kept_only=not self.state.kept_only, notice="")

    def action_speed(self) -> None:
        names = list(SPEEDS)
        self.speed = names[(names.index(self.speed) + 1) % len(names)]
        self.go_to(self.state.step, animate=True, playing=self.state.playing)
        self._change(notice=f"Animation: {self.speed}. Press s to change it again.")

    def on_click(self, event: events.Click) -> None:
        click = self.canvas.click_at(event.x, event.y)
        if click and click.kind == "step":
            self.go_to(click.target[0], animate=True)
        elif click:
            self._put_cursor(click.target)

    def on_mouse_scroll_down(self) -> None:
        self.go_to(self._neighbour(1), animate=False)

    def on_mouse_scroll_up(self) -> None:
        self.go_to(self._neighbour(-1), animate=False)
