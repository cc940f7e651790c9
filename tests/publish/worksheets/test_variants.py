"""A variant is the same problem: its inputs keep their roles, and it is as hard as the others."""

import numpy as np
import pytest

from gradlab.course.blocks.program import Program
from gradlab.publish.worksheets.difficulty import answers_of, effort_of
from gradlab.publish.worksheets.variants import variants_of
from gradlab.record.expression.program import trace_expression

LOGISTIC = "w=2; x=3; b=1; k=1; z=w*x+b; p=sigmoid(z); -k*log(p) - (1-k)*log(1-p)"
CIRCUIT = "w0=2; x0=-1; w1=-3; x1=-2; w2=-3; 1/(1+exp(-(w0*x0+w1*x1+w2)))"
TWO_LAYERS = "x=[1,2]; W=[[1,-1,2],[2,-3,1]]; v=[2,-1,3]; z=x@W; (relu(z)@v - 4)**2"
BATCH_NORM = "x=[1,2,6]; k=1e-5; u=[1,-2,3]; d=x-mean(x); sum(u*d/sqrt(mean(d**2)+k))"


def drawn(text, count=6, **options):
    return variants_of(trace_expression(text, {}), count, np.random.default_rng(1), **options)


def values_of(name, text):
    return np.array([Program(each).value_of(name) for each in drawn(text).traces])


@pytest.mark.parametrize(
    ("k", "rest"),
    [
        ([[0, 0, 1], [0, 1, 0]], "z=[[1,2,3],[1,0,-1]]; -sum(k*log(softmax(z)))/2"),
        ([0, 2], "z=[[1,2,3],[1,0,-1]]; cross_entropy(z, k)"),
        ([1, -1, 1], "z=[1,2,3]; sum(k*z*z)"),
        ([0, -1e9, 0], "z=[1,2,3]; logsumexp(z + k)"),
        (1, "z=2; p=sigmoid(z); -k*log(p) - (1-k)*log(1-p)"),
        (1, "z=2; (sigmoid(z) - k)**2"),
        (-1, "z=2; w=3; maximum(0, 1 - k*(w*z))"),
        (1, "z=2; w=-1; log(1 + exp(-k*(w*z)))"),
        (0.1, "z=3; g=2; (z - k*g)**2"),
        (2, "z=[3,2]; sum(z) + k/2*sum(z**2)"),
        (1e-5, "z=3; 1/sqrt(z + k)"),
        (3, "z=[1,2,4]; sum(z*z)/k"),
        (2, "z=[1,2,4]; logsumexp(z/k)"),
    ],
)
def test_labels_masks_and_settings_stay_whatever_they_are_called(k, rest):
    variants = drawn(f"k={k}; {rest}", 3)
    assert all(np.array_equal(Program(each).value_of("k"), k) for each in variants.traces)
    assert "z" in variants.redrawn


def test_chances_stay_chances():
    chances = values_of("p", "p=0.8; -log(p)")
    assert ((chances > 0) & (chances < 1)).all()
    rows = values_of("p", "p=[[0.2,0.3,0.5],[0.5,0,0.5]]; sum(p*p)")
    assert np.allclose(rows.sum(axis=-1), 1)
    assert ((rows > 0) == [[1, 1, 1], [1, 0, 1]]).all()


def test_a_matrix_keeps_its_structure():
    assert all((each == each.T).all() for each in values_of("A", "A=[[4,2],[2,3]]; det(A)"))
    assert (values_of("X", "X=[[1,2],[1,4],[1,3]]; w=[2,3]; sum((X@w)**2)")[..., 0] == 1).all()


@pytest.mark.parametrize("text", [LOGISTIC, CIRCUIT, TWO_LAYERS, BATCH_NORM, "x=3; x*x + x"])
def test_answers_differ_and_are_worth_computing_and_the_work_is_the_same(text):
    variants = drawn(text)
    answers = np.array([answers_of(each) for each in variants.traces])
    assert len(np.unique(answers.round(3), axis=0)) == variants.different == 6
    assert answers.any(axis=1).all()
    assert abs(answers[answers != 0]).min() > 1e-3
    efforts = [effort_of(each) for each in variants.traces]
    assert len({(each.shut_gates, each.zeros) for each in efforts}) == 1
    digits = [each.digits for each in efforts]
    assert max(digits) < 1.25 * min(digits)


def test_gates_stay_off_their_kinks_and_as_many_are_open():
    scores = values_of("z", TWO_LAYERS)
    assert scores.all()
    assert ((scores > 0).sum(axis=1) == 2).all()
    ordered = np.sort(values_of("x", "x=[1,5,2,4]; k=3; k*max(x)"))
    assert (ordered[:, -1] > ordered[:, -2]).all()


def test_what_goes_under_a_log_a_root_or_a_divide_stays_legal():
    variants = drawn("a=5; b=2; log(a - b) + sqrt(b) / (a - 3)", 12)
    assert all(np.isfinite(answers_of(each)).all() for each in variants.traces)
    assert variants.different == 12


@pytest.mark.parametrize("text", ["x=-2; k=3; relu(x)*k", "z=[2,1,0]; softmax(z)"])
def test_variants_do_not_come_to_zero_where_the_given_numbers_do(text):
    assert all(answers_of(each).all() for each in drawn(text, 3).traces)


def test_a_given_upstream_is_redrawn_since_the_answers_may_rest_on_nothing_else():
    trace = trace_expression("x=[2,7,3]; y=x-mean(x)", {}, dy=[1, 5, 3])
    variants = variants_of(trace, 4, np.random.default_rng(1))
    assert variants.different == 4
    assert "dy" in variants.redrawn


def test_numbers_are_found_where_no_other_whole_one_would_do():
    assert drawn("x=1; tanh(tanh(x) + x)", 1).redrawn == ["x"]


def test_the_first_may_keep_the_given_numbers():
    first, *others = drawn("x=3; x*x + x", keep_first=True).traces
    assert answers_of(first) == [7]
    assert all(answers_of(each) != [7] for each in others)


@pytest.mark.parametrize("text", [CIRCUIT, "x=3; y=-4; z=2; w=-1; 2*(x*y + maximum(z, w))"])
def test_no_answer_can_be_copied_from_the_other_variant(text):
    first, second = map(answers_of, drawn(text, 2, keep_first=True).traces)
    assert not np.isclose(first, second).any()
