"""Traces in which some arrays are only sketches: all is shown, and no number is made up."""

import hashlib
import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import gradlab as gl
from gradlab.analysis.search import next_notable
from gradlab.analysis.what_if import what_if
from gradlab.analysis.why import ask, gradient_names
from gradlab.arrays import dense
from gradlab.cli.main import main
from gradlab.control.stepper import StepperState
from gradlab.errors import LimitError
from gradlab.record.saved import trace_from_file
from gradlab.trace.files import save
from gradlab.trace.limits import Limits
from gradlab.trace.sketch import NotKeptError, Sketch, corner_of, statistics_of
from gradlab.trace.steps import Steps
from gradlab.views import json_document
from gradlab.views.drawing.text import cut_label, cut_names
from gradlab.views.plain_text import plain_lines
from gradlab.views.scenes import scene_for
from gradlab.views.scenes.sketched import Sketched
from gradlab.views.stage import Stage
from gradlab.views.state import ViewState
from gradlab.views.stepper import StepperView
from gradlab.views.why_tree import WhyTree, why_lines
from tests.control.driving import stepping
from tests.ops.cases import CASES
from tests.support import script_trace, step_document
from tests.trace.test_foreign_ops import THINNINGS, disguised

SCRIPT = """
    rng = np.random.default_rng(0)
    w = gl.Variable(rng.normal(size=(8, 8)), name="w")
    b = gl.Variable(rng.normal(size=8), name="b")
    idle = gl.Variable(np.ones(3), name="idle")
    x = gl.tensor(rng.normal(size=(2, 5, 8)))
    with gl.Tape() as tape:
        h = gl.relu(x @ w + b)
        p, q = gl.split(h @ w, 2, axis=2)
        z = gl.softmax(h * h + h) * (h > 0)
        loss = gl.sum(z[:, [0, 0, 3]] * b) + gl.mean(p) + gl.sum(w[1])
    dw, db, _ = tape.gradients(loss, [w, b, idle], unconnected="zero")
    w.assign(w - 0.1 * dw)
    b.assign(b - 0.1 * db)
"""


def sketched(trace, is_chosen):
    """As a recorder would: a share that is sketched is one object, already unbroadcast."""

    def maybe(data):
        can_be = data is not None and data.ndim and data.size and data.dtype.kind in "biuf"
        if not (can_be and is_chosen(data)):
            return data
        return Sketch(data.shape, data.dtype, statistics_of(data), corner_of(data))

    def share(old):
        new = maybe(old.fitted)
        return old if new is old.fitted else old._replace(raw=new, fitted=new)

    return replace(
        trace,
        values=[each._replace(data=maybe(each.data)) for each in trace.values],
        shares=[*map(share, trace.shares)],
        gradients={at: maybe(each) for at, each in trace.gradients.items()},
        targets=[each._replace(gradient=maybe(each.gradient)) for each in trace.targets],
        updates=[type(u)(u.name, *map(maybe, u[1:4]), u.span) for u in trace.updates],
        kept_passes={},
    )


def at_random(trace, seed):
    rng = np.random.default_rng(seed)
    chance = rng.choice([0.1, 0.4, 1])
    return sketched(trace, lambda _: rng.random() < chance)


def reloaded(trace, folder):
    save(trace, folder / "a.gradtrace")
    return trace_from_file(folder / "a.gradtrace", Limits())


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    trace = script_trace(tmp_path_factory.mktemp("script"), SCRIPT)
    assert not trace.failure
    return trace


@pytest.fixture(scope="module")
def large_ones_sketched(whole):
    return sketched(whole, lambda data: data.size > 60)


@pytest.mark.parametrize("seed", range(6))
def test_every_step_is_drawn_and_every_key_works(whole, seed, tmp_path):
    trace = at_random(disguised(whole, THINNINGS["name"]) if seed == 5 else whole, seed)
    steps = Steps(reloaded(trace, tmp_path) if seed % 2 else trace)
    json.dumps(step_document(steps), allow_nan=False)
    assert list(plain_lines(steps, 80))
    # The doctor's checks have their own tests.
    keys = [key.names.split()[0] for key in StepperState.KEYS if key.action.name != "doctor"]
    rng = np.random.default_rng(seed)
    driver = stepping(steps, speed="normal", size=[(80, 24), (120, 36), (40, 12)][seed % 3])
    for step in range(len(steps)):
        for key in ["down", "w", "e", *rng.choice(keys, 2)]:
            driver.send("go_to", step)
            driver.press(str(key))
            assert driver.shown
            if len(driver.session.screens) > 1:
                driver.press("right", "right", "down")
                assert driver.shown
                driver.press("escape")
    for key in keys:
        driver.press(key)
        assert driver.shown
        driver.press("escape")


