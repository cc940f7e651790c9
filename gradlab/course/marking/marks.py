"""Marking each student: choose the files that answer each exercise, and grade copies of them."""

import os
import threading
from collections.abc import Container, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from gradlab.course.blocks.exercises import Case, Exercise
from gradlab.course.grader.grading import Answer, Grade, is_starter
from gradlab.course.marking.files import Entry
from gradlab.course.marking.students import Student, Upload, defines, is_draft
from gradlab.course.marking.working_copy import WorkingCopy
from gradlab.system.disk import scratch_folder
from gradlab.wording import listed


class Mark(NamedTuple):
    file: str
    exercise: str
    column: str
    grade: Grade


class Marked(NamedTuple):
    """There is a mark for each file that answers an exercise, and at least one an exercise.

    `used` has the files that were graded, imported or read. `passed_over` says why other answers
    were not.
    """

    student: Student
    marks: list[Mark]
    used: set[Path]
    passed_over: dict[Entry, str]

    def best(self) -> dict[str, Mark]:
        """The mark that counts, for each exercise."""
        best: dict[str, Mark] = {}
        for mark in self.marks:
            if mark.column not in best or mark.grade.passed:
                best[mark.column] = mark
        return best

    def points(self) -> dict[str, int]:
        return {name: int(mark.grade.passed) for name, mark in self.best().items()}


class Question(NamedTuple):
    """An exercise, and the inputs that every student gets for it.

    `column` is its name, numbered if an earlier one has that too. `others` are for other lessons.
    """

    exercise: Exercise
    column: str
    cases: Sequence[Case]
    others: Container[Entry]


@contextmanager
def marking(
    questions: Mapping[Student, Sequence[Question] | str], seconds: float
) -> Iterator[list[Future[Marked]]]:
    """Marks on every core. However it is left, no process of a student's stays behind."""
    cancelled = threading.Event()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    pool = ThreadPoolExecutor(cores or 1)
    try:
        yield [pool.submit(_mark, *each, seconds, cancelled) for each in questions.items()]
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def _mark(
    student: Student,
    questions: Sequence[Question] | str,
    seconds: float,
    cancelled: threading.Event,
) -> Marked:
    marked = Marked(student, [], set(), {})
    if isinstance(questions, str):
        marked.passed_over.update(
            {each.entry: "Its lesson is not known." for each in student.uploads}
        )
        marked.marks.append(Mark(str(student.shown), "", "", Grade(False, questions)))
        return marked
    copies: dict[Upload, tuple[WorkingCopy, Answer]] = {}
    with ExitStack() as stack:

        def grade(upload: Upload, question: Question) -> Grade:
            try:
                if upload not in copies:
                    copy = WorkingCopy(student, upload, Path(stack.enter_context(scratch_folder())))
                    copies[upload] = copy, Answer(copy.path, seconds, copy.search_path, cancelled)
                return copies[upload][1].grade(question.exercise, question.cases)
            except OSError as error:
                return Grade(False, f"It could not be run: {error.strerror}.")

        for question in questions:
            uploads = [each for each in student.uploads if each.entry not in question.others]
            chosen = _choose(uploads, question.exercise, marked.passed_over)
            grades = [(each.entry.shown, grade(each, question)) for each in chosen]
            for file, each in grades or [_no_answer(student, question.exercise)]:
                marked.marks.append(Mark(str(file), question.exercise.name, question.column, each))
    for copy, answer in copies.values():
        marked.used.update(copy.originals_used(answer.opened))
    return marked


def _choose(
    uploads: Sequence[Upload], exercise: Exercise, passed_over: dict[Entry, str]
) -> list[Upload]:
    """The files to grade. If none defines the function, one may still import it."""
    code = [each for each in uploads if each.entry.is_code and not each.entry.problem]
    chosen = [each for each in code if defines(each.entry, exercise)]
    if not chosen:
        mentions = [each for each in code if exercise.name in each.entry.text]
        # Of several files that never name it, to run one would be to blame it for nothing.
        return sorted(mentions, key=is_draft)[:1] if len(code) > 1 else code
    tests = {
        "It is still the starter.": lambda each: is_starter(exercise, each.entry.text),
        "A later upload replaces it.": lambda each: any(_is_later(x, each) for x in chosen),
        "Its name says that it is a draft.": is_draft,
    }
    for reason, is_worse in tests.items():
        worse = [each for each in chosen if len(chosen) > 1 and is_worse(each)]
        if len(worse) < len(chosen):
            passed_over.update({each.entry: reason for each in worse})
            chosen = [each for each in chosen if each not in worse]
    return chosen


def _is_later(upload: Upload, other: Upload) -> bool:
    return upload.series == other.series and upload.version > other.version


def _no_answer(student: Student, exercise: Exercise) -> tuple[Path, Grade]:
    entries = [each.entry for each in student.uploads]
    if broken := next((each for each in entries if each.problem), None):
        return broken.shown, Grade(False, broken.problem)
    if code := [each.place.name for each in student.uploads if each.entry.is_code]:
        reason = f"There is no function called {exercise.name} in {listed(code, 'or')}."
        return student.shown, Grade(False, reason)
    names = listed([each.place.name for each in student.uploads])
    reason = f"There is no Python file or notebook, only {names}."
    return student.shown, Grade(False, reason if names else "Nothing was handed in.")


def unused_files(named: Sequence[Entry], results: Sequence[Marked]) -> dict[str, str]:
    """Every file that played no part, and why."""
    used = {path for each in results for path in each.used}
    owned = {upload.entry for each in results for upload in each.student.uploads}
    passed_over = {entry: why for each in results for entry, why in each.passed_over.items()}

    def reason(entry: Entry) -> str:
        if entry.problem or entry in passed_over:
            return entry.problem or passed_over[entry]
        if not entry.is_code:
            return "It is not a Python file or a notebook."
        if entry in owned:
            return "It defines none of the exercises, and no answer imports it."
        return "It is in no student's folder or name. To mark it, name it on its own."

    leaves = [leaf for entry in named for leaf in entry.leaves()]
    return {
        str(each.shown): reason(each)
        for each in leaves
        if each.problem or each.path.resolve() not in used
    }
