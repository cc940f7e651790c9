"""`export --student`: a lesson and its starters, with no solution in them."""

import hashlib
import re
from pathlib import Path
from urllib.parse import unquote

from gradlab.course.blocks.exercises import Exercise
from gradlab.course.blocks.experiments import table_of
from gradlab.course.format.lesson import Lesson
from gradlab.course.images import read_image
from gradlab.course.workbook import file_name, starter_text
from gradlab.errors import GradlabError, InvalidValueError
from gradlab.system.disk import replacing
from gradlab.views.typeset.markdown import figures_in

_MARK = "solutions: removed"


def without_solutions(lesson: Lesson) -> str:
    dropped: set[int] = set()
    for block in lesson.blocks("exercise"):
        dropped.update(Exercise(block).fields.lines_of("solution"))
    lines = [line for number, line in enumerate(lesson.lines, 1) if number not in dropped]
    if not lesson.is_handout:
        closing = [at for at, line in enumerate(lines) if line.strip() == "---"][1]
        lines.insert(closing, _MARK)
    return "\n".join(lines)


def with_images_beside(lesson: Lesson, text: str) -> tuple[str, dict[Path, bytes]]:
    """An image from outside the lesson's folder moves into the handout, and the text follows."""
    images: dict[Path, bytes] = {}
    passages = [passage for page in lesson.pages for passage in page.passages]
    for figure in (each for passage in passages for each in figures_in(passage.text)):
        try:
            content = read_image(figure, lesson.path.parent).content
        except GradlabError:  # Students get its description, and the command says why.
            continue
        if figure.address.startswith("data:"):
            continue
        path = Path(figure.path)
        if path.anchor or ".." in path.parts:
            path = Path("images", hashlib.sha256(content).hexdigest()[:12] + path.suffix)
            spellings = (figure.address, figure.path, unquote(figure.address))
            written = rf"(\]\(\s*<?|\]:\s*<?)(?:{'|'.join(map(re.escape, spellings))})(?![^\s>)])"
            text = re.sub(written, rf"\g<1>{path.as_posix()}", text)
        images[path] = content
    return text, images


def tables_of(lesson: Lesson) -> dict[Path, bytes]:
    tables = {}
    for table in filter(None, map(table_of, lesson.blocks("train"))):
        if table.is_absolute() or ".." in table.parts:
            raise InvalidValueError(f"Move {table} beside the lesson, so that it can go with it.")
        tables[table] = (lesson.path.parent / table).read_bytes()
    return tables


def write_handout(lesson: Lesson, folder: Path) -> list[Path]:
    copy = folder / lesson.path.name
    starter = folder / file_name(lesson)
    text, images = with_images_beside(lesson, without_solutions(lesson))
    contents = {copy: text.encode()} | {folder / path: image for path, image in images.items()}
    if lesson.blocks("exercise"):
        contents[starter] = starter_text(lesson, copy.name).encode()
    if copy.resolve() == lesson.path.resolve():
        raise InvalidValueError(f"That would replace {lesson.path} itself. Name another folder.")
    try:
        contents |= {folder / path: table for path, table in tables_of(lesson).items()}
        for path, content in contents.items():
            old = path.read_bytes() if path.exists() else content
            if old != content and not (path == copy and _MARK.encode() in old):
                raise InvalidValueError(
                    f"{path} may hold someone's work, so it is left as it is.\n"
                    "Move it, or name another folder."
                )
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as file:
                file.write(content)
    except OSError as error:
        raise InvalidValueError(f"Cannot use {error.filename}: {error.strerror}.") from None
    return list(contents)