def test_any_op_is_drawn_and_saved(tmp_path):
    for seed, name in enumerate(sorted(CASES)):
        case = CASES[name][0]
        trace = gl.record(case.call, *case.inputs(), dy="random")._data
        if seed % 2 and name != "custom_grad":
            trace = disguised(trace, THINNINGS["roles"])
        steps = Steps(reloaded(at_random(trace, seed), tmp_path))
        for step in range(len(steps)):
            assert StepperView(steps).draw(ViewState(step), 80, 24)
        for own, (value, *_) in gradient_names(steps.trace).items():
            if (data := trace.values[value].data).size:
                assert list(why_lines(WhyTree(steps.trace, ask(trace, own, (-1,) * data.ndim))))


@pytest.mark.parametrize("seed", range(6))
def test_why_gives_true_terms_or_none(whole, seed):
    trace = gl.Trace(lambda: at_random(whole, seed))
    for name, true in gl.Trace(lambda: whole).gradients.items():
        for cell in {(0,) * true.ndim, (-1,) * true.ndim} if name != "idle" else ():
            try:
                total = sum(term.value for term in trace.why(name, cell))
            except NotKeptError:
                assert "not kept" in "".join(
                    why_lines(WhyTree(trace._data, ask(whole, name, cell)))
                )
            else:
                assert total == pytest.approx(true.numpy()[cell], abs=1e-5)


def test_only_a_step_with_a_sketch_gets_the_general_scene(whole, large_ones_sketched):
    steps, usual = Steps(large_ones_sketched), Steps(whole)
    for step, call in enumerate(whole.calls):
        scene = scene_for(steps, step)
        is_large = any(whole.values[x].data.size > 60 for x in (*call.inputs, *call.outputs))
        assert isinstance(scene, Sketched) == is_large
        assert scene.title() == scene_for(usual, step).title()


def test_the_scene_has_statistics_and_first_cells_and_hides_them_at_first(large_ones_sketched):
    stage = Stage(scene_for(Steps(large_ones_sketched), 0), 76, 12)
    made = large_ones_sketched.values[large_ones_sketched.calls[0].outputs[0]].data
    before, after = ("\n".join(stage.frame(time).lines()) for time in (0, 1))
    assert "only statistics and a sample were kept. Raise --max-memory" in " ".join(after.split())
    for figure in (f"{made.statistics.norm:.3g}", f"{made.corner[0, 0, 5]:.4g}"):
        assert figure in after
        assert figure not in before


def test_a_sum_of_sketches_is_said_to_be_unknown(large_ones_sketched):
    steps = Steps(large_ones_sketched)
    entries = step_document(steps)["steps"]
    step = next(at for at, x in enumerate(entries) if x["kind"] == "accumulate" and not x["value"])
    assert entries[step]["share"].keys() == {"shape", "statistics", "sample"}
    lines = Stage(scene_for(steps, step), 76, 12).frame(1).lines()
    assert "dh so far not kept" in [" ".join(line.split()) for line in lines]


def test_what_needs_the_pass_run_again_says_why_not(large_ones_sketched):
    with pytest.raises(NotKeptError, match="cannot be run again"):
        what_if(large_ones_sketched, "b[0] = 1")
    steps = Steps(large_ones_sketched)
    results = [scene_for(steps, at) for at, step in enumerate(steps) if step.kind == "result"]
    usual = next(each for each in results if each.title() == "Result: db")
    assert usual.working().startswith("No nudge checks this: the largest tensors")


def test_a_new_nan_is_found_in_a_sketch():
    trace = gl.record(lambda x: gl.sum(gl.log(-x)), np.arange(-9.0, 2))._data
    steps = Steps(sketched(trace, lambda _: True))
    assert next_notable(steps, 0) == 1
    assert "not finite" in "".join(Stage(scene_for(steps, 1), 76, 12).frame(1).lines())


