"""Workloads in which the cost of each op matters, and the arithmetic does not."""

import autograd
import autograd.numpy as anp
import numpy as np
import torch

import gradlab as gl

CHAIN_STEPS, READS, READ_FROM = 1000, 2000, 100_000


def chain_with(tanh):
    def chain(x, w, b):
        for _ in range(CHAIN_STEPS):
            x = tanh(x * w + b)
        return x

    return chain


def chain_inputs(shape):
    return [np.full(shape, value, np.float32)[()] for value in (0.5, 0.9, 0.1)]


def chain(shape):
    inputs = chain_inputs(shape)
    with_gradlab = gl.grads(chain_with(gl.tanh))
    in_autograd = chain_with(anp.tanh)
    with_autograd = autograd.grad(lambda *xs: anp.sum(in_autograd(*xs)), (0, 1, 2))

    def with_torch():
        leaves = [torch.tensor(array, requires_grad=True) for array in inputs]
        y = chain_with(torch.tanh)(*leaves)
        return torch.autograd.grad(y, leaves, torch.ones_like(y))[1:]

    def by_hand():
        x, w, b = inputs
        xs = [x]
        for _ in range(CHAIN_STEPS):
            xs.append(np.tanh(xs[-1] * w + b))
        dx, dw, db = np.ones_like(x), 0, 0
        for before, after in zip(xs[-2::-1], xs[:0:-1], strict=True):
            dz = dx * (1 - after * after)
            dx, dw, db = dz * w, dw + dz * before, db + dz
        return dw, db

    return {
        "gradlab": lambda: with_gradlab(inputs)[1:],
        "PyTorch": with_torch,
        "autograd": lambda: with_autograd(*inputs)[1:],
        "NumPy": by_hand,
    }


def reads():
    rng = np.random.default_rng(0)
    values, places = rng.random(READ_FROM, np.float32), rng.integers(0, READ_FROM, READS).tolist()

    def total(x):
        result = x[places[0]]
        for place in places[1:]:
            result = result + x[place]
        return result

    def with_torch():
        x = torch.tensor(values, requires_grad=True)
        return torch.autograd.grad(total(x), x)

    def by_hand():
        total(values)
        gradient = np.zeros_like(values)
        for place in places:
            gradient[place] += 1
        return gradient

    return {
        "gradlab": lambda: gl.grad(total)(values),
        "PyTorch": with_torch,
        "autograd": lambda: autograd.grad(total)(values),
        "NumPy": by_hand,
    }
