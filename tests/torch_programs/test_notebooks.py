"""gl.listen, %%gradlab, notebooks as targets, and the PyTorch code of the lessons."""

import json
import re
import sys

import numpy as np
import pytest
import torch
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell

import gradlab as gl
from gradlab.control.lesson import LessonState
from gradlab.control.stepper import StepperState
from gradlab.course.catalogue import find_lesson
from gradlab.course.pages import work_out
from gradlab.doctor.diagnosis import findings_in
from gradlab.services.course import CourseService
from gradlab.trace.steps import Steps
from gradlab.views.plain_text import plain_lines
from tests.control.driving import Driver
from tests.support import ROOT
from tests.torch_programs.programs import heard

SET_UP = """import torch
x = torch.linspace(-1, 1, 8)[:, None]
net = torch.nn.Linear(1, 1); opt = torch.optim.SGD(net.parameters(), 0.1)
def fit():
    loss = (net(x) - x).square().mean()
    loss.backward()
    opt.step()
"""


def descend(w, passes):
    for _ in range(passes):
        loss = (w * w).sum()
        loss.backward()
        w.data -= 0.25 * w.grad


def test_listen_hears_a_block_and_then_lets_go():
    own = torch.nn.Module._call_impl, torch.Tensor.backward, torch.autograd.grad
    w = torch.tensor([1.0, 2.0], requires_grad=True)
    with gl.listen(pass_number=20) as run:
        descend(w, 30)
    assert own == (torch.nn.Module._call_impl, torch.Tensor.backward, torch.autograd.grad)
    assert [each.code for each in run.findings] == ["gradients-not-reset"]
    assert run.trace(1).gradients["w"].numpy().tolist() == [2, 4]
    assert run.trace()._data.pass_number == 20
    with pytest.raises(gl.GradlabError, match=r"gl.listen\(pass_number=10\)"):
        run.trace(10)


def test_listen_lets_an_error_through_and_explains_it():
    w = torch.ones(2, requires_grad=True)
    with pytest.raises(RuntimeError, match="grad_fn"), gl.listen() as run:
        (w * w).detach().sum().backward()
    assert [each.code for each in run.findings] == ["left-the-tape"]


def test_listen_hears_gradlabs_own_engine_and_says_that_it_cannot_hear_numpy():
    with gl.listen() as run:
        gl.grad(lambda x: x * x)(3.0)
    assert float(run.trace(1).gradients["x"]) == 6
    with gl.listen() as run:
        np.ones(2).sum()
    with pytest.raises(gl.GradlabError, match="%%gradlab doctor"):
        run.findings  # noqa: B018


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # IPython takes it.
    shell = InteractiveShell.instance()
    shell.run_line_magic("load_ext", "gradlab")
    yield shell
    shell.history_manager.end_session()
    InteractiveShell.clear_instance()


@pytest.mark.filterwarnings("ignore")
def test_the_magic_on_pytorch_from_an_earlier_cell(shell, capsys):
    shell.run_cell(SET_UP)
    shell.run_cell_magic("gradlab", "doctor", "for epoch in range(5):\n    fit()\n")
    assert "gradients-not-reset" in capsys.readouterr().out
    assert shell.user_ns["epoch"] == 4
    shell.run_cell_magic("gradlab", "step --pass 2", "fit(); fit()")
    assert "Back through" in capsys.readouterr().out
    with pytest.raises(RuntimeError, match="shapes"):
        shell.run_cell_magic("gradlab", "doctor", "net(torch.ones(3, 2))")
    assert "shape-mismatch" in capsys.readouterr().out
    with pytest.raises(UsageError, match="%%gradlab doctor"):
        shell.run_cell_magic("gradlab", "nurse", "1")


@pytest.mark.filterwarnings("ignore")
def test_the_magic_on_plain_numpy(shell, capsys):
    shell.run_cell(
        "import numpy as np\nx = np.linspace(-1, 1, 9)\ndef slope(h):\n    return 1 - h\n"
    )
    cell = (
        "w = np.full(9, 0.3)\nfor i in range(20):\n    h = np.tanh(w * x)\n"
        "    loss = ((h - x) ** 2).sum()\n    dw = 2 * (h - x) * slope(h) * x\n    w -= 0.1 * dw\n"
    )
    shell.run_cell_magic("gradlab", "doctor", cell)
    assert "wrong-backward" in capsys.readouterr().out
    assert shell.run_cell("float(slope(np.float64(0.25)))").result == 0.75


def test_a_notebook_is_a_target(run, tmp_path):
    cells = ["%matplotlib inline\n" + SET_UP, "for epoch in range(5): fit()"]
    path = tmp_path / "a.ipynb"
    path.write_text(json.dumps({"cells": [{"cell_type": "code", "source": x} for x in cells]}))
    status, out, _ = run("doctor", path, "--json")
    (found,) = json.loads(out)["findings"]
    assert (status, found["file"], found["line"]) == (1, "a.ipynb, cell 1", 7)


def numbers_in(text):
    return [float(each) for each in re.findall(r"(?<![\w.])-?\d+\.?\d*(?:e[-+]?\d+)?", text)]


@pytest.mark.parametrize("path", sorted(ROOT.glob("lessons/[0-9]*.md")), ids=lambda p: p.stem)
def test_a_lessons_pytorch_runs_prints_what_it_says_and_can_be_stepped(path, tmp_path):
    (page,) = [x for x in find_lesson(str(path)).pages if x.heading == "In PyTorch"]
    code = work_out(page).script
    (tmp_path / "snippet.py").write_text(code, encoding="utf-8")
    run, output = heard(tmp_path / "snippet.py")
    trace = run.trace()
    assert (trace.failure, run.listener.faults) == (None, [])
    quoting = [
        at for at, line in enumerate(page.text.split("```")[1].split("\n")[1:]) if "{{" in line
    ]
    promised = [x for at in quoting for x in numbers_in(code.split("\n")[at].partition("#")[2])]
    assert numbers_in(output)[: len(promised)] == pytest.approx(promised, abs=1e-3)
    assert {each.code for each in findings_in(trace)} <= {"vanishing"}
    assert any("Back through" in line for line in plain_lines(Steps(trace), 80))


@pytest.mark.slow
def test_o_steps_it_from_the_lesson():
    state = LessonState.of(find_lesson("5"), "off")
    driver = Driver(state, CourseService())
    driver.send("turn_to", len(state.page.lesson.pages) - 2)
    driver.press("o")
    assert isinstance(driver.front, StepperState)
    assert driver.front.steps.trace.library == "torch"
