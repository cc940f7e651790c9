"""Values and gradients from TensorFlow.js 1.7.0, checked against PyTorch in float64.

Where the former was wrong, a case's `source` says what was corrected.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import gradlab as gl
from tests.support import close

CASES = json.loads(Path(__file__).with_name("binary_ops.json").read_text())


def array(spec):
    return np.array(spec["values"], spec["dtype"]).reshape(spec["shape"])


@pytest.mark.parametrize("case", CASES, ids=[f"{c['op']}-{at}" for at, c in enumerate(CASES)])
def test_value_and_gradients(case):
    inputs = [gl.tensor(array(spec)) for spec in case["inputs"]]
    function = getattr(gl, case["op"])
    with gl.Tape() as tape:
        y = function(inputs) if case["op"] == "add_n" else function(*inputs)
    assert y.dtype == case["value"]["dtype"]
    close(y, array(case["value"]), 1e-5)

    for x, expected in zip(inputs, case["grads"] or [None] * len(inputs), strict=True):
        if expected is None:
            with pytest.raises(gl.GradlabError, match="Cast"):
                tape.gradients(y, x)
        else:
            gradient = tape.gradients(y, x, np.float32(case["dy"]).reshape(y.shape))
            assert gradient.dtype == x.dtype
            close(gradient, np.reshape(expected, x.shape), 1e-5)
