"""Whatever a function reads or does, each call gives what the eager function would give then."""

import argparse
import collections
import dataclasses
import functools
import itertools
import math
import os
import random
import time
import types
from pathlib import Path

import numpy as np
import pytest

import gradlab as gl
from tests.compiling.support import Pair, assert_same

X = np.array([1.0, -2.0, 3.0], np.float32)
SCALE = 2.0


def follows(f, *changes, x=X):
    """It has code before and after each change, and the change shows in its answer."""
    pair = Pair(f)
    pair(x)
    for change in changes:
        before = pair(x).value.numpy()
        assert pair.has_code, pair.fast.source
        change()
        assert not np.array_equal(pair(x).value.numpy(), before)
    pair(x)
    assert pair.has_code, pair.fast.source


def loops_while_small(x):
    while abs(x).sum() < 20:
        x = x * 2
    return x


def catches(x):
    try:
        return gl.gather(x, gl.floor(x[:1]))
    except IndexError:
        return x[:1] * 5


@gl.custom_grad
def doubled_with_a_wrong_rule(x):
    return x * 2, lambda dy: dy * 7


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x * 2 if x[0] > 0 else x * 3,
        lambda x: x * float(x[0]),
        lambda x: x * x[0].item(),
        lambda x: x * x.numpy(),
        lambda x: x * x.tolist()[1],
        lambda x: x * int(x[0]),
        lambda x: x * [1, 2, 3][gl.argmax(x)],
        lambda x: x[: gl.argmax(x)].sum() + x,
        lambda x: x * X[gl.argmax(x)],
        lambda x: x * max(x[0], x[1]),
        lambda x: x * math.exp(x[0]),
        lambda x: x[x > 0].sum(),
        lambda x: x[np.nonzero(x > 0)].sum(),
        lambda x: np.repeat(x, (x > 0) * 2).sum(),
        lambda x: x * (1.0 in x),
        lambda x: x * len(str(x)),
        lambda x: x * float(f"{x[0]:.1f}"),
        lambda x: x * x._data,
        lambda x: np.partition(x, 1),
        loops_while_small,
        catches,
        doubled_with_a_wrong_rule,
    ],
)
def test_what_depends_on_the_values_runs_eagerly_and_says_where(f, caplog):
    pair = Pair(f)
    for x in (X, -X, X * 9, X[::-1]):
        pair(x)
    assert not pair.has_code
    (record,) = caplog.records
    assert "eagerly" in record.message
    assert "test_never_stale.py, line" in record.message or f is doubled_with_a_wrong_rule


@pytest.mark.parametrize(
    "f",
    [
        lambda x: gl.where(x > 0, x * x, -x),
        lambda x: x * (x > x.mean()),
        lambda x: x[gl.argmax(x)] * x,
        lambda x: x[np.argsort(x)] * [1, 2, 3],
        lambda x: x * gl.stop_gradient(x),
        lambda x: x.max() * gl.relu(x) + gl.minimum(x, 0),
        lambda x: x / x + gl.log(gl.exp(x)),
        lambda x: gl.where(x > 0, gl.sqrt(x), 0),
        lambda x: gl.relu(x) * gl.where(gl.isnan(x), 0, x[::-1]),
        lambda x: gl.softmax(gl.where(x > 0, x, -np.inf)) * x,
        lambda x: x * gl.one_hot(gl.argmin(x), 3) * (x > 0).sum(),
        lambda x: x * (x.astype("int32") * 2_000_000_000).sum(),
        lambda x: gl.gather(x, x[:1]),
        lambda x: gl.nn.cross_entropy(x, gl.stop_gradient(x[0])),
        lambda x: x * gl.grad(lambda z: gl.relu(z) ** 3)(x),
        lambda x: x[0] + x[0] + x[1:].sum() + x.sum() + x[[0, 0, 2]].sum(),
        lambda x: x + x + x,
        lambda x: gl.mean(x**2) + gl.sum(x[:, None] * x, 1).sum() + gl.sum(x * x[0]),
        lambda x: gl.mean((x[:, None] * x) ** 2, 1) + gl.sum(x**1) + gl.sum(-x),
        lambda x: x,
        lambda x: gl.floor(x),
        lambda x: x.astype("float64") * 0.1 - 0.0,
    ],
)
def test_masks_and_positions_are_worked_out_again(f):
    pair = Pair(f)
    pair(np.array([0.0, 0.5, 0.25], np.float32) + 1 - np.array([0, 1, 1], np.float32))
    rng = np.random.default_rng(0)
    for _ in range(40):
        pair(rng.choice([0, 0, 1, 1, 2, -1, 0.5, 7, np.inf, np.nan], 3).astype(np.float32))
    assert pair.has_code, pair.fast.source


