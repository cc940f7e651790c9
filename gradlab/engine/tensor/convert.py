"""Turning whatever a user passes to an op into Tensors.

A plain value goes to the device of the tensors beside it, or else to the default one.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gradlab.arrays import HOST_TYPES, Array, DType
from gradlab.engine.tensor.devices import CPU, CUDA, to_device
from gradlab.engine.tensor.dtypes import FLOAT32, FLOAT64, INT32, to_array, to_int32
from gradlab.engine.tensor.lineage import floats_behind
from gradlab.engine.tensor.tensor import Tensor, TensorLike, wrap
from gradlab.errors import InvalidTypeError, InvalidValueError

_NO_INDEX = -(2**31)
_SCALARS = (float, np.floating, np.integer)


def as_tensor(value: TensorLike, numbers: DType = FLOAT32, device: str | None = None) -> Tensor:
    """`value` as a Tensor. Arrays are copied, so that changing one later changes no gradient."""
    if isinstance(value, Tensor):
        return value._read()
    return wrap(to_device(to_array(value, numbers=numbers), device))


def as_tensor_like(value: TensorLike, other: Tensor) -> Tensor:
    """A value that goes with `other`, such as its gradient: as wide, and on the same device."""
    return as_tensor(value, floats_behind([other]), other.device)


def as_operands(values: Sequence[TensorLike], mask: TensorLike | None = None) -> list[Tensor]:
    """The operands of one op, which a `mask` may choose between.

    A scalar beside a float tensor takes that tensor's dtype.
    """
    tensors = [value._read() for value in values if isinstance(value, Tensor)]
    if len(tensors) == len(values):
        return tensors
    if isinstance(mask, Tensor):
        tensors.append(mask)
    device = tensors[0].device if tensors else None
    arrays: list[Any] = [value for value in values if isinstance(value, Tensor | np.ndarray)]
    arrays = arrays or [value for value in values if isinstance(value, np.generic)]
    widths = [array.dtype.itemsize for array in arrays if array.dtype.kind == "f"]
    if not widths:
        return [as_tensor(value, floats_behind(tensors), device) for value in values]
    return [as_operand(value, FLOAT64 if max(widths) > 4 else FLOAT32, device) for value in values]


def as_operand_pair(left: TensorLike, right: TensorLike) -> Sequence[Tensor]:
    """`as_operands` for two, and quick where one is a float tensor."""
    if isinstance(left, Tensor):
        if isinstance(right, Tensor):
            return left._read(), right._read()
        if left._data.dtype.kind == "f":
            return left._read(), as_operand(right, left.dtype, left.device)
    elif isinstance(right, Tensor) and right._data.dtype.kind == "f":
        return as_operand(left, right.dtype, right.device), right._read()
    return as_operands((left, right))


def as_operand(value: TensorLike, dtype: DType, device: str | None) -> Tensor:
    """One operand of an op whose other operands are floats of this dtype."""
    if isinstance(value, _SCALARS) or _is_small_int(value):
        return wrap(to_device(dtype.type(value), device))
    return as_tensor(value, dtype, device)


def _is_small_int(value: object) -> bool:
    return type(value) is int and value.bit_length() < 64


def as_tensor_list(op_name: str, values: Sequence[TensorLike]) -> list[Tensor]:
    """The operands of an op that takes a list of them."""
    if not isinstance(values, list | tuple | Tensor | np.ndarray):
        raise InvalidTypeError(f"{op_name} takes a list of tensors, as in {op_name}([a, b]).")
    if not len(values):
        raise InvalidValueError(f"{op_name} needs at least one tensor, and the list is empty.")
    return as_operands(list(values))


def as_indices(values: Any, device: str | None = None) -> Tensor:
    """Indices, labels or a mask as a Tensor, without the detour through float32."""
    if isinstance(values, Tensor):
        return values._read()
    array = to_array(values, numbers=FLOAT64)
    return wrap(to_device(array if array.dtype.kind == "b" else whole_array(array), device))


def whole_array(array: Array) -> Array:
    """Indices or labels as int32. Whole numbers of any dtype will do."""
    if array.dtype.kind == "i":
        return array
    if array.dtype.kind not in "bf":
        raise InvalidTypeError("Indices and labels must be whole numbers.")
    if array.dtype.kind == "b":
        return array.astype(INT32)
    is_whole = np.floor(array) == array
    if not isinstance(array, HOST_TYPES):  # Raising would mean waiting for the GPU on every step.
        return np.where(is_whole, array, _NO_INDEX).astype(INT32)
    if not is_whole.all():
        fraction = float(array.reshape(-1)[~is_whole.reshape(-1)][0])
        raise InvalidValueError(f"Indices and labels must be whole numbers, not {fraction:g}.")
    return to_int32(array.astype(FLOAT64))


def constant_like(other: Array, array: Array) -> Array:
    """A NumPy array, such as a mask that a rule needs, in the form and place that `other` has."""
    if isinstance(other, Tensor):
        return wrap(to_device(array, other.device))
    return array if isinstance(other, HOST_TYPES) else to_device(array, CUDA)


def as_number(value: TensorLike, what: str) -> float:
    """A setting that is one real number."""
    number = as_tensor(value, FLOAT64, CPU)
    if number.ndim or number.dtype.kind not in "bif":
        raise InvalidValueError(f"{what} is one number, a scalar, and not {value!r}.")
    return float(number)


def as_fraction(value: TensorLike, what: str) -> float:
    """A setting such as a momentum or a dropout rate."""
    number = as_number(value, what)
    if not 0 <= number < 1:
        raise InvalidValueError(f"{what} is from 0 up to, but without, 1: not {number:g}.")
    return number
