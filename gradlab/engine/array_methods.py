"""The methods that NumPy's arrays have, with NumPy's arguments."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from gradlab.engine.registry import NUMPY_FUNCTIONS
from gradlab.engine.shapes import Axes, ShapeLike

if TYPE_CHECKING:
    from gradlab.engine.tensor import Tensor, TensorLike


class ArrayMethods:
    __slots__ = ()

    def _like(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Tensor:
        result: Tensor = NUMPY_FUNCTIONS[function](self, *args, **kwargs)
        return result

    def sum(
        self, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
    ) -> Tensor:
        """The sum along `axis`, or of all cells."""
        return self._like(np.sum, axis, dtype, keepdims=keepdims)

    def mean(
        self, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
    ) -> Tensor:
        """The average along `axis`, or of all cells."""
        return self._like(np.mean, axis, dtype, keepdims=keepdims)

    def prod(
        self, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
    ) -> Tensor:
        """The product along `axis`, or of all cells."""
        return self._like(np.prod, axis, dtype, keepdims=keepdims)

    def max(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        """The largest value along `axis`, or of all cells."""
        return self._like(np.max, axis, keepdims=keepdims)

    def min(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        """The smallest value along `axis`, or of all cells."""
        return self._like(np.min, axis, keepdims=keepdims)

    def var(
        self,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        *,
        ddof: int = 0,
        keepdims: bool = False,
    ) -> Tensor:
        """The variance along `axis`, or of all cells."""
        return self._like(np.var, axis, dtype, ddof=ddof, keepdims=keepdims)

    def std(
        self,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        *,
        ddof: int = 0,
        keepdims: bool = False,
    ) -> Tensor:
        """The standard deviation along `axis`, or of all cells."""
        return self._like(np.std, axis, dtype, ddof=ddof, keepdims=keepdims)

    def cumsum(self, axis: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
        """Running totals along `axis`, or over all cells in order."""
        return self._like(np.cumsum, axis, dtype)

    def any(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        """Whether any cell is true."""
        return self._like(np.any, axis, keepdims=keepdims)

    def all(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        """Whether every cell is true."""
        return self._like(np.all, axis, keepdims=keepdims)

    def argmax(self, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
        """The index of the first largest value."""
        return self._like(np.argmax, axis, keepdims=keepdims)

    def argmin(self, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
        """The index of the first smallest value."""
        return self._like(np.argmin, axis, keepdims=keepdims)

    def argsort(self, axis: int | None = -1) -> Tensor:
        """The indices that would sort the cells along `axis`."""
        return self._like(np.argsort, axis)

    def reshape(self, *shape: ShapeLike, order: str = "C") -> Tensor:
        """The same cells in a new shape. One length may be -1."""
        return self._like(np.reshape, shape[0] if len(shape) == 1 else shape, order)

    def flatten(self, order: str = "C") -> Tensor:
        """All cells along one axis."""
        return self._like(np.ravel, order)

    ravel = flatten

    def transpose(self, *axes: Axes) -> Tensor:
        """The axes in a new order; reversed, unless one is given."""
        return self._like(np.transpose, axes[0] if len(axes) == 1 else axes or None)

    @property
    def T(self) -> Tensor:  # noqa: N802
        """The axes in reverse order."""
        return self._like(np.transpose)

    @property
    def mT(self) -> Tensor:  # noqa: N802
        """The last two axes, swapped."""
        return self._like(np.swapaxes, -1, -2)

    def swapaxes(self, axis1: int, axis2: int) -> Tensor:
        """Two axes, swapped."""
        return self._like(np.swapaxes, axis1, axis2)

    def squeeze(self, axis: Axes = None) -> Tensor:
        """Without its axes of length 1, or without those named."""
        return self._like(np.squeeze, axis)

    def repeat(self, repeats: ShapeLike, axis: int | None = None) -> Tensor:
        """Each cell, repeated in place."""
        return self._like(np.repeat, repeats, axis)

    def take(self, indices: TensorLike, axis: int | None = None) -> Tensor:
        """The slices at `indices` along `axis`, or those cells of the flattened tensor."""
        return self._like(np.take, indices, axis)

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
        """The cells on a diagonal."""
        return self._like(np.diagonal, offset, axis1, axis2)

    def trace(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
        """The sum of the cells on a diagonal."""
        return self._like(np.trace, offset, axis1, axis2)

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Tensor:
        """The same values in another dtype."""
        return self._like(np.astype, dtype)

    def copy(self) -> Tensor:
        """The same values, as a new tensor. Its gradient flows back to this one."""
        return self._like(np.copy)

    @property
    def real(self) -> Tensor:
        """The real part."""
        return self._like(np.real)

    @property
    def imag(self) -> Tensor:
        """The imaginary part."""
        return self._like(np.imag)

    def __round__(self, decimals: int = 0) -> Tensor:
        return self._like(np.round, decimals)
