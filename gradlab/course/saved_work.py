"""All of a learner's progress and code as one file, which a page and a terminal both read.

It is JSON: {"format": 1, "files": {"progress/fan-out.json": TEXT, "exercises/fan_out.py": TEXT}}.
"""

import itertools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gradlab.course.catalogue import course_paths
from gradlab.course.format.lesson import Lesson
from gradlab.course.progress import Progress, headings_in, home, storage_name
from gradlab.course.workbook import (
    is_same_code,
    relabelled,
    starter_text,
    workbook_for,
    workbook_path,
)
from gradlab.errors import GradlabError, InvalidValueError, LimitError
from gradlab.system.disk import read_text, replacing, require_file
from gradlab.wording import counted

FORMAT = 1
LARGEST = 10 * 2**20
_MOST_FILES = 2000
_TOO_LARGE = f"The limit for saved work is 10 MB, in {_MOST_FILES:,} files."
_NAME = re.compile(
    r"progress/(?P<progress>[^/\\]+)\.json|exercises/(?P<code>[^/\\]+?)(?P<kept>\.kept-\d+)?\.py"
)
# What `storage_name` adds for a lesson from outside the course. It differs between machines.
_PLACE = re.compile(r"_[0-9a-f]{8}$")


class Loaded(NamedTuple):
    """`notes` say where other copies are kept, and `left_out` what was not loaded, and why."""

    lessons: Sequence[Lesson]
    notes: Sequence[str]
    left_out: Sequence[str]

    def __str__(self) -> str:
        loaded = f"Loaded work on {counted(len(self.lessons), 'lesson')}."
        return "\n".join([loaded, *self.notes, *self.left_out])


def saved_work(lessons: Sequence[Lesson]) -> str:
    """All that is in the data folder, and any workbook of these lessons that is outside it."""
    stored = {path.relative_to(home()).as_posix(): path for path in sorted(home().glob("*/*"))}
    for lesson in lessons:
        stored[f"exercises/{_key(storage_name(lesson))}.py"] = workbook_path(lesson)
    paths = {name: path for name, path in stored.items() if _NAME.fullmatch(name)}
    files = {name: read_text(path) for name, path in paths.items() if path.is_file()}
    text = json.dumps({"format": FORMAT, "files": files}, indent=1)
    if len(text) > LARGEST or len(files) > _MOST_FILES:
        raise LimitError(f"There is too much in {home()} to save. {_TOO_LARGE}")
    return text


def load_file(path: Path, lessons: Sequence[Lesson]) -> Loaded:
    require_file(path)
    if path.stat().st_size > LARGEST:
        raise LimitError(f"{path.name} is too large. {_TOO_LARGE}")
    return load_work(read_text(path), lessons, path.name)


def load_work(text: str, lessons: Sequence[Lesson], called: str = "That file") -> Loaded:
    """Adds to what is here, and loses none of it. Of lessons that look alike, the first is meant.

    No name in the file is used as a path: it only picks one of the lessons.
    """
    files = _files_in(text, called)
    notes: list[str] = []
    left_out = []
    by_lesson: dict[str, list[re.Match[str]]] = {}
    for name in files:
        if found := _NAME.fullmatch(name):
            by_lesson.setdefault(_key(found["progress"] or found["code"]), []).append(found)
        else:
            left_out.append(f"Left out {name}: it is neither progress nor an exercise.")
    loaded: dict[Path, Lesson] = {}
    for key, names in by_lesson.items():
        progress = next((files[each.string] for each in names if each["progress"]), "")
        if not (lesson := _lesson_for(key, progress, lessons)):
            left_out.append(_no_lesson(names))
            continue
        for each in names:
            try:
                notes += _load(each, files[each.string], lesson)
                loaded[lesson.path] = lesson
            except GradlabError as error:
                left_out.append(f"Left out {each.string}: {error}")
    return Loaded([*loaded.values()], notes, left_out)


def _files_in(text: str, called: str) -> Mapping[str, str]:
    if len(text) > LARGEST:
        raise LimitError(f"{called} is too large. {_TOO_LARGE}")
    try:
        document = json.loads(text)
        is_newer = document["format"] > FORMAT
        files = {} if is_newer else document["files"]
        "".join([*files.keys(), *files.values()]).encode()  # All of it has to be text.
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        raise InvalidValueError(
            f"{called} is damaged, or is not work that gradlab saved. Nothing was changed."
        ) from None
    if is_newer:
        raise InvalidValueError(f"{called} was saved by a newer gradlab. Upgrade to load it.")
    if len(files) > _MOST_FILES:
        raise LimitError(f"{called} is too large. {_TOO_LARGE}")
    return files


def _key(stored_as: str) -> str:
    """A lesson's progress is named with hyphens, and its code with underscores."""
    return stored_as.replace("-", "_")


def _lesson_for(key: str, progress: str, lessons: Sequence[Lesson]) -> Lesson | None:
    """From another machine, it is the one with the same file name and a page in common."""
    keys = {lesson: _key(storage_name(lesson)) for lesson in lessons}
    same = [lesson for lesson in lessons if keys[lesson] == key]
    if same or not _PLACE.search(key):
        return next(iter(same), None)
    headings = headings_in(progress)
    for lesson in lessons:
        if lesson.path in course_paths() or _key(lesson.path.stem) != _PLACE.sub("", key):
            continue
        if not headings or any(page.heading in headings for page in lesson.pages):
            return lesson
    return None


def _no_lesson(names: Sequence[re.Match[str]]) -> str:
    stored_as = next((each["progress"] for each in names if each["progress"]), names[0]["code"])
    place = _PLACE.search(_key(stored_as))
    lesson = f"{stored_as[: place.start()]}.md" if place else stored_as
    return f"Left out the work on {lesson}: that lesson is not here. Open it, and load again."


def _load(name: re.Match[str], text: str, lesson: Lesson) -> Iterator[str]:
    if name["progress"]:
        progress = Progress(lesson)
        progress.merge(text)
        yield from filter(None, [progress.problem])
        return
    code = relabelled(text, lesson)
    starter = starter_text(lesson, "_")
    if is_same_code(code, starter):
        return
    workbook = workbook_for(lesson)
    present = read_text(workbook)
    if is_same_code(code, present):
        return
    if name["kept"]:
        yield f"{lesson.title}: an earlier copy of your code is in {_keep(code, lesson)}"
        return
    if not is_same_code(present, starter):
        yield f"{lesson.title}: the code that was here is kept in {_keep(present, lesson)}"
    _write(code, workbook)


def _keep(code: str, lesson: Lesson) -> Path:
    """In the data folder, so that it is saved with the rest. The same code is kept only once."""
    stem = _key(storage_name(lesson))
    copies = (home() / "exercises" / f"{stem}.kept-{count}.py" for count in itertools.count(1))
    path = next(each for each in copies if not each.exists() or is_same_code(read_text(each), code))
    _write(code, path)
    return path


def _write(code: str, path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InvalidValueError(f"Cannot write {path}: {error.strerror}.") from None
    with replacing(path) as file:
        file.write(code.encode())
