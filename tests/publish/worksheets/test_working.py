import numpy as np
import pytest

from gradlab.publish.worksheets.problems import for_paper
from gradlab.publish.worksheets.working import Working
from gradlab.record.expression.program import trace_expression


def working_of(text):
    return Working(for_paper(trace_expression(text, {}))[0])


def lines_of(equations):
    return [" = ".join(each.sides) for each in equations]


def test_a_step_is_its_rule_its_numbers_and_its_result():
    working = working_of("x=-3; w=2; h=x*w; h**2")
    assert lines_of(working.forward()) == [
        r"h = x \, w = (-3) \cdot 2 = -6",
        "L = h^{2} = (-6)^{2} = 36",
    ]
    assert lines_of(working.backward())[-1] == (
        r"\frac{\partial L}{\partial w} = \frac{\partial L}{\partial h} \cdot x"
        r" = (-12) \cdot (-3) = 36"
    )


def test_shares_are_added_and_copies_are_summed():
    assert lines_of(working_of("x=3; x*x + x").backward())[-1].endswith("= 1 + 3 + 3 = 7")
    last = lines_of(working_of("x=[[1,2],[4,-5]]; b=[1,0]; sum((x+b)**2)").backward())[-1]
    assert last.endswith(r"= [{4 + 10},\, {4 + (-10)}] = [{14},\, {-6}]")


@pytest.mark.parametrize("text", ["x=200; log(exp(x))", "x=random_normal((2,)); sum(x*x)"])
def test_a_key_is_worked_in_float64_from_the_numbers_that_are_printed(text):
    trace = working_of(text).trace
    assert all(value.data.dtype == np.float64 for value in trace.values)
    given = np.ravel(trace.values[0].data)
    assert [float(f"{cell:.4g}") for cell in given] == given.tolist()
    assert np.allclose(trace.targets[0].gradient, 2 * given if given.size > 1 else 1, 1e-12, 0)
