"""A data set made ready: shuffled, a part held out, scaled, and dealt into batches."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gradlab.arrays import Array
from gradlab.training.dataset import Dataset

HELD_OUT = 0.2
LARGEST_WHOLE_BATCH = 512
BATCH = 128
MOST_SPREADS = 1e6
_COLUMNS_AT_ONCE = 32


class Rows(NamedTuple):
    x: Array
    y: Array


class Split(NamedTuple):
    """Features are scaled, and so is the target of a regression, which is one column."""

    data: Dataset
    train: Rows
    held_out: Rows

    @property
    def batch_size(self) -> int:
        rows = len(self.train.x)
        return rows if rows <= LARGEST_WHOLE_BATCH else BATCH

    def batches(self, count: int, seed: int) -> Iterator[Rows]:
        """All the training rows each time if they are few, and else a random sample of them."""
        rng = np.random.default_rng(seed)
        x, y = self.train
        for _ in range(count):
            is_whole = self.batch_size == len(x)
            chosen = slice(None) if is_whole else rng.choice(len(x), BATCH, replace=False)
            yield Rows(x[chosen], y[chosen])


def split(data: Dataset, seed: int) -> Split:
    order = np.random.default_rng(seed).permutation(len(data.targets))
    held, train = np.split(order, [max(round(len(order) * HELD_OUT), 1)])
    targets = data.targets[:, None].astype(float)
    x = np.empty(data.features.shape, np.float32)
    # Pixels share a unit, and the corners are almost always blank.
    share_a_unit = data.name == "digits"
    # Scaling makes several copies, so a wide table is done a part at a time.
    parts = 1 if share_a_unit else math.ceil(x.shape[1] / _COLUMNS_AT_ONCE)
    pairs = zip(np.array_split(data.features, parts, 1), np.array_split(x, parts, 1), strict=True)
    for part, scaled in pairs:
        columns = part.astype(float)
        sample = columns[train].reshape(-1, 1) if share_a_unit else columns[train]
        scaled[:] = _scaled(columns, sample)
    y = data.targets if data.classes else _scaled(targets, targets[train])
    return Split(data, Rows(x[train], y[train]), Rows(x[held], y[held]))


def _scaled(columns: Array, sample: Array) -> Array:
    """So that the sample has mean 0 and spread 1. A gap gets that mean, as does a constant."""
    sample = np.where(np.isnan(sample).all(axis=0), 0, sample)
    # Squares of 1e200 overflow, and those of 1e-200 vanish. A power of two divides exactly.
    _, exponent = np.frexp(np.nanmax(abs(sample), axis=0))
    sample = np.ldexp(sample, -exponent)
    is_constant = np.nanmin(sample, axis=0) == np.nanmax(sample, axis=0)
    spread = np.where(is_constant, 1, np.nanstd(sample, axis=0))
    with np.errstate(over="ignore"):  # A held-out row may be any distance from the sample.
        scaled = (np.ldexp(columns, -exponent) - np.nanmean(sample, axis=0)) / spread
    scaled = scaled.clip(-MOST_SPREADS, MOST_SPREADS)
    return np.where(np.isnan(columns), 0, scaled).astype(np.float32)
