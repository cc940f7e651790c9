"""step, doctor, train and export on a PyTorch script, and what the trace holds."""

import json
import subprocess
import sys

import numpy as np
import pytest

from gradlab.arrays import Scattered, dense
from gradlab.control.stepper import StepperState
from gradlab.doctor.diagnosis import findings_in
from gradlab.record.programs import kind_of_texts
from gradlab.record.torch.listening import ear
from gradlab.trace.limits import Limits
from gradlab.trace.remote import Remote
from gradlab.trace.sketch import Sketch
from gradlab.trace.steps import Steps
from gradlab.views.panes.listing import Listing
from gradlab.views.scenes import scene_for
from gradlab.views.words.reasons import why_dropped_briefly
from gradlab.wording import number
from tests.control.driving import stepping
from tests.support import ROOT, gradlab
from tests.torch_programs.programs import alone, gradients_of, heard, trace_of, written
from tests.torch_programs.test_findings import GAN, MLP, MSE, SGD, STEP, TRAIN, W, loop

EXAMPLE = ROOT / "examples" / "pytorch_mlp.py"
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("import torch\nx.backward()", "torch"),
        ("import numpy as np\nfrom torch import nn", "torch"),
        ("import numpy as np, lightning as L", "torch"),
        ("import numpy as np\nfrom torch.utils.data import DataLoader\nlayer.backward(d)", "numpy"),
        ("import torch, gradlab as gl\ngl.record(f, torch.ones(2))", "gradlab"),
        ("import torch, gradlab as gl\nwith gl.listen(): pass", "torch"),
    ],
)
def test_the_kind_of_a_program(text, kind):
    assert kind_of_texts([text]) == kind


def test_json_has_the_same_keys_and_the_users_names(run):
    _, out, _ = run("step", EXAMPLE, "--json", "--pass", 50)
    document = json.loads(out)
    assert document.keys() == json.loads(run("step", "x*x", "x=3", "--json")[1]).keys()
    assert list(document["gradients"]) == ["fc1.weight", "fc1.bias", "fc2.weight", "fc2.bias"]
    assert (document["pass"], document["passes"]) == (50, 200)
    kept = [(x["op"], x["outputs"], x["line"]) for x in document["tape"] if x["kept"]]
    assert kept[1:] == [
        ("tanh", ["h"], 18),
        ("linear", ["logits"], 19),
        ("cross_entropy", ["loss"], 26),
    ]
    kinds = [each["kind"] for each in document["steps"]]
    assert (kinds.count("unbroadcast"), kinds.count("update")) == (2, 4)


def test_wrt_dy_and_a_pass_that_there_is_not(run):
    usual = json.loads(run("step", EXAMPLE, "--json")[1])["gradients"]["fc2.bias"]
    doubled = json.loads(run("step", EXAMPLE, "--json", "--wrt", "fc2.bias", "--dy", 2)[1])
    assert doubled["gradients"] == {"fc2.bias": pytest.approx(2 * np.array(usual), abs=1e-6)}
    assert "There is no pass 201" in run("step", EXAMPLE, "--plain", "--pass", 201)[2]


def test_the_common_calls_are_shown_as_gradlabs_ops(tmp_path):
    body = """
        conv = nn.Sequential(nn.Conv2d(1, 2, 3, padding=1), nn.BatchNorm2d(2), nn.ReLU(), nn.MaxPool2d(2))
        h = nn.LayerNorm(8)(F.dropout(conv(X.view(6, 1, 4, 4)).flatten(1), 0.5))[None, None]
        h = F.gelu(F.scaled_dot_product_attention(h, h * 2, h + 1, is_causal=True)).squeeze()
        h = nn.Linear(8, 3)(h)
        loss = F.cross_entropy(h, labels[:6], ignore_index=0) + F.mse_loss(h, h.detach() + 1)
        (loss + F.nll_loss(h.log_softmax(-1), labels[:6])).backward()
    """
    assert [call.op.name for call in trace_of(tmp_path, body).calls if not call.op.compute] == []


def test_a_call_that_our_op_would_get_wrong_keeps_the_general_scene(tmp_path):
    body = "w = torch.ones(3, requires_grad=True); (torch.add(w, w * w, alpha=3) + w.max(0).values).sum().backward()"
    trace = trace_of(tmp_path, body)
    assert [call.op.name for call in trace.calls if not call.op.compute] == ["add", "max"]
    assert gradients_of(trace)["w"].tolist() == [10, 7, 7]


def test_why_sees_into_an_opaque_op(run, tmp_path):
    path = written(
        tmp_path,
        "w = torch.ones(3, requires_grad=True); y = w.flip(0).cumprod(0); y.sum().backward()",
    )
    terms = json.loads(run("step", path, "--json", "--why", "dt1[1]")[1])["why"]["terms"]
    assert [(each["name"], each["cell"], each["local"]) for each in terms] == [
        ("y", [1], 1),
        ("y", [2], 1),
    ]


