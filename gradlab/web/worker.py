"""The Python that a site's worker runs: a shell, and the learner's files on their way in and out.

docs/site.md has the messages. Each kind of page imports only what it needs, to start sooner.
"""

import importlib
import json
import py_compile
import sys
import sysconfig
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gradlab.control.lesson import LessonState
from gradlab.control.messages import Action
from gradlab.control.screen import Screen
from gradlab.course.format.lesson import read_lesson
from gradlab.course.progress import Record, home
from gradlab.services.course import CourseService
from gradlab.services.training import TrainingService
from gradlab.web.shell import Shell

_PACKAGES = Path(__file__).parents[2]
_IMPORTED_LATER = ("charset_normalizer", "latex2mathml.converter", "numpy.random")

Message = Mapping[str, Any]


class Worker:
    _first: Screen
    _shell: Shell

    def __init__(self, root: Path = _PACKAGES) -> None:
        self._root = root
        self._known: dict[str, str] = {}

    def handle_json(self, message: str) -> str:
        return json.dumps(self.handle(json.loads(message)))

    def handle(self, message: Message) -> dict[str, Any] | None:
        self._write(message.get("files", {}))
        if "open" in message:
            self._first = self._screen(message["open"], message["lessons"])
            return None
        if "start" in message:
            self._start(message["start"])
        reply = self._shell.handle(message)
        return reply and reply | {"files": self._changed()}

    def _screen(self, kind: str, places: Sequence[str]) -> Screen:
        lessons = [read_lesson(self._root / place) for place in places]
        if kind == "lesson":
            return LessonState.of(lessons[0])
        from gradlab.control.contents import ContentsState

        return ContentsState(lessons)

    def _start(self, start: Message) -> None:
        self._shell = Shell(self._first, [CourseService(), TrainingService()], start["onward"])
        if (page := start.get("page")) is None:
            return
        if start.get("replays"):  # Choices must stay in the order that they were answered in.
            self._shell.send(Action("progress_read", Record(page=page)))
        else:
            self._shell.send(Action("turn_to", page))

    def _write(self, files: Mapping[str, str]) -> None:
        for name, content in files.items():
            path = home() / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode(errors="replace"))
            self._known[name] = _text_of(path)

    def _changed(self) -> dict[str, str]:
        paths = (path for path in home().glob("*/[!.]*") if path.is_file())
        files = {path.relative_to(home()).as_posix(): _text_of(path) for path in paths}
        changed = {name: text for name, text in files.items() if text != self._known.get(name)}
        self._known = files
        return changed


def _text_of(path: Path) -> str:
    return path.read_bytes().decode(errors="replace")


def compile_ahead() -> None:
    """On a first visit, for the later ones: what any page imports, and what Python started with."""
    for name in _IMPORTED_LATER:
        importlib.import_module(name)
    library = Path(sysconfig.get_path("stdlib"))
    for module in [*sys.modules.values()]:
        _, is_zipped, inside = str(getattr(module, "__file__", "")).partition(".zip/")
        if is_zipped and inside.endswith(".py"):
            py_compile.compile(str(library / inside))