GENERATOR = np.random.default_rng(0)
COUNTER = itertools.count()


def imports_its_chance(x):
    from random import random as chance

    return x * chance()


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x * gl.random_normal([3]),
        lambda x: x * gl.random_uniform([3]),
        lambda x: x * gl.nn.Dense(1, 3).weight[0],
        lambda x: x * np.random.rand(),
        lambda x: x * random.random(),
        lambda x: x * GENERATOR.random(),
        lambda x: x * next(COUNTER),
        lambda x: x * (time.perf_counter_ns() % 1_000_003),
        lambda x: x * list(os.urandom(3)),
        imports_its_chance,
    ],
)
def test_what_is_new_at_each_call_stays_so(f):
    fast = gl.compile(f)
    assert len({fast([X]).grads[0].numpy().tobytes() for _ in range(4)}) == 4
    assert "has no code" in fast.source


def test_a_file_and_the_environment_are_read_again(tmp_path, monkeypatch):
    file = tmp_path / "scale"
    pairs = [
        Pair(lambda x: x * float(file.read_text())),
        Pair(lambda x, name=str(file): x * float(Path(name).read_text())),
        Pair(lambda x, name=str(file): x * np.loadtxt(name)),
        Pair(lambda x: x * float(os.environ["SCALE"])),
    ]
    for text in "23":
        file.write_text(text)
        monkeypatch.setenv("SCALE", text)
        assert [pair(1.0).value.item() for pair in pairs] == [float(text)] * 4


def test_dropout_draws_what_it_would_eagerly_and_is_compiled_away_by_eval():
    model = gl.nn.Sequential(gl.nn.Dense(3, 8), gl.nn.Dropout(), gl.tanh)
    pair = Pair(model)
    for is_training in (False, True, True, False, True):
        model.train(is_training)
        gl.seed(1)
        found = [pair.fast([X]) for _ in range(2)]
        gl.seed(1)
        for each in found:
            assert_same(each, pair.eager([X]))
        assert pair.has_code != is_training


def scaled(x):
    return x * SCALE


def test_a_global_a_helper_and_a_builtin(monkeypatch):
    def setting(name, value):
        return lambda: monkeypatch.setitem(globals(), name, value)

    follows(
        lambda x: abs(scaled(x)),
        setting("SCALE", 3.0),
        setting("scaled", lambda x: x * 5),
        setting("abs", gl.tanh),
    )


def test_a_closed_over_number_and_array():
    number, array = 2, X.copy()

    def rebind():
        nonlocal number
        number = 2.5

    def replace():
        nonlocal array
        array = X * 3

    follows(lambda x: x * number + array.sum(), rebind, replace, lambda: array.__setitem__(1, 9))


def test_a_large_array_that_changes_through_a_view():
    whole = np.ones((100, 3), np.float32)
    part = whole[::-1]
    follows(lambda x: part @ x, lambda: whole.__setitem__((50, 1), 4))


@pytest.mark.parametrize("order", ["C", "F"])
def test_an_array_in_either_order(order):
    array = np.ones((3, 2), order=order)
    follows(lambda x: x @ array, lambda: array.__setitem__((2, 0), 4))


def test_dates_and_an_empty_array():
    days, nothing = np.array([1, 2, 3], "datetime64[D]"), np.ones((0, 2))
    follows(lambda x: x * days.astype(float) + len(nothing), lambda: days.__setitem__(0, 5))


def test_an_equal_number_of_another_sign_or_type_is_another_number():
    box = [0.0]
    follows(lambda x: x * math.copysign(1, box[0]), lambda: box.__setitem__(0, -0.0))
    follows(lambda x: x + isinstance(box[0], int), lambda: box.__setitem__(0, 0))


def test_only_the_named_entries_of_a_dict_are_watched():
    config = {"model": {"scale": 2.0, "step": 0}, "folder": Path()}
    pair = Pair(lambda x: x * config["model"]["scale"])
    pair(X)
    source = pair.fast.source
    config["model"]["step"] = 1
    pair(X)
    assert pair.fast.source is source
    follows(
        lambda x: x * config["model"]["scale"],
        lambda: config["model"].update(scale=3.0),
        lambda: config.update(model={"scale": 4.0}),
    )
    table = {"a": 1.0, "b": 2.0}
    follows(lambda x: x * table["a"] * sum(table.values()), lambda: table.update(b=3.0))


def test_only_the_named_fields_of_a_dataclass_are_watched_unless_it_is_compared():
    @dataclasses.dataclass
    class Run:
        scale: float
        folder: Path

    run = Run(2.0, Path())
    follows(lambda x: x * run.scale, lambda: setattr(run, "scale", 3.0))
    one, other = Settings(1.0), Settings(1.0)
    follows(lambda x: x * (1 + (one == other)), lambda: setattr(one, "scale", 2.0))
    follows(lambda x: x * (1 + (one == Settings(2.0))), lambda: setattr(one, "scale", 3.0))