def test_the_cell_of_an_op_with_several_outputs_is_named_for_the_first(tmp_path):
    trace = trace_of(tmp_path, "out, (h, c) = nn.LSTM(4, 2)(X); out.sum().backward()")
    lstm = next(at for at, call in enumerate(trace.calls) if call.op.name == "lstm")
    scene = scene_for(Steps(trace), lstm, (0, 0, 1))
    first = "(lstm(unsqueeze(…), …)[0])"
    assert scene.working() == f"{first}[0,0,1] = {number(scene.subject[0, 0, 1])}"


def test_the_filter_gives_pytorchs_reasons(tmp_path):
    body = (
        MLP
        + "net[0].requires_grad_(False); out = net(X)\nwith torch.no_grad(): top = out.abs()\n(out * out.detach() * top).sum().backward()"
    )
    trace = trace_of(tmp_path, body)
    reasons = {x.op.name: why_dropped_briefly(trace, x) for x in trace.calls if not x.kept}
    assert reasons == {
        "linear": "frozen",
        "relu": "a constant",
        "abs": "no_grad",
        "detach": "detached",
    }


def test_a_deep_model_opens_as_a_few_rows(tmp_path):
    body = "net = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8), 8); net(X).square().sum().backward()"
    trace = trace_of(tmp_path, body)
    outline = StepperState.of(Steps(trace)).on_stride().outline
    rows, _ = Listing(outline, range(len(trace.calls))).around(0, 1000)
    headings = [row.fold.scope.name for row in rows if row.fold]
    assert len(trace.calls) > 200
    assert (len(rows), headings) == (11, [f"layers.{number}" for number in range(8)])


def test_half_precision_is_fetched_when_it_is_looked_at(tmp_path):
    trace = trace_of(
        tmp_path,
        "w = torch.tensor([0.1, 3]).bfloat16().requires_grad_(); w.flip(0).sum().backward()",
    )
    data = trace.values[0].data
    assert isinstance(data, Remote)
    assert "_fetched" not in vars(data)
    assert np.asarray(data).tolist() == [0.10009765625, 3]


def test_a_pass_that_is_too_large_is_sketched_within_the_limit_and_says_so(tmp_path):
    body = (
        "net = nn.Sequential(nn.Linear(4, 2000), nn.ReLU(), nn.Linear(2000, 1))\n"
        + SGD
        + loop(MSE, STEP, passes=4)
    )
    run, _ = heard(written(tmp_path, body), limits=Limits(max_bytes=200_000))
    trace, whole = run.trace(), trace_of(tmp_path, body)
    assert run.listener.values.store.bytes < 205_000
    assert "does not fit in --max-memory" in " ".join(trace.notes)
    pairs = [(a.data, b.data) for a, b in zip(trace.values, whole.values, strict=True)]
    sketches = [(sketch, cells) for sketch, cells in pairs if isinstance(sketch, Sketch)]
    assert 0 < len(sketches) < len(pairs)
    for sketch, cells in sketches:
        assert sketch.statistics.norm == pytest.approx(np.linalg.norm(cells), 1e-4)
        np.testing.assert_array_equal(sketch.corner, cells[tuple(map(slice, sketch.corner.shape))])
    driver = stepping(Steps(trace))
    driver.press(*["right"] * len(Steps(trace)), "d")
    assert "does not fit" in driver.shown


@pytest.mark.parametrize(
    "write",
    [
        "h.zero_()",
        "h.data[0] = 0",
        "h.detach().numpy()[:] = 0",
        "torch._foreach_zero_([h.detach()])",
    ],
)
@pytest.mark.parametrize("passes_between", [0, 9])
def test_a_value_is_shown_as_it_was_whatever_is_later_written_to_it(
    write, passes_between, tmp_path
):
    body = "w = torch.ones(200, 200, requires_grad=True); h = w + 1; h.sum().backward()\n"
    trace = trace_of(tmp_path, body + loop("w.sum().backward()", passes=passes_between) + write)
    assert (trace.values[trace.aliases["h"]].data == 2).all()
    assert (gradients_of(trace)["w"] == 1).all()


def test_a_long_script_is_stopped_and_that_is_said(tmp_path):
    run, _ = heard(written(tmp_path, MLP + SGD + loop(MSE, STEP, passes=10**9)), patience=0)
    trace = run.trace()
    assert (len(trace.passes), trace.failure, len(trace.updates)) == (3, None, 4)
    assert "--to-end" in trace.notes[-1]


def test_most_passes_are_only_summarised(tmp_path):
    run, _ = heard(written(tmp_path, MLP + SGD + loop(MSE, STEP, passes=300)))
    assert len(run.listener.summaries) == 300
    assert run.listener.ear.count == 3 * 4


