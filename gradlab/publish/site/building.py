"""Putting a site's files together."""

import hashlib
import json
from collections.abc import Callable, Sequence
from importlib import resources
from pathlib import Path

from gradlab.course.format.lesson import Lesson
from gradlab.publish.html.page import FIXED_SCRIPTS
from gradlab.publish.site.bundle import bundles
from gradlab.publish.site.pages import Pages, file_of
from gradlab.publish.site.runtime import FILES, read_runtime
from gradlab.web.document import client, style_sheet

_DRIVERS = ("page.js", "live.js", *FIXED_SCRIPTS)
_COMMON = ("pieces.js", "stored.js", "python.js")
_COURSE = ("work.js", "front.js", "course.js")
_PLAYGROUND = ("links.js", "playground.js")


def site_files(
    lessons: Sequence[Lesson], runtime: Path | str, on_progress: Callable[[Lesson], None]
) -> dict[str, bytes]:
    """`runtime` is a folder to copy Pyodide from, or the address of one that stays where it is."""
    files: dict[str, bytes] = {}

    def add(stem: str, suffix: str, content: bytes) -> str:
        """Named by its content, so that no browser keeps one of an earlier build."""
        name = f"{stem}-{_digest(content)}{suffix}"
        files[name] = content
        return name

    address = runtime if isinstance(runtime, str) else ""
    pieces = {} if isinstance(runtime, str) else read_runtime(runtime)
    pieces |= bundles(lessons)
    # A host that knew them for gzip might unpack them on the way.
    own = {piece: add(piece, ".bin", content) for piece, content in pieces.items()}
    remote = {piece: address + name for piece, name in FILES.items() if address}
    worker = _own("worker.js")
    python = {
        "own": own,
        "remote": remote,
        "bytes": 0 if remote else sum(map(len, pieces.values())),
        "build": _digest(json.dumps([own, remote, worker]).encode()),
    }
    common = [f"const WORKER = {json.dumps(worker)};", client(*_DRIVERS), _own(*_COMMON)]
    shared = {
        "style": add("site", ".css", f"{style_sheet()}\n{_own('site.css')}".encode()),
        "course": add("course", ".js", "\n".join([*common, _own(*_COURSE)]).encode()),
        "playground": add("playground", ".js", "\n".join([*common, _own(*_PLAYGROUND)]).encode()),
    }
    pages = Pages(lessons, shared, python, address)
    files["index.html"] = pages.front().encode()
    files["playground.html"] = pages.playground().encode()
    for lesson in lessons:
        on_progress(lesson)
        files[file_of(lesson)] = pages.lesson(lesson).encode()
    return files


def _own(*names: str) -> str:
    folder = resources.files(__package__) / "client"
    return "\n".join((folder / name).read_text(encoding="utf-8") for name in names)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]
