"""Who handed in what: a student is a subfolder, a zip, a labelled name, or a file on its own."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from gradlab.course.blocks.exercises import Exercise
from gradlab.course.grader.grading import is_starter
from gradlab.course.marking.files import Entry, code_name
from gradlab.course.marking.labels import GRADESCOPE_LIST, Label, labels_of, submitters_in
from gradlab.system.disk import read_text

_DRAFT_WORDS = r"scratch\w*|draft|old|backup|bak|temp|tmp|tests?|untitled|starter|template"
_DRAFT = re.compile(rf"(?:^|[\W_])(?:{_DRAFT_WORDS})\d*(?:$|[\W_])", re.IGNORECASE)
# Names of things, which no student has.
_NOBODY = re.compile(
    rf"(?:{_DRAFT_WORDS}|readme|notes|report|rubric|roster|syllabus|instructions|handout|helpers?"
    r"|utils?|setup|conftest|__init__|src|lib|code|data|docs?|images|figures|notebooks)[\W\d_]*",
    re.IGNORECASE,
)
_SCRAP = re.compile(r"scratch|untitled", re.IGNORECASE)


class Upload(NamedTuple):
    """A file, its `place` among the student's others, and its label's series and version."""

    entry: Entry
    place: Path
    series: str = ""
    version: tuple[int, ...] = ()


@dataclass(eq=False)
class Student:
    """`shown` is where they were found, and `id` tells apart two of one name."""

    name: str
    id: str
    shown: Path
    uploads: list[Upload] = field(default_factory=list)


def defines(entry: Entry, exercise: Exercise) -> bool:
    """By its text, which need not be Python throughout."""
    name = re.escape(exercise.name)
    return bool(re.search(rf"^(?:[ \t]*(?:def|class) +{name}\b|{name} *=(?!=))", entry.text, re.M))


def is_draft(upload: Upload) -> bool:
    return any(map(_DRAFT.search, upload.place.parts))


class Roll:
    """Sorts what was named into students. What belongs to none of them is in none."""

    def __init__(self, exercises: Sequence[Exercise], starter_names: Sequence[str]) -> None:
        self._exercises = exercises
        self._starter_names = starter_names
        self._students: dict[tuple[str, str], Student] = {}

    def call(self, named: Sequence[Entry], *, expects_one: bool) -> list[Student]:
        """With `expects_one`, it is all one submission unless it is plainly a class."""
        whole = Entry(Path(), Path(), list(named))
        only = named[0] if len(named) == 1 and named[0].is_folder else whole
        is_one = expects_one and (_is_gradescopes(named) or not self._is_class(only))
        if is_one or (only is not whole and self._is_one_workbook(only)):
            self._add(named[0].stem, "", only)
        else:
            self._sort(only)
        students = list(self._students.values())
        names = Counter(each.name for each in students)
        for student in students:
            student.name += f" ({student.id})" if names[student.name] > 1 else ""
        return students

    def _sort(self, folder: Entry) -> None:
        entries = _work_in(folder)
        labels = labels_of(entries)
        submitters = _submitters(entries)
        is_wrapping = sum(each.is_folder for each in entries) == 1 and not self._is_flat(entries)
        loose = []
        for entry in entries:
            if entry.name in submitters:
                continue
            if self._holds_students(entry, is_wrapping, is_labelled=entry in labels):
                self._sort(entry)
            elif label := labels.get(entry):
                self._add(label.name, label.id, entry, label)
            elif not entry.is_folder:
                loose.append(entry)
            elif self._answers(entry) or not _NOBODY.fullmatch(entry.stem):
                self._add(entry.stem, str(entry.shown.parent / entry.stem), entry)
        self._add_listed(folder, submitters)
        has_others = len(loose) < len(entries)
        for entry in loose:
            if entry.is_named or self._is_students(entry, loose, has_others):
                self._add(entry.stem, str(entry.shown.parent / entry.stem), entry)

    def _add_listed(self, folder: Entry, submitters: dict[str, list[tuple[str, str]]]) -> None:
        """Each member of a group gets the group's files."""
        by_name = {each.name: each for each in _work_in(folder)}
        for key, people in submitters.items():
            entry = by_name.get(key) or Entry(folder.shown / key, folder.path / key, [])
            for name, number in people or [("", "")]:
                self._add(name or number or key, number or key, entry)

    def _add(self, name: str, id: str, entry: Entry, label: Label | None = None) -> None:
        student = self._students.setdefault((name, id), Student(name, id, entry.shown))
        own_name = label.file if label else "" if entry.is_folder else entry.name
        student.uploads += _uploads(entry, Path(own_name.rstrip(".")), label)

    def _holds_students(self, entry: Entry, is_alone: bool, is_labelled: bool) -> bool:
        """One of several folders is a student's, unless it has the labels of a class inside."""
        if is_labelled or not (is_alone or entry.is_named):
            return self._count_labelled(entry) > 1
        return self._is_class(entry) or self._count_labelled(entry) > 0

    def _count_labelled(self, folder: Entry) -> int:
        """With no answer among them, names such as loss_100_200_a.png only look like labels."""
        labels = labels_of(_work_in(folder))
        owners = {(each.name, each.id) for each in labels.values()}
        return len(owners) if any(map(self._answers, labels)) else 0

    def _is_class(self, folder: Entry) -> bool:
        entries = _work_in(folder)
        labels = labels_of(entries)
        if self._count_labelled(folder) > 1 or _submitters(entries):
            return True
        others = [each for each in entries if not _DRAFT.search(each.stem)]
        folders = [each for each in others if each.is_folder and not _NOBODY.fullmatch(each.stem)]
        if len(folders) == 1 and self._is_class(folders[0]):
            return True
        if len(folders) > 1 and not self._is_flat(entries):
            return any(map(self._answers, folders)) or not self._answers(folder)
        unlabelled = [each for each in others if each not in labels and not self._is_spare(each)]
        tried = [(each.stem, self._tried_in(each)) for each in unlabelled]
        return any(
            _are_several({stem for stem, exercises in tried if exercise in exercises})
            for exercise in self._exercises
        )

    def _tried_in(self, entry: Entry) -> list[Exercise]:
        """A file that answers one exercise may still hold the starters of the others."""
        text = "\n".join(leaf.text for leaf in entry.leaves())
        defined = [each for each in self._exercises if self._answers(entry, [each])]
        return [each for each in defined if not is_starter(each, text)] or defined

    def _is_one_workbook(self, folder: Entry) -> bool:
        """Whether its one answer is the starter, filled in, as in a student's own folder."""
        entries = _work_in(folder)
        if any(each.is_folder for each in entries) or labels_of(entries):
            return False
        names = [x.name for x in entries if self._answers(x) and not _SCRAP.match(x.name)]
        return len(names) == 1 and names[0] in self._starter_names

    def _is_flat(self, entries: Sequence[Entry]) -> bool:
        """Whether answers lie loose among them. The instructor's own starter may lie anywhere."""
        loose = [each for each in entries if not each.is_folder and self._answers(each)]
        return any(not self._is_spare(each) for each in loose)

    def _is_spare(self, entry: Entry) -> bool:
        if entry.name in self._starter_names:
            return all(is_starter(each, entry.text) for each in self._exercises)
        return bool(_NOBODY.fullmatch(entry.stem))

    def _is_students(self, entry: Entry, loose: Sequence[Entry], has_others: bool) -> bool:
        """For a loose file with no label. Among loose answers, a doubtful one gets a row."""
        is_flat = self._is_flat(loose)
        if self._is_spare(entry):
            is_wanted = not _SCRAP.match(entry.name) if is_flat else not has_others
            return is_wanted and self._answers(entry)
        if self._answers(entry):
            return True
        imports_it = re.compile(rf"^\s*(?:from|import) [^#\n]*\b{re.escape(entry.stem)}\b", re.M)
        if any(imports_it.search(each.text) for each in loose if each is not entry):
            return False
        return (entry.is_code or entry.is_document) and (is_flat or not has_others)

    def _answers(self, entry: Entry, exercises: Sequence[Exercise] = ()) -> bool:
        wanted = exercises or self._exercises
        return any(defines(leaf, exercise) for leaf in entry.leaves() for exercise in wanted)


def _are_several(stems: set[str]) -> bool:
    """hw, hw_final and hw (2) are versions of one."""
    shortest = re.escape(min(stems, key=len, default=""))
    return not all(re.fullmatch(rf"{shortest}(?:[\W_].*)?", each) for each in stems)


def _work_in(folder: Entry) -> list[Entry]:
    return [each for each in folder.entries or [] if not each.is_clutter]


def _is_gradescopes(named: Sequence[Entry]) -> bool:
    """Whatever a student puts in /autograder/submission, it is one submission."""
    return all("submission" in (each.name, each.shown.parent.name) for each in named)


def _submitters(entries: Sequence[Entry]) -> dict[str, list[tuple[str, str]]]:
    lists = [each for each in entries if each.name == GRADESCOPE_LIST and not each.problem]
    return submitters_in(read_text(lists[0].path)) if lists else {}


def _uploads(entry: Entry, place: Path, label: Label | None) -> Iterator[Upload]:
    if entry.problem or not entry.is_folder:
        order = (label.series, label.version) if label else ()
        yield Upload(entry, place.parent / code_name(place.name or entry.name), *order)
    for each in _work_in(entry):
        yield from _uploads(each, place / each.name, label)
