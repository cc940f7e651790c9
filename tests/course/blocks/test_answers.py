import math
import random

import pytest

from gradlab.course.blocks.answers import UnreadableError, read_numbers, read_ops, read_shape
from gradlab.course.blocks.misconceptions import Wrong
from gradlab.course.blocks.questions import CLOSE, Question
from gradlab.course.replies import reply_to


@pytest.mark.parametrize(
    ("text", "count", "meant"),
    [
        *[(half, 1, (0.5,)) for half in ("0.5", ".5", "1/2", " 1 / 2", "0,5", "db[1] = 5e-1", "½")],
        *[(pair, 2, (1, 2)) for pair in ("[1, 2]", "1 2", "1,2", "(1;2)", "１，２", "1 and 2")],
        ("0,5", 2, (0, 5)),
        ("0,5; 1,5", 2, (0.5, 1.5)),
        ("0,5, -1,5", 2, (0.5, -1.5)),
        ("− 3", 1, (-3,)),
        ("1 -2", 2, (1, -2)),
        ("0,125", 1, (0.125,)),
        ("-∞", 1, (-math.inf,)),
        ("None", 1, None),
        ("[0,5; 1,5]", 2, (0.5, 1.5)),
        ("7,0", 1, (7,)),
        ("[0,05]", 1, (0.05,)),
        ("dx = 2 * x = 6.", 1, (6,)),
        ("[- 1, - 2]", 2, (-1, -2)),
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
        ("1 2 3", "needs 1 number, and you gave 3"),
        ("1,000,000", "two things"),
        ("[2,5]", "needs 1 number, and you gave 2. Write decimals with a point"),
        ("a = 1, b = 2", "several answers"),
        ("dx[0]=4 and dx[1]=6", "several answers"),
        ("dx != 3", "dx is not a number"),
        *[(text, "plain digits") for text in ("1½", "2₂", "１½")],
        ("9" * 3000, "at most"),
    ],
)
def test_what_cannot_be_read_says_why(text, told):
    with pytest.raises(UnreadableError, match=told):
        read_numbers(text, [1])


def outcome(question, text):
    try:
        verdict = question.judge(text)
    except UnreadableError as error:
        return str(error)
    return "right" if verdict.is_right else f"wrong: {verdict.wrong and verdict.wrong.feedback}"


@pytest.mark.parametrize(
    ("text", "told"),
    [
        *[(text, "right") for text in ("[4,6]", "4,6", "4 6", "[4.0,6.0]", "4;6")],
        *[(text, "Those brackets make 2 axes") for text in ("[[4],[6]]", "[[4, 6]]")],
        *[
            (text, "wrong: that is the Jacobian")
            for text in ("[[4,0],[0,6]]", "4,0,0,6", "[4, 0; 0, 6]", "(4,0) (0,6)")
        ],
        *[(text, "wrong: this needs 2 numbers") for text in ("[[4,0],[6,0]]", "[4,0] [6,0]", "4")],
        *[(text, "Those commas") for text in ("[4,0;6,0]", "4,0 6,0", "4,0, 6,0", "4,0; 0,6")],
        ("4,06", "wrong: this needs 2 numbers"),
    ],
)
def test_a_matrix_is_never_taken_for_decimals(text, told):
    question = Question(
        "numbers", "", (4, 6), (2,), [Wrong((4, 0, 0, 6), "that is the Jacobian"), Wrong((10,), "")]
    )
    assert outcome(question, text).startswith(told)


@pytest.mark.parametrize(
    ("shape", "text", "told"),
    [
        *[((2, 3), text, "right") for text in ("1 2 3 4 5 6", "[[1,2,3],[4,5,6]]", "1 2 3; 4 5 6")],
        ((2, 3), "[[1,2],[3,4],[5,6]]", "This needs 3 numbers in a row, and that has rows of 2."),
        ((2, 3), "1 2; 3 4 5 6", "This needs 3 numbers in a row, and that has rows of 2 and 4."),
        ((2, 1), "[1, 2]", "right"),
        ((2, 1), "[[1], [2]]", "right"),
        ((2, 1), "[[1, 2]]", "This needs 1 number in a row, and that has rows of 2."),
        ((1, 2), "[[1], [2]]", "This needs 2 numbers in a row, and that has rows of 1."),
        ((4,), "[[1, 2], [3, 4]]", "This needs 4 numbers in a row, and that has rows of 2."),
    ],
)
def test_the_right_cells_in_the_wrong_rows_are_not_right(shape, text, told):
    question = Question("numbers", "", tuple(range(1, math.prod(shape) + 1)), shape)
    assert outcome(question, text) == told


@pytest.mark.parametrize(
    ("right", "will_do", "will_not"),
    [
        (9.5367e-7, ["9.54e-7"], ["0", "-9.54e-7", "2.38e-7"]),
        (0, ["0", "-0.0"], ["5e-7", "1e-11"]),
        (1.384e-87, ["1.38e-87", "0"], ["1e-40"]),
        (356, ["356", "356.5"], ["355", "356.6", "-356"]),
        (math.inf, ["inf"], ["-inf", "nan", "1e300"]),
    ],
)
def test_three_digits_are_asked_for_at_every_size(right, will_do, will_not):
    question = Question("numbers", "", (right,))
    assert [text for text in will_do + will_not if question.judge(text).is_right] == will_do


