"""gl.compile beside the eager engines, hand-written NumPy and jitted JAX."""

import os
import statistics
import time
from functools import partial

import numpy as np
import torch

import gradlab as gl
from benchmarks import mlp
from benchmarks.small_ops import CHAIN_STEPS, chain, chain_inputs, chain_with
from benchmarks.timing import interleaved, ratio

COMPILED = "gl.compile"
COLUMNS = (COMPILED, "gradlab", "NumPy", "JAX")
SHORT_CHAIN = 100


def _jax():
    """On one thread of the CPU, as the others are. It reads these when it is first imported."""
    os.environ["JAX_PLATFORMS"] = "cpu"
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
    import jax

    return jax


def _jitted(loss, arrays, wanted):
    """Its inputs are already JAX's own arrays, and a call waits for its results."""
    jax = _jax()
    inputs = [*map(jax.device_put, arrays)]
    function = jax.jit(jax.value_and_grad(loss, range(len(inputs))))
    return lambda: wanted(*jax.block_until_ready(function(*inputs)))


def _chain(shape):
    """JAX is given the loop as a scan. It would take minutes to compile Python's own loop."""
    jax = _jax()
    tanh = jax.numpy.tanh
    inputs = chain_inputs(shape)
    fast = gl.compile(chain_with(gl.tanh))

    def scanned(x, w, b):
        return jax.lax.scan(lambda x, _: (tanh(x * w + b), None), x, length=CHAIN_STEPS)[0].sum()

    def of_w_and_b(_, gradients):
        return gradients[1:]

    return {
        COMPILED: lambda: fast(inputs).grads[1:],
        **{name: run for name, run in chain(shape).items() if name != "autograd"},
        "JAX": _jitted(scanned, inputs, of_w_and_b),
    }


def _short_loop():
    """For the time to compile a loop as it is written, which both unroll."""
    inputs = chain_inputs((4,))

    def loop(tanh, x, w, b):
        for _ in range(SHORT_CHAIN):
            x = tanh(x * w + b)
        return x.sum()

    fast = gl.compile(partial(loop, gl.tanh))
    return {
        COMPILED: lambda: fast(inputs),
        "JAX": _jitted(partial(loop, _jax().numpy.tanh), inputs, _flat),
    }


def _network(x, weights, activation):
    for at in range(0, len(weights) - 2, 2):
        x = activation(x @ weights[at] + weights[at + 1])
    return x @ weights[-2] + weights[-1]


def _flat(value, gradients):
    return [value, *gradients]


def _mlp(sizes, batch):
    """The loss and its gradient for each weight, with no update."""
    problem = mlp.Problem(sizes, batch, adam=False)
    jax = _jax()
    x, y = gl.tensor(problem.x), gl.tensor(problem.y)
    weights = [*map(gl.tensor, problem.weights)]
    activation = gl.relu if problem.classifies else gl.tanh
    cost = gl.nn.cross_entropy if problem.classifies else gl.nn.mse

    def loss(*weights):
        return cost(_network(x, weights, activation), y)

    leaves = [torch.tensor(weight, requires_grad=True) for weight in problem.weights]
    torch_x, torch_y = torch.tensor(problem.x), torch.tensor(problem.y)
    functional = torch.nn.functional

    def with_torch():
        output = _network(torch_x, leaves, torch.relu if problem.classifies else torch.tanh)
        value = (functional.cross_entropy if problem.classifies else functional.mse_loss)(
            output, torch_y
        )
        return _flat(value, torch.autograd.grad(value, leaves))

    def in_jax(*weights):
        output = _network(problem.x, weights, jax.nn.relu if problem.classifies else jax.numpy.tanh)
        if problem.classifies:
            return -jax.nn.log_softmax(output)[np.arange(batch), problem.y].mean()
        return ((output - problem.y) ** 2).mean()

    by_hand = mlp.gradients_by_hand(problem)
    fast, eager = gl.compile(loss), gl.value_and_grads(loss)
    return {
        COMPILED: lambda: _flat(*fast(weights)),
        "gradlab": lambda: _flat(*eager(weights)),
        "PyTorch": with_torch,
        "NumPy": lambda: _flat(*by_hand(problem.weights)),
        "JAX": _jitted(in_jax, problem.weights, _flat),
    }


WORKLOADS = {
    "1,000 steps of `tanh(x*w + b)`, shape (4,); JAX scans": partial(_chain, (4,)),
    "The same on scalars": partial(_chain, ()),
    "Gradient of the MLP 2-16-16-1, batch 32": partial(_mlp, (2, 16, 16, 1), 32),
    "Gradient of the MLP 2-16-16-10, batch 32": partial(_mlp, (2, 16, 16, 10), 32),
    "Gradient of the MLP 784-256-10, batch 128": partial(_mlp, (784, 256, 10), 128),
}


def _first_calls(runs):
    cells = []
    for name in (COMPILED, "JAX"):
        start = time.perf_counter()
        runs[name]()
        cells.append(f"{time.perf_counter() - start:.3f} s")
    return cells


def _require_agreement(runs):
    """A cell of a gradient may be all but 0, so a difference counts against the largest cell."""
    expected = [np.array(part.tolist()) for part in runs["PyTorch"]()]
    for name, run in runs.items():
        for own, true in zip(run(), expected, strict=True):
            slack = 1e-4 * abs(true).max()
            np.testing.assert_allclose(own.tolist(), true, atol=slack, err_msg=name)


def _row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_compiled(rounds):
    # Neither is charged for loading itself.
    gl.compile(gl.tanh)([0.0])
    _jitted(_jax().numpy.tanh, [np.float32(0)], lambda *_: None)()
    first_calls = {}
    print()
    _row("Compiled", "PyTorch", *COLUMNS, f"{COMPILED} ÷ NumPy")
    _row(*["---"] * (len(COLUMNS) + 3))
    for title, make in WORKLOADS.items():
        runs = make()
        first_calls[title] = _first_calls(runs)
        _require_agreement(runs)
        samples = interleaved(runs, rounds)
        cells = [f"{ratio(samples, x, 'PyTorch'):.3f}" for x in COLUMNS]
        milliseconds = f"{statistics.median(samples['PyTorch']) * 1000:.2f} ms"
        _row(title, milliseconds, *cells, f"**{ratio(samples, COMPILED, 'NumPy'):.2f}**")
    first_calls[f"{SHORT_CHAIN} steps, with no scan for JAX"] = _first_calls(_short_loop())
    print()
    _row("First call, which compiles", COMPILED, "JAX")
    _row(*["---"] * 3)
    for title, cells in first_calls.items():
        _row(title, *cells)
