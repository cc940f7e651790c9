"""What a compiled function takes and gives, its source, and how often it writes that."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gradlab as gl
from gradlab.compiling import function, source
from tests.compiling.support import Pair, assert_same
from tests.support import close

X = np.array([1.0, -2.0, 3.0], np.float32)


def product(a, b):
    return gl.tanh(a) * b


def counting(monkeypatch, module, name):
    calls, original = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args: calls.append(args) or original(*args))
    return calls


def test_it_takes_what_the_eager_function_takes_and_raises_what_that_raises():
    pair = Pair(product)
    tensor = gl.tensor(X)
    inputs = [2, 0.5, [1, 2, 3], X, X.astype(float), X.astype(np.float16), np.array(2.0), tensor]
    inputs += [gl.variable(X), np.arange(3), X > 0, True, "text", None, X[:2], [[1], [1, 2]]]
    for _ in range(2):
        for x in inputs:
            pair(x, tensor)
    for dy in (None, X, [1, 2, 3], X.astype(float), gl.tensor(X), X > 0, 2.0, X[:2], "text"):
        pair(X, X, dy=dy)
    assert pair.has_code
    with pytest.raises(gl.GradlabError, match="one list"):
        pair.fast(tensor)
    with pytest.raises(gl.GradlabError, match="A function is needed"):
        gl.compile(tensor)


@pytest.mark.parametrize(
    "f", [lambda a, b: a, lambda a, b: None, lambda a, b: (a, b), lambda a, b: a > b]
)
def test_odd_results_are_the_eager_ones(f):
    pair = Pair(f)
    pair(X, X)
    pair(X, -X)


def test_one_tensor_may_be_both_inputs_and_closed_over():
    x = gl.tensor(X)
    pair = Pair(lambda a, b: a * b * b + x)
    for args in ((x, x), (x, x * 2), (x * 3, x)):
        pair(*args)
    assert pair.has_code


def test_a_result_does_not_change_with_the_arrays_that_were_given():
    fast = gl.compile(lambda a: a.reshape(3, 1))
    fast([X])
    given, dy = X.copy(), np.ones((3, 1), np.float32)
    value, (gradient,) = fast([given], dy)
    given[:] = dy[:] = 0
    close(value, X[:, None])
    close(gradient, np.ones(3))


def test_a_read_does_not_write_into_a_share_that_another_gradient_has():
    pair = Pair(lambda a, b: a[0] + (a + b))
    dy = gl.tensor(X)
    for _ in range(3):
        pair(X, X, dy=dy)
    close(dy, X)


def test_the_source_stands_alone_and_is_called_as_derives_is():
    def f(np, lambda_, dy):
        return gl.sum(gl.sigmoid(np * X + lambda_) * dy * 0.1)

    pair = Pair(f)
    assert "not been called" in pair.fast.source
    pair(X, 1.0, 2.0)
    names = {}
    exec(pair.fast.source, names)
    assert "gradlab" not in pair.fast.source
    args = [-X, np.float32(3), np.float32(4)]
    value, gradients = names["value_and_grads"](*args)
    expected = pair.eager(args)
    close(value, expected.value.numpy())
    assert list(gradients) == ["np", "lambda_", "dy"]
    for own, true in zip(gradients.values(), expected.grads, strict=True):
        close(own, true.numpy())


def test_code_is_written_once_for_each_set_of_shapes_and_dtypes(monkeypatch):
    traced = counting(monkeypatch, function, "Tracing")
    pair = Pair(product)
    for step in range(5):
        for x in (X, X[:2], X.astype(float), 1.0):
            pair(x * step, x)
    assert len(traced) == 4


def test_no_op_runs_once_there_is_code(monkeypatch):
    fast = gl.compile(product)
    expected = fast([X, X])
    monkeypatch.setattr("gradlab.engine.tape.Tape.__enter__", None)
    assert_same(fast([X, X]), expected)


def test_a_number_that_changes_at_every_call_is_not_traced_each_time(monkeypatch, caplog):
    traced = counting(monkeypatch, function, "Tracing")
    rate = [0.0]
    fast = gl.compile(lambda x: x * rate[0])
    for step in range(300):
        rate[0] = float(step)
        assert fast([1.0]).grads[0].item() == step
    assert len(traced) < 8
    assert "rate[0] keeps changing" in caplog.text
    for _ in range(300):
        fast([1.0])
    assert "is compiled" in repr(fast)


def test_a_number_that_is_worked_out_again_needs_no_new_code(monkeypatch):
    traced = counting(monkeypatch, function, "Tracing")
    rate = [0.0]
    pair = Pair(lambda x: x * rate[0])
    for step in range(30):
        rate[0] = 0.9 ** (step // 10)
        pair(X)
    assert len(traced) == 3


def test_a_tensor_that_it_reaches_has_code_for_each_of_its_shapes(monkeypatch):
    traced = counting(monkeypatch, function, "Tracing")
    batch = [None]
    pair = Pair(lambda x: gl.sum(batch[0] * x))
    for step in range(40):
        batch[0] = gl.fill([1 + step % 8, 1], step)
        pair(X)
        assert pair.has_code
    assert len(traced) == 8


def test_shapes_with_code_and_without_may_take_turns(monkeypatch):
    traced = counting(monkeypatch, function, "Tracing")
    rows, scale = np.ones((50_000, 3), np.float32), gl.tensor(2.0)
    pair = Pair(lambda x: gl.sum(x * rows[: len(x)] * scale))
    for _ in range(3):
        for x in (rows, rows[:1]):
            pair(x)
            assert pair.has_code == (x is rows)
    assert len(traced) == 2


def test_compiling_in_a_loop_is_pointed_out_once(caplog):
    for _ in range(120):
        gl.compile(lambda x: x + 1)
    (record,) = caplog.records
    assert "outside the loop" in record.message


def test_the_source_spells_out_a_uniform_constant_and_says_which_others_it_needs():
    rows = np.arange(300.0).reshape(100, 3)
    pair = Pair(lambda x: gl.sum((rows + x) * np.full((100, 3), -0.1)))
    pair(X)
    assert "are passed in: rows." in " ".join(pair.fast.source.split())
    names = {}
    exec(pair.fast.source, names)
    close(names["value_and_grads"](X, rows)[0], pair.eager([X]).value.numpy())


def test_ever_new_shapes_fill_a_bounded_cache(monkeypatch):
    monkeypatch.setattr(function, "_MOST_SHAPES", 4)
    monkeypatch.setattr(function, "_FREE_SHAPES", 2)
    traced = counting(monkeypatch, function, "Tracing")
    pair = Pair(gl.tanh)
    for length in range(30):
        pair(np.ones(length))
    assert len(pair.fast._entries) == 4
    assert len(traced) < 10


def test_a_long_loop_writes_each_kind_of_op_once(monkeypatch):
    templates = counting(monkeypatch, source, "Template")

    def chain(x, w):
        for _ in range(1500):
            x = gl.tanh(x * w)
        return x

    pair = Pair(chain)
    pair(X, 1.1)
    pair(-X, 1.2)
    assert pair.has_code
    assert len(templates) == 2


def test_code_that_differs_from_the_engine_is_never_used(monkeypatch):
    monkeypatch.setitem(gl.sin.op.rules, 0, lambda upstream, result, x: upstream)
    pair = Pair(gl.sin)
    pair(X)
    pair(X)
    assert "differs from the engine" in pair.fast.source


def test_a_large_array_that_is_barely_used_is_not_compared_at_each_call():
    rows = np.ones((100_000, 3), np.float32)
    pair = Pair(lambda x: x * rows[0])
    pair(X)
    assert "rows" in pair.fast.source
    assert not pair.has_code


def test_a_call_that_is_not_finite_is_the_engines_and_is_told_once(caplog):
    pair = Pair(gl.log)
    for x in (1.0, 0.0, 0.0, 2.0):
        pair(x)
    (record,) = caplog.records
    assert "test" in record.message
    assert "infinity" in record.message


def test_under_a_tape_it_can_be_differentiated_again():
    fast = gl.compile(lambda x: x**3)
    fast([1.0])
    assert gl.grad(lambda x: fast([x]).grads[0])(2.0).item() == 12
    assert "tape" in repr(fast)
    assert gl.record(lambda x: fast([x]).value, 2.0).gradients["x"].item() == 12


def test_a_script_that_compiles_can_be_stepped(run, tmp_path):
    script = tmp_path / "script.py"
    script.write_text("import gradlab as gl\nfast = gl.compile(gl.tanh)\nfast([1.0])\n")
    status, output, _ = run("step", script, "--plain")
    assert status == 0
    assert "tanh" in output


def test_threads_share_it():
    fast = gl.compile(product)
    inputs = [[X[: 1 + at % 3] * at, 2.0] for at in range(60)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(fast, inputs))
    for args, found in zip(inputs, results, strict=True):
        assert_same(found, gl.value_and_grads(product)(args))


def test_importing_gradlab_loads_no_generator():
    code = (
        "import sys, gradlab; sys.exit(any('compiling' in x or 'derive' in x for x in sys.modules))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
