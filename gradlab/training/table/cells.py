"""Many cells at once. A loop in Python over millions of them would take most of a minute.

So a column is kept as one text, in which END follows each cell. That takes about as much memory
as the file does, and one call of a str method then works on every cell.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import compress, count
from typing import NamedTuple

import numpy as np

from gradlab.arrays import Array

END = "\0"  # It is taken out of a table's text before that is read.
_SAMPLE = 10_000
_INTEGER = np.dtype("<u8")
_MASKS = np.array([256**length - 1 for length in range(_INTEGER.itemsize + 1)], _INTEGER)


def joined(cells: Sequence[str]) -> str:
    return END.join(cells) + END if cells else ""


def parted(text: str) -> list[str]:
    cells = text.split(END)
    cells.pop()
    return cells


def are_filled(text: str) -> Array:
    _, lengths = _spans(text.encode())
    return lengths > 0


def _spans(data: bytes) -> tuple[Array, Array]:
    """Where each cell starts, and its length."""
    ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord(END))
    lengths = np.diff(ends, prepend=-1) - 1
    return ends - lengths, lengths


def passing(test: Callable[[str], object], cells: Collection[str]) -> Array:
    return np.fromiter(map(bool, map(test, cells)), bool, len(cells))


class Pool(NamedTuple):
    """Cells in the order that they first come, and the place among them of each row's cell."""

    cells: list[str]
    places: Array


def pooled(cells: Iterable[str]) -> Pool:
    """Each different cell once, so that it is judged once."""
    numbering: dict[str, int] = defaultdict(count().__next__)
    places = np.fromiter(map(numbering.__getitem__, cells), np.intp)
    return Pool(list(numbering), places)


def pooled_text(text: str, rows: Array | None = None) -> Pool:
    """Of all its cells, or those that `rows` marks.

    Thousands of long cells that hardly repeat stay as they are. Finding their repeats would
    take longer than it saves.
    """
    data = text.encode()
    starts, lengths = _spans(data)
    rows = np.ones(len(starts), bool) if rows is None else rows
    if lengths.max(initial=0) <= _INTEGER.itemsize:
        return _pooled_as_integers(data, starts[rows], lengths[rows])
    cells = parted(text) if rows.all() else list(compress(parted(text), rows.tolist()))
    if 2 * len(set(cells[:_SAMPLE])) > _SAMPLE:
        return Pool(cells, np.arange(len(cells)))
    return pooled(cells)


def _pooled_as_integers(data: bytes, starts: Array, lengths: Array) -> Pool:
    """The bytes of a short cell make one integer, so only the different ones need become a str."""
    from_each_byte = np.ndarray(len(data), _INTEGER, data + bytes(_INTEGER.itemsize), strides=1)
    integers = from_each_byte[starts] & _MASKS[lengths]
    # np.unique takes several times as long to give these two, where cells repeat.
    in_order = np.sort(integers)
    different = np.concatenate([in_order[:1], in_order[1:][in_order[1:] != in_order[:-1]]])
    places = np.searchsorted(different, integers)
    firsts = np.full(len(different), len(integers))
    np.minimum.at(firsts, places, np.arange(len(integers)))
    order = np.argsort(firsts)
    cells = different[order].view(f"S{_INTEGER.itemsize}").tolist()
    return Pool(list(map(bytes.decode, cells)), np.argsort(order)[places])
