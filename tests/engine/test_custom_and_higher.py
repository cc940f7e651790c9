"""custom_grad, replay, jacobian, hessian, jvp and check_grads."""

import numpy as np
import pytest

import gradlab as gl
from tests.support import close, script_trace


@gl.custom_grad
def log1pexp(x):
    grown = gl.exp(x)
    return gl.log(1 + grown), lambda dy: dy * (1 - 1 / (1 + grown))


def with_rule(rule):
    @gl.custom_grad
    def product(a, b):
        return a * b, lambda dy: rule(dy, a, b)

    return product


def test_a_custom_rule_replaces_the_ops_inside():
    x = gl.scalar(100)
    with gl.Tape() as tape:
        y = log1pexp(x)
    assert [node.op.name for node in tape.nodes] == ["custom_grad"]
    close(tape.gradients(y, x), 1)


def test_a_custom_rule_runs_once_on_tensors_and_may_give_arrays():
    seen = []

    def rule(dy, a, b):
        seen.append({type(each) for each in (dy, a, b)})
        return np.asarray(dy * b), dy * a

    assert [g.item() for g in gl.grads(with_rule(rule))([2, 3])] == [3, 2]
    assert seen == [{gl.Tensor}]


def test_a_custom_rule_that_uses_the_forward_passs_values_has_the_right_second_derivative():
    close(gl.grad(gl.grad(log1pexp))(0), 0.25)
    close(gl.hessian(lambda x: gl.sum(log1pexp(x)))([0, 0]), np.eye(2) / 4)


def test_labels_and_options_pass_into_a_custom_op():
    @gl.custom_grad
    def pick(x, at, *, scale):
        return x[at] * scale, lambda dy: (dy * scale * gl.one_hot(at, 2), None)

    close(gl.grad(lambda x: pick(x, np.int32(1), scale=3))([5, 6]), [0, 3])


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda dy, a, b: dy, "2 inputs, and its rule gave 1"),
        (lambda dy, a, b: (dy * b, dy * a), r"input 1.*\(\) and \(2,\)"),
        (lambda dy, a, b: (None, None), "gave None"),
    ],
)
def test_the_count_and_shapes_of_custom_gradients_are_checked(rule, message):
    with pytest.raises(gl.GradlabError, match=message):
        gl.grads(with_rule(rule))([[1, 2], 3])


def test_a_custom_function_must_return_its_rule():
    with pytest.raises(TypeError, match=r"\(value, rule\)"):
        gl.custom_grad(lambda x: x)(1)


def test_replay_takes_new_inputs_intermediates_and_variables():
    x, v = gl.tensor([1, 5]), gl.variable(2)
    with gl.Tape() as tape:
        h = x * v
        y = log1pexp(h[gl.argmax(h)] - 10) + gl.sum(h)
    close(tape.replay(y, [(x, [5, 0])]), np.log(2) + 10)
    assert [t.tolist() for t in tape.replay([h, x], [(v, 3)])] == [[3, 15], [1, 5]]
    close(tape.replay(y, [(h, [10, 1]), (x, [0, 0])]), np.log(2) + 11)
    close(gl.grad(lambda new: tape.replay(y, [(x, new)]))([5, 0]), [3, 2])
    with pytest.raises(gl.ShapeError):
        tape.replay(y, [(x, [1, 2, 3])])
    with pytest.raises(gl.DisconnectedError):
        tape.replay(y, [(gl.scalar(1), 2)])


def test_jacobian_hessian_and_jvp():
    A = np.arange(6.0).reshape(2, 3)
    close(gl.jacobian(lambda x: A @ x**2)([1, 2, 3]), A * [2, 4, 6])
    assert gl.jacobian(gl.transpose)(A).shape == (3, 2, 2, 3)
    assert gl.jacobian(lambda x: x[:0])([1, 2]).shape == (0, 2)
    close(gl.hessian(lambda x: x[0] ** 2 * x[1])([3, 5]), [[10, 6], [6, 0]])
    close(gl.hessian(gl.sum)([3, 5]), np.zeros((2, 2)))
    close(gl.jvp(lambda x: A @ x**2)([1, 2, 3], [1, 0, -1]), [-12, -24])
    close(gl.jvp(gl.round)([1.2], [1]), [0])
    close(gl.grad(lambda x: gl.jvp(gl.sin)(x, 2))(1), -2 * np.sin(1))
    close(gl.grad(lambda x: gl.hessian(lambda a: gl.sum(a**4))(x))([1, 2]), [24, 48])


