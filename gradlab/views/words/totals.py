"""Totals part of the way through a sum, with 0 where the terms so far cancel."""

from collections.abc import Sequence

import numpy as np

from gradlab.arrays import Array, Scattered, add_into, dense
from gradlab.trace.sketch import Sketch
from gradlab.trace.steps import Steps

# Any float can hold a product of this size. So if that came out as 0, a factor was 0.
NO_UNDERFLOW = 1e-37


def cancelled(total: Array, term: Array) -> Array:
    """A total that is only the last few bits of one of its terms is what rounding left of 0."""
    total = np.asarray(total)
    if total.dtype.kind != "f":
        return total
    return np.where(abs(total) < 8 * np.finfo(total.dtype).eps * abs(term), 0, total)


def total_so_far(steps: Steps, value: int, count: int) -> Array:
    """A sketch or None, if it was not kept."""
    total = steps.total(value, count)
    if total is None or isinstance(total, Sketch):
        return total
    total = np.asarray(total)
    shares = steps.shares_of(value)
    latest = steps.trace.shares[shares[count - 1]].fitted
    # PyTorch's shares are whole arrays, however they are stored.
    is_read = isinstance(latest, Scattered) and steps.trace.library != "torch"
    return total if is_read or count in (1, len(shares)) else cancelled(total, dense(latest))


def sum_of_shares(steps: Steps, numbers: Sequence[int]) -> Array:
    """Some shares of one value added up. None if any of them was not kept."""
    shares = [steps.trace.shares[number] for number in numbers]
    if any(isinstance(share.fitted, Sketch) for share in shares):
        return None
    data = steps.trace.values[shares[0].value].data
    total = np.zeros(data.shape, data.dtype)
    with np.errstate(all="ignore"):
        for share in shares:
            add_into(total, share.fitted)
    return total
