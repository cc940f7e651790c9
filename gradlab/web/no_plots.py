"""A browser's Python has no plotting library, and a pasted program should run all the same."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Self

import numpy as np

_LIBRARIES = ("matplotlib", "mpl_toolkits", "seaborn")


class _Nothing:
    """It takes any call or setting, and gives no number that the program could go on with."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return _subplots if name == "subplots" else self

    def __call__(self, *arguments: object, **options: object) -> Self:
        return self

    __getitem__ = __call__

    def __setitem__(self, key: object, value: object) -> None:
        pass

    def __iter__(self) -> Iterator[Self]:
        yield self  # As in `line, = plt.plot(x)`.


def _subplots(nrows: int = 1, ncols: int = 1, *, squeeze: bool = True, **_: object) -> Any:
    axes = np.full((nrows, ncols), _Nothing(), dtype=object)
    return _Nothing(), axes.squeeze()[()] if squeeze else axes


class _Importer:
    def __init__(self) -> None:
        self.imported: list[str] = []

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader, is_package=True) if _is_for_plots(name) else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = _Nothing().__getattr__
        self.imported.append(module.__name__)


def _is_for_plots(name: str) -> bool:
    return name.partition(".")[0] in _LIBRARIES


@contextmanager
def plots_passed_over() -> Iterator[list[str]]:
    """It gives the modules that were stood in for."""
    importer = _Importer()
    real = {name: sys.modules.pop(name) for name in [*sys.modules] if _is_for_plots(name)}
    sys.meta_path.insert(0, importer)
    try:
        yield importer.imported
    finally:
        sys.meta_path.remove(importer)
        for name in importer.imported:
            sys.modules.pop(name, None)
        sys.modules.update(real)
