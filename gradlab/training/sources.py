"""The data sets that have a name, and the learner's own."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from gradlab.arrays import Array
from gradlab.errors import InvalidValueError, did_you_mean
from gradlab.system.disk import bundled
from gradlab.training.dataset import Dataset
from gradlab.training.table.reader import read_table

_ROWS = 600
_Rng: TypeAlias = "np.random.Generator"  # Importing it takes a browser a quarter of a second.


def _line(rng: _Rng) -> Dataset:
    x = rng.uniform(-2, 2, _ROWS // 3)
    return Dataset("line", x[:, None], 3 * x + 1 + rng.normal(0, 0.6, x.size), None, ["x"], "y")


def _plane(name: str, points: Array, labels: Array, classes: str = "AB") -> Dataset:
    return Dataset(name, points, labels.astype(np.int32), list(classes), ["x1", "x2"], "class")


def _on_circle(angles: Array) -> Array:
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)


def _xor(rng: _Rng) -> Dataset:
    corners = rng.choice([-1, 1], (_ROWS, 2))
    return _plane("xor", corners + rng.normal(0, 0.35, corners.shape), corners.prod(axis=1) < 0)


def _moons(rng: _Rng) -> Dataset:
    labels = np.arange(_ROWS) % 2
    upper = _on_circle(rng.uniform(0, np.pi, _ROWS))
    points = np.where(labels[:, None], [1, 0.5] - upper, upper)
    return _plane("moons", points + rng.normal(0, 0.19, points.shape), labels)


def _circles(rng: _Rng) -> Dataset:
    labels = np.arange(_ROWS) % 2
    radii = 0.5 + 0.6 * labels + rng.normal(0, 0.1, _ROWS)
    return _plane("circles", radii[:, None] * _on_circle(rng.uniform(0, 2 * np.pi, _ROWS)), labels)


def _spiral(rng: _Rng) -> Dataset:
    labels = np.arange(_ROWS) % 3
    radii = rng.uniform(0.1, 1, _ROWS)
    angles = labels * 2 * np.pi / 3 + 5 * radii + rng.normal(0, 0.2, _ROWS)
    return _plane("spiral", radii[:, None] * _on_circle(angles), labels, "ABC")


def _digits(rng: _Rng) -> Dataset:
    with np.load(bundled("assets") / "digits.npz") as stored:
        pixels = stored["images"].reshape(-1, 64)
        labels = stored["labels"]
    names = [f"pixel {row},{column}" for row in range(8) for column in range(8)]
    credit = (
        "1,797 handwritten digits by E. Alpaydin and C. Kaynak (1998), UCI Machine Learning "
        "Repository, CC BY 4.0."
    )
    classes = list("0123456789")
    return Dataset("digits", pixels, labels.astype(np.int32), classes, names, "digit", [credit])


NAMED: dict[str, Callable[[_Rng], Dataset]] = {
    "line": _line,
    "xor": _xor,
    "moons": _moons,
    "circles": _circles,
    "spiral": _spiral,
    "digits": _digits,
}


def load_data(name: str, **options: Any) -> Dataset:
    """A named set has the same rows on every run. `options` are those of `read_table`."""
    if make := NAMED.get(name.strip().lower()):
        if any(options.values()):
            raise InvalidValueError(
                f"--label, --task, --drop and --header are for a table, and {name} is built in."
            )
        return make(np.random.default_rng(0))
    if not Path(name).suffix and not Path(name).exists():
        raise InvalidValueError(
            f"There is no data set or file called {name}.{did_you_mean(name, NAMED)}\n"
            f"The data sets are: {', '.join(NAMED)}."
        )
    return read_table(Path(name), **options)
