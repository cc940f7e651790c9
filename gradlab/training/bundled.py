"""The folders that ship with gradlab."""

from pathlib import Path
from typing import Literal


def bundled(folder: Literal["assets", "lessons"]) -> Path:
    """A wheel has them inside the package, and a checkout has them beside it."""
    package = Path(__file__).parents[1]
    return package / folder if (package / folder).is_dir() else package.parent / folder
