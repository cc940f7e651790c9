"""A class, from the command line to the files that it writes."""

import csv
import json
from pathlib import Path

import pytest

from gradlab.course.blocks.exercises import exercises_of
from gradlab.course.catalogue import find_lesson
from tests.course.marking.support import RIGHT, WRONG, lay_out, notebook, zipped

STARTER = exercises_of(find_lesson("matmul"))[0].starter
WITH_HELPER = "from tools import total\n" + RIGHT.replace("upstream.sum(0)", "total(upstream)")
CLASS = {
    "ana_101_900_hw.py": RIGHT,
    "ana_LATE_101_901_hw-1.py": WRONG,
    "bo_102_902_hw.py": WITH_HELPER,
    "bo_102_903_tools-2.py": "open('litter', 'w')\n1 / 0\ndef total(a): return a.sum(0)",
    "bo_102_904_scratch.py": WRONG,
    "cy_103_905_hw.pdf": "%PDF",
    "di_104_906_hw.zip": "not a zip",
    "ed_105_907_hw.zip": zipped(
        {
            "hw/matmul.py": STARTER,
            "hw/mine.IPYNB": notebook("%matplotlib inline\n!ls", WRONG, "np.load('a')", RIGHT),
            "hw/.ipynb_checkpoints/mine-checkpoint.ipynb": notebook(WRONG),
        }
    ),
    "=fay_106_908_hw.py.txt": f"# é\r\n{RIGHT}".encode("utf-16"),
    "gus_107_909_hw.py": "def dense_backward(*_): raise ValueError(object(), __file__, {*'abcd'})",
}


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_every_student_has_a_row_and_a_reason_and_a_second_run_is_the_same(run):
    lay_out(Path("class"), CLASS)
    files = ["class/totals.csv", "class/reasons.csv", "class/results.json"]
    flags = ["--gradebook", files[0], "--csv", files[1], "--gradescope", files[2]]
    status, out, err = run("check", "class", "--lesson", 12, *flags, "--json")
    assert status == 1
    points = {"'=fay": 1, "ana": 0, "bo": 1, "cy": 0, "di": 0, "ed": 1, "gus": 0}
    assert table(files[0]) == [
        ["student", "dense_backward", "total"],
        *([name, str(each), str(each)] for name, each in points.items()),
    ]
    report = json.loads(out)
    reasons = {each["student"]: each["exercises"][0]["message"] for each in report["students"]}
    assert [row[3] for row in table(files[1])[1:]] == [*reasons.values()]
    assert "Skipped tools.py, line 2: ZeroDivisionError" in reasons["bo"]
    assert reasons["cy"] == "There is no Python file or notebook, only hw.pdf."
    assert "damaged" in reasons["di"]
    assert "Skipped mine.ipynb, cell 3, line 1" in reasons["ed"]
    unused = {Path(each["file"]).name: each["reason"] for each in report["unused"]}
    assert unused == {
        "ana_101_900_hw.py": "A later upload replaces it.",
        "bo_102_904_scratch.py": "Its name says that it is a draft.",
        "cy_103_905_hw.pdf": "It is not a Python file or a notebook.",
        "di_104_906_hw.zip": reasons["di"],
        "mine-checkpoint.ipynb": "A tool or the system left it there.",
        "matmul.py": "It is still the starter.",
    }
    assert "7 students" in err
    assert json.loads(Path(files[2]).read_bytes())["visibility"] == "hidden"

    first = [Path(each).read_bytes() for each in files]
    out = run("check", "class", "--lesson", 12, *flags, "--seed", report["seed"])[1]
    assert [Path(each).read_bytes() for each in files] == first
    assert all(name in out for name in unused)
    left = {each.name for each in Path().rglob("*")}
    assert left == {"class", *CLASS, *(Path(each).name for each in files)}


def test_one_submission_for_gradescope_may_be_split_over_files(run):
    first, second = exercises_of(find_lesson("normalisation"))
    files = {
        "one.py": f"import numpy as np\n{first.solution}\n{second.starter}",
        "two.py": f"import numpy as np\n{second.solution.replace('return', 'return None and')}",
        "notes.txt": "",
    }
    lay_out(Path("mine"), files)
    assert run("check", "mine", "--lesson", "normalisation", "--gradescope", "r.json")[0] == 1
    results = json.loads(Path("r.json").read_bytes())
    assert results["score"] == 1
    assert "notes.txt" in results["output"]
    assert [(x["name"], x["score"], x["max_score"], x["status"]) for x in results["tests"]] == [
        (first.name, 1, 1, "passed"),
        (second.name, 0, 1, "failed"),
    ]


def test_an_empty_submission_scores_nothing_and_says_so(run):
    Path("submission").mkdir()
    assert run("check", "submission", "--lesson", 12, "--gradescope", "r.json")[0] == 1
    (test,) = json.loads(Path("r.json").read_bytes())["tests"]
    assert test["output"] == "Nothing was handed in."


def test_of_two_answers_both_are_listed_and_the_right_one_counts(run):
    files = {"ana/a.py": RIGHT, "ana/b.py": f"# Lesson: matmul\n{WRONG}", "bo/": ""}
    lay_out(Path("class"), files)
    run("check", "class", "--csv", "reasons.csv", "--gradebook", "totals.csv")
    assert [row[2] for row in table("reasons.csv")[1:]] == ["1", "0", "0"]
    assert table("totals.csv")[1:] == [["ana", "1", "1"], ["bo", "0", "0"]]


def test_a_file_on_its_own_finds_the_helper_and_the_data_beside_it(run):
    helped = WITH_HELPER.replace("total(upstream)", "total(upstream) * ONE")
    files = {
        "a.py": f"ONE = int(open('one.txt').read())\n{helped}",
        "tools.py": "def total(a): return a.sum(0)",
        "one.txt": "1",
    }
    lay_out(Path("mine"), files)
    assert run("check", "mine/a.py", "--lesson", 12)[0] == 0
    assert {each.name for each in Path("mine").iterdir()} == {*files}


def test_with_no_lesson_named_each_file_answers_only_its_own(run):
    files = {}
    for name in ("chain-rule", "fan-out"):
        (exercise,) = exercises_of(find_lesson(name))
        files[f"ana/{name}.py"] = f"# Lesson: {name}\nimport numpy as np\n{exercise.solution}"
    lay_out(Path("class"), files)
    assert run("check", "class", "--csv", "reasons.csv")[0] == 0
    assert [row[1] for row in table("reasons.csv")[1:]] == ["backward", "backward"]
    status, _, err = run("check", "class", "--gradebook", "totals.csv")
    assert status == 2
    assert "Name one with --lesson" in err


def test_no_one_file_of_several_is_blamed_for_a_function_that_none_has(run):
    lay_out(Path("class"), {"ana/a.py": "import absent", "ana/b.py": "", "bo/a.py": RIGHT})
    report = json.loads(run("check", "class", "--lesson", 12, "--json")[1])
    (mark,) = report["students"][0]["exercises"]
    assert mark["message"] == "There is no function called dense_backward in a.py or b.py."
    assert [Path(each["file"]).name for each in report["unused"]] == ["a.py", "b.py"]