def test_shapes_and_ops():
    assert [read_shape(text) for text in ("(2, 3)", "2x3", "2 by 3")] == [(2, 3)] * 3
    assert [read_shape(text) for text in ("(3,)", "()", "Scalar")] == [(3,), (), ()]
    assert read_ops("LOSS and h", [["h"], ["p", "q"], ["loss"]]) == (0, 2)
    assert [read_ops(text, [["H"], ["h"]]) for text in ("H", "h")] == [(0,), (1,)]
    assert [read_ops(text, [["h"], ["z"]]) for text in ("All", "none")] == [(0, 1), ()]
    assert read_ops("all", [["h"], ["all"]]) == (1,)


def test_right_is_three_digits_and_nearer_than_any_known_wrong():
    third = Question("numbers", "", (2 / 3,))
    assert [third.judge(t).is_right for t in ("2/3", "0.667", "0.67", "0.666")] == [1, 1, 0, 0]
    close_call = Question("numbers", "", (1234,), wrongs=[Wrong((1231,), "so")])
    assert close_call.judge("1233").is_right
    assert close_call.judge("1230").wrong.feedback == "so"
    assert Question("numbers", "", (math.nan,)).judge("NaN").is_right
    assert not Question("numbers", "", (0,)).judge("none").is_right


def test_a_choice_is_its_number_or_its_letter():
    question = Question("choice", "", (1,), options=[("one", ""), ("two", ""), ("three", "")])
    texts = ("2", "B", "(b)", "Choice 2.", "1", "c")
    assert [question.judge(text).reading[-1] for text in texts] == [*"222213"]
    assert [text for text in texts if question.judge(text).is_right] == [*texts[:4]]
    assert {outcome(question, text) for text in ("0", "4", "d", "")} == {
        "Type the number of a choice, from 1 to 3."
    }


def test_the_first_op_that_is_misjudged_is_explained():
    question = Question("ops", "", (0, 2), options=[("h", "H"), ("p", "P"), ("z", "Z")])
    verdicts = [question.judge(text) for text in ("z h", "all", "h", "none")]
    assert [each.reading for each in verdicts] == ["h, z", "h, p, z", "h", "none"]
    assert [each.wrong and each.wrong.feedback for each in verdicts] == [None, "P", "Z", "H"]
    assert [each.is_right for each in verdicts] == [True, False, False, False]


def test_only_an_answer_that_needs_rounding_is_called_close():
    third = Question("numbers", "", (1 / 3,))
    whole = Question("numbers", "", (12,))
    assert [outcome(third, text) for text in ("0.33", "0.3")] == [f"wrong: {CLOSE}", "wrong: None"]
    assert outcome(whole, "12.1") == "wrong: None"


def test_where_there_is_no_gradient_a_number_is_wrong_and_costs_an_attempt():
    question = Question("numbers", "", None)
    assert [outcome(question, text) for text in ("no gradient", "0")] == ["right", "wrong: None"]


def test_an_answer_may_be_as_long_as_the_message_says():
    assert read_numbers("1".rjust(2000), [1]) == (1,)
    with pytest.raises(UnreadableError, match="at most 2,000"):
        read_numbers("1".rjust(2001), [1])


def test_any_typing_gives_a_verdict_or_is_unreadable():
    rng = random.Random(0)
    pieces = [*"0123456789,.;/-+e[]() x=٣²½\x1b", "nan", "inf", "none", "h"]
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


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("np.array([4.,-1.,2.])", "right"),
        ("dx = array([ 4., -1.,  2.], dtype=float32)", "right"),
        ("torch.tensor([4, -1, 2])", "right"),
        ("np.array([4, 1, 2])", "wrong"),
        ("-np.array([4, -1, 2])", "-np.array is not a number"),
        ("[[4],[-1],[2]]", "Those brackets make 2 axes, and the answer has 1."),
        ("np.array([[4, -1, 2]])", "Those brackets make 2 axes, and the answer has 1."),
    ],
)
def test_an_array_is_read_with_its_shape(text, told):
    question = Question("numbers", "", (4, -1, 2), (3,), [Wrong((5,), ""), Wrong((1, 2, 3), "")])
    assert outcome(question, text).startswith(told)


@pytest.mark.parametrize(
    ("right", "text", "lead"),
    [
        (15, "30/2", "✓ Right: 15."),
        (15, "15.04", "✓ Right to within rounding: it is 15."),
        (2 / 3, "0.667", "✓ Right to within rounding: it is 0.6667."),
    ],
)
def test_a_reply_states_the_true_number(right, text, lead):
    question = Question("numbers", "", (right,))
    assert reply_to(question, question.judge(text), 0).lead == lead


def test_a_choice_may_be_typed_as_its_text():
    choices = ("`dy.T @ x`", "`x.T @ dy`", "No: not yet", "Yes: now", "Yes: later", "x", "X")
    question = Question("choice", "", (1,), options=[(each, "") for each in choices])
    texts = ("x.T @ dy", "`X.t@dy`", "dy.T @ x", "no", "yes: later.", "X")
    assert [question.read(text)[0] for text in texts] == [1, 1, 0, 2, 4, 6]
    assert outcome(question, "yes").startswith("Type the number")
