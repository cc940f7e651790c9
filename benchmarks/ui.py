"""The stepper's speed, as a terminal sees it. This needs a POSIX pseudo-terminal."""

import compileall
import contextlib
import os
import select
import statistics
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path

import gradlab

RIGHT = b"\x1b[C"
ENTER = b"\r"
CLEAR_LINE = b"\x15"
FAR_KEYS = (b"G", b"b", b"f")  # The end, the backward pass and the start
GRADLAB = ["-m", "gradlab", "step", "--animation", "off"]
EXAMPLE = [
    "h = x*w; z = h + b; peek = mean(h); loss = sum(z*h)",
    *("x=[[1,2,3],[4,5,6]]", "w=2", "b=[1,0,-1]", "--wrt", "w,b"),
]

BARE_APP = """
import numpy
from textual.app import App
from textual.widgets import Label

class Bare(App):
    presses = 0
    def compose(self):
        yield Label("Forward")
    def on_key(self):
        self.presses += 1
        self.query_one(Label).update(f"Forward {self.presses}")

Bare().run()
"""
LONG_TAPE = """
import gradlab as gl

def f(x, w):
    for _ in range(50_000):
        x = gl.tanh(x * w)
    return x

gl.grads(f)([[0.5, 1, 2], 1.5])
print("ENDED", flush=True)
"""
LARGE_TENSORS = """
import gradlab as gl

def f(x, w, b):
    h = x * w
    z = h + b
    peek = gl.mean(h)
    return gl.sum(z * h)

gl.grads(f)([gl.random_normal([1000, 1000]), 2, gl.random_normal([1000])])
print("ENDED", flush=True)
"""
# The frames of the accumulate scene's animation, then the processor's time over two idle seconds.
PACE = """
import asyncio, sys, time
from gradlab.cli.main import main
from gradlab.control.messages import Action
from gradlab.control.playback import SPEEDS
from gradlab.tui.app import GradlabApp
from gradlab.tui.canvas_view import CanvasView

frames, show = [], CanvasView.show
CanvasView.show = lambda self, canvas, inks: (frames.append(canvas), show(self, canvas, inks))

async def measure(app):
    await asyncio.sleep(1)
    frames.clear()
    app.shell.send(Action("go_to", 13))
    await asyncio.sleep(2)
    before = time.process_time()
    await asyncio.sleep(2)
    global found
    found = len(frames) / SPEEDS["normal"], (time.process_time() - before) / 2
    app.exit()

GradlabApp.on_mount = lambda app: app.run_worker(measure(app))
main(["step", *sys.argv[1:]])
print("FOUND", *found, "ENDED")
"""


class Terminal:
    def __init__(self, *arguments):
        self._master, self._slave = os.openpty()
        termios.tcsetwinsize(self._slave, (36, 120))
        self.started, self.output = time.perf_counter(), b""
        self._process = subprocess.Popen(
            [sys.executable, *arguments],
            **dict.fromkeys(("stdin", "stdout", "stderr"), self._slave),
            env={**os.environ, "TERM": "xterm-256color", "COLORTERM": "truecolor"},
        )

    def _read(self, patience):
        has_output = select.select([self._master], [], [], patience)[0]
        self.output += os.read(self._master, 1 << 20) if has_output else b""
        return bool(has_output)

    def time_of(self, text):
        while text not in self.output:
            if not self._read(120):
                raise TimeoutError(self.output[-2000:])
        return time.perf_counter()

    def key(self, pressed=RIGHT):
        """Seconds from a key to the last byte of the repaint."""
        while self._read(0.25):  # As short a pause as anyone makes to read a step.
            pass
        os.write(self._master, pressed)
        start = last = time.perf_counter()
        while self._read(0.05 if last > start else 10):
            last = time.perf_counter()
        return last - start

    def search(self, step):
        """The same for the Enter that ends a search for a step's number."""
        self.key(b"/" + CLEAR_LINE + str(step).encode())
        return self.key(ENTER)

    def close(self):
        self._process.kill()
        self._process.wait()
        os.close(self._master)
        os.close(self._slave)


