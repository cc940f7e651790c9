"""How NumPy hands `np.tanh(x)` and `array * x` over to gradlab when x is a Tensor."""

from __future__ import annotations

import opcode
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from gradlab.engine.context import open_tapes
from gradlab.engine.errors import InvalidTypeError
from gradlab.engine.registry import NUMPY_FUNCTIONS

# These answer with truths, counts or positions, so running them on the values cuts no gradient.
_NO_GRADIENT_TO_CUT = frozenset(
    {
        *(np.allclose, np.isclose, np.array_equal, np.array_equiv, np.isin, np.isinf, np.signbit),
        *(np.argsort, np.argpartition, np.argwhere, np.nonzero, np.flatnonzero, np.searchsorted),
        *(np.count_nonzero, np.digitize, np.array2string, np.array_str, np.result_type),
        *(np.isneginf, np.isposinf, np.iscomplexobj, np.isrealobj),
    }
)
# NumPy has all these names for the parameter that gradlab calls x.
_FIRST_PARAMETERS = ("a", "A", "m", "arr", "array", "v")
_WRITERS = ("at", "copyto", "fill_diagonal", "place", "put", "put_along_axis", "putmask")


def caller_is_at(instruction: str, depth: int = 1) -> bool:
    """Whether the code `depth` calls above our caller is running this kind of instruction.

    NumPy calls a Tensor in the same way for some things that mean quite different ones.
    """
    frame = sys._getframe(depth + 1)
    return frame.f_code.co_code[frame.f_lasti] == opcode.opmap[instruction]


class NumPyProtocols:
    __slots__ = ()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        if "out" in kwargs:
            return _update_in_place(ufunc, args, kwargs)
        if method != "__call__":
            return _call(getattr(ufunc, method), args, kwargs)
        if ufunc in NUMPY_FUNCTIONS and kwargs.keys() <= {"dtype"}:
            if kwargs.get("dtype") is None:
                return NUMPY_FUNCTIONS[ufunc](*args)
            return NUMPY_FUNCTIONS[ufunc](*_cast_all(args, kwargs["dtype"]))
        return run_on_values(ufunc, args, kwargs)

    def __array_function__(
        self, function: Any, types: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        if not args and (first := next(filter(kwargs.__contains__, _FIRST_PARAMETERS), None)):
            args, kwargs = [kwargs[first]], {k: v for k, v in kwargs.items() if k != first}
        return _call(function, args, kwargs)


def _cast_all(args: Sequence[Any], dtype: Any) -> list[Any]:
    return [NUMPY_FUNCTIONS[np.astype](arg, dtype) for arg in args]


def _call(function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if kwargs.get("out") is not None:
        raise out_is_refused()
    if function in NUMPY_FUNCTIONS:
        try:
            return NUMPY_FUNCTIONS[function](*args, **kwargs)
        except TypeError as error:
            # With no frame below this one, the arguments did not fit: that form has no op.
            if error.__traceback__ and error.__traceback__.tb_next:
                raise
    return run_on_values(function, args, kwargs)


def out_is_refused() -> InvalidTypeError:
    return InvalidTypeError("out= cannot be used with a Tensor. Use the result that is returned.")


def _update_in_place(ufunc: np.ufunc, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """`array += x` arrives as np.add(array, x, out=array); only the caller's code tells which."""
    if not caller_is_at("BINARY_OP", depth=2) or ufunc not in NUMPY_FUNCTIONS:
        raise out_is_refused()
    array = args[0]
    if open_tapes() and getattr(array.base, "size", 0) > array.size:
        raise InvalidTypeError(
            "A part of an array cannot take a Tensor in place, which would cut the gradient.\n"
            "Collect the tensors in a list, and join them with gl.stack."
        )
    result = NUMPY_FUNCTIONS[ufunc](*args)
    if not open_tapes() and result.shape == array.shape and result.dtype.kind == array.dtype.kind:
        # Without this, `for w, dw in zip(arrays, grads): w -= rate * dw` would train nothing.
        array[...] = result.numpy()
    return result


def run_on_values(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    """Run what has no op here on plain arrays, unless that would cut a gradient in silence."""
    if function.__name__ in _WRITERS and isinstance(args[0], NumPyProtocols):
        raise InvalidTypeError(
            f"A Tensor never changes, so NumPy's {function.__name__} cannot write into one. "
            "Build a new one, with gl.where(mask, new, x) or gl.stack(rows)."
        )
    has_floats = any(tensor.dtype.kind == "f" for tensor in _tensors([*args, *kwargs.values()]))
    if has_floats and function not in _NO_GRADIENT_TO_CUT and open_tapes():
        keywords = f" with {', '.join(f'{name}=' for name in kwargs)}" if kwargs else ""
        raise InvalidTypeError(
            f"NumPy's {function.__name__}{keywords} has no op in gradlab, so it would cut the "
            "gradient.\nWrite it with other ops, such as @ and gl.stack, or with gl.custom_grad. "
            "To leave the tape on purpose, pass x.numpy()."
        )
    return function(*_values(args), **{name: _values(arg) for name, arg in kwargs.items()})


def _tensors(arg: Any) -> Iterator[Any]:
    if isinstance(arg, NumPyProtocols):
        yield arg
    elif isinstance(arg, list | tuple):
        for item in arg:
            yield from _tensors(item)


def _values(arg: Any) -> Any:
    if isinstance(arg, list):
        return [_values(item) for item in arg]
    if isinstance(arg, tuple):
        return tuple(_values(item) for item in arg)
    return arg.numpy() if isinstance(arg, NumPyProtocols) else arg  # type: ignore[attr-defined]
