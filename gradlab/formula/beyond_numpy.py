"""The functions that formulas call and NumPy lacks. Generated code carries those that it uses."""

from typing import Any

import numpy as np


def sigmoid(x: Any) -> Any:
    """1 / (1 + exp(-x)), arranged so that neither exponential can overflow."""
    return np.exp(np.minimum(x, 0)) / (1 + np.exp(-abs(x)))


def log_softmax(x: Any, axis: Any = -1) -> Any:
    shifted = x - np.asarray(x).max(axis, keepdims=True, initial=-np.inf)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def softmax(x: Any, axis: Any = -1) -> Any:
    return np.exp(log_softmax(x, axis))


def softmax_back(upstream: Any, chances: Any) -> Any:
    return chances * (upstream - np.sum(upstream * chances, -1, keepdims=True))


def attention_weights(query: Any, key: Any, scale: float, is_causal: bool, mask: Any = True) -> Any:
    """The softmax of each query's scores for the keys, and 0 where it may see none of them."""
    is_added = np.asarray(mask).dtype != bool
    scores = query @ key.mT * scale + (mask if is_added else np.where(mask, 0, -np.inf))
    if is_causal:
        scores = np.where(np.tri(*scores.shape[-2:]), scores, -np.inf)
    return np.where(scores == -np.inf, 0, softmax(scores))


def normal_pdf(x: Any) -> Any:
    return np.exp(-x * x / 2) / np.sqrt(2 * np.pi)


def normal_cdf(x: Any) -> Any:
    """NumPy has no erf, so the tail beyond x is integrated, by Gauss's rule."""
    nodes = zip(*np.polynomial.legendre.leggauss(40), strict=True)
    tail = sum(5 * weight * normal_pdf(abs(x) + 5 * (1 + node)) for node, weight in nodes)
    return np.where(x > 0, 1 - tail, tail)


def normalised(x: Any, axis: Any, eps: float) -> Any:
    return (x - np.mean(x, axis, keepdims=True)) / np.sqrt(np.var(x, axis, keepdims=True) + eps)


def normalised_back(upstream: Any, x: Any, axis: Any, eps: float) -> Any:
    """Upstream, less its mean and its part along the normalised x, over the spread of x."""
    normal = normalised(x, axis, eps)
    along = normal * np.mean(upstream * normal, axis, keepdims=True)
    spread = np.sqrt(np.var(x, axis, keepdims=True) + eps)
    return (upstream - np.mean(upstream, axis, keepdims=True) - along) / spread


def by_channel(vector: Any, x: Any) -> Any:
    """The vector in a shape that broadcasts along axis 1 of x."""
    return np.expand_dims(vector, beside_channels(x))


def beside_channels(x: Any) -> Any:
    return (0, *range(2, x.ndim))


def rows(x: Any) -> Any:
    """Every row of every matrix in a batch, as one matrix."""
    return x.reshape(np.prod(x.shape[:-1], dtype=int), x.shape[-1])


def broadcast_size(*arrays: Any) -> int:
    return np.broadcast(*arrays).size


def indicator(mask: Any) -> Any:
    """1 where the mask is true and 0 elsewhere, so that it can be added and negated."""
    return np.where(mask, 1.0, 0.0)


def whole(x: Any) -> Any:
    return np.asarray(x).astype(int)


def one_hot(labels: Any, classes: int) -> Any:
    return np.asarray(labels)[..., None] == np.arange(classes)


def div_no_nan(left: Any, right: Any) -> Any:
    return np.where(right == 0, 0, left / np.where(right == 0, 1, right))


def product_of_others(x: Any, axis: Any) -> Any:
    is_zero = x == 0
    nonzero = np.where(is_zero, 1, x)
    other_zeros = np.sum(is_zero, axis, keepdims=True) - is_zero
    return np.where(other_zeros, 0, np.prod(nonzero, axis, keepdims=True) / nonzero)


def places(shape: Any) -> Any:
    """Each cell's number. An op that moves cells, run on these, tells where each came from."""
    return np.arange(np.prod(shape, dtype=int)).reshape(shape)


def scatter(values: Any, where: Any, shape: Any) -> Any:
    """Zeros of this shape, with each value added at its place. The place -1 is nowhere."""
    totals = np.zeros(np.prod(shape, dtype=int) + 1, np.result_type(values, 1.0))
    np.add.at(totals, where, values)
    return totals[:-1].reshape(shape)


def added_at(values: Any, key: Any, shape: Any) -> Any:
    """Zeros of this shape, with the values added at the key. A cell that comes twice gets both."""
    totals = np.zeros(shape)
    np.add.at(totals, key, values)
    return totals


def overwrite(x: Any, where: Any, values: Any) -> Any:
    """A copy of x with each value at its place. Of two values for one place, the last stays."""
    cells = np.array(x)
    spread = np.empty(np.shape(where), cells.dtype)
    spread[...] = values
    np.put(cells, where, spread)
    return cells


def windows_of(x: Any, size: Any, stride: Any, padding: Any, outside: float = 0) -> Any:
    """Every window of the images, as (window row, window column, channels, down, across, batch)."""
    padded = np.pad(x, ((0, 0), *padding, (0, 0)), constant_values=outside)
    windows = np.lib.stride_tricks.sliding_window_view(padded, size, axis=(1, 2))
    return windows[:, :: stride[0], :: stride[1]].transpose(4, 5, 3, 1, 2, 0)


