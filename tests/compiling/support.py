"""Comparing a compiled function with the eager one."""

import numpy as np

import gradlab as gl


def outcome(function, args, dy=None):
    try:
        return function(args, dy)
    except gl.GradlabError as error:
        return error


def assert_same(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, Exception):
        assert str(found) == str(expected)
        return
    assert type(found.grads) is list
    pairs = zip([found.value, *found.grads], [expected.value, *expected.grads], strict=True)
    for own, true in pairs:
        assert type(own) is gl.Tensor
        tolerance = 1e-4 if true.dtype == np.float32 else 1e-10
        assert (own.shape, own.dtype) == (true.shape, true.dtype)
        assert np.allclose(own.numpy(), true.numpy(), tolerance, tolerance, equal_nan=True)


class Pair:
    """f, compiled and not. A call makes sure that the two agree."""

    def __init__(self, f):
        self.fast = gl.compile(f)
        self.eager = gl.value_and_grads(f)

    def __call__(self, *args, dy=None):
        found = outcome(self.fast, args, dy)
        assert_same(found, outcome(self.eager, args, dy))
        return found

    @property
    def has_code(self):
        return "def value_and_grads(" in self.fast.source
