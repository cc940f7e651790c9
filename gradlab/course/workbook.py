"""The learner's own file for a lesson's exercises. It is written once, and never overwritten."""

import re
from pathlib import Path

from gradlab.course.blocks.exercises import exercises_of
from gradlab.course.catalogue import course, course_paths, lesson_path
from gradlab.course.format.lesson import Lesson, read_lesson
from gradlab.course.progress import home, storage_name
from gradlab.errors import InvalidValueError
from gradlab.system.disk import read_text, replacing
from gradlab.views.drawing.text import printable

_MARKER = re.compile(r"^# *Lesson: *(.+?) *\r?$", re.MULTILINE | re.IGNORECASE)


def file_name(lesson: Lesson) -> str:
    return lesson.path.stem.replace("-", "_") + ".py"


def starter_text(lesson: Lesson, named: str) -> str:
    """`named` is how `gradlab check` will find the lesson from this file."""
    starters = "\n\n\n".join(exercise.starter for exercise in exercises_of(lesson))
    return f"# Lesson: {printable(named)}\nimport numpy as np\n\n\n{starters}\n"


def is_same_code(one: str, other: str) -> bool:
    """But for the ends of lines, and for where it says that its lesson is."""
    first, second = (_MARKER.sub("", each, count=1).strip().splitlines() for each in (one, other))
    return first == second


def relabelled(code: str, lesson: Lesson) -> str:
    """Code from another machine, with the place that its lesson has on this one."""
    return _MARKER.sub(lambda _: f"# Lesson: {printable(_named(lesson))}", code, count=1)


def _named(lesson: Lesson) -> str:
    return lesson.name if lesson.path in course_paths() else str(lesson.path.resolve())


def workbook_path(lesson: Lesson) -> Path:
    """A starter that was handed out beside the lesson, or else one in the learner's data folder."""
    is_built_in = lesson.path in course_paths()
    beside = (Path() if is_built_in else lesson.path.parent) / file_name(lesson)
    if beside.is_file() and _MARKER.search(read_text(beside)):
        return beside
    return home() / "exercises" / f"{storage_name(lesson).replace('-', '_')}.py"


def workbook_for(lesson: Lesson) -> Path:
    """The starter is written if there is none yet."""
    own = workbook_path(lesson)
    text = starter_text(lesson, _named(lesson))
    problem = ""
    for path in (own, Path(own.name).absolute()):  # The data folder may be read-only.
        try:
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                with replacing(path) as file:
                    file.write(text.encode())
            return path
        except (OSError, InvalidValueError) as error:
            problem = problem or str(error)
    raise InvalidValueError(f"{problem}\nSet GRADLAB_HOME to a folder that you can write in.")


def lesson_of(path: Path) -> Lesson:
    """By the comment at the top of a learner's file, or else by its starter's first line."""
    text = read_text(path)
    if found := _MARKER.search(text):
        beside = path.parent / found[1]
        known = beside if beside.is_file() else lesson_path(found[1])
        if not known or not known.is_file():
            raise InvalidValueError(
                f"{path.name} says that it is for the lesson {found[1]}, which is not here.\n"
                "Name the lesson with --lesson."
            )
        return read_lesson(known)
    for lesson in course():
        for exercise in exercises_of(lesson):
            if exercise.opening in text:
                return lesson
    raise InvalidValueError(
        f"{path.name} does not say which lesson it is for.\nName it with --lesson."
    )
