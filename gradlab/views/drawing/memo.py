"""Remembering what was worked out from an array, since a scene is laid out several times."""

import weakref
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from gradlab.arrays import Array

Answer = TypeVar("Answer")


def per_array(most: int) -> Callable[[Callable[..., Answer]], Callable[..., Answer]]:
    """Like `lru_cache`, for a function whose first argument is an array that never changes.

    It keeps no array alive, so the answer must not hold one.
    """

    def decorate(function: Callable[..., Answer]) -> Callable[..., Answer]:
        entries: dict[tuple[Any, ...], tuple[Callable[[], Array], Answer]] = {}

        def remembered(data: Array, *more: Hashable) -> Answer:
            key = (data.ctypes.data, data.shape, data.strides, data.dtype, *more)
            # Once the memory's owner has gone, another array may come to have the same address.
            if key not in entries or entries[key][0]() is None:
                if len(entries) >= most:
                    del entries[next(iter(entries))]
                entries[key] = (weakref.ref(_owner_of(data)), function(data, *more))
            return entries[key][1]

        return remembered

    return decorate


def _owner_of(data: Array) -> Array:
    while isinstance(data.base, np.ndarray):
        data = data.base
    return data
