"""The Tensor: an immutable array that ops can record."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gradlab.arrays import HOST_TYPES, Array, DType, Shape
from gradlab.dataflow import Taken
from gradlab.engine.context import current, on_look, open_tapes
from gradlab.engine.tensor.array_methods import ArrayMethods
from gradlab.engine.tensor.devices import CPU, device_of, to_device, to_host
from gradlab.engine.tensor.dtypes import FLOAT32, as_dtype, dtype_name, to_array
from gradlab.engine.tensor.lineage import Lineage, refuse_a_count_of_masks
from gradlab.engine.tensor.misspellings import Hint
from gradlab.engine.tensor.numpy_protocols import NumPyProtocols, caller_is_at
from gradlab.engine.tensor.op_methods import OpMethods
from gradlab.engine.tensor.operators import Operators
from gradlab.errors import InvalidTypeError, InvalidValueError, ShapeError, with_code


class Tensor(Operators, OpMethods, ArrayMethods, NumPyProtocols):
    """An immutable array. Make one with `gl.tensor`.

    A tensor does not know where it came from: that is on the tape. `==` compares cell by cell,
    and hashing is by identity.
    """

    __slots__ = ("__weakref__", "_data", "_lineage", "name")
    __hash__ = object.__hash__

    _data: Array
    _lineage: Lineage
    name: str | None

    def __init__(self, values: TensorLike, dtype: DTypeLike | None = None) -> None:
        self._data = to_device(to_array(values, None if dtype is None else as_dtype(dtype)))
        self.name = None
        if on_new_tensor:
            _announce(self)

    @property
    def shape(self) -> Shape:
        """The length of each axis."""
        shape: Shape = self._data.shape
        return shape

    @property
    def dtype(self) -> DType:
        """The type of the cells, as a NumPy dtype."""
        dtype: DType = self._data.dtype
        return dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._data.shape)

    @property
    def size(self) -> int:
        """The number of cells."""
        return int(self._data.size)

    @property
    def device(self) -> str:
        """Where the values are: "cpu" or "cuda". `to` moves them."""
        return device_of(self._data)

    @property
    def is_disposed(self) -> bool:
        """Whether `gl.dispose` or `gl.tidy` has freed it."""
        return type(self._data) is Disposed

    def numpy(self) -> NDArray[Any]:
        """A copy of the values as a NumPy array. No gradient follows them there."""
        return self._take_out("numpy()")

    def tolist(self) -> Any:
        """The values as nested lists, or as one Python value for a scalar."""
        return self._take_out("tolist()").tolist()

    def item(self) -> Any:
        """The only cell, as a Python value."""
        return self._only_cell("item()")

    def __float__(self) -> float:
        if caller_is_at("STORE_SUBSCR"):
            self._refuse_to_leave(
                "array[i] = x stores a plain number, which would cut the gradient.\n"
                "Collect the tensors in a list and join them with gl.stack. "
                "To leave the tape on purpose, store x.item()."
            )
        return float(self._only_cell("float()"))

    def __int__(self) -> int:
        return int(self._only_cell("int()", "whole part"))

    def __bool__(self) -> bool:
        return bool(self._only_cell("bool()", "truth"))

    def __index__(self) -> int:
        if self.dtype.kind != "i" or self.ndim:
            raise InvalidTypeError("Only an int32 scalar can stand for a Python int. Use int(x).")
        return int(self)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        self._refuse_to_leave(
            "NumPy is turning a Tensor into a plain array, which would cut its gradient.\n"
            "Write x for np.array(x), and array @ x for array.dot(x). For array[i] = x, or a list "
            "of tensors, collect them and use gl.stack([a, b]). To leave the tape on purpose, use "
            "x.numpy()."
        )
        if caller_is_at("BINARY_SUBSCR", "BINARY_OP", "STORE_SUBSCR"):
            refuse_a_count_of_masks(self)
        return np.asarray(self._take_out("np.asarray()"), dtype)

    @property
    def _mask(self) -> np.bool:
        """np.ma asks each operand for this, and then helps itself to `_data`."""
        self._refuse_to_leave(
            "A masked array cannot hold a Tensor, which would cut its gradient.\n"
            "Leave cells out with x[mask] or np.where(mask, x, 0)."
        )
        return np.False_

    def _refuse_to_leave(self, message: str) -> None:
        if self.dtype.kind == "f" and open_tapes():
            self._note_exit("NumPy")  # The program may catch the error, and go on without it.
            raise with_code(InvalidValueError(message), "cut-gradient")

    def _only_cell(self, how: str, taken: Taken = "numbers") -> Any:
        if self.size != 1:
            raise ShapeError(
                f"{how} needs a tensor with one cell, and this one has the shape {self.shape}. "
                "Pick a cell, or reduce it first with sum, mean, any or all."
            )
        return self._take_out(how, taken).item()

    def _take_out(self, how: str, taken: Taken = "numbers") -> NDArray[Any]:
        self._note_exit(how, taken)
        return np.array(self._data) if isinstance(self._data, HOST_TYPES) else self._data.get()

    def _note_exit(self, how: str, taken: Taken = "numbers") -> None:
        """The values are leaving the tape. Noting that lets a lost gradient be explained."""
        context = current.get()
        if context.tapes:
            self._note_look(how)
            site = context.observer.site() if context.observer else None
            left = TakenOut(self._read(), how, site, taken)
            for tape in context.tapes:
                tape.taken_out.append(left)

    def _note_look(self, how: str) -> None:
        """What the program does next may depend on the values, which `gl.compile` must know."""
        if tell := on_look.get():
            tell(self, how)

    def _looked_at(self, how: str) -> Array:
        """The values on the host, for a use that has no gradient to cut, such as showing them."""
        self._note_look(how)
        return to_host(self._data)

    def _read(self) -> Tensor:
        """What an op should record for this operand. A Variable gives its current value."""
        return self

    def __dir__(self) -> list[str]:
        return [name for name in super().__dir__() if not isinstance(vars(Tensor).get(name), Hint)]

    def __deepcopy__(self, memo: object = None) -> Tensor:
        return self.clone()  # Any other kind of copy would cut the gradient.

    __copy__ = __deepcopy__

    def __reduce__(self) -> tuple[Any, tuple[Any, ...]]:
        self._note_exit("pickle")
        ticket = os.urandom(16) if current.get().tapes else b""
        _pickled_on_a_tape[ticket] = self
        return _unpickled, (self._data, self.name, ticket)

    def __len__(self) -> int:
        if not self.shape:
            raise InvalidTypeError("A scalar tensor has no length, and cannot be looped over.")
        return self.shape[0]

    def __format__(self, spec: str) -> str:
        if not spec:
            return str(self)
        values = np.asarray(self._looked_at("format()"))
        if not values.ndim:
            return format(values.item(), spec)
        return np.array2string(values, formatter={"all": lambda cell: format(cell, spec)})

    def __repr__(self) -> str:
        prefix = f"{type(self).__name__}("
        if self.is_disposed:
            return prefix + "disposed)"
        parts = [
            np.array2string(np.asarray(self._looked_at("str()")), separator=", ", prefix=prefix)
        ]
        if self.dtype != FLOAT32:
            parts.append(f"dtype={dtype_name(self.dtype)}")
        if self.device != CPU:
            parts.append(f"device={self.device!r}")
        if self.name:
            parts.append(f"name={self.name!r}")
        return prefix + ", ".join(parts) + ")"


TensorLike: TypeAlias = Tensor | NDArray[Any] | np.generic | float | str | Sequence[Any]


class TakenOut(NamedTuple):
    """A value that left the tape, as through `float()`. Only a recorder gives it a site."""

    tensor: Tensor
    how: str
    site: Any
    taken: Taken


_pickled_on_a_tape: weakref.WeakValueDictionary[bytes, Tensor] = weakref.WeakValueDictionary()


def _unpickled(data: Array, name: str | None, ticket: bytes) -> Tensor:
    """One that comes back to the process that it left is a copy, and its gradient flows back."""
    original = _pickled_on_a_tape.get(ticket) if ticket else None
    copy = wrap(data) if original is None or original.is_disposed else original.clone()
    copy.name = name
    return copy


class Disposed:
    """What a disposed tensor holds. Any use of it raises, so no op has to check."""

    def __init__(self, by: str) -> None:
        self._by = by

    def __getattr__(self, name: str) -> NoReturn:
        raise InvalidValueError(
            f"This tensor was disposed of by {self._by}, and cannot be used. "
            "To go on using one that is made inside tidy, return it or pass it to gl.keep."
        )


# Empty, and so free, unless a `tidy` or a `custom_grad` function is running in some thread.
on_new_tensor: list[Callable[[Tensor], None]] = []
allocate = object.__new__


def _announce(tensor: Tensor) -> None:
    for note in set(on_new_tensor):
        note(tensor)


def wrap(data: Array, name: str | None = None) -> Tensor:
    """A Tensor around an array that nothing will ever write to. No copy, no checks."""
    tensor = allocate(Tensor)
    tensor._data = data
    tensor.name = name
    if on_new_tensor:
        _announce(tensor)
    return tensor
