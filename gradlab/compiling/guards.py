"""Guards: quick checks that all that a function can reach is as it was when it was traced."""

from collections.abc import Callable
from operator import call, is_
from typing import Any

from numpy.typing import NDArray

from gradlab.arrays import HOST_TYPES, Array
from gradlab.engine.tensor import Tensor
from gradlab.engine.tensor.lineage import lineage_of

# Gives what is now in one place: a global, a cell of a closure, an attribute or an item.
Reader = Callable[[], Any]

_BYTES_PER_CHECK = 500


class Guards:
    """A place must hold the very object that it held, but for one that holds a Tensor.

    That is live: the code is given its value at each call, so any Tensor like it will do.
    `tensors` and `paths` have the value that each such place held,
    and how the user's code names it.
    """

    def __init__(self) -> None:
        self.tensors: list[Tensor] = []
        self.paths: list[str] = []
        self.arrays: list[tuple[str, NDArray[Any]]] = []
        self._readers: list[Reader] = []
        self._expected: list[object] = []
        self._live: list[Reader] = []
        self._kinds: list[object] = []
        self.first_places: dict[Tensor, int] = {}
        self._aliases: list[tuple[int, int]] = []
        self._distinct: set[int] = set()

    def cost(self) -> int:
        """Of checking them all, as a number of bytes that would take as long to compare."""
        checks = len(self._readers) + 4 * len(self._live)
        return checks * _BYTES_PER_CHECK + sum(array.nbytes for _, array in self.arrays)

    def keep(self, read: Reader) -> Any:
        """From now on it must give the object that it gives now."""
        self._expected.append(read())
        self._readers.append(read)
        return self._expected[-1]

    def keep_equal(self, read: Reader) -> None:
        expected = read()
        self.keep(lambda: read() == expected)

    def keep_cells(self, array: NDArray[Any], path: str) -> None:
        """Bytes tell 0 from -0, and take a NaN for itself."""
        self.arrays.append((path, array))
        self.keep_equal(lambda: (array.shape, array.dtype, array.tobytes()))

    def follow(self, read: Reader, path: str) -> None:
        tensor = read()
        place = len(self._live)
        self._kinds.append(_kind(tensor))
        self._live.append(read)
        self.tensors.append(tensor._read())
        self.paths.append(path)
        self._distinct.add(id(tensor))
        # The tape cannot tell from which of two places a tensor came, so they must stay alike.
        first = self.first_places.setdefault(self.tensors[-1], place)
        if first != place:
            self._aliases.append((first, place))

    def are_untouched(self) -> bool:
        """Whether even the live places are as they were."""
        if self.live_arrays() is None:
            return False
        return all(map(is_, [read()._read() for read in self._live], self.tensors))

    def live_arrays(self) -> list[Array] | None:
        """What the live places hold now, or None if anything else has changed."""
        try:
            if not all(map(is_, map(call, self._readers), self._expected)):
                return None
            if not self._live:
                return []
            tensors = [*map(call, self._live)]
            if [*map(_kind, tensors)] != self._kinds:
                return None
        except (AttributeError, LookupError, ValueError):  # It is gone, or is no Tensor now.
            return None
        arrays = [tensor._data for tensor in tensors]
        if len({*map(id, tensors)}) != len(self._distinct):
            return None
        for first, second in self._aliases:
            if arrays[first] is not arrays[second]:
                return None
        return arrays


def _kind(tensor: Tensor) -> object:
    data = tensor._data
    lineage = None if data.dtype.kind == "f" else lineage_of(tensor)
    return type(tensor), data.shape, data.dtype, isinstance(data, HOST_TYPES), lineage