def _jumps(text):
    """By one key, and by a search, each over an ordinary key. No step has been seen before."""
    with tempfile.TemporaryDirectory() as folder:
        (script := Path(folder, "large.py")).write_text(text)

        def median_of(act):
            with contextlib.closing(Terminal(*GRADLAB, script)) as terminal:
                terminal.time_of(b"Forward")
                time.sleep(1)  # To look at the first step.
                return statistics.median(act(terminal))

        key = median_of(lambda terminal: [terminal.key() for _ in range(19)])
        far = median_of(lambda terminal: [*map(terminal.key, FAR_KEYS)])
        found = median_of(lambda terminal: [*map(terminal.search, (19, 4, 16, 13, 7))])
    return f"{far / key:.2f}", f"{found / key:.2f}"


def _first_frame(*arguments):
    with contextlib.closing(Terminal(*arguments)) as terminal:
        return terminal.time_of(b"Forward") - terminal.started


def print_ui(rounds):
    compileall.compile_dir(gradlab.__path__[0], quiet=1)
    example, bare = [*GRADLAB, *EXAMPLE], ["-c", BARE_APP]
    first = statistics.median(
        _first_frame(*example) / _first_frame(*bare) for _ in range(rounds // 3 + 1)
    )
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        terminals, opening = {}, {}
        for name, given in {
            "bare": bare,
            "example": example,
            "long": LONG_TAPE,
            "large": LARGE_TENSORS,
        }.items():
            if is_script := isinstance(given, str):
                (script := Path(folder, f"{name}.py")).write_text(given)
            terminal = stack.enter_context(
                contextlib.closing(Terminal(*([*GRADLAB, script] if is_script else given)))
            )
            ended = terminal.time_of(b"ENDED") if is_script else terminal.started
            terminals[name], opening[name] = terminal, terminal.time_of(b"Forward") - ended
        # All 19 steps of the example, and as many of each other.
        keys = [{name: terminal.key() for name, terminal in terminals.items()} for _ in range(19)]
    with contextlib.closing(Terminal("-c", PACE, *EXAMPLE)) as terminal:
        terminal.time_of(b"ENDED")
        frames, idle = map(float, terminal.output.rpartition(b"FOUND")[2].split()[:2])

    far, found = _jumps(LARGE_TENSORS)
    far_tenfold, found_tenfold = _jumps(LARGE_TENSORS.replace("[1000, ", "[10_000, "))

    def key_ratio(name, to):
        return f"{statistics.median(each[name] / each[to] for each in keys):.2f}"

    print("\n| The stepper, at 120×36 | Measured | Goal |\n|---|---|---|")
    for title, measured, goal in (
        ("First frame of the example, over a bare Textual app's", f"{first:.2f}", 1.5),
        ("A key on the example, over a bare Textual app's", key_ratio("example", "bare"), 2.5),
        ("A key on a tape of 100,000 ops, over the example's", key_ratio("long", "example"), 2),
        ("A key on 1000×1000 tensors, over the example's", key_ratio("large", "example"), 2),
        ("End, `b` or Home on those tensors, over a key", far, 2),
        ("The same on ten times the cells", far_tenfold, 2),
        ("A search for any other step of them, over a key", found, 2),
        ("The same on ten times the cells", found_tenfold, 2),
        (
            "From the script's end to the first frame, 100,000 ops",
            f"{opening['long']:.1f} s",
            "2 s",
        ),
        ("The same, 1000×1000 tensors", f"{opening['large']:.1f} s", "2 s"),
        ("Frames a second in an animation", f"{frames:.0f}", "30 or more"),
        ("Share of a core while idle", f"{idle:.1%}", "none"),
    ):
        print(f"| {title} | **{measured}** | {goal} |")
