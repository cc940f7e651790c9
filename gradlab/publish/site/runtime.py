"""Pyodide and its NumPy: left on a server that has them, or copied from a folder."""

import gzip
import io
import json
import re
import zipfile
import zlib
from pathlib import Path
from urllib.parse import urlsplit

from gradlab.errors import InvalidValueError

VERSION = "314.0.8"
CDN = f"https://cdn.jsdelivr.net/pyodide/v{VERSION}/full/"
# By the names that the worker knows them by.
FILES = {
    "loader": "pyodide.mjs",
    "module": "pyodide.asm.mjs",
    "wasm": "pyodide.asm.wasm",
    "library": "python_stdlib.zip",
    "lock": "pyodide-lock.json",
}
_GET_PYODIDE = f"Unpack what `npm pack pyodide@{VERSION}` gives, and name its folder `package`."
_NEVER_IMPORTED = re.compile(r"/(tests|include|f2py|_examples)/|\.(pyi|pxd|a)$")


def folder_address(text: str) -> str:
    """That of a folder on a server, in the form that a page's policy can name."""
    found = re.fullmatch(r"https?://[A-Za-z0-9.-]+(:\d{1,5})?(/[\w.~%@+/-]*)?", text, re.ASCII)
    if not found:
        raise InvalidValueError(
            f"{text} is not the plain address of a folder.\nGive one such as {CDN}"
        )
    return urlsplit(text).geturl().rstrip("/") + "/"


def read_runtime(folder: Path) -> dict[str, bytes]:
    """Each piece, gzipped."""
    if not folder.is_dir():
        raise InvalidValueError(f"There is no folder {folder}\n{_GET_PYODIDE}")
    if missing := [name for name in FILES.values() if not (folder / name).is_file()]:
        raise InvalidValueError(f"{folder} lacks {', '.join(missing)}.\n{_GET_PYODIDE}")
    pieces = {piece: (folder / name).read_bytes() for piece, name in FILES.items()}
    if not pieces["wasm"].startswith(b"\0asm"):
        raise InvalidValueError(f"{folder / FILES['wasm']} is damaged.\n{_GET_PYODIDE}")
    pieces["library"] = _stripped(folder / FILES["library"])
    pieces["numpy"] = _stripped(_numpy_in(folder))
    return {piece: gzip.compress(content, 6, mtime=0) for piece, content in pieces.items()}


def _numpy_in(folder: Path) -> Path:
    """The wheel that the lock file names, or else any that was built for this Pyodide."""
    lock = folder / FILES["lock"]
    try:
        locked = json.loads(lock.read_bytes())
        named = folder / locked["packages"]["numpy"]["file_name"]
        python = ".".join(locked["info"]["python"].split(".")[:2])
        platform = f"pyemscripten_{locked['info']['abi_version']}_wasm32"
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise InvalidValueError(f"{lock} is damaged.\n{_GET_PYODIDE}") from None
    wheels = [named] if named.is_file() else sorted(folder.glob(f"numpy-*-{platform}.whl"))
    if not wheels:
        raise InvalidValueError(
            f"{folder} has no NumPy wheel for {platform}.\nRun: pip download numpy --no-deps "
            f"--platform {platform} --python-version {python} --dest {folder}"
        )
    return wheels[-1]


def _stripped(path: Path) -> bytes:
    try:
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not _NEVER_IMPORTED.search(name)]
            return zipped({name: archive.read(name) for name in names})
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise InvalidValueError(f"{path} is damaged.\nFetch it again.") from None


def zipped(files: dict[str, bytes]) -> bytes:
    """Not compressed, since gzip does better on the whole. The same files give the same bytes."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name in sorted(files):
            archive.writestr(zipfile.ZipInfo(name), files[name])
    return content.getvalue()
