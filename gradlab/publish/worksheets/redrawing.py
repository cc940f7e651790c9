"""Other numbers for one input, that look like the instructor's own."""

from enum import IntEnum

import numpy as np

from gradlab.arrays import Array
from gradlab.course.input_roles import Role, axes_that_add_to_one

_LEAST_TOP = 5  # In steps. Inputs of 2 and 3 still leave a choice.
_MOST_DECIMALS = 12


class Freedom(IntEnum):
    """How far from the instructor's numbers a draw may go. Each allows what those before it do."""

    ALIKE = 0  # Zeros and signs stay, and a tensor's count of ones.
    ANY_SIGN = 1
    LARGER = 2
    HALVES = 3
    TENTHS = 4


def redrawn(data: Array, role: Role, freedom: Freedom, rng: np.random.Generator) -> Array:
    if role is Role.DISTRIBUTION:
        return _distribution(data, freedom, rng)
    if role is Role.CHANCE:
        parts = 100 if freedom >= Freedom.TENTHS else 20 if freedom >= Freedom.HALVES else 10
        return np.where(data % 1, rng.integers(1, parts, data.shape) / parts, data)
    drawn = _numbers(data, freedom, rng)
    if data.ndim == 1:
        return rng.permutation(drawn)
    return _as_structured(drawn, data, rng) if data.ndim else drawn


def is_symmetric(data: Array) -> bool:
    return data.ndim == 2 and data.size > 1 and np.array_equal(data, data.T)


def _as_structured(drawn: Array, data: Array, rng: np.random.Generator) -> Array:
    """Shuffled, but a matrix keeps its zeros, its symmetry, and a column of ones for a bias."""
    if is_symmetric(data):
        return np.triu(drawn) + np.triu(drawn, 1).T
    is_bias = (data == 1).all(axis=0) & (len(data) > 1)
    moves = (data != 0) & np.isfinite(data) & ~is_bias
    shuffled = data.copy()
    shuffled[moves] = rng.permutation(drawn[moves])
    return shuffled


def _numbers(data: Array, freedom: Freedom, rng: np.random.Generator) -> Array:
    """In a tensor the zeros always stay, since they may be its structure, and so does infinity."""
    sizes = abs(np.nan_to_num(data, posinf=0, neginf=0))
    step = _step_of(sizes)
    top = max(sizes.max() * 1.5, _LEAST_TOP * step) * (2 if freedom >= Freedom.LARGER else 1)
    if freedom >= Freedom.HALVES and step > 1:  # Nothing as large as the instructor's would do.
        step, top = 1, 2 * _LEAST_TOP
    step /= 10 if freedom >= Freedom.TENTHS else 2 if freedom >= Freedom.HALVES else 1
    drawn = np.round(rng.integers(1, int(top / step) + 1, data.shape) * step, _MOST_DECIMALS)
    if freedom is Freedom.ALIKE:
        stays = np.isin(sizes, (0, 1) if data.ndim else 0)
        return np.where(stays, data, np.sign(data) * drawn)
    signed = drawn * rng.choice((-1, 1), data.shape)
    return np.where(sizes == 0, data, signed) if data.ndim else np.asarray(signed)


def _step_of(sizes: Array) -> float:
    """The place of the last digit that was written, but no finer than the largest's second."""
    if not sizes.any():
        return 1
    first = int(np.floor(np.log10(sizes.max())))
    is_round = first < 1 and np.allclose(sizes, np.round(sizes, -first))
    return 10.0 ** (first if is_round else first - 1)


def _distribution(data: Array, freedom: Freedom, rng: np.random.Generator) -> Array:
    """Tenths, or twentieths, that add up to 1 along the same axis, and are 0 in the same cells."""
    axis = axes_that_add_to_one(data)[0]

    def dealt(row: Array) -> Array:
        used = row > 0
        parts = max(20 if freedom >= Freedom.HALVES else 10, 10 * int(np.ceil(used.sum() / 5)))
        weights = np.zeros(row.shape)
        weights[used] = rng.dirichlet(np.ones(used.sum()))
        return (used + rng.multinomial(parts - used.sum(), weights)) / parts

    if axis is None:
        return dealt(data.ravel()).reshape(data.shape)
    return np.apply_along_axis(dealt, axis, data)