def test_only_the_entry_that_was_not_kept_raises(large_ones_sketched):
    trace = gl.Trace(lambda: large_ones_sketched)
    assert trace.gradients["b"].shape == (8,)
    assert "w" in trace.gradients
    assert "not kept" in repr(trace.gradients)
    with pytest.raises(NotKeptError, match="the gradient of w"):
        trace.gradients["w"]
    data = sketched(gl.record(gl.tanh, np.ones(3))._data, lambda _: True)
    with pytest.raises(NotKeptError):
        _ = gl.Trace(lambda: data).value


@pytest.mark.parametrize("use", [np.sum, abs, lambda x: x == 0, lambda x: x[0], lambda x: x.T])
def test_any_use_of_its_cells_raises(large_ones_sketched, use):
    with pytest.raises(NotKeptError):
        use(large_ones_sketched.targets[0].gradient)


def test_statistics_are_of_the_finite_cells():
    found = statistics_of(np.array([0, 3e200, np.nan, -4e200, np.inf]))
    assert found == pytest.approx((-4e200, 3e200, -1e200 / 3, 2.8674418e200, 5e200, 1, 2))


@pytest.mark.parametrize("suffix", ["html", "gif", "png", "svg", "pdf", "dot"])
def test_exports(large_ones_sketched, suffix, tmp_path):
    trace = gl.Trace(lambda: large_ones_sketched)
    gl.export(trace, tmp_path / f"a.{suffix}", range=None if suffix == "html" else 1)
    if suffix == "svg":
        gl.export(trace, tmp_path / "graph.svg", graph=True)


def test_a_worksheet_and_too_much_json_are_refused(large_ones_sketched, tmp_path, monkeypatch):
    save(large_ones_sketched, path := tmp_path / "a.gradtrace")
    assert main(["worksheet", str(path), "-o", str(tmp_path / "a.pdf")]) == 2
    monkeypatch.setattr(json_document, "MOST_NUMBERS", 10)
    assert step_document(Steps(large_ones_sketched))["steps"]
    with pytest.raises(LimitError, match="--save"):
        step_document(Steps(replace(large_ones_sketched, library="torch")))


def test_a_file_keeps_sketches_and_is_of_format_2(large_ones_sketched, tmp_path):
    loaded = reloaded(large_ones_sketched, tmp_path)
    assert step_document(Steps(loaded)) == step_document(Steps(large_ones_sketched))
    assert all(x.raw is x.fitted for x in loaded.shares if isinstance(dense(x.raw), Sketch))
    with zipfile.ZipFile(tmp_path / "a.gradtrace") as archive:
        assert json.loads(archive.read("manifest.json"))["format"] == 2


@pytest.mark.parametrize(
    ("field", "wrong"),
    [
        *[(0, shape) for shape in ([], [2, 2], [8.5, 8], [8, 8, 8], [2**40, 2**40], None)],
        *[(1, dtype) for dtype in ("object", "int64", "nothing")],
        *[(2, x) for x in ([0] * 6, [1, 0, 0, 0, 0, 0, 0], [0] * 6 + [10**9], ["a"] * 7)],
        *[(3, corner) for corner in (10**6, None, {"sketch": 0})],
    ],
)
def test_a_file_with_a_wrong_sketch_is_refused(large_ones_sketched, field, wrong, tmp_path):
    save(large_ones_sketched, path := tmp_path / "a.gradtrace")
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest, document = (json.loads(members[name]) for name in ("manifest.json", "trace.json"))
    document["sketches"][0][field] = wrong
    members["trace.json"] = json.dumps(document).encode()
    manifest["sha256"]["trace.json"] = hashlib.sha256(members["trace.json"]).hexdigest()
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)
    with pytest.raises(gl.GradlabError, match="altered"):
        gl.load_trace(path)


def test_a_long_dotted_name_keeps_its_end():
    name = "transformer.h.3.attn.c_attn.weight"
    assert cut_label(f"d{name}", 22, is_gradient=True) == "d…3.attn.c_attn.weight"
    assert cut_names(f"y = x.T @ {name}", 24) == "y = x.T @ …c_attn.weight"
    assert cut_names("y = 0.123456789012345 * x", 12) == "y = 0.12345…"
