"""In random programs, the shares on screen add up to the engine's gradient, and that is right."""

import random

import numpy as np
import pytest

from gradlab.analysis.estimates import Estimator
from gradlab.record.expression.program import trace_expression
from gradlab.trace.steps import Steps
from gradlab.views.scenes import scene_for
from tests.support import step_document

SHAPES = {"s": (), "r": (3,), "c": (2, 1), "m": (2, 3), "k": (2, 1, 3)}
# Each keeps its result broadcastable with every shape above.
TEMPLATES = (
    *("{a} + {b}", "{a} - {b}", "{a} * {b}", "{a} * {a}", "{a} / (2 + {b}**2)", "tanh({a})"),
    *("sin({a})", "sum({a})", "mean({a} + m, axis=-1, keepdims=True)", "atan2({a}, 3 + sin({b}))"),
    "add_n([{a} + m, {a} * m])",
    "split({a} * r, 3, axis=-1)[1]",
    "concat(split({a} + r, [1], axis=-1), axis=-1)",
    "({a} * m) @ [[1, 0, 2], [0, -1, 1], [1, 1, 0]]",
    "({a} + r)[..., [0, 0, 2]]",
)


def random_program(seed):
    rng = random.Random(seed)
    names = list(SHAPES)
    lines = []
    for number in range(rng.randint(3, 9)):
        template = rng.choice(TEMPLATES)
        lines.append(
            f"v{number} = " + template.format(a=rng.choice(names[-4:]), b=rng.choice(names))
        )
        names.append(f"v{number}")
    lines.append(f"{names[-1]} * {rng.choice(names)}")
    values = np.random.default_rng(seed)
    return "; ".join(lines), {n: np.asarray(values.uniform(-1, 1, s)) for n, s in SHAPES.items()}


@pytest.mark.parametrize("seed", range(40))
def test_shares_add_up_to_the_gradient_and_match_finite_differences(seed):
    text, inputs = random_program(seed)
    trace = trace_expression(text, inputs, dy="random")
    steps = Steps(trace)
    dy = trace.shares[0].fitted

    on_screen = {}
    entries = step_document(steps)["steps"]
    for index, entry in enumerate(entries):
        is_summed_next = (
            entries[index + 1 : index + 2] and entries[index + 1]["kind"] == "unbroadcast"
        )
        if entry["kind"] in ("seed", "rule", "unbroadcast") and not is_summed_next:
            share = scene_for(steps, index).subject
            on_screen[entry["tensor"]] = on_screen.get(entry["tensor"], 0) + share
        elif entry["kind"] == "accumulate":
            np.testing.assert_allclose(entry["value"], on_screen[entry["tensor"]], atol=1e-6)
    by_name = {trace.values[number].name: array for number, array in trace.gradients.items()}
    for name, total in on_screen.items():
        np.testing.assert_allclose(total, by_name[name], atol=1e-6)

    def weighted_sum(name, cell, nudge):
        moved = inputs[name].copy()
        moved[cell] += nudge
        again = trace_expression(text, {**inputs, name: moved})
        return (again.values[again.results[0]].data * dy).sum()

    connected = [target for target in trace.targets if target.gradient is not None]
    assert connected
    for target in connected:
        cell = tuple(length - 1 for length in SHAPES[target.name])
        slope = (
            weighted_sum(target.name, cell, 1e-6) - weighted_sum(target.name, cell, -1e-6)
        ) / 2e-6
        assert on_screen[target.name][cell] == pytest.approx(slope, rel=1e-5, abs=1e-6)
        assert Estimator(trace, target).estimate(cell) == (
            pytest.approx(slope, rel=1e-4, abs=1e-5),
            "agrees",
        )
