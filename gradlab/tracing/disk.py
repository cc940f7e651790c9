"""Reading users' files, and writing them so that a failure leaves the old one as it was."""

import os
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from gradlab.engine.errors import InvalidValueError


def require_file(path: Path) -> None:
    if not path.is_file():
        raise InvalidValueError(f"There is no file {path}\nCheck the name, and the current folder.")


def read_text(path: Path) -> str:
    """Text in UTF-8, UTF-16, or the encoding of Windows in Western Europe and the Americas."""
    from charset_normalizer import from_bytes

    require_file(path)
    try:
        readings = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"])
    except OSError as error:
        raise InvalidValueError(f"Cannot read {path}: {error.strerror}.") from None
    if not readings:
        raise InvalidValueError(
            f"{path.name} is not text in UTF-8.\nSave it so: in Excel, choose CSV UTF-8."
        )
    best = min(readings, key=lambda each: each.encoding == "cp1252")  # Anything fits cp1252.
    return unicodedata.normalize("NFC", str(best))


def stamp(path: Path) -> tuple[int, int] | None:
    """It changes with each save. It is None while an editor swaps a new file in."""
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_mtime_ns, found.st_size


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once all of it is written."""
    beside = path.parent / f".{path.name}.{os.getpid()}.part"
    try:
        with beside.open("w+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        beside.replace(path)
    except OSError as error:
        raise InvalidValueError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        if os.path.exists(beside):  # noqa: PTH110  (Path.exists raises in a closed folder)
            beside.unlink()