def test_an_attribute_may_share_its_name_with_a_function_that_has_an_effect():
    config = types.SimpleNamespace(keep=0.5, load=2.0)
    follows(lambda x: gl.tanh(np.sin(x * config.keep * config.load)))


def test_a_refusal_within_an_installed_package_names_the_users_line():
    pair = Pair(lambda x: x * (pytest.approx(1.0) == 1))
    pair(X)
    assert "pytest.approx" in pair.fast.source
    assert "test_never_stale.py, line" in pair.fast.source


def test_an_effect_is_named():
    class Model:
        def loss(self, x):
            self.hidden = x * 2
            return self.hidden

    pair = Pair(Model().loss)
    pair(X)
    pair(X)
    assert "it changes self.hidden" in pair.fast.source


def test_lists_dicts_and_sets():
    items, table, chosen = [1.0, [2.0]], {"a": 1.0}, {0}
    follows(
        lambda x: x * items[0] * sum(items[1]) * sum(table.values()),
        lambda: items.__setitem__(0, 3.0),
        lambda: items[1].append(1.0),
        lambda: table.update(a=4.0),
        lambda: table.update(b=4.0),
    )
    follows(lambda x: sum(x[at] for at in chosen), lambda: chosen.add(1))


def test_variables_and_tensors_are_live_and_need_no_new_code():
    model, data = gl.nn.Dense(3, 2), {"target": gl.ones([2])}
    pair = Pair(lambda x: gl.nn.mse(model(x), data["target"]) + model.variables()[0].sum())
    pair(X)
    source = pair.fast.source
    optimizer = gl.optim.SGD(0.01)
    for step in range(12):
        optimizer.minimize(lambda: model(X).sum())
        data["target"] = gl.fill([2], step)
        pair(X)
        assert pair.fast.source is source
    assert "model_weight" in source


def test_a_tensor_that_becomes_another_kind_of_thing():
    box = [gl.ones([3])]
    kinds = (gl.fill([1], 2), gl.tensor(X, dtype="float64"), 4.0, gl.variable(X * 2))
    follows(lambda x: x * box[0], *(functools.partial(box.__setitem__, 0, x) for x in kinds))


def test_two_names_for_one_tensor_may_part_or_meet():
    a = gl.tensor(X)
    box = [a, a]
    follows(lambda x: x * box[0] + box[1], lambda: box.__setitem__(1, a * 2))
    follows(lambda x: x * (2 if box[0] is box[1] else 3), lambda: box.__setitem__(1, a))


def test_a_branch_on_a_variable_or_on_whether_it_is_trained():
    v = gl.variable(1.0)
    pair = Pair(lambda x: x * 2 if v > 0 else x * 3)
    pair(X)
    v.assign(-1.0)
    pair(X)
    follows(lambda x: x * 2 if v.trainable else x * 3, lambda: setattr(v, "trainable", False))


def test_a_disposed_tensor_raises_as_it_does_eagerly():
    weight, x = gl.ones([3]), gl.ones([3])
    pair = Pair(lambda x: x * weight)
    pair(x)
    gl.dispose(x)
    assert isinstance(pair(x), gl.GradlabError)
    gl.dispose(weight)
    assert isinstance(pair(X), gl.GradlabError)


class Slotted:
    __slots__ = ("scale",)

    def __init__(self, scale):
        self.scale = scale


@dataclasses.dataclass
class Settings:
    scale: float


@pytest.mark.parametrize("kind", [Slotted, Settings, types.SimpleNamespace, argparse.Namespace])
def test_an_attribute(kind):
    holder = kind(scale=2.0)
    follows(lambda x: x * holder.scale, lambda: setattr(holder, "scale", 3.0))


def test_a_modules_a_functions_and_a_named_tuples_attribute():
    module = types.ModuleType("settings")
    module.scale = 2.0
    follows(lambda x: x * module.scale, lambda: setattr(module, "scale", 3.0))

    def f(x):
        return x * f.scale

    f.scale = 2.0
    follows(f, lambda: setattr(f, "scale", 3.0))
    batch = collections.namedtuple("Batch", "rows")(X.copy())
    follows(lambda x: x * batch.rows, lambda: batch.rows.fill(2))


