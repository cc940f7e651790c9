"""The doctor's work grows as the tape does. It is counted in calls of functions."""

import cProfile
import pstats

import numpy as np
import pytest

import gradlab as gl
from gradlab.doctor.diagnosis import findings_in, notes_on
from gradlab.doctor.seeds import hidden_by_the_seed

X = np.array([[0.0, 1.0], [2.0, 3.0]])


def spoilt(x, turns):
    x = gl.log(x - 1)
    for _ in range(turns):
        x = x * 2
    return gl.sum(x)


def turned(x, turns):
    total = 0
    for _ in range(turns):
        x = x.T
        total = total + gl.sum(x @ X)
    return total


def alike(x, turns):
    return sum(gl.sum(gl.tanh(X @ x)) for _ in range(turns))


def tables(x, turns):
    column = x[:, :1]
    total = sum(column - X[0] for _ in range(turns))
    return gl.sum(gl.max(total, axis=0))


def calls_for(f, turns):
    trace = gl.record(lambda x: f(x, turns), np.zeros((2, 2)))._data
    with cProfile.Profile() as profile:
        findings_in(trace)
        notes_on(trace)
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize("f", [spoilt, turned, alike, tables])
def test_four_times_the_ops_take_about_four_times_the_work(f):
    assert calls_for(f, 400) < 4.5 * calls_for(f, 100)


@pytest.mark.parametrize(
    ("f", "hidden"),
    [(lambda x: x * X * 1e-9, []), (lambda x: x * [[[1.0]], [[-1.0]]], ["x"])],
)
def test_only_cells_that_meet_can_cancel(f, hidden):
    assert hidden_by_the_seed(gl.record(f, X)._data) == hidden


def test_another_seed_goes_back_through_any_kind_of_op():
    double = gl.custom_grad(lambda x: (2 * x, lambda dy: 2 * dy))

    def f(x, faint):
        left, right = gl.split(double(x), 2, axis=1)
        joined = gl.concat([gl.where(left > 1, left, 0), right[np.array([1, 0])]], axis=1)
        return gl.softmax(joined) + 1e-9 * faint

    assert hidden_by_the_seed(gl.record(f, X, X.copy())._data) == ["x"]
