"""What the browser's Python imports: this gradlab, the packages it needs, and the lessons."""

import gzip
import re
from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path

import gradlab.version
from gradlab.course.catalogue import course_paths
from gradlab.course.format.lesson import Lesson
from gradlab.publish.handout import tables_of, with_images_beside
from gradlab.publish.site.runtime import zipped
from gradlab.system.disk import bundled

_PACKAGES = (
    "charset-normalizer",
    "latex2mathml",
    "markdown-it-py",
    "mdurl",
    "platformdirs",
    "pygments",
    "rich",
)
_ASSETS = ("digits.npz", "fonts/widths.json", "README.md")
_NOT_FOR_A_PAGE = ("tui", "publish", "lessons", "assets")
_UNUSED = re.compile(
    r"^\.\.|\.(pyc|so|pyd)$|\.dist-info/(?!METADATA|licen[sc]e|COPYING)"
    r"|^pygments/(lexers|styles|formatters)/(?!__init__|_mapping|python\.)",
    re.IGNORECASE,
)


def place_of(lesson: Lesson) -> str:
    """Progress is kept by this, so it is the same wherever the site is built."""
    if lesson.path in course_paths():
        return f"gradlab/lessons/{lesson.path.name}"
    return f"own-lessons/{lesson.name}/{lesson.path.name}"


def bundle(lessons: Sequence[Lesson]) -> bytes:
    files = dict(_gradlab())
    for package in _PACKAGES:
        listed = metadata.files(package) or ()
        files |= {str(x): x.read_binary() for x in listed if not _UNUSED.search(str(x))}
    for lesson in lessons:
        place = Path(place_of(lesson))
        text, images = with_images_beside(lesson, "\n".join(lesson.lines))
        beside = {Path(place.name): text.encode(), **images, **tables_of(lesson)}
        files |= {(place.parent / path).as_posix(): each for path, each in beside.items()}
    return gzip.compress(zipped(files), 6, mtime=0)


def _gradlab() -> Iterator[tuple[str, bytes]]:
    package = Path(gradlab.version.__file__).parent
    for path in package.rglob("*"):
        inside = path.relative_to(package)
        if path.suffix in (".py", ".json") and inside.parts[0] not in _NOT_FOR_A_PAGE:
            yield f"gradlab/{inside.as_posix()}", path.read_bytes()
    for name in _ASSETS:
        yield f"gradlab/assets/{name}", (bundled("assets") / name).read_bytes()
