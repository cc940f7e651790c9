"""Each state of control as HTML. A screen's buttons send the actions that its keys do."""

import importlib
import pkgutil

from gradlab.web.screens.base import view_of

__all__ = ["view_of"]

for _module in pkgutil.iter_modules(__path__):  # Each registers its own with `view_of`.
    importlib.import_module(f"{__name__}.{_module.name}")
