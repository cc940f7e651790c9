import math
import random

import pytest

from gradlab.course.blocks.answers import UnreadableError, read_numbers
from gradlab.course.blocks.questions import Question


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        *[(text, [0.015625]) for text in ("0.25^3", "0.25 ** 3", "(1/4)³", "4⁻³", "dx = 1/4/4/4")],
        *[(text, [-12]) for text in ("4*-3", "4 × −3", "4(-3)", "-(12)", "3 - 15", "(1+3)(1-4)")],
        ("-2^2 + 2^3^2", [508]),
        ("1/(1 + e^-2) - tanh(1)/2", [0.5]),
        ("2np.exp(ln(3)) * √4 / cos(2pi)", [12]),
        ("1e-1*2", [0.2]),
        ("1 -2", [1, -2]),
        ("1 -2*3", [1, -6]),
        ("1 - 2 3", [-1, 3]),
        *[(text, [6, 20]) for text in ("[2*3,4*5]", "(2 * 3, (4*5))", "np.array([3+3, 20.])")],
        ("[[1+1, 2], [3, 2^2]]", [2, 2, 3, 4]),
        ("[-inf, 1+1]", [-math.inf, 2]),
    ],
)
def test_arithmetic_is_worked_out_in_each_cell(text, meant):
    shape = (2, 2) if len(meant) == 4 else ()
    assert read_numbers(text, [len(meant)], shape) == pytest.approx(meant)


@pytest.mark.parametrize(
    ("text", "count", "told"),
    [
        *[
            (text, 1, "too large")
            for text in ("9^9^9^9", "1/(1-1)", "log(-1)", "(1/0)^0", "(-8)^.5")
        ],
        *[(text, 1, "with a point") for text in ("0,5*2", "2^0,5")],
        ("1,05*2", 2, "with a point"),
        *[(text, 2, "unclear") for text in ("[1, 2*2]/2", "2*[1, 2]", "2*3x", "2(2-3")],
        *[("1/2(3+1)", count, "unclear") for count in (1, 2)],
        ("2*3 -1", 1, "needs 1 number, and you gave 2"),
        ("(" * 900 + "1+1" + ")" * 900, 1, "brackets"),
        ("2^" * 900 + "2", 1, "too large"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_not_sure_or_has_no_value_is_refused(text, count, told):
    with pytest.raises(UnreadableError, match=told):
        read_numbers(text, [count])


@pytest.mark.parametrize("prompt", ["What is `0.25^3 * 2`?", r"Is $0.25^{3} \times 2$ small?"])
def test_arithmetic_may_not_merely_repeat_the_question(prompt):
    question = Question("numbers", prompt, (1 / 32,))
    for text in ("0.25^3 * 2", "2 × (1*.25)³ + 0"):
        with pytest.raises(UnreadableError, match="only repeats the question"):
            question.judge(text)
    assert all(question.judge(text).is_right for text in ("1/32", "2/4^3", "0.0313"))


@pytest.mark.parametrize(
    ("latex", "typed"),
    [
        (r"\frac{1}{1+e^{-2}}", "1/(1+e^-2)"),
        (r"\dfrac{1}{2}\frac{3}{4} 5", "(1/2)*(3/4)*5"),
        (r"3 \cdot 4 + 2^{1+2}", "3*4 + 2^(1+2)"),
        (r"2\sqrt{3} \left(1 - e^{-0.5}\right)", "2*sqrt(3)*(1 - e^-0.5)"),
        (r"-3 \ln 0.5", "-3*log(0.5)"),
    ],
)
def test_arithmetic_in_a_formula_is_part_of_the_question(latex, typed):
    question = Question("numbers", f"Work out ${latex}$.", read_numbers(typed, [1]))
    with pytest.raises(UnreadableError, match="only repeats the question"):
        question.judge(typed)


def test_a_plain_fraction_is_always_an_answer():
    assert Question("numbers", r"What is $\frac{3}{4}$?", (0.75,)).judge("3/4").is_right


def test_it_agrees_with_python():
    rng = random.Random(0)

    def drawn(depth):
        if not depth:
            return rng.choice(["2.", "3.", "0.5", "-4.", "1e1"])
        sign = rng.choice(["+", " + ", "-", " - ", "*", " * ", "/"])
        text = drawn(rng.randrange(depth)) + sign + drawn(depth - 1)
        return rng.choice(["{}", "({})", "({})**2"]).format(text)

    for _ in range(300):
        text = f"1.0*{drawn(3)}"
        try:
            expected = eval(text)
        except ZeroDivisionError:
            continue
        assert read_numbers(text, [1]) == pytest.approx([expected]), text
