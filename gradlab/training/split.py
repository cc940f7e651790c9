"""A data set made ready: shuffled, a part held out, scaled, and dealt into batches."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gradlab.engine.dtypes import Array
from gradlab.training.dataset import Dataset

HELD_OUT = 0.2
LARGEST_WHOLE_BATCH, BATCH = 512, 128


class Scale(NamedTuple):
    """The mean and spread of each column of the training rows."""

    mean: Array
    spread: Array

    def applied(self, columns: Array) -> Array:
        return ((columns - self.mean) / self.spread).astype(np.float32)

    def undone(self, columns: Array) -> Array:
        return columns * self.spread + self.mean


class Rows(NamedTuple):
    x: Array
    y: Array


class Split(NamedTuple):
    """Features are scaled, and so is the target of a regression, which is one column."""

    data: Dataset
    train: Rows
    held_out: Rows
    x_scale: Scale
    y_scale: Scale

    def batches(self, count: int, seed: int) -> Iterator[Rows]:
        """All the training rows each time if they are few, and else a random sample of them."""
        rng, (x, y) = np.random.default_rng(seed), self.train
        for _ in range(count):
            is_whole = len(x) <= LARGEST_WHOLE_BATCH
            chosen = slice(None) if is_whole else rng.choice(len(x), BATCH, replace=False)
            yield Rows(x[chosen], y[chosen])


def split(data: Dataset, seed: int) -> Split:
    order = np.random.default_rng(seed).permutation(len(data.targets))
    held, train = np.split(order, [max(round(len(order) * HELD_OUT), 1)])
    features, targets = data.features.astype(float), data.targets[:, None].astype(float)
    x_scale, y_scale = _scale_of(features[train]), _scale_of(targets[train])
    if data.name == "digits":  # Pixels share a unit, and the corners are almost always blank.
        x_scale = Scale(features[train].mean(), features[train].std())
    x, y = x_scale.applied(features), data.targets if data.classes else y_scale.applied(targets)
    return Split(data, Rows(x[train], y[train]), Rows(x[held], y[held]), x_scale, y_scale)


def _scale_of(columns: Array) -> Scale:
    is_constant = (columns == columns[0]).all(axis=0)
    return Scale(columns.mean(axis=0), np.where(is_constant, 1, columns.std(axis=0)))
