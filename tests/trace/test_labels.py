import gc
import weakref

import pytest

from gradlab.analysis.search import find
from gradlab.analysis.why import read_question
from gradlab.trace.labels import label, value_labelled
from gradlab.trace.symbols import gradient_name
from tests.support import find_step, script_trace, step_document, steps_of

LAYERS = """
    norm, fc = gl.nn.LayerNorm(2), gl.nn.Dense(2, 2)
    x = gl.tensor([[1.0, 3.0]])
    gl.optim.SGD(0.1).minimize(lambda: gl.sum(fc(norm(x)) * (x @ fc.weight)))
"""


def labels_in(trace):
    return [label(trace, y) for call in trace.calls for y in call.outputs]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("tanh(x @ x + 1) * 2", ["(x @ x)", "(x @ x + 1)", "tanh(x @ x + 1)", "y"]),
        ("(x + 1) * x - 1", ["(x + 1)", "((x + 1) * x)", "y"]),
        ("x.T[0] * 2", ["(x.T)", "(x.T[0])", "y"]),
        ("sum(x, axis=0) * 2", ["sum(x, axis=0)", "y"]),
        ("x*x + x*x", ["(x * x)", "(x * x)#2", "y"]),
        ("h = x*2; h = h*3 + 1; h*3 + 1", ["h", "(h * 3)", "h#2", "(h#2 * 3)", "y"]),
        ("t1, u = split(x, 2); t1*u + 1", ["t1", "u", "(t1 * u)", "y"]),
    ],
)
def test_an_unnamed_value_reads_as_its_op(text, expected):
    assert labels_in(steps_of(text, x=[[1, 2], [3, 4]]).trace) == expected


def test_a_deep_value_stays_short_and_keeps_its_outermost_ops():
    text = "log(1 + exp(-(weight * feature + bias))) * 2"
    labels = labels_in(steps_of(text, weight=1, feature=2, bias=3).trace)
    assert labels[-2] == "log(1 + exp(…))"
    assert max(map(len, labels)) <= 26


def test_a_layer_reads_as_its_call_and_its_inner_ops_as_themselves(tmp_path):
    labels = labels_in(script_trace(tmp_path, LAYERS))
    assert {"norm(x)", "fc(norm(x))", "(x - mean(x, axis=1, …))", "(x @ fc.weight)"} <= {*labels}
    assert len(set(labels)) == len(labels)


def test_a_gradient_sets_its_value_apart():
    trace = steps_of("exp(x.T) * 2", x=[[1]]).trace
    turned, raised, _ = labels_in(trace)
    assert gradient_name(trace, turned, "code") == "d(x.T)"
    assert gradient_name(trace, raised, "math") == "∂L/∂(exp(x.T))"


@pytest.mark.parametrize("turns", [3, 2500])
def test_each_turn_of_a_loop_has_its_own_label_which_can_be_typed(tmp_path, turns):
    body = f"""
        def f(x):
            total = x
            for _ in range({turns}):
                total = total + x * 2
            return total
        gl.grad(f)(1.0)
    """
    trace = script_trace(tmp_path, body)
    labels = labels_in(trace)
    assert len(set(labels)) == len(labels)
    for call in (trace.calls[0], trace.calls[2], trace.calls[-2]):
        (y,) = call.outputs
        assert value_labelled(trace, label(trace, y).replace(" ", "")) == y


def test_labels_do_not_keep_a_trace_alive():
    trace = steps_of("x*x + x", x=3).trace
    labels_in(trace)
    alive = weakref.ref(trace)
    del trace
    gc.collect()
    assert alive() is None


UNROLLED = """
    W, xs = np.array([[0.5, 0.1], [0.2, 0.3]]), {{t: np.full(2, t + 1.0) for t in range(1, 4)}}
    def loss_of(W):
        hs = {{0: np.ones(2)}}
        for t in range(1, 4):
            hs[t] = np.tanh(W @ hs[t - 1] + xs[t])
        return np.sum(hs[3])
    {ending}
"""


@pytest.mark.parametrize("ending", ["gl.grad(loss_of)(W)", "gl.record(loss_of, W).gradients"])
def test_the_turns_of_a_loop_are_called_by_their_real_keys(tmp_path, ending):
    trace = script_trace(tmp_path, UNROLLED.format(ending=ending))
    labels = labels_in(trace)
    assert [each for each in labels if each.startswith("hs")] == ["hs[1]", "hs[2]", "hs[3]"]
    assert "(W @ hs[2])" in labels
    assert trace.values[read_question(trace, "dhs[2][1]").values[0]].name == "hs[t]#2"


@pytest.mark.parametrize("typed", ["dt1[1]", "d(x * w)[1]", "d(x*w)[1]", "∂L/∂(x * w)[1]"])
def test_a_label_can_be_typed_wherever_its_name_can(typed):
    steps = steps_of("sum(exp(x*w)[0] + x/w)", x=[1, 2], w=3)
    assert read_question(steps.trace, typed)[::2] == ("t1", (1,))
    assert find(steps, 0, typed.removesuffix("[1]")) == find_step(steps, "rule", "t1")
    assert find(steps, 3, "x*w") == find(steps, 3, "t1") == 0


def test_a_cell_of_x_is_not_taken_for_the_value_that_was_cut_from_x():
    trace = steps_of("x[0] * x[1]", x=[2, 3]).trace
    assert read_question(trace, "dx[0]")[::2] == ("x", (0,))
    assert read_question(trace, "d(x[0])")[::2] == ("t1", ())


def test_json_has_only_stored_names():
    document = step_document(steps_of("x*x + x", x=3))
    assert document["tape"][1]["inputs"] == ["t1", "x"]
    assert document["steps"][0]["text"] == "mul takes x and gives t1, which is 9."