def test_a_late_nan_that_was_not_kept_points_to_its_pass(tmp_path):
    body = W + loop(
        "k = np.inf if i == 49 else 1",
        "(w * k).sum().backward(); w.grad = None; w.data += 1",
        passes=50,
    )
    (found,) = findings_in(trace_of(tmp_path, body))
    assert (found.code, found.fix) == (
        "non-finite",
        "Run again with --pass 50, which names the op and the cell.",
    )


def test_a_hook_that_changes_a_gradient_is_noted(tmp_path):
    trace = trace_of(
        tmp_path, W + "h = X @ w; h.register_hook(lambda g: 2 * g); h.sum().backward()"
    )
    assert trace.notes == [
        "A hook changed the gradient of h, so that is not the sum of its shares."
    ]


@pytest.mark.parametrize("broken", ["_begin", "_finish", "_note_data"])
def test_a_fault_of_gradlabs_does_not_reach_the_script(broken, tmp_path, monkeypatch):
    monkeypatch.setattr(ear.Ear, broken, lambda *_: 1 / 0)
    path = written(tmp_path, MLP + SGD + TRAIN + "print(loss.item())")
    run, output = heard(path)
    assert output == alone(path)[0]
    assert "A fault in gradlab itself" in run.trace().notes[-1]


def test_train_gives_each_layers_norm_and_step(run, tmp_path):
    path = written(
        tmp_path,
        W + "opt = torch.optim.SGD([w], 0.5); w.data += 1\n" + loop("loss = w.sum()", STEP),
    )
    (told,) = json.loads(run("train", path, "--json", "--steps", 2, "--lr", 0.25)[1])["runs"]
    assert told["losses"] == [4, 3]
    assert told["gradient_norms"] == {"w": [2, 2]}
    assert told["update_sizes"] == {"w": pytest.approx([0.25, 1 / 3])}


@pytest.mark.slow
def test_train_tells_the_losses_of_a_gan_apart(run, tmp_path):
    status, out, _ = run("train", written(tmp_path, GAN), "--plain", "--plot", tmp_path / "a.svg")
    assert (status, out.count(" on line ")) == (0, 3)
    assert "diverged" not in out


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["html", "gif", "svg", "png", "pdf", "dot"])
def test_every_export(ending, run, tmp_path):
    assert run("export", EXAMPLE, "-o", tmp_path / f"a.{ending}", "--range", "3")[0] == 0
    assert next(tmp_path.glob(f"a*.{ending}")).stat().st_size > 300


@pytest.mark.slow
def test_a_trace_file_opens_where_pytorch_is_not_installed(run, tmp_path):
    saved = tmp_path / "a.gradtrace"
    run("step", EXAMPLE, "--save", saved)
    opened = gradlab("step", saved, "--json", before="import sys; sys.modules['torch'] = None;")
    assert json.loads(opened.stdout) == json.loads(run("step", EXAMPLE, "--json")[1])


@pytest.mark.slow
def test_pytorch_is_loaded_only_by_the_users_own_import(tmp_path):
    code = "import sys, gradlab as gl; gl.record(lambda x: x * x, 3.0); gl.listen().__enter__(); print('torch' in sys.modules)"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
        == "False\n"
    )
    script = tmp_path / "a.py"
    script.write_text(
        "import sys; print('torch' in sys.modules)\nimport torch\n"
        "w = torch.ones(2, 1, requires_grad=True)\nfor i in range(9):\n"
        "    torch.nn.functional.softmax(w).sum().backward(); float(w.sum())\n"
    )
    plain = subprocess.run([sys.executable, script], capture_output=True, text=True)
    listened = gradlab("step", script, "--save", tmp_path / "a.gradtrace", text=True)
    assert "UserWarning" in plain.stderr
    assert (listened.stdout, listened.stderr) == (plain.stdout, plain.stderr)


def test_updates_that_follow_no_backward_are_said_to_be_unchecked(tmp_path):
    body = W + "(X @ w).sum().backward()\n" + loop("h = X @ w", "w.data -= 0.01 * X.T @ h.data")
    assert "follow no backward(), and were not checked" in trace_of(tmp_path, body).notes[0]


def test_many_reads_of_one_tensor_keep_only_the_cells_that_were_read(tmp_path):
    body = """
        x = torch.randn(100, 2, requires_grad=True)
        sum((i - 20) * x[i].sum() for i in range(100)).backward()
    """
    trace = trace_of(tmp_path, body)
    shares = [each.fitted for each in trace.shares if each.value in trace.targets[0].versions]
    assert sum(each.values.size if type(each) is Scattered else each.size for each in shares) < 4000
    for i, share in enumerate(reversed(shares)):
        expected = np.zeros((100, 2))
        expected[i] = i - 20
        assert np.array_equal(dense(share), expected)
