"""The application around the stepper."""

import asyncio
import signal
import threading
from typing import ClassVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.theme import Theme

from gradlab.engine.errors import GradlabError, InvalidValueError
from gradlab.tracing.expression import trace_expression
from gradlab.tracing.searching import find
from gradlab.tracing.steps import Steps
from gradlab.tracing.watching import Watcher
from gradlab.tracing.what_if import inputs_of, what_if
from gradlab.tracing.why import Question
from gradlab.tui.canvas_view import CanvasView
from gradlab.tui.help import Help
from gradlab.tui.passes import PassesScreen
from gradlab.tui.prompt import Prompt
from gradlab.tui.stepper import Stepper
from gradlab.views.suggestions import sandbox_text, suggested_edit
from gradlab.views.text import listed
from gradlab.views.theme import PALETTES

_SECONDS_BETWEEN_LOOKS = 0.25


class StepperApp(App[None]):
    CSS_PATH = "gradlab.tcss"
    ENABLE_COMMAND_PALETTE = False
    TITLE = "gradlab"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "slash",
            "find",
            "find a tensor, gradient, op, scope or step",
            key_display="/",
            id="find",
        ),
        Binding("e", "edit", "edit an input, and see what follows", key_display="e", id="edit"),
        Binding("x", "sandbox", "type an expression to step", key_display="x", id="sandbox"),
        Binding(
            "p", "passes", "a script's passes, with their losses", key_display="p", id="passes"
        ),
        Binding("c", "colours", "dark or light colours", key_display="c", id="colours"),
        Binding("question_mark", "help", "this help", key_display="?", id="help"),
        Binding("q,ctrl+c", "quit", "quit", key_display="q", id="quit"),
    ]

    def __init__(
        self,
        steps: Steps,
        colours: str = "dark",
        speed: str = "normal",
        why: Question | None = None,
        watcher: Watcher | None = None,
    ) -> None:
        super().__init__()
        self._why, self._watcher, self._sought = why, watcher, ""
        self.stepper = Stepper(steps, colours, speed)
        for name, palette in PALETTES.items():
            self.register_theme(
                Theme(
                    name,
                    primary=palette.value,
                    error=palette.alarm,
                    foreground=palette.text,
                    background=palette.paper,
                    dark=name == "dark",
                )
            )
        self.theme = colours

    def compose(self) -> ComposeResult:
        yield self.stepper

    def on_mount(self) -> None:
        if self._why:
            self.stepper.explain(self._why)
        if self._watcher:
            self.set_interval(_SECONDS_BETWEEN_LOOKS, self._look_for_a_save)

    def on_unmount(self) -> None:
        if self._watcher:
            self._watcher.stop()

    async def _run_again(self, watcher: Watcher) -> None:
        try:
            self.stepper.open(
                await asyncio.to_thread(watcher.run), "The script was saved, and has run again."
            )
        except GradlabError as error:
            self.stepper.say(str(error).splitlines()[0])

    def _look_for_a_save(self) -> None:
        if self._watcher and self._watcher.has_changed():
            self._watcher.stop()
            self.stepper.say("Running the script again ...")
            self.run_worker(self._run_again(self._watcher), exclusive=True)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return len(self.screen_stack) == 1 or action not in ("find", "edit", "sandbox", "passes")

    def action_find(self) -> None:
        def go(text: str) -> None:
            self._sought, stepper = text, self.stepper
            if (step := find(stepper.view.steps, stepper.state.step, text)) is None:
                raise InvalidValueError(f"No step has {text.strip() or 'that'}.")
            stepper.go_to(step, animate=False)

        hint = "A tensor (h), a gradient (dh), an op, a scope, or a step's number."
        self.push_screen(Prompt("Find", hint, self._sought, go))

    def action_edit(self) -> None:
        view, state = self.stepper.view, self.stepper.state

        def edit(text: str) -> None:
            trace, warning = what_if(view.steps.trace, text)
            warning = warning or state.warning
            self.stepper.open(
                trace, "" if warning else f"Now with {text.strip()}.", warning=warning
            )

        hint = f"The inputs are {listed(list(inputs_of(view.steps.trace)), most=8) or 'none'}."
        self.push_screen(
            Prompt("What if", hint, suggested_edit(view.scene(state.step, state.cursor)), edit)
        )

    def action_sandbox(self) -> None:
        def run(text: str) -> None:
            self.stepper.open(trace_expression(text, {}))
            self.stepper.action_first()

        hint = "Give each input its value first, as in: x = 3; x*x + x"
        self.push_screen(Prompt("Sandbox", hint, sandbox_text(self.stepper.view.steps.trace), run))

    def action_passes(self) -> None:
        trace = self.stepper.view.steps.trace
        if len(trace.passes) < 2:
            self.stepper.say("There is no other pass.")
            return
        self.push_screen(
            PassesScreen(trace, self.theme),
            lambda other: self.stepper.open(other) if other else None,
        )

    def run_restoring_terminal(self) -> None:
        """Left to itself, a signal would end the process with the terminal still in raw mode."""

        def leave(number: int, frame: object) -> None:
            asyncio.get_running_loop().call_soon_threadsafe(self.exit)

        async def run() -> None:
            is_main = threading.current_thread() is threading.main_thread()
            endings = (signal.SIGINT, signal.SIGTERM) if is_main else ()
            previous = {number: signal.signal(number, leave) for number in endings}
            try:
                await self.run_async()
            finally:
                for number, handler in previous.items():
                    signal.signal(number, handler)

        asyncio.run(run())

    def action_colours(self) -> None:
        self.theme = "light" if self.theme == "dark" else "dark"
        for view in (view for screen in self.screen_stack for view in screen.query(CanvasView)):
            view.colours = self.theme
            view.refresh()

    def action_help(self) -> None:
        self.push_screen(Help([*Stepper.BINDINGS, *self.BINDINGS]))