def test_methods_properties_and_what_hides_them():
    class Base:
        scale = 2.0

        def __init__(self):
            self.chance = np.random.default_rng(0)  # No code that runs names it.
            self._shift = 1.0

        @property
        def shift(self):
            return self._shift

        def __call__(self, x):
            return self.loss(x)

        def loss(self, x):
            return x * self.scale + self.shift

    class Model(Base):
        pass

    model = Model()
    follows(
        model,
        lambda: setattr(Base, "scale", 3.0),
        lambda: setattr(Model, "scale", 4.0),
        lambda: setattr(model, "scale", 5.0),
        lambda: setattr(model, "_shift", 2.0),
    )
    follows(model.loss, lambda: delattr(model, "scale"))
    follows(model.loss, lambda: setattr(model, "__dict__", {"_shift": 2.0, "scale": 9.0}))
    follows(
        model,
        lambda: setattr(Base, "loss", lambda self, x: x * x),
        lambda: setattr(Model, "__call__", lambda self, x: -x),
        lambda: setattr(model, "__class__", Base),
    )


def test_a_method_that_is_reached_through_super():
    class Base:
        def loss(self, x):
            return x * 2

    class Model(Base):
        def loss(self, x):
            return super().loss(x) + 1

    follows(Model().loss, lambda: setattr(Base, "loss", lambda self, x: x * 3))


def test_a_users_module_and_its_mode():
    class Net(gl.nn.Module):
        def __init__(self):
            self.layers = [gl.nn.Dense(3, 3), gl.nn.LayerNorm(3)]

        def forward(self, x):
            for layer in self.layers:
                x = layer(x)
            return x * 2 if self.training else x

    net = Net()
    follows(
        net,
        net.eval,
        lambda: net.layers.append(gl.relu),
        lambda: setattr(net.layers[1], "epsilon", 1.0),
    )
    follows(
        lambda x: x.sum() + sum(v.sum() for v in net.variables()),
        lambda: setattr(net, "extra", gl.variable(5.0)),
    )


def test_defaults_partials_and_new_code():
    array = X.copy()

    def f(x, a=array, b=1.0, *, c=1.0):
        return x * a * b * c

    def other(x, a=0, b=0, *, c=0):
        return x + a

    follows(
        f,
        lambda: array.fill(2),
        lambda: setattr(f, "__defaults__", (array, 3.0)),
        lambda: f.__kwdefaults__.update(c=2.0),
        lambda: setattr(f, "__code__", other.__code__),
    )
    fixed = functools.partial(lambda a, x, c: x * a * c, array, c=2.0)
    follows(fixed, lambda: array.fill(3), lambda: fixed.keywords.update(c=5.0))


def test_effects_happen_once_for_each_call(capsys):
    calls, seen, total, holder = 0, [], gl.variable(0.0), types.SimpleNamespace(last=gl.tensor(X))

    def counts(x):
        nonlocal calls
        calls += 1
        return x

    def keeps(x):
        holder.last = x * 2
        return x

    functions = [
        counts,
        keeps,
        lambda x: seen.append(1) or x,
        lambda x: total.assign_add(1.0) or x,
        lambda x: print("called") or x,
    ]
    for fast in map(gl.compile, functions):
        for step in range(10):
            fast([X * step])
        assert "has no code" in fast.source
    assert [calls, len(seen), total.item(), capsys.readouterr().out.count("called")] == [10] * 4
    assert holder.last.tolist() == (X * 18).tolist()


@pytest.mark.parametrize("one", [gl.tensor(1.0), np.float32(1)])
def test_an_assignment_of_the_value_that_is_there_already_is_an_effect_too(one):
    v = gl.variable(1.0)
    v.assign(one)
    fast = gl.compile(lambda x: v.assign(one) or x)
    for _ in range(3):
        fast([X])
    v.assign(5.0)
    fast([X])
    assert v.item() == 1


def test_a_tensor_that_is_copied_from_one_place_to_another():
    holder = types.SimpleNamespace(now=gl.tensor(1.0))
    holder.before = holder.now

    def f(x):
        holder.before = holder.now
        return x

    fast = gl.compile(f)
    fast([X])
    holder.now = gl.tensor(2.0)
    fast([X])
    assert holder.before is holder.now


@pytest.mark.parametrize(
    "make",
    [Settings, types.SimpleNamespace, argparse.Namespace],
)
def test_a_field_that_is_read_only_through_the_whole_record_is_watched(make):
    one, other = make(scale=1.0), make(scale=2.0)
    for read in (
        lambda: one == other,
        lambda: "2" in str(one),
        lambda: "2" in f"{one}",
        lambda: "2" in "%s" % one,  # noqa: UP031
        lambda: "2" in "{}".format(one),  # noqa: UP032
    ):
        one.scale = 1.0
        follows(lambda x, read=read: x * (1 + read()), lambda: setattr(one, "scale", 2.0))


def test_the_cells_behind_a_view_are_watched_if_they_are_asked_for():
    view = np.ones(4)[:2]
    follows(lambda x: x * view.base[3], lambda: view.base[2:].fill(2))
