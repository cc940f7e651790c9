"""Checking what a gradient call is given, and saying what to write where it is wrong."""

import inspect
from collections.abc import Callable, Iterable, Sequence, ValuesView
from typing import Any, Literal, TypeAlias

from gradlab.engine.passes.disconnection import describe
from gradlab.engine.tensor import Tensor, TensorLike
from gradlab.engine.tensor.convert import as_tensor, as_tensor_like
from gradlab.engine.tensor.devices import require_one_device
from gradlab.engine.tensor.dtypes import dtype_name
from gradlab.engine.tensor.shapes import require_same_shape
from gradlab.engine.tensor.variable import Variable
from gradlab.errors import InvalidTypeError, InvalidValueError

Tensors: TypeAlias = Tensor | Sequence[Tensor]
Unconnected: TypeAlias = Literal["raise", "zero"]


def gradient_arguments(
    ys: Tensors, xs: Tensors, dys: Any, unconnected: Unconnected
) -> tuple[list[Tensor], list[Tensor], Sequence[TensorLike | None]]:
    """The ys, xs and dys of `Tape.gradients`, each as a list."""
    if unconnected not in ("raise", "zero"):
        raise InvalidValueError(f'unconnected is "raise" or "zero", not {unconnected!r}.')
    results = tensors_in(ys, "ys")
    inputs = tensors_in(xs, "xs")
    if isinstance(ys, Tensor):
        dys = [dys]
    elif dys is None:
        dys = [None] * len(results)
    elif not isinstance(dys, list | tuple) or len(dys) != len(results):
        raise InvalidValueError(f"dys must be a list with one dy for each of {len(ys)} ys.")
    return [as_tensor(y) for y in results], inputs, dys


def tensors_in(given: Tensors, what: str) -> list[Tensor]:
    tensors = list(given) if isinstance(given, list | tuple | ValuesView) else [given]
    for tensor in tensors:
        if isinstance(tensor, dict):
            raise InvalidTypeError(f"{what} is a dict. Pass list(that_dict.values()).")
        if not isinstance(tensor, Tensor):
            raise InvalidTypeError(
                f"{what} must be a Tensor or a list of them, and this is {type(tensor).__name__}. "
                "A tape follows only Tensors: make yours with gl.tensor before using it."
            )
    return tensors  # type: ignore[return-value]


def checked_dy(dy: TensorLike | None, y: Tensor) -> Tensor | None:
    if y._data.dtype.kind in "cU":
        raise InvalidTypeError(f"A {dtype_name(y.dtype)} result has no gradient.")
    if dy is None:
        return None
    weights = as_tensor_like(dy, y)
    require_one_device("The pair (result, dy)", [y._data, weights._data])
    advice = "dy gives one weight to each cell of the result, so it needs the same shape."
    require_same_shape("The pair (result, dy)", [y.shape, weights.shape], advice)
    return weights


def checked_variables(var_list: Iterable[Variable]) -> list[Variable]:
    candidates: list[Any] = [var_list] if isinstance(var_list, Tensor) else list(var_list)
    if not all(isinstance(candidate, Variable) for candidate in candidates):
        raise InvalidTypeError("var_list must hold variables. Make each with gl.variable.")
    return candidates


def require_float(x: Tensor) -> None:
    if x._data.dtype.kind != "f":
        raise InvalidTypeError(
            f"{describe(x)} has the dtype {dtype_name(x.dtype)}, and only floats have gradients. "
            'Cast it first, with gl.cast(x, "float32").'
        )


def require_function(f: object) -> None:
    if not callable(f):
        raise InvalidTypeError(
            "A function is needed here, not its result, since the tape has to be open while it "
            "runs. Pass f, or wrap the computation in a lambda."
        )


def require_one_input(f: object) -> None:
    if inspect.isfunction(f) and f.__code__.co_argcount - len(f.__defaults__ or ()) > 1:
        raise InvalidTypeError(
            f"{f.__name__} takes several inputs, and grad(f)(x, dy) gives it only x. "
            "Write gl.grads(f)([x1, x2])."
        )


def as_result(returned: Any) -> Tensor:
    if returned is None:
        raise InvalidTypeError("The function returned None. Does it lack a `return`?")
    if isinstance(returned, list | tuple | dict):
        raise InvalidTypeError(
            f"The function returned a {type(returned).__name__}, and a gradient needs one "
            "tensor. Return only the loss, or join the parts with gl.stack."
        )
    return as_tensor(returned)


def argument_names(f: Callable[..., Any], count: int) -> list[str]:
    code = getattr(getattr(f, "__wrapped__", f), "__code__", None)
    first = 1 if inspect.ismethod(f) else 0  # Past `self`.
    names = list(code.co_varnames[first : code.co_argcount]) if code else []
    made_up = ["x"] if count == 1 else [f"x{position + 1}" for position in range(count)]
    return names[:count] + made_up[len(names) :]
