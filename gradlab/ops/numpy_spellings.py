"""NumPy functions whose arguments differ from gradlab's, or that are made of several ops.

The others are tied to their op where it is defined. A call that fits no signature here is treated
like any NumPy function with no op: refused on an open tape, and run on the values elsewhere.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gradlab.engine.convert import as_tensor, as_tensor_list
from gradlab.engine.define import numpy_spelling
from gradlab.engine.errors import InvalidTypeError, InvalidValueError
from gradlab.engine.numpy_protocols import out_is_refused
from gradlab.engine.shapes import as_axes, as_axis, whole_number, whole_numbers
from gradlab.engine.tensor import Tensor
from gradlab.ops import arithmetic, comparison, creation, elementwise, indexing, joining, reduction
from gradlab.ops import shape as shaping


def _operand(a: Any, dtype: Any = None, out: Any = None) -> Tensor:
    if out is not None:
        raise out_is_refused()
    return as_tensor(a) if dtype is None else elementwise.cast(a, dtype)


def _folding(
    reduce: Callable[..., Tensor], combine: Callable[..., Tensor], neutral: float
) -> Callable[..., Tensor]:
    """sum, prod, max or min, with NumPy's `initial` and `where`."""

    def fold(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = None,
    ) -> Tensor:
        x = _operand(a, dtype, out)
        if where is not None:
            x = elementwise.where(where, x, neutral)
        result = reduce(x, axis, keepdims)
        return result if initial is None else combine(result, initial)

    return fold


_sum = numpy_spelling(np.sum)(_folding(reduction.sum, arithmetic.add, 0))
_prod = numpy_spelling(np.prod)(_folding(reduction.prod, arithmetic.mul, 1))
_max = _folding(reduction.max, arithmetic.maximum, -math.inf)
_min = _folding(reduction.min, arithmetic.minimum, math.inf)


