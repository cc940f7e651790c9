"""What is got wrong or skipped comes back, and only an answer at the first try masters it."""

import json
from collections import Counter
from pathlib import Path

import pytest

from gradlab.control.contents import ContentsState
from gradlab.control.lesson import LessonState
from gradlab.control.review import ReviewState
from gradlab.course.format.lesson import parse_lesson, read_lesson
from gradlab.course.pages import work_out
from gradlab.course.progress import Change, Progress
from gradlab.course.review import due_in
from gradlab.services.course import CourseService
from tests.control.driving import Driver

HEAD = "---\nformat: 1\ntitle: Week 1\n---\n"
CHOICE = """
## Choice
```ask
prompt: Which?
choice: Red => that is a colour.
choice: Seven days => that is a week.
choice: Oak => that is a tree.
right: Tape
hint: It is a list.
```
"""
LESSON = f"""{HEAD}
## Number
```step
x = 2; w = 7; h = x * w; y = 5 * h
```
```ask
about: dx
hint: First hint.
hint: Second hint.
```
{CHOICE}
## Code
```exercise
starter:
    def twice(upstream):
        return upstream
solution:
    def twice(upstream):
        return 2 * upstream
given: x = random(n)
forward: 2 * x
call: twice(upstream)
expect: dx
hint: Double it.
```
## End
The end.
"""


@pytest.fixture
def lesson(tmp_path):
    path = tmp_path / "week1.md"
    path.write_text(LESSON)
    return read_lesson(path)


def play(lesson, presenting=False):
    return Driver(LessonState.of(lesson, "off", presenting), CourseService())


def review(lesson, seed=0):
    due = due_in([lesson], [Progress(lesson).record])
    return Driver(ReviewState.of_due(due, seed, "off"), CourseService())


def answer_rightly(driver):
    question = driver.front.page.worked.question
    driver.enter(question.write(question.right))


def marks(lesson):
    return Progress(lesson).record.marks


@pytest.mark.parametrize("size", [(80, 24), (120, 36)])
def test_each_wrong_answer_gives_the_next_hint_and_nothing_shows_the_answer(lesson, size):
    driver = Driver(LessonState.of(lesson, "off"), CourseService(), size=size)
    told = ["the local slope alone", "Hint 2 of 2: Second hint.", "press ! to be shown"]
    for typed, words in zip(["7", "1", "10"], told, strict=True):
        driver.enter(typed)
        rows = driver.front.page.reply
        assert words in rows.text.replace("**", "")
        assert "35" not in driver.shown
    driver.press("!")
    assert "It is 35." in driver.shown


def test_a_hint_that_was_asked_for_is_not_given_again_by_a_wrong_answer(lesson):
    driver = play(lesson)
    driver.press("?")
    assert "Hint 1 of 2: First hint." in driver.shown
    driver.enter("1")
    assert "Second hint." in driver.shown
    driver.press("?")
    assert "First hint." in driver.shown


@pytest.mark.parametrize(
    ("keys", "mark"),
    [
        (["35"], "mastered"),
        (["?", "35"], "mastered"),
        (["~", "35", "tab"], "mastered"),
        (["tab"], "skipped"),
        (["tab", "left", "35"], "mastered"),
        (["1", "35"], "missed"),
        (["1", "tab"], "missed"),
        (["!"], "missed"),
        (["escape"], None),
    ],
)
def test_how_a_question_is_marked(lesson, keys, mark):
    driver = play(lesson)
    for key in keys:
        driver.enter(key) if key in ("1", "35", "~") else driver.press(key)
    assert marks(lesson).get("Number") == mark


def test_leaving_and_coming_back_does_not_make_a_second_try_the_first(lesson):
    play(lesson).enter("1")
    play(lesson).enter("35")
    assert marks(lesson) == {"Number": "missed"}
    assert Progress(lesson).record.solved == {"Number": False}


def test_presenting_marks_nothing(lesson):
    play(lesson, presenting=True).press(*["pagedown"] * 8)
    assert marks(lesson) == {}


