import json
import shutil

import pytest

from gradlab.course.catalogue import find_lesson
from gradlab.course.format.lesson import read_lesson
from gradlab.course.progress import Change, Progress
from gradlab.course.saved_work import LARGEST, load_work, saved_work
from gradlab.course.workbook import lesson_of, workbook_for
from gradlab.errors import GradlabError
from tests.support import ROOT

LESSON = find_lesson("fan-out")


@pytest.fixture
def move_to(tmp_path, monkeypatch):
    return lambda machine: monkeypatch.setenv("GRADLAB_HOME", str(tmp_path / machine))


def work_on(lesson, page, marks, comment):
    Progress(lesson).save(Change(page, marks=marks))
    with workbook_for(lesson).open("a", encoding="utf-8") as file:
        file.write(f"# {comment}\n")


def document(files, number=1):
    return json.dumps({"format": number, "files": files})


def test_loading_merges_progress_and_keeps_both_copies_of_the_code(run, tmp_path, move_to):
    move_to("home")
    work_on(LESSON, 1, {"a": "mastered", "b": "skipped", "c": "missed"}, "at home")
    move_to("school")
    work_on(LESSON, 2, {"a": "missed", "b": "missed", "c": "mastered"}, "à l'école")
    assert run("lessons", "--save", tmp_path / "work.json")[0] == 0
    move_to("home")
    status, told, _ = run("lessons", "--load", tmp_path / "work.json")
    kept = tmp_path / "home" / "exercises" / "fan_out.kept-1.py"
    assert status == 0
    assert str(kept) in told
    assert kept.read_text("utf-8").endswith("# at home\n")
    assert workbook_for(LESSON).read_text("utf-8").endswith("# à l'école\n")
    record = Progress(LESSON).record
    assert record.page == 2
    assert record.marks == {"a": "mastered", "b": "missed", "c": "mastered"}
    once = saved_work([LESSON])
    assert not load_work(once, [LESSON]).notes[1:]
    assert saved_work([LESSON]) == once
    move_to("library")
    load_work(once, [LESSON])
    assert json.loads(saved_work([LESSON]))["files"].keys() == json.loads(once)["files"].keys()


def test_an_untouched_starter_never_takes_the_place_of_work(move_to):
    workbook_for(LESSON)
    untouched = saved_work([LESSON])
    move_to("home")
    work_on(LESSON, 1, {}, "mine")
    assert not load_work(untouched, [LESSON]).notes
    assert workbook_for(LESSON).read_text("utf-8").endswith("# mine\n")


def test_an_instructors_lesson_is_found_at_another_path_both_ways(run, tmp_path, move_to):
    def handed_out(folder, source):
        (tmp_path / folder).mkdir()
        return read_lesson(shutil.copy(source, tmp_path / folder / "week-1.md"))

    example = ROOT / "examples" / "layer-norm.md"
    on_site, at_home = handed_out("site", example), handed_out("mine", example)
    namesake = handed_out("other", LESSON.path)
    move_to("browser")
    work_on(on_site, 1, {}, "on the site")
    (tmp_path / "work.json").write_text(saved_work([on_site]))
    move_to("home")
    status, told, _ = run("lessons", "--load", tmp_path / "work.json")
    assert status == 1
    assert "Left out the work on week-1.md" in told
    run("lessons", "--load", tmp_path / "work.json", namesake.path, at_home.path)
    assert Progress(at_home).record.page == 1
    assert Progress(namesake).record.page == 0
    assert lesson_of(workbook_for(at_home)).path == at_home.path
    work_on(at_home, 2, {}, "at home")
    run("lessons", "--save", tmp_path / "work.json")
    move_to("browser")
    load_work((tmp_path / "work.json").read_text(), [on_site])
    assert Progress(on_site).record.page == 2
    assert workbook_for(on_site).read_text("utf-8").endswith("# on the site\n# at home\n")


def test_what_is_not_a_lessons_work_is_left_out_and_told(home):
    names = ["../x.py", "exercises/../../x.py", "exercises/numpy.py", "progress/fan-out.json"]
    loaded = load_work(document(dict.fromkeys(names, "{")), [LESSON])
    assert not loaded.lessons
    assert len(loaded.left_out) == len(names)
    assert not home.exists()


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (document({})[:-3], "damaged"),
        (document({"exercises/fan_out.py": "x", "progress/fan-out.json": {}}), "damaged"),
        (document({"exercises/fan_out.py": "\ud800"}), "damaged"),
        (document(None, 2), "newer gradlab"),
        (" " * (LARGEST + 1), "too large"),
    ],
    ids=["cut", "not text", "half a character", "newer", "huge"],
)
def test_a_bad_file_is_refused_and_changes_nothing(home, text, told):
    with pytest.raises(GradlabError, match=told):
        load_work(text, [LESSON])
    assert not home.exists()
