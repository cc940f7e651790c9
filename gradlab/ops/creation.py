"""Making tensors from values, or from nothing."""

import math

import numpy as np
from numpy.typing import DTypeLike

from gradlab.engine.context import reserve
from gradlab.engine.define import public, unary
from gradlab.engine.dtypes import ANYTHING, Array, as_dtype, to_array
from gradlab.engine.errors import ShapeError
from gradlab.engine.shapes import ShapeLike, as_shape
from gradlab.engine.tensor import Tensor, TensorLike, wrap
from gradlab.ops.elementwise import cast, clone


@public()
def tensor(
    values: TensorLike,
    shape: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    *,
    name: str | None = None,
) -> Tensor:
    """A tensor with a copy of these values. Python numbers become float32, even whole ones.

    Flat values can be given a `shape`. From a Tensor, it is a `clone`: the gradient flows back.
    """
    if isinstance(values, Tensor):
        made = clone(values if dtype is None else cast(values, dtype))
    else:
        made = wrap(to_array(values, None if dtype is None else as_dtype(dtype)))
    shape = made.shape if shape is None else as_shape(shape)
    if shape != made.shape:
        if made.ndim > 1 or math.prod(shape) != made.size:
            raise ShapeError(f"Values of the shape {made.shape} do not fill the shape {shape}.")
        made = (
            made.reshape(shape) if isinstance(values, Tensor) else wrap(made._data.reshape(shape))
        )
    made.name = name
    return made


@public()
def scalar(value: TensorLike, dtype: DTypeLike | None = None) -> Tensor:
    """A tensor with no axes, that holds one value."""
    return _of_rank(0, value, None, dtype)


def _of_rank(
    rank: int, values: TensorLike, shape: ShapeLike | None, dtype: DTypeLike | None
) -> Tensor:
    made = tensor(values, shape, dtype)
    if made.ndim != rank:
        name = f"tensor{rank}d" if rank else "scalar"
        advice = " Flat values need a shape." if rank > made.ndim == 1 and shape is None else ""
        raise ShapeError(f"{name} makes {rank} axes, and got the shape {made.shape}.{advice}")
    return made


def _filled(shape: ShapeLike, cell: Array) -> Tensor:
    reserve(shape := as_shape(shape))
    return wrap(np.full(shape, cell)[()])


@public()
def zeros(shape: ShapeLike, dtype: DTypeLike = "float32") -> Tensor:
    """A tensor of zeros."""
    return _filled(shape, np.zeros((), as_dtype(dtype)))


@public()
def ones(shape: ShapeLike, dtype: DTypeLike = "float32") -> Tensor:
    """A tensor of ones."""
    return _filled(shape, np.ones((), as_dtype(dtype)))


@unary(domain=ANYTHING, flat=True)
def zeros_like(x: Array) -> Array:
    """Zeros with the shape and dtype of x. Their gradient is 0."""
    return np.zeros_like(x)


@unary(domain=ANYTHING, flat=True)
def ones_like(x: Array) -> Array:
    """Ones with the shape and dtype of x. Their gradient is 0."""
    return np.ones_like(x)
