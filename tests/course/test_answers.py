import math
import random

import pytest

from gradlab.course.answers import UnreadableError, read_numbers, read_ops, read_shape
from gradlab.course.misconceptions import Wrong
from gradlab.course.questions import Question


@pytest.mark.parametrize(
    ("text", "count", "meant"),
    [
        *[(half, 1, (0.5,)) for half in ("0.5", ".5", "1/2", " 1 / 2", "0,5", "db[1] = 5e-1", "½")],
        *[(pair, 2, (1, 2)) for pair in ("[1, 2]", "1 2", "1,2", "(1;2)", "[[1],[2]]", "１，２")],
        ("0,5", 2, (0, 5)),
        ("0,5; 1,5", 2, (0.5, 1.5)),
        ("0,5, -1,5", 2, (0.5, -1.5)),
        ("− 3", 1, (-3,)),
        ("1 -2", 2, (1, -2)),
        ("0,125", 1, (0.125,)),
        ("-∞", 1, (-math.inf,)),
        ("None", 1, None),
    ],
)
def test_numbers_read_as_meant(text, count, meant):
    assert read_numbers(text, [count]) == meant


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("1,500", "two things"),
        ("seven", "seven is not a number"),
        ("1/0", "not a number"),
        ("1 2 3", "needs 1 number, and that is 3"),
        ("1½", "plain digits"),
        ("9" * 3000, "at most"),
    ],
)
def test_what_cannot_be_read_says_why(text, told):
    with pytest.raises(UnreadableError, match=told):
        read_numbers(text, [1])


def test_shapes_and_ops():
    assert [read_shape(text) for text in ("(2, 3)", "2x3", "2 by 3")] == [(2, 3)] * 3
    assert [read_shape(text) for text in ("(3,)", "()", "Scalar")] == [(3,), (), ()]
    assert read_ops("LOSS and h", [["h"], ["p", "q"], ["loss"]]) == (0, 2)


def test_right_is_three_digits_and_nearer_than_any_known_wrong():
    third = Question("numbers", "", (2 / 3,))
    assert [third.judge(t).is_right for t in ("2/3", "0.667", "0.67", "0.666")] == [1, 1, 0, 0]
    close_call = Question("numbers", "", (1234,), wrongs=[Wrong((1231,), "so")])
    assert close_call.judge("1233").is_right
    assert close_call.judge("1230").wrong.feedback == "so"
    assert Question("numbers", "", (math.nan,)).judge("NaN").is_right
    assert not Question("numbers", "", (0,)).judge("none").is_right


def test_any_typing_gives_a_verdict_or_is_unreadable():
    rng, pieces = random.Random(0), [*"0123456789,.;/-+e[]() x=٣²½\x1b", "nan", "inf", "none", "h"]
    options = [("h", "."), ("z", ".")]
    questions = [
        Question("numbers", "", (1, 2), (2,), [Wrong((3,), ""), Wrong(None, "")]),
        *(Question(kind, "", (1,), options=options) for kind in ("shape", "ops", "choice")),
    ]
    read = 0
    for _ in range(3000):
        text = "".join(rng.choices(pieces, k=rng.randrange(7)))
        for question in questions:
            try:
                read += bool(question.judge(text).reading)
            except UnreadableError:
                continue
    assert read > 500