def _without_dtype(fold: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda a, axis=None, *args, **kwargs: fold(a, axis, None, *args, **kwargs)


def _from_axis_0(fold: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda array, axis=0, *args, **kwargs: fold(array, axis, *args, **kwargs)


numpy_spelling(np.max, np.amax)(_without_dtype(_max))
numpy_spelling(np.min, np.amin)(_without_dtype(_min))
numpy_spelling(np.add.reduce)(_from_axis_0(_sum))
numpy_spelling(np.multiply.reduce)(_from_axis_0(_prod))
numpy_spelling(np.maximum.reduce)(_from_axis_0(_max))
numpy_spelling(np.minimum.reduce)(_from_axis_0(_min))


@numpy_spelling(np.mean)
def _mean(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = None,
) -> Tensor:
    x = _operand(a, dtype, out)
    if where is None:
        return reduction.mean(x, axis, keepdims)
    count = reduction.sum(
        shaping.broadcast_to(as_tensor(where, device=x.device), x.shape), axis, keepdims
    )
    return _sum(x, axis, keepdims=keepdims, where=where) / count


def _spread(measure: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def spread(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        ddof: int = 0,
        keepdims: bool = False,
        *,
        correction: int = 0,
    ) -> Tensor:
        return measure(_operand(a, dtype, out), axis, keepdims, ddof=ddof or correction)

    return spread


numpy_spelling(np.var)(_spread(reduction.var))
numpy_spelling(np.std)(_spread(reduction.std))


@numpy_spelling(np.cumsum)
def _cumsum(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Tensor:
    return reduction.cumsum(_operand(a, dtype, out), axis)


@numpy_spelling(np.argmax)
def _argmax(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> Tensor:
    return comparison.argmax(_operand(a, out=out), axis, keepdims)


@numpy_spelling(np.argmin)
def _argmin(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> Tensor:
    return comparison.argmin(_operand(a, out=out), axis, keepdims)


@numpy_spelling(np.round, np.around, np.rint)
def _round(a: Any, decimals: int = 0, out: Any = None) -> Tensor:
    return elementwise.round(_operand(a, out=out), decimals)


@numpy_spelling(np.clip)
def _clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, **bounds: Any) -> Tensor:
    return elementwise.clip(_operand(a, out=out), a_min, a_max, **bounds)


@numpy_spelling(np.astype)
def _astype(x: Any, dtype: Any, *, copy: bool = True) -> Tensor:
    return elementwise.cast(x, dtype)


@numpy_spelling(np.copy)
def _copy(a: Any, order: str = "K", subok: bool = False) -> Tensor:
    return elementwise.clone(a)


def _on_truths(logical: Callable[..., Tensor], symbol: str) -> Callable[..., Tensor]:
    def operator(*operands: Any) -> Tensor:
        tensors = [as_tensor(operand) for operand in operands]
        if any(tensor.dtype.kind != "b" for tensor in tensors):
            advice = "For a power, write **." if symbol == "^" else "Put each comparison in ( )."
            raise InvalidTypeError(f"{symbol} works on bool tensors only. {advice}")
        return logical(*tensors)

    return operator


numpy_spelling(np.bitwise_and)(_on_truths(comparison.logical_and, "&"))
numpy_spelling(np.bitwise_or)(_on_truths(comparison.logical_or, "|"))
numpy_spelling(np.bitwise_xor)(_on_truths(np.logical_xor, "^"))
numpy_spelling(np.invert)(_on_truths(comparison.logical_not, "~"))
numpy_spelling(np.log2)(lambda x: elementwise.log(x) / math.log(2))
numpy_spelling(np.log10)(lambda x: elementwise.log(x) / math.log(10))
numpy_spelling(np.exp2)(lambda x: 2**x)
numpy_spelling(np.shape)(lambda a: a.shape)
numpy_spelling(np.ndim)(lambda a: a.ndim)
numpy_spelling(np.size)(lambda a, axis=None: a.size if axis is None else a.shape[axis])


def _filled_like(make: Callable[..., Tensor], like: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def filled_like(a: Tensor, dtype: Any = None, *, shape: Any = None) -> Tensor:
        if shape is not None:
            return make(shape, dtype or a.dtype)
        return _operand(like(a), dtype)

    return filled_like


numpy_spelling(np.zeros_like, np.empty_like)(_filled_like(creation.zeros, creation.zeros_like))
numpy_spelling(np.ones_like)(_filled_like(creation.ones, creation.ones_like))


@numpy_spelling(np.full_like)
def _full_like(a: Tensor, fill_value: Any, dtype: Any = None) -> Tensor:
    return shaping.broadcast_to(elementwise.cast(fill_value, dtype or a.dtype), a.shape)


@numpy_spelling(np.reshape)
def _reshape(a: Any, shape: Any, order: str = "C", *, copy: bool | None = None) -> Tensor:
    if order == "F":
        return shaping.reshape(as_tensor(a).T, whole_numbers(shape, "A length")[::-1]).T
    if order != "C":
        raise InvalidValueError(
            f'A tensor has no memory layout: order is "C" or "F", not {order!r}.'
        )
    return shaping.reshape(a, shape)


@numpy_spelling(np.ravel)
def _ravel(a: Any, order: str = "C") -> Tensor:
    return as_tensor(a) if a.ndim == 1 else _reshape(a, a.size, order)


numpy_spelling(np.transpose)(lambda a, axes=None: shaping.transpose(a, axes))
numpy_spelling(np.matrix_transpose)(lambda x: shaping.swapaxes(x, -1, -2))
numpy_spelling(np.squeeze)(lambda a, axis=None: shaping.squeeze(a, axis))
numpy_spelling(np.expand_dims)(lambda a, axis: shaping.expand_dims(a, axis))
numpy_spelling(np.broadcast_to)(
    lambda array, shape, subok=False: shaping.broadcast_to(array, shape)
)
numpy_spelling(np.flipud)(lambda m: shaping.flip(m, 0))
numpy_spelling(np.fliplr)(lambda m: shaping.flip(m, 1))
numpy_spelling(np.unstack)(lambda x, *, axis=0: tuple(joining.unstack(x, axis)))


@numpy_spelling(np.moveaxis)
def _moveaxis(a: Tensor, source: Any, destination: Any) -> Tensor:
    moved, places = (as_axes("moveaxis", axes, a.shape) or () for axes in (source, destination))
    order = [axis for axis in range(a.ndim) if axis not in moved]
    for place, axis in sorted(zip(places, moved, strict=True)):
        order.insert(place, axis)
    return shaping.transpose(a, order)


@numpy_spelling(np.concatenate)
def _concatenate(arrays: Any, axis: Any = 0, out: Any = None, *, dtype: Any = None) -> Tensor:
    return _operand(joining.concat(arrays, axis), dtype, out)


@numpy_spelling(np.stack)
def _stack(arrays: Any, axis: int = 0, out: Any = None, *, dtype: Any = None) -> Tensor:
    return _operand(joining.stack(arrays, axis), dtype, out)


def _at_least(rank: int, x: Tensor) -> Tensor:
    return x if x.ndim >= rank else shaping.reshape(x, (1,) * (rank - x.ndim) + x.shape)


numpy_spelling(np.atleast_1d)(lambda x: _at_least(1, x))
numpy_spelling(np.atleast_2d)(lambda x: _at_least(2, x))


@numpy_spelling(np.vstack)
def _vstack(tup: Sequence[Any]) -> Tensor:
    return joining.concat([_at_least(2, part) for part in as_tensor_list("vstack", tup)])


@numpy_spelling(np.hstack)
def _hstack(tup: Sequence[Any]) -> Tensor:
    parts = [_at_least(1, part) for part in as_tensor_list("hstack", tup)]
    return joining.concat(parts, axis=int(parts[0].ndim > 1))


@numpy_spelling(np.column_stack)
def _column_stack(tup: Sequence[Any]) -> Tensor:
    parts = as_tensor_list("column_stack", tup)
    return joining.concat([x if x.ndim > 1 else x.reshape(x.size, 1) for x in parts], axis=1)


@numpy_spelling(np.append)
def _append(arr: Any, values: Any, axis: int | None = None) -> Tensor:
    return joining.concat([arr, values], axis)


@numpy_spelling(np.split)
def _split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    return joining.split(ary, indices_or_sections, axis)


@numpy_spelling(np.array_split)
def _array_split(ary: Tensor, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    length = ary.shape[as_axis("array_split", axis, ary.shape)]
    sizes = [len(part) for part in np.array_split(np.arange(length), indices_or_sections)]
    return joining.split(ary, np.cumsum(sizes)[:-1].tolist(), axis)


@numpy_spelling(np.take)
def _take(a: Any, indices: Any, axis: int | None = None) -> Tensor:
    x = as_tensor(a)
    return indexing.gather(x.ravel() if axis is None else x, indices, axis or 0)


@numpy_spelling(np.sort)
def _sort(a: Any, axis: Any = -1, kind: str | None = None, *, stable: bool | None = None) -> Tensor:
    return indexing.sort(a, axis)


@numpy_spelling(np.diff)
def _diff(a: Tensor, n: int = 1, axis: int = -1) -> Tensor:
    before = (slice(None),) * as_axis("diff", axis, a.shape)
    for _ in range(whole_number(n, "n")):
        a = a[*before, 1:] - a[*before, :-1]
    return a


def _triangle(mask_of: Callable[..., Any]) -> Callable[..., Tensor]:
    def triangle(m: Tensor, k: int = 0) -> Tensor:
        rows, columns = (m.shape * 2)[-2:]
        return elementwise.where(mask_of(np.ones((rows, columns), bool), k), m, np.zeros_like(m))

    return triangle


numpy_spelling(np.tril)(_triangle(np.tril))
numpy_spelling(np.triu)(_triangle(np.triu))
