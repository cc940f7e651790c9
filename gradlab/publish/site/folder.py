"""The folder that a site is written to. Nothing in it is replaced but an earlier site."""

from collections.abc import Mapping
from pathlib import Path

from gradlab.errors import InvalidValueError
from gradlab.system.disk import replacing

# It lists the site's files, so the next build knows which are its own.
_LIST = "gradlab-site.txt"
# What a host or a file manager adds, as well as anything whose name starts with a dot.
_THE_HOSTS = ("CNAME", "Thumbs.db", "desktop.ini")


def earlier_site(folder: Path) -> set[str]:
    """Its files. Raises if the folder holds anything else."""
    if folder.exists() and not folder.is_dir():
        raise InvalidValueError(f"{folder} is a file.\nName a folder, such as -o site")
    listing = folder / _LIST
    listed = listing.read_text("utf-8", "replace").splitlines() if listing.is_file() else []
    found = set()
    for path in folder.glob("*"):
        if path.name.startswith(".") or path.name in (_LIST, *_THE_HOSTS):
            continue
        if path.name not in listed or not path.is_file():
            raise InvalidValueError(
                f"{folder} holds {path.name}, which is no part of a gradlab site.\n"
                "Name a new or an empty folder, or that of an earlier site."
            )
        found.add(path.name)
    return found


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Pages go last and stale files after them, so a build that is cut short breaks no page."""
    earlier = earlier_site(folder)
    folder.mkdir(parents=True, exist_ok=True)
    _write(folder / _LIST, _listing({*earlier, *files}))
    for name in sorted(files, key=lambda name: name.endswith(".html")):
        _write(folder / name, files[name])
    for name in earlier - files.keys():
        (folder / name).unlink()
    _write(folder / _LIST, _listing({*files}))


def _listing(names: set[str]) -> bytes:
    return "".join(f"{name}\n" for name in sorted(names)).encode()


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)
