"""`gl.record`, `gl.load_trace`, and the Trace that they return."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from gradlab.analysis.why import Term, ask, terms_of
from gradlab.arrays import Array
from gradlab.engine.tensor import Tensor, TensorLike, wrap
from gradlab.errors import InvalidValueError, did_you_mean
from gradlab.record.saved import trace_from_file
from gradlab.trace import files
from gradlab.trace.data import TraceData
from gradlab.trace.limits import Limits
from gradlab.trace.remote import at_home
from gradlab.trace.sketch import Sketch, not_kept


class UnknownNameError(InvalidValueError, KeyError):
    """A name that is not in a trace."""

    def __str__(self) -> str:
        return str(self.args[0])  # A KeyError would put it in quotes.


class Gradients(Mapping[str, Tensor]):
    """Gradients by name: those that were asked for first, then the intermediate ones."""

    def __init__(self, trace: TraceData) -> None:
        self._arrays: dict[str, Array] = {
            target.name: target.gradient for target in trace.targets if target.gradient is not None
        }
        for number in sorted(trace.gradients):
            self._arrays.setdefault(trace.values[number].name, trace.gradients[number])
        own_names = {value.name for value in trace.values}
        self._aliases = {
            alias: trace.values[number].name
            for alias, number in trace.aliases.items()
            if alias not in own_names
        }

    def __getitem__(self, name: str) -> Tensor:
        array = self._arrays.get(self._aliases.get(name, name))
        if array is None:
            known = ", ".join(list(self)[:40]) + (", ..." if len(self) > 40 else "")
            raise UnknownNameError(
                f"This trace has no gradient for {name!r}.{did_you_mean(str(name), self)} "
                f"It has: {known}."
            )
        if isinstance(array, Sketch):
            raise not_kept(f"the gradient of {name}")
        return wrap(at_home(array))

    def __contains__(self, name: Any) -> bool:
        return self._aliases.get(name, name) in self._arrays

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __repr__(self) -> str:
        arrays = self._arrays.items()
        return repr({name: x if isinstance(x, Sketch) else self[name] for name, x in arrays})


class Trace:
    """One forward and backward pass, with every value and every share. Made by `gl.record`."""

    def __init__(self, build: Callable[[], TraceData]) -> None:
        self._build = build

    @cached_property
    def _data(self) -> TraceData:
        # Reading the source for names takes longer than recording did, so it waits until needed.
        data = self._build()
        del self._build
        return data

    @property
    def value(self) -> Tensor:
        """The result that was differentiated."""
        if self._data.failure and not self._data.results:
            raise InvalidValueError(f"This pass has no result: {self._data.failure.message}")
        name, data, *_ = self._data.values[self._data.results[0]]
        if isinstance(data, Sketch):
            raise not_kept(name)
        return wrap(at_home(data))

    @cached_property
    def gradients(self) -> Mapping[str, Tensor]:
        """The gradient of each input and each intermediate value, by its name in the source."""
        return Gradients(self._data)

    def why(self, name: str, cell: int | Sequence[int] = ()) -> list[Term]:
        """The terms that add up to one cell of a gradient, each with `.upstream` and `.local`."""
        return terms_of(self._data, ask(self._data, name, cell))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it to a file, by custom named *.gradtrace. If that fails, an old file is intact."""
        files.save(self._data, Path(path))

    def __repr__(self) -> str:
        names = ", ".join(target.name for target in self._data.targets)
        return f"<Trace of {self._data.title}: {len(self._data.calls)} ops, gradients for {names}>"


def record(
    f: Callable[..., Any],
    /,
    *args: Any,
    dy: TensorLike | None = None,
    wrt: str | Iterable[str] | None = None,
    **kwargs: Any,
) -> Trace:
    """Run `f` forward and backward, and keep every step.

    Float arguments, and the floats in a dict argument, become Tensors. They and the trainable
    variables that `f` uses get gradients, unless `wrt` names fewer. Other arguments pass through.
    If `f` returns a tuple, its first item is the result. `dy` weights the cells of the result, and
    may be "random".
    """
    from gradlab.record.function import record_call  # It loads the recorder of plain NumPy.

    return Trace(record_call(f, args, kwargs, wrt, dy))


def load_trace(path: str | os.PathLike[str]) -> Trace:
    """Read a file that `trace.save` wrote. No code in it is ever run."""
    data = trace_from_file(Path(path), Limits())
    return Trace(lambda: data)
