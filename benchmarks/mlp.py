"""A whole training step of a multilayer perceptron, from the same first weights in each library."""

import itertools

import numpy as np
import torch

import gradlab as gl

RATE = 0.001


class Problem:
    """With one output it is a tanh regression under SGD; with more, a relu classifier."""

    def __init__(self, sizes, batch, *, adam):
        rng = np.random.default_rng(0)
        self.sizes, self.adam, self.classifies = sizes, adam, sizes[-1] > 1
        self.x = rng.standard_normal((batch, sizes[0]), np.float32)
        labels = rng.integers(0, sizes[-1], batch)
        self.y = labels if self.classifies else rng.standard_normal((batch, 1), np.float32)
        self.weights = []
        for inputs, outputs in itertools.pairwise(sizes):
            weight = rng.standard_normal((inputs, outputs), np.float32) / inputs**0.5
            self.weights += [weight, np.zeros(outputs, np.float32)]


def with_gradlab(problem):
    layers = []
    for sizes in itertools.pairwise(problem.sizes):
        layers += [gl.nn.Dense(*sizes), gl.relu if problem.classifies else gl.tanh]
    model = gl.nn.Sequential(*layers[:-1])
    for variable, weight in zip(model.variables(), problem.weights, strict=True):
        variable.assign(weight)
    optimizer = gl.optim.Adam(RATE) if problem.adam else gl.optim.SGD(RATE)
    loss = gl.nn.cross_entropy if problem.classifies else gl.nn.mse
    x, y = gl.tensor(problem.x), gl.tensor(problem.y)
    return lambda: optimizer.minimize(lambda: loss(model(x), y))


def with_torch(problem, device="cpu"):
    nn, layers = torch.nn, []
    for sizes in itertools.pairwise(problem.sizes):
        layers += [nn.Linear(*sizes), nn.ReLU() if problem.classifies else nn.Tanh()]
    model = nn.Sequential(*layers[:-1])
    for parameter, weight in zip(model.parameters(), problem.weights, strict=True):
        parameter.data = torch.tensor(weight.T.copy())
    loss = nn.functional.cross_entropy if problem.classifies else nn.functional.mse_loss
    x, y = torch.tensor(problem.x, device=device), torch.tensor(problem.y, device=device)
    return torch_step(model.to(device), loss, x, y, adam=problem.adam)


def torch_step(model, loss, x, y, *, adam):
    optimizer = (torch.optim.Adam if adam else torch.optim.SGD)(model.parameters(), RATE)

    def step():
        optimizer.zero_grad()
        value = loss(model(x), y)
        value.backward()
        optimizer.step()
        return value.detach()

    return step


def numpy_step(weights, value_and_gradients, *, adam):
    """The usual in-place updates, around anything that gives a loss and its gradients."""
    weights, steps = [weight.copy() for weight in weights], itertools.count(1)
    means, squares = ([np.zeros_like(weight) for weight in weights] for _ in range(2))

    def step():
        (value, gradients), count = value_and_gradients(weights), next(steps)
        for weight, gradient, mean, square in zip(weights, gradients, means, squares, strict=True):
            if not adam:
                weight -= RATE * gradient
                continue
            mean *= 0.9
            mean += 0.1 * gradient
            square *= 0.999
            square += 0.001 * gradient * gradient
            weight -= RATE / (1 - 0.9**count) * mean / (np.sqrt(square / (1 - 0.999**count)) + 1e-8)
        return value

    return step


def cross_entropy(numpy, logits, labels):
    """The loss, and the chance of each class, in NumPy or in autograd's NumPy."""
    shifted = logits - numpy.max(logits, axis=1, keepdims=True)
    log_chances = shifted - numpy.log(numpy.sum(numpy.exp(shifted), axis=1, keepdims=True))
    return -numpy.mean(log_chances[np.arange(len(labels)), labels]), log_chances


def cross_entropy_by_hand(logits, labels):
    value, log_chances = cross_entropy(np, logits, labels)
    gradient = np.exp(log_chances)
    gradient[np.arange(len(labels)), labels] -= 1
    return value, gradient / len(labels)


def _activations(numpy, problem, weights):
    outputs = [problem.x]
    for at in range(0, len(weights), 2):
        z = outputs[-1] @ weights[at] + weights[at + 1]
        if at + 2 < len(weights):
            z = numpy.maximum(z, 0) if problem.classifies else numpy.tanh(z)
        outputs.append(z)
    return outputs


def with_autograd(problem):
    import autograd  # The GPU's table has no need of it.
    import autograd.numpy as anp

    def loss(weights):
        output = _activations(anp, problem, weights)[-1]
        if problem.classifies:
            return cross_entropy(anp, output, problem.y)[0]
        return anp.mean((output - problem.y) ** 2)

    return numpy_step(problem.weights, autograd.value_and_grad(loss), adam=problem.adam)


def gradients_by_hand(problem):
    def value_and_gradients(weights):
        *inputs, output = _activations(np, problem, weights)
        if problem.classifies:
            value, upstream = cross_entropy_by_hand(output, problem.y)
        else:
            error = output - problem.y
            value, upstream = np.mean(error * error), error * (2 / error.size)
        gradients = []
        for layer, h in reversed(list(enumerate(inputs))):
            gradients[:0] = [h.T @ upstream, upstream.sum(axis=0)]
            if layer:
                local = h > 0 if problem.classifies else 1 - h * h
                upstream = (upstream @ weights[2 * layer].T) * local
        return value, gradients

    return value_and_gradients


def by_hand(problem):
    return numpy_step(problem.weights, gradients_by_hand(problem), adam=problem.adam)


def mlp(sizes, batch, *, adam):
    problem = Problem(sizes, batch, adam=adam)
    makers = {
        "gradlab": with_gradlab,
        "PyTorch": with_torch,
        "autograd": with_autograd,
        "NumPy": by_hand,
    }
    return {name: make(problem) for name, make in makers.items()}
