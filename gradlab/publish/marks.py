"""Marks as files: a table of reasons, a gradebook, and the results of a Gradescope autograder."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gradlab.course.marking.marks import Mark, Marked
from gradlab.publish.spreadsheet import write_csv
from gradlab.system.disk import replacing
from gradlab.views.drawing.text import printable

_OF_A_CLASS = "These are the tests of {} students, and the score is their sum: not one submission."


class Row(NamedTuple):
    file: str
    exercise: str
    passed: bool
    message: str


def row_of(mark: Mark) -> Row:
    return Row(mark.file, mark.exercise, mark.grade.passed, mark.grade.message)


def rows_of(results: Sequence[Marked]) -> list[Row]:
    """The members of a group share their files, which are listed once."""
    marks = {(mark.file, mark.column): mark for each in results for mark in each.marks}
    return [*map(row_of, marks.values())]


def write_marks(path: Path, results: Sequence[Marked]) -> None:
    cells = [(row.file, row.exercise, int(row.passed), row.message) for row in rows_of(results)]
    write_csv(path, [Row._fields, *cells])


def write_gradebook(path: Path, results: Sequence[Marked]) -> None:
    rows: list[Sequence[object]] = [["student", *results[0].points(), "total"]]
    for each in sorted(results, key=lambda each: (each.student.name.casefold(), each.student.name)):
        points = each.points().values()
        rows.append([each.student.name, *points, sum(points)])
    write_csv(path, rows)


def write_gradescope(
    path: Path, results: Sequence[Marked], unused: Mapping[str, str], seed: int
) -> None:
    """The format is for one submission. For a class it says so, and is hidden from students."""
    is_class = len(results) > 1
    tests = [
        _test(f"{each.student.name}: {name}" if is_class else name, mark)
        for each in results
        for name, mark in each.best().items()
    ]
    notes = [_OF_A_CLASS.format(len(results))] if is_class else []
    notes += [f"Not used: {file}: {reason}" for file, reason in unused.items()]
    document = {
        "score": sum(test["score"] for test in tests),
        "output": "\n".join(map(printable, notes)),
        "output_format": "text",
        "visibility": "hidden" if is_class else "visible",
        "extra_data": {"seed": seed},
        "tests": tests,
    }
    with replacing(path) as file:
        file.write(json.dumps(document, indent=2).encode() + b"\n")


def _test(name: str, mark: Mark) -> dict[str, Any]:
    lines = [*mark.grade.message.splitlines(), *mark.grade.inputs]
    return {
        "name": printable(name),
        "score": int(mark.grade.passed),
        "max_score": 1,
        "status": "passed" if mark.grade.passed else "failed",
        "output": "\n".join(map(printable, lines)),
        "output_format": "text",
    }
