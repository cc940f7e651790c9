"""The names that Canvas, Moodle, Blackboard and Gradescope give to what a student hands in."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from gradlab.course.marking.files import Entry, code_name

# First Last_123_assignsubmission_file_, as a folder or in front of a file's name.
_MOODLE = re.compile(r"(?P<name>.+?)(?:_(?P<id>\d+))?_assignsubmission_[a-z]+_?(?P<file>.*)")
# Homework 1_username_attempt_2025-01-31-23-59-00_name.py, and a receipt with no name after it.
_BLACKBOARD = re.compile(r".+_attempt_(?P<time>\d{4}(?:-\d\d){5})(?:_(?P<file>.+)|\.txt)?")
# lastfirst_LATE_12345_67890_name-1.py: the student's number, the upload's, and the repeat's.
# A name with no Latin letters may have been stripped to nothing.
_CANVAS = re.compile(
    r"(?P<name>.*?)(?:_LATE|_late)?_(?P<id>\d+)_(?:(?P<upload>\d+)_|(?=(?:text|link)\.html$))"
    r"(?P<file>.+)"
)
_REPEAT = re.compile(r"-(\d+)(?=(?:\.\w+)+$)")
_SURE_DIGITS = 3
GRADESCOPE_LIST = "submission_metadata.yml"


class Label(NamedTuple):
    """`file` is what the student called it. In one `series`, a later `version` replaces another."""

    name: str
    id: str
    file: str
    series: str = ""
    version: tuple[int, ...] = ()


def labels_of(entries: Sequence[Entry]) -> dict[Entry, Label]:
    """For those that have one, among the entries of one folder."""
    canvas = {each: found for each in entries if (found := _CANVAS.fullmatch(each.name))}
    # hw_1_2_ana.py has the shape too. Canvas has long numbers, or else names that differ.
    is_sure = len({found["name"] for found in canvas.values()}) > 1
    labels = {}
    for entry in entries:
        if found := _MOODLE.fullmatch(entry.name):
            labels[entry] = Label(found["name"], found["id"] or "", found["file"])
        elif found := _BLACKBOARD.fullmatch(entry.name):
            time = tuple(map(int, found["time"].split("-")))
            labels[entry] = Label(_user(entry, entries), "", found["file"] or "", version=time)
        elif (found := canvas.get(entry)) and (is_sure or _has_long_numbers(found)):
            labels[entry] = _canvas_label(found)
    return labels


def _has_long_numbers(found: re.Match[str]) -> bool:
    return all(len(each) >= _SURE_DIGITS for each in found.group("id", "upload") if each)


def _canvas_label(found: re.Match[str]) -> Label:
    repeat = _REPEAT.search(found["file"])
    file = _REPEAT.sub("", found["file"])
    version = (int(found["upload"] or 0), int(repeat[1]) if repeat else 0)
    name = found["name"] or found["id"]
    return Label(name, found["id"], file, code_name(file).casefold(), version)


def _user(entry: Entry, entries: Sequence[Entry]) -> str:
    """A user's name may hold a _ too, so the title is what all of the names begin with."""
    leads = {each.name.partition("_attempt_")[0] for each in entries if "_attempt_" in each.name}
    words = entry.name.partition("_attempt_")[0].split("_")
    while len(words) > 1 and all(lead.startswith(f"{words[0]}_") for lead in leads):
        leads = {lead.removeprefix(f"{words[0]}_") for lead in leads}
        del words[0]
    return "_".join(words)


def submitters_in(text: str) -> dict[str, list[tuple[str, str]]]:
    """From Gradescope's list: for each folder, the name and the number of each of its students."""
    submitters = {}
    for folder, block in re.findall(r"^(\S+):\s*\n((?:[ \t].*\n|\s*\n)*)", text + "\n", re.M):
        listed = re.search(r"^  :submitters:\s*\n((?:  [- ] .*\n)*)", block, re.M)
        people = re.split(r"^ +- ", listed[1], flags=re.M)[1:] if listed else []
        submitters[folder] = [(_field(each, "name"), _field(each, "sid")) for each in people]
    return submitters


def _field(text: str, key: str) -> str:
    found = re.search(rf":{key}: *(['\"]?)(.*)\1\s*$", text, re.M)
    return found[2].strip().replace("''", "'") if found else ""
