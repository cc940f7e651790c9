"""Turning whatever a user passes to an op into Tensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gradlab.engine.dtypes import FLOAT32, FLOAT64, Array, DType, to_array, to_int32
from gradlab.engine.errors import InvalidTypeError, InvalidValueError
from gradlab.engine.tensor import Tensor, TensorLike, wrap


def as_tensor(value: TensorLike, beside: DType = FLOAT32) -> Tensor:
    """`value` as a Tensor. Arrays are copied, so that changing one later changes no gradient."""
    if isinstance(value, Tensor):
        return value._read()
    return wrap(to_array(value, numbers=beside))


def as_operands(values: Sequence[TensorLike]) -> list[Tensor]:
    """The operands of one op. A scalar beside a float tensor takes that tensor's dtype."""
    widths = [
        value.dtype.itemsize
        for value in values
        if isinstance(value, Tensor | np.ndarray) and value.dtype.kind == "f"
    ]
    if not widths:
        return [as_tensor(value) for value in values]
    return [as_operand(value, FLOAT64 if max(widths) > 4 else FLOAT32) for value in values]


def as_operand(value: TensorLike, beside: DType) -> Tensor:
    """One operand of an op whose other operands are floats of the dtype `beside`."""
    if isinstance(value, float | np.floating | np.integer) or _is_small_int(value):
        return wrap(beside.type(value))
    return as_tensor(value, beside)


def _is_small_int(value: object) -> bool:
    return type(value) is int and value.bit_length() < 64


def as_tensor_list(op_name: str, values: Sequence[TensorLike]) -> list[Tensor]:
    """The operands of an op that takes a list of them."""
    if not isinstance(values, list | tuple | Tensor | np.ndarray):
        raise InvalidTypeError(f"{op_name} takes a list of tensors, as in {op_name}([a, b]).")
    if not len(values):
        raise InvalidValueError(f"{op_name} needs at least one tensor, and the list is empty.")
    return as_operands(list(values))


def as_indices(values: Any) -> Tensor:
    """Indices, labels or a mask as a Tensor, without the detour through float32."""
    if isinstance(values, Tensor):
        return values._read()
    array = to_array(values, numbers=FLOAT64)
    return wrap(array if array.dtype.kind == "b" else whole_array(array))


def whole_array(array: Array) -> Array:
    """Indices or labels as int32. Whole numbers of any dtype will do."""
    if array.dtype.kind == "i":
        return array
    if array.dtype.kind not in "bf":
        raise InvalidTypeError("Indices and labels must be whole numbers.")
    is_whole = np.floor(array) == array
    if not is_whole.all():
        fraction = float(array.reshape(-1)[~is_whole.reshape(-1)][0])
        raise InvalidValueError(f"Indices and labels must be whole numbers, not {fraction:g}.")
    return to_int32(array.astype(FLOAT64))


def constant_like(other: Array, array: Array) -> Array:
    """A NumPy array, such as a mask that a rule needs, in the form that `other` has."""
    return wrap(array) if isinstance(other, Tensor) else array


def as_number(value: TensorLike, what: str) -> float:
    """A setting that is one real number."""
    number = as_tensor(value, beside=FLOAT64)
    if number.ndim or number.dtype.kind not in "bif":
        raise InvalidValueError(f"{what} is one number, a scalar, and not {value!r}.")
    return float(number)


def as_fraction(value: TensorLike, what: str) -> float:
    """A setting such as a momentum or a dropout rate."""
    number = as_number(value, what)
    if not 0 <= number < 1:
        raise InvalidValueError(f"{what} is from 0 up to, but without, 1: not {number:g}.")
    return number