def test_a_review_has_new_numbers_and_keeps_only_what_is_missed_again(lesson):
    play(lesson).press("!", "tab", "tab", "tab")
    before = Progress(lesson).record
    driver = review(lesson)
    assert "Review · Week 1 · 1 / 3" in driver.shown
    assert driver.front.page.worked.question.right != (35,)
    answer_rightly(driver)
    driver.press("right")
    driver.enter("Oak")
    answer_rightly(driver)
    driver.press("right")
    driver.front.page.workbook.write_text(driver.front.page.worked.exercise.solution)
    driver.look()
    assert marks(lesson) == {"Number": "mastered", "Choice": "missed", "Code": "mastered"}
    after = Progress(lesson).record
    assert (after.page, after.opened) == (before.page, before.opened)
    assert "1 / 1" in review(lesson).shown


def test_the_contents_count_what_is_mastered_and_open_the_review(lesson):
    driver = Driver(ContentsState([read_numbered(lesson)], "off"), CourseService())
    driver.press("r")
    assert "Nothing to review" in driver.shown
    driver.press("enter")
    driver.enter("35")
    driver.press("tab", "tab", "escape")
    assert "Mastered 1 of 3, and 1 to review." in driver.shown
    driver.press("r")
    answer_rightly(driver)
    driver.press("right")
    assert "Mastered 2 of 3." in driver.shown


def test_a_review_that_is_presented_marks_nothing(lesson):
    lesson = read_numbered(lesson)
    play(lesson).press("tab")
    driver = Driver(ContentsState([lesson], "off", presenting=True), CourseService())
    driver.press("r")
    assert driver.front.is_presenting
    answer_rightly(driver)
    assert marks(lesson) == {"Number": "skipped"}


def read_numbered(lesson):
    return read_lesson(lesson.path.rename(lesson.path.with_name("01-week.md")))


def test_the_command_finds_a_lesson_of_ones_own_and_prints_answers_last(lesson, run):
    assert "Nothing to review" in run("review")[1]
    play(lesson).press("!", "tab", "tab")
    assert json.loads(run("review", "--json")[1])["review"] == [
        {"lesson": "week1", "page": "Number", "why": "missed"},
        {"lesson": "week1", "page": "Choice", "why": "skipped"},
    ]
    asked, answers = run("review", "--seed", "3")[1].split("\nAnswers\n")
    inputs = {}
    exec("\n".join(line.strip() for line in asked.splitlines() if " = " in line), {}, inputs)
    assert inputs["w"] != 7
    assert f"1. Answer: {5 * inputs['w']}." in answers
    assert "Answer:" not in asked
    assert "Nothing to review" in run("review", "5")[1]


def test_a_page_that_has_been_broken_since_says_so_and_the_rest_go_on(lesson, run):
    play(lesson).press("tab", "tab")
    lesson.path.write_text(LESSON.replace("about: dx", "about: dq"))
    printed = run("review")[1]
    assert "This page cannot be shown." in printed
    assert "Predict: Which?" in printed


def test_options_that_were_seen_move_and_keep_their_own_feedback(lesson):
    places = Counter()
    for _ in range(60):
        Progress(lesson).save(Change(1, marks={"Choice": "skipped"}))
        question = play(lesson).front.page.worked.question
        texts = [text for text, _ in question.options]
        assert question.judge(str(texts.index("Tape") + 1)).is_right
        assert question.judge(str(texts.index("Oak") + 1)).wrong.feedback == "that is a tree."
        places[question.right] += 1
    assert len(places) == 4


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Oak", "None of the above"),
        ("It is a list.", "Not option 1."),
        ("hint:", "shuffle: no\nhint:"),
    ],
)
def test_options_stay_in_order_where_the_words_depend_on_it(old, new):
    text = HEAD + CHOICE.replace(old, new)
    question = work_out(parse_lesson(text, Path("a.md")).pages[0]).question
    assert not question.may_shuffle
    assert question.right == (3,)