def test_hessian_and_its_kin_are_one_pass_each_and_check_grads_none(tmp_path):
    body = """
        def f(x):
            return gl.sum(x ** 3)
        gl.check_grads(f, [1, 2])
        gl.hessian(f)([1, 2, 3])
        gl.jacobian(gl.exp)([1, 2, 3])
        gl.jvp(f)([1, 2], [1, 0])
    """
    assert len(script_trace(tmp_path, body).passes) == 3


def test_check_grads_passes_right_gradients_of_any_size():
    labels = np.array([1, 0])
    for scale in (1e-9, 1, 1e9):
        gl.check_grads(
            lambda z, y, s=scale: gl.nn.cross_entropy(z, y) * s, [[1, 2], [3, 0]], labels
        )
    gl.check_grads(lambda x: gl.sum(gl.softmax(x)), [1, 2, 3])
    gl.check_grads(lambda x: gl.exp(x.astype("float32")), [1, 2])


@pytest.mark.parametrize(
    ("f", "worst"),
    [
        (with_rule(lambda dy, a, b: (b, a)), r"[ab]\[1\]"),
        (with_rule(lambda dy, a, b: (dy * b, dy * a * [1, 1.01])), r"b\[1\]"),
        (lambda a, b: 1e-7 * (a * b + float(b[0])), r"b\[0\]"),
        (lambda a, b: gl.where(a > 5, gl.sqrt(a - 5), b), r"a\[0\] is nan"),
    ],
)
def test_check_grads_names_the_worst_cell(f, worst):
    with pytest.raises(AssertionError, match=f"gradient for {worst}"):
        gl.check_grads(f, [1, 2], [3, 4])


@gl.custom_grad
def cube_in_numpy(x):
    values = (x * 1).numpy()
    return values**3, lambda dy: dy * 3 * values**2


def test_a_gradient_taken_inside_a_custom_rule_can_be_differentiated():
    checkpointed = gl.custom_grad(lambda x: (x**3, lambda dy: gl.grad(lambda z: z**3)(x, dy)))
    close(gl.hessian(checkpointed)(2), 12)
    close(gl.jvp(checkpointed)(2, 1), 12)


def test_a_variable_that_a_custom_op_closes_over_is_not_silently_left_out():
    w = gl.variable(2)
    scaled = gl.custom_grad(lambda x: (x * w, lambda dy: dy * w))
    close(gl.grad(scaled)(3), 2)
    with pytest.raises(ValueError, match="not one of its inputs"):
        gl.variable_grads(lambda: scaled(3) + w)


def test_tidy_spares_what_a_custom_rule_needs_and_hides_no_cut():
    close(gl.grad(lambda x: gl.tidy(lambda: log1pexp(x)))(0), 0.5)
    with pytest.raises(ValueError, match="differentiated again"):
        gl.grad(gl.grad(lambda x: gl.tidy(lambda: cube_in_numpy(x))))(2)


@pytest.mark.parametrize("f", [lambda x: x[x > 0].mean(), cube_in_numpy])
def test_a_gradient_that_replay_would_get_wrong_raises(f):
    x = gl.tensor([1, -2, -3])
    with gl.Tape() as tape:
        y = f(x)
        gradient = tape.gradients(y, x)
    close(tape.replay(y, [(x, [1, 2, 3])]), f(gl.tensor([1, 2, 3])).numpy())
    with pytest.raises(ValueError, match="cannot be replayed"):
        tape.replay(gradient, [(x, [1, 2, 3])])


def test_check_grads_passes_at_zero_far_out_and_with_python_labels():
    gl.check_grads(lambda x: x**3, 0)
    gl.check_grads(gl.sin, 1e5)
    gl.check_grads(gl.nn.cross_entropy, [[1, 2]], [1])
    gl.check_grads(gl.sum, [[1, 2]], 1)