def overlay(windows: Any, shape: Any, size: Any, stride: Any, padding: Any) -> Any:
    """Images of this shape, with each window added where it lay."""
    return scatter(windows, windows_of(places(shape), size, stride, padding, outside=-1), shape)


def first_largest(windows: Any) -> Any:
    """Whether each cell is the first of its window's largest, in reading order."""
    cells = places((*windows.shape[:2], 1, 1, 1, 1))
    return cells == np.argmax(windows.reshape(cells.size, *windows.shape[2:]), 0)


def einsum_back(subscripts: str, operands: Any, position: int, upstream: Any) -> Any:
    """The einsum of upstream with the other operands, onto the axes of the one at `position`."""
    inputs, output = subscripts.split("->")
    own = inputs.split(",")[position]
    letters = "".join(dict.fromkeys(own))
    factors = list(operands)
    factors[position] = np.ones_like(operands[position])
    total = np.einsum(f"{inputs},{output}->{letters}", *factors, upstream)
    # A letter that comes twice read only a diagonal, so the share is 0 off it.
    shape = [total.shape[letters.index(letter)] for letter in own]
    return scatter(total, np.einsum(f"{own}->{letters}", places(shape)), shape)


def cumprod_back(x: Any, upstream: Any, axis: int) -> Any:
    """For each cell, upstream times the running products with a 1 in its place, from there on."""
    x, upstream = np.moveaxis(x, axis, 0), np.moveaxis(upstream, axis, 0)
    share = np.zeros_like(upstream)
    for at in range(len(x)):
        others = np.concatenate([x[:at], np.ones_like(x[:1]), x[at + 1 :]])
        share[at] = np.sum((upstream * np.cumprod(others, 0))[at:], 0)
    return np.moveaxis(share, 0, axis)


def convolve_back(upstream: Any, own: Any, other: Any) -> Any:
    """The middle of upstream's correlation with the other operand, as long as this one."""
    full = np.correlate(upstream, other, "full")
    start = (len(full) - len(own)) // 2
    return full[start : start + len(own)]


def sinc_derivative(x: Any, order: int) -> Any:
    """By a recurrence, and near 0, where that would cancel, by the Taylor series."""
    scale = np.pi**order  # First, so that an absurd order in a file fails before the loops.
    angle = np.pi * x
    is_near = abs(angle) < 1 + order / 2
    near, far = np.where(is_near, angle, 0), np.where(is_near, 1, angle)
    waves = [np.sin(far), np.cos(far), -np.sin(far), -np.cos(far)]
    recurrence = series = 0 * near
    for n in range(order + 1):
        recurrence = (waves[n % 4] - n * recurrence) / far
    for n in reversed(range(20 + 2 * order)):
        series = (1, 0, -1, 0)[(n + order) % 4] / (n + order + 1) + series * near / (n + 1)
    return scale * np.where(is_near, series, recurrence)


def cofactors(x: Any) -> Any:
    """For each cell, the determinant without its row and column, signed as on a chessboard."""
    table = np.zeros_like(x)
    for i, j in np.ndindex(x.shape[-2:]):
        table[..., i, j] = (-1) ** (i + j) * np.linalg.det(np.delete(np.delete(x, i, -2), j, -1))
    return table


def cofactors_back(x: Any, upstream: Any) -> Any:
    """The cofactors of x with each other row in turn taken from upstream, summed."""
    masks = np.eye(x.shape[-1], dtype=bool)[:, :, None]
    return sum(np.where(row, 0, cofactors(np.where(row, upstream, x))) for row in masks)


def lower_half(x: Any) -> Any:
    return (np.tril(x) + np.tril(x, -1)) / 2


def folded(share: Any) -> Any:
    """The share of a lower triangle, from that of the symmetric matrix that it stands for."""
    return lower_half(share + share.mT)


def over_gaps(table: Any, values: Any) -> Any:
    """table[i, j] / (values[j] - values[i]), and 0 on the diagonal."""
    return div_no_nan(table, values[..., None, :] - values[..., :, None])


def eigenvalues_back(x: Any, upstream: Any) -> Any:
    _, vectors = np.linalg.eigh(x)
    return (vectors * upstream[..., None, :]) @ vectors.mT


def eigenvectors_back(x: Any, vectors: Any, upstream: Any) -> Any:
    values = np.linalg.eigvalsh(x)
    return vectors @ over_gaps(vectors.mT @ upstream, values) @ vectors.mT


def singular_values_back(x: Any, upstream: Any) -> Any:
    u, _, vh = np.linalg.svd(x, full_matrices=False)
    return (u * upstream[..., None, :]) @ vh


def singular_vectors_back(x: Any, u: Any, upstream: Any) -> Any:
    """The columns of u are eigenvectors of x @ x.T, and any that it lacks have the eigenvalue 0."""
    count = min(x.shape[-2:])
    squares = np.sum((u.mT @ x) ** 2, -1) * (np.arange(u.shape[-1]) < count)
    along = u.mT @ upstream
    outside = div_no_nan(upstream - u @ along, squares[..., None, :])
    share = (u @ over_gaps(along, squares) + outside) @ u.mT
    return (share + share.mT) @ x
