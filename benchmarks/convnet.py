"""An SGD step of two 3 by 3 convolutions, each with relu and pooling, and a dense layer."""

import itertools

import autograd
import autograd.numpy as anp
import numpy as np
import torch

import gradlab as gl
from benchmarks.mlp import RATE, cross_entropy, cross_entropy_by_hand, numpy_step, torch_step

BATCH, CLASSES = 64, 10
OFFSETS = list(itertools.product(range(3), repeat=2))


def with_gradlab(weights, images, labels):
    layers = []
    for channels in ((1, 8), (8, 16)):
        layers += [gl.nn.Conv2D(*channels, 3, padding="same"), gl.relu, lambda x: gl.max_pool(x, 2)]
    model = gl.nn.Sequential(*layers, gl.nn.Flatten(), gl.nn.Dense(*weights[4].shape))
    for variable, weight in zip(model.variables(), weights, strict=True):
        variable.assign(weight)
    optimizer, x, y = gl.optim.SGD(RATE), gl.tensor(images), gl.tensor(labels)
    return lambda: optimizer.minimize(lambda: gl.nn.cross_entropy(model(x), y))


def with_torch(weights, images, labels):
    """In PyTorch's own default layout, with the channels before the rows."""
    nn, layers, side = torch.nn, [], images.shape[1] // 4
    for channels in ((1, 8), (8, 16)):
        layers += [nn.Conv2d(*channels, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(*weights[4].shape))
    dense = weights[4].reshape(side, side, 16, CLASSES).transpose(3, 2, 0, 1).reshape(CLASSES, -1)
    turned = [
        w.transpose(3, 2, 0, 1) if w.ndim == 4 else w for w in (*weights[:4], dense, weights[5])
    ]
    for parameter, weight in zip(model.parameters(), turned, strict=True):
        parameter.data = torch.tensor(weight.copy())
    x = torch.tensor(images[..., 0]).reshape(BATCH, 1, *images.shape[1:3])
    return torch_step(model, nn.functional.cross_entropy, x, torch.tensor(labels), adam=False)


def _columns(numpy, x):
    batch, side = x.shape[:2]
    padded = numpy.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)), "constant")
    shifted = [padded[:, row : row + side, column : column + side] for row, column in OFFSETS]
    return numpy.reshape(numpy.concatenate(shifted, axis=3), (batch * side * side, -1))


def _stage(numpy, x, kernel, bias):
    """One convolution by a matrix product, its relu in 2 by 2 blocks, and the pooled result."""
    columns, half = _columns(numpy, x), x.shape[1] // 2
    z = columns @ numpy.reshape(kernel, (-1, len(bias))) + bias
    blocks = numpy.reshape(numpy.maximum(z, 0), (BATCH, half, 2, half, 2, len(bias)))
    return columns, blocks, numpy.max(blocks, axis=(2, 4))


def with_autograd(weights, images, labels):
    def loss(weights):
        pooled = _stage(anp, _stage(anp, images, *weights[:2])[2], *weights[2:4])[2]
        logits = anp.reshape(pooled, (BATCH, -1)) @ weights[4] + weights[5]
        return cross_entropy(anp, logits, labels)[0]

    return numpy_step(weights, autograd.value_and_grad(loss), adam=False)


def by_hand(weights, images, labels):
    def back_through(stage, kernel, upstream):
        columns, blocks, pooled = stage
        wins = (blocks == pooled[:, :, None, :, None]) & (blocks > 0)
        dz = (wins * upstream[:, :, None, :, None]).reshape(len(columns), -1)
        return dz, [(columns.T @ dz).reshape(kernel.shape), dz.sum(axis=0)]

    def value_and_gradients(weights):
        first = _stage(np, images, *weights[:2])
        second = _stage(np, first[2], *weights[2:4])
        features, side = second[2].reshape(BATCH, -1), first[2].shape[1]
        value, upstream = cross_entropy_by_hand(features @ weights[4] + weights[5], labels)
        dz, later = back_through(
            second, weights[2], (upstream @ weights[4].T).reshape(second[2].shape)
        )
        shares = (dz @ weights[2].reshape(-1, 16).T).reshape(BATCH, side, side, 9, 8)
        padded = np.zeros((BATCH, side + 2, side + 2, 8), np.float32)
        for at, (row, column) in enumerate(OFFSETS):
            padded[:, row : row + side, column : column + side] += shares[:, :, :, at]
        _, earlier = back_through(first, weights[0], padded[:, 1:-1, 1:-1])
        return value, [*earlier, *later, features.T @ upstream, upstream.sum(axis=0)]

    return numpy_step(weights, value_and_gradients, adam=False)


def convnet(side):
    rng = np.random.default_rng(0)
    shapes = [(3, 3, 1, 8), (8,), (3, 3, 8, 16), (16,), (side * side, CLASSES), (CLASSES,)]
    weights = [0.1 * rng.standard_normal(shape, np.float32) for shape in shapes]
    images = rng.standard_normal((BATCH, side, side, 1), np.float32)
    labels = rng.integers(0, CLASSES, BATCH)
    makers = {
        "gradlab": with_gradlab,
        "PyTorch": with_torch,
        "autograd": with_autograd,
        "NumPy": by_hand,
    }
    return {name: make(weights, images, labels) for name, make in makers.items()}
