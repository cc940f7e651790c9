"""Where the chain's time goes: each stage is run with all those before it."""

import numpy as np

import gradlab as gl
from benchmarks.small_ops import chain, chain_inputs, chain_with
from benchmarks.timing import interleaved, ratio
from gradlab.engine.filtering import filter_tape


def _stages(shape):
    arrays, f, whole = chain_inputs(shape), chain_with(gl.tanh), chain(shape)
    xs = [gl.tensor(array) for array in arrays]

    def on_a_tape():
        with gl.Tape() as tape:
            return tape, f(*xs)

    def filtered():
        tape, y = on_a_tape()
        return filter_tape(tape.nodes, xs, [y])

    return {
        "Forward, in NumPy": lambda: chain_with(np.tanh)(*arrays),
        "On Tensors": lambda: f(*xs),
        "With a tape": on_a_tape,
        "And its filter": filtered,
        "And the backward pass": whole["gradlab"],
        "PyTorch": whole["PyTorch"],
    }


def print_stages(rounds):
    columns = [interleaved(_stages(shape), rounds) for shape in ((4,), ())]
    print("\n| The chain, stage by stage | Shape (4,) | Scalars |\n|---|---|---|")
    for stage in list(columns[0])[:-1]:
        cells = (f"{ratio(samples, stage, 'PyTorch'):.2f}" for samples in columns)
        print("|", " | ".join([stage, *cells]), "|", flush=True)
