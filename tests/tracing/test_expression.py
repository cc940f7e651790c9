"""The expression language."""

import numpy as np
import pytest

import gradlab as gl
from gradlab.tracing.expression import trace_expression
from tests.support import close


def value_and_gradients(text, wrt=None, **inputs):
    trace = trace_expression(text, inputs, wrt=wrt)
    gradients = {
        t.name: t.gradient if t.gradient is None else t.gradient.tolist() for t in trace.targets
    }
    return trace.values[trace.results[0]].data.tolist(), gradients


@pytest.mark.parametrize(
    ("text", "value", "slope"),
    [
        ("x^2+1", 10, 6),
        ("-x^2", -9, -6),
        ("2^x^0", 2, 0),
        ("x", 3, 1),
        ("x² + math.sin(0*x)", 9, 6),
        ("x × x − x", 6, 5),
        ("x**(1/2) * x**(1/2)", 3, 1),
        ("y = x; y *= x;; y\n", 9, 6),
        ("np.square(x) + gl.neg(x) + x.mul(2)", 12, 7),
        ("arctan(0*x) + e*0 + x*pi/pi", 3, 1),
        ("sum(stack([x, 2*x])[::-1] * [1, 10])", 36, 12),
        ("where(x > 1, x, 0)", 3, 1),
    ],
)
def test_syntax(text, value, slope):
    result, gradients = value_and_gradients(text, x=3)
    close(result, value)
    close(gradients["x"], slope)


def test_a_called_name_is_an_op_and_any_other_a_value():
    assert value_and_gradients("sum(sum * e)", sum=3, e=2) == (6, {"sum": 2, "e": 3})


def test_a_name_given_a_literal_is_an_input():
    assert value_and_gradients("w = [1, -2]; x = 3; x = x*2; sum(w*x)") == (
        -6,
        {"w": [6, 6], "x": -2},
    )


def test_indices_and_counts_get_no_gradient():
    _, gradients = value_and_gradients("sum(split(x[i], n)[0])", x=[1, 2], i=[0, 0, 1, 1], n=2)
    assert gradients == {"x": [2, 0]}


def test_an_input_with_no_path_is_no_error():
    assert value_and_gradients("x*x", x=3, unused=1)[1] == {"x": 6, "unused": None}


def test_wrt_may_name_an_intermediate():
    assert value_and_gradients("h = 2*x; h*h", wrt="h", x=3)[1] == {"h": 12}


def test_each_reason_for_dropping_an_op():
    trace = trace_expression("c = k*k; p = x*x; r = round(x); x*c + r", {"x": 1, "k": 2}, wrt="x")
    reasons = [call.reason for call in trace.calls]
    assert reasons == ["not-from-wrt", "not-to-result", "no-gradient", None, None]


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os').getcwd()",
        "x.__class__",
        "x.numpy().tofile('leak')",
        "np.save('leak', x)",
        "np.load('leak')",
        "(lambda: x)()",
        "[x for x in x]",
        "import os",
        "open('leak', 'w')",
        "f'{x}' + x",
    ],
)
def test_no_code_can_run(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(gl.GradlabError):
        trace_expression(text, {"x": 1})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("x+" * 5000 + "x", "10,000"),
        ("x+" * 300 + "x", "200 levels"),
        ("(" * 300 + "x" + ")" * 300, "200 levels"),
        ("-" * 9000 + "x", "200 levels"),
        ("x * ones([100000, 100000])", "2 GiB"),
        ("a = ones([100000, 1]); x * (a + a.T)", "2 GiB"),
        ("a = ones([100000, 1]); x * (a @ a.T)", "2 GiB"),
        ("tile(x, [100000, 100000])", "2 GiB"),
        ("broadcast_to(x, [100000, 100000])", "2 GiB"),
        ("x * ones([1, 100000])[zeros(100000)]", "2 GiB"),
        ("x * ones([100000, 1, 1])[:, zeros(100000), 0]", "2 GiB"),
        ("split(zeros(0) * x, 1e12)[0]", "2 GiB"),
    ],
    ids=lambda text: text[:30],
)
def test_limits_are_refused_before_anything_is_allocated(text, limit):
    with pytest.raises(gl.GradlabError, match=limit):
        trace_expression(text, {"x": 1})


def test_numbers_are_floats_so_a_huge_power_is_only_infinite():
    assert value_and_gradients("x + 9**9**9**9", x=1) == (np.inf, {"x": 1})


def test_the_deepest_allowed_expression_works():
    assert value_and_gradients("x+" * 199 + "x", x=1) == (200, {"x": 200})
