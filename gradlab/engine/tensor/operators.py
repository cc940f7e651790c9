"""Python's operators on a Tensor. Each one looks its op up in the registry."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from gradlab.engine.tensor.registry import NUMPY_FUNCTIONS
from gradlab.errors import InvalidTypeError

if TYPE_CHECKING:
    from gradlab.engine.tensor.tensor import Tensor, TensorLike

_FUNCTIONS: dict[Any, Callable[..., Tensor]] = NUMPY_FUNCTIONS


def _unary(ufunc: np.ufunc) -> Callable[[Any], Tensor]:
    def operator(self: Any) -> Tensor:
        return _FUNCTIONS[ufunc](self)

    return operator


def _binary(ufunc: np.ufunc) -> Callable[[Any, TensorLike], Tensor]:
    def operator(self: Any, other: TensorLike) -> Tensor:
        return _FUNCTIONS[ufunc](self, other)

    return operator


def _reflected(ufunc: np.ufunc) -> Callable[[Any, TensorLike], Tensor]:
    def operator(self: Any, other: TensorLike) -> Tensor:
        return _FUNCTIONS[ufunc](other, self)

    return operator


def _is_comparable(other: object) -> bool:
    return isinstance(other, Operators | np.ndarray | np.generic | int | float | str | list | tuple)


def bind_operators() -> None:
    """Once the ops exist, make `a * b` the op's own function, which saves a call each time."""
    for name, function in {
        "add": np.add,
        "sub": np.subtract,
        "mul": np.multiply,
        "truediv": np.divide,
        "matmul": np.matmul,
        "getitem": np.ndarray.__getitem__,
    }.items():
        setattr(Operators, f"__{name}__", _FUNCTIONS[function])


class Operators:
    """The operators mean what they mean on NumPy's arrays."""

    __slots__ = ()

    __neg__ = _unary(np.negative)
    __pos__ = _unary(np.positive)
    __abs__ = _unary(np.absolute)
    __invert__ = _unary(np.invert)
    __add__, __radd__ = _binary(np.add), _reflected(np.add)
    __sub__, __rsub__ = _binary(np.subtract), _reflected(np.subtract)
    __mul__, __rmul__ = _binary(np.multiply), _reflected(np.multiply)
    __truediv__, __rtruediv__ = _binary(np.divide), _reflected(np.divide)
    __floordiv__, __rfloordiv__ = _binary(np.floor_divide), _reflected(np.floor_divide)
    __mod__, __rmod__ = _binary(np.remainder), _reflected(np.remainder)
    __pow__, __rpow__ = _binary(np.power), _reflected(np.power)
    __matmul__, __rmatmul__ = _binary(np.matmul), _reflected(np.matmul)
    __and__, __rand__ = _binary(np.bitwise_and), _reflected(np.bitwise_and)
    __or__, __ror__ = _binary(np.bitwise_or), _reflected(np.bitwise_or)
    __xor__, __rxor__ = _binary(np.bitwise_xor), _reflected(np.bitwise_xor)
    __lt__, __le__ = _binary(np.less), _binary(np.less_equal)
    __gt__, __ge__ = _binary(np.greater), _binary(np.greater_equal)

    def __eq__(self, other: object) -> Tensor:  # type: ignore[override]
        if not _is_comparable(other):
            return NotImplemented
        return _FUNCTIONS[np.equal](self, other)

    def __ne__(self, other: object) -> Tensor:  # type: ignore[override]
        if not _is_comparable(other):
            return NotImplemented
        return _FUNCTIONS[np.not_equal](self, other)

    def __getitem__(self, key: Any) -> Tensor:
        return _FUNCTIONS[np.ndarray.__getitem__](self, key)

    def __iter__(self: Any) -> Iterator[Tensor]:
        return (self[row] for row in range(len(self)))

    def __contains__(self, value: object) -> bool:
        return _is_comparable(value) and bool((self == value).any())

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        raise InvalidTypeError(
            "A Tensor never changes, so x[i] = ... is not possible. Build a new one, with "
            "gl.where(mask, new, x) or gl.stack(rows), or keep it in a gl.variable and assign."
        )
