"""The tables for the CPU."""

import compileall
import statistics
import subprocess
import sys
from functools import partial

import gradlab as gl
from benchmarks import mlp
from benchmarks.convnet import convnet
from benchmarks.small_ops import chain, chain_inputs, chain_with, reads
from benchmarks.timing import interleaved, ratio, require_agreement
from gradlab.record.sites import Locator
from gradlab.record.tape.recorder import Recorder
from gradlab.trace.limits import Limits

# Each with the most that gradlab may take of PyTorch's time.
WORKLOADS = {
    "1,000 steps of `tanh(x*w + b)`, shape (4,)": (partial(chain, (4,)), 0.5),
    "The same on scalars": (partial(chain, ()), 0.35),
    "MLP 2-16-16-1, batch 32, SGD": (partial(mlp.mlp, (2, 16, 16, 1), 32, adam=False), 0.4),
    "The same with ten classes and a cross-entropy": (
        partial(mlp.mlp, (2, 16, 16, 10), 32, adam=False),
        0.4,
    ),
    "MLP 784-256-10, batch 128, Adam": (partial(mlp.mlp, (784, 256, 10), 128, adam=True), 0.9),
    "Two convolutions, batch 64, 8×8": (partial(convnet, 8), 0.8),
    "The same on 28×28": (partial(convnet, 28), 1.0),
    "2,000 reads `x[i]` from 100,000": (reads, 0.2),
}


def print_peers(rounds, only):
    print(
        "| Forward and backward | PyTorch | gradlab | Goal | autograd | NumPy | gradlab ÷ NumPy |"
    )
    print("|---|---|---|---|---|---|---|")
    for title, (make, goal) in WORKLOADS.items():
        if only.lower() in title.lower():
            runs = make()
            require_agreement(runs)
            samples = interleaved(runs, rounds)
            own, *others = (
                ratio(samples, name, "PyTorch") for name in ("gradlab", "autograd", "NumPy")
            )
            cells = [
                f"{statistics.median(samples['PyTorch']) * 1000:.2f} ms",
                f"**{own:.2f}**",
                goal,
            ]
            cells += [f"{each:.2f}" for each in (*others, ratio(samples, "gradlab", "NumPy"))]
            print("|", " | ".join(map(str, [title, *cells])), "|", flush=True)


def _recording_a_chain(shape):
    f, inputs = chain_with(gl.tanh), chain_inputs(shape)
    return lambda: gl.record(f, *inputs), lambda: gl.grads(f)(inputs)


def _recording_and_naming():
    recorded, plain = _recording_a_chain((4,))
    return lambda: recorded().gradients, plain


def _recording_training():
    """As `gradlab step` runs a script: one recorder, listening to pass after pass."""
    step = mlp.with_gradlab(mlp.Problem((2, 16, 16, 1), 32, adam=False))

    def plain():
        for _ in range(50):
            step()

    def recorded():
        with Recorder(Locator(sys._getframe()), Limits()).listening():
            plain()

    return recorded, plain


def _importing():
    # An install compiles the modules, as it has NumPy's. A checkout may not have done so.
    compileall.compile_dir(gl.__path__[0], quiet=1)
    commands = ([sys.executable, "-c", f"import {name}"] for name in ("gradlab", "numpy"))
    return [partial(subprocess.run, command, check=True) for command in commands]


OVERHEADS = {
    "Recording the chain of shape (4,), over not": (partial(_recording_a_chain, (4,)), 1.4),
    "Recording the chain of scalars, over not": (partial(_recording_a_chain, ()), 1.4),
    "Recording SGD steps of the small MLP, over not": (_recording_training, 1.4),
    "Recording the first chain and then naming every value": (_recording_and_naming, ""),
    "A process that imports gradlab, over one that imports NumPy": (_importing, 1.4),
}


def print_overheads(rounds, only):
    print("\n| Overhead | Ratio | Goal |\n|---|---|---|")
    for title, (make, goal) in OVERHEADS.items():
        if only.lower() in title.lower():
            samples = interleaved(dict(zip(("with", "without"), make(), strict=True)), rounds)
            print(f"| {title} | **{ratio(samples, 'with', 'without'):.2f}** | {goal} |", flush=True)
