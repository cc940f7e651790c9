"""Products of vectors and matrices, and solving with them."""

import math

import numpy as np

from gradlab.engine.convert import as_operands
from gradlab.engine.define import binary, numpy_spelling, public
from gradlab.engine.dtypes import Array
from gradlab.engine.errors import ShapeError
from gradlab.engine.shapes import Shape, broadcast_shape, mismatch
from gradlab.engine.tensor import Tensor, TensorLike


def _require_inner_match(op_name: str, left: Shape, right: Shape) -> None:
    inner = -min(len(right), 2)
    if left[-1] != right[inner]:
        raise mismatch(
            f"{op_name} cannot multiply {left} by {right}: "
            f"rows of length {left[-1]} meet columns of length {right[inner]}.",
            "These two must be equal. Is a transpose missing, or are the operands swapped?",
            (left, -1),
            (right, inner),
        )


def _matmul_shape(left: Shape, right: Shape) -> Shape:
    if not left or not right:
        raise ShapeError(f"matmul cannot multiply {left} by {right}. For a scalar, use *.")
    _require_inner_match("matmul", left, right)
    batch = broadcast_shape("matmul's batch", [(*left[:-2], 1, 1), (*right[:-2], 1, 1)])[:-2]
    return (*batch, *left[-2:-1], *right[1:][-1:])


@binary(np.matmul, symbol="@", pattern="other", result_shape=_matmul_shape)
def matmul(left: Array, right: Array) -> Array:
    """The matrix product `left @ right`. Axes before the last two are batches, and broadcast."""
    return left @ right


# A vector on the left stands for one row, and a vector on the right for one column.
@matmul.rule("left", "upstream @ right.T")
def _matmul_left(upstream: Array, result: Array, left: Array, right: Array) -> Array:
    if right.ndim == 1:
        return upstream[..., None] * right
    if left.ndim == 1:
        return (right @ upstream[..., None])[..., 0]
    return upstream @ right.swapaxes(-1, -2)


@matmul.rule("right", "left.T @ upstream")
def _matmul_right(upstream: Array, result: Array, left: Array, right: Array) -> Array:
    if left.ndim == 1:
        return left * upstream if right.ndim == 1 else left[:, None] * upstream[..., None, :]
    if right.ndim == 1:
        return (upstream[..., None, :] @ left)[..., 0, :]
    return left.swapaxes(-1, -2) @ upstream


def _dot_shape(left: Shape, right: Shape) -> Shape:
    _require_inner_match("dot", left, right)
    return (*left[:-1], *right[:-2], *right[1:][-1:])


@public()
def dot(left: TensorLike, right: TensorLike, /) -> Tensor:
    """`np.dot`: the matrix product for vectors and matrices, and plain `*` for a scalar."""
    a, b = as_operands((left, right))
    if not a.ndim or not b.ndim:
        return a * b
    shape = _dot_shape(a.shape, b.shape)
    if b.ndim <= 2:
        return matmul(a, b)
    # Every matrix of b, side by side, makes one wide matrix.
    wide = b.transpose(b.ndim - 2, *range(b.ndim - 2), b.ndim - 1)
    return matmul(a, wide.reshape(b.shape[-2], math.prod(wide.shape[1:]))).reshape(shape)


numpy_spelling(np.dot)(lambda a, b: dot(a, b))
