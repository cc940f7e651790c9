import linecache
import os
import sys

import numpy as np
import pytest

from gradlab.course.blocks.exercises import exercises_of
from gradlab.course.catalogue import find_lesson
from gradlab.course.grader.grading import grade
from gradlab.course.pages import work_out
from gradlab.course.scripts import ScriptListener, trace_program
from gradlab.doctor.diagnosis import findings_in
from gradlab.errors import InvalidValueError

EXERCISE = exercises_of(find_lesson("matmul"))[0]
DEF = "def dense_backward(upstream, x, w, b):\n    "
RIGHT = DEF + "return upstream @ w.T, x.T @ upstream, upstream.sum(0)"


@pytest.mark.parametrize(
    "code",
    [
        RIGHT,
        "print('a\\rb', 'é' * 1500, end='')\n" + DEF + "return upstream @ w",
        DEF + "return input()",
        DEF + "import os; breakpoint(); os._exit(0)",
        DEF + "import gradlab as gl; return gl.grad(gl.sum)(x), w, b",
        "def dense_backward(:",
    ],
)
def test_a_grade_is_the_same_as_in_a_process(tmp_path, no_processes, code):
    path = tmp_path / "mine.py"
    path.write_text(code, encoding="utf-8")
    expected = grade(EXERCISE, path, 60, seed=0)
    no_processes()
    assert grade(EXERCISE, path, seed=0) == expected


def test_a_check_leaves_python_as_it_was_and_the_next_sees_an_edit(tmp_path, no_processes, capfd):
    def state():
        paths = [*sys.path, *sys.meta_path, os.getcwd()]  # noqa: PTH109
        return paths, np.exp, np.geterr(), dict(os.environ), sys.getrecursionlimit()

    no_processes()
    path = tmp_path / "mine.py"
    path.write_text(
        "import os, sys, numpy as np\nfrom parts.layers import dense_backward\n"
        "os.chdir('..'); os.environ['A'] = 'b'; sys.path.append('x'); sys.setrecursionlimit(500)\n"
        "np.exp = None; np.seterr(all='raise'); print('hello')"
    )
    helper = tmp_path / "parts" / "layers.py"
    helper.parent.mkdir()
    helper.write_text(DEF + "return 1 / 0")
    before = state()
    assert "ZeroDivisionError" in grade(EXERCISE, path, seed=0).message
    assert state() == before
    assert not {"parts", "parts.layers", "__answer__"} & set(sys.modules)
    assert str(helper) not in linecache.cache
    assert capfd.readouterr() == ("", "")
    helper.write_text(RIGHT)
    assert grade(EXERCISE, path, seed=0).passed


def test_a_clinic_program_gets_the_same_findings(no_processes):
    pages = map(work_out, find_lesson("clinic").pages)
    script = next(page.script for page in pages if page.script and "torch" not in page.script)
    expected = [*map(str, findings_in(ScriptListener().hear(script)))]
    no_processes()
    assert expected
    assert [*map(str, findings_in(ScriptListener().hear(script)))] == expected


def test_a_program_is_traced_afresh_each_time_and_what_it_prints_is_passed_on(no_processes):
    no_processes()
    code = "import gradlab as gl\nw = gl.variable(3.0)\ngl.variable_grads(lambda: w * w)\n"
    printed = []
    for _ in range(2):
        trace = trace_program(code + "print(w.name)", on_line=printed.append)
    assert printed == ["variable_1"] * 2
    assert trace.passes[0].loss == 9
    assert trace_program(code + "1 / 0").failure.span.line == 4
    with pytest.raises(InvalidValueError, match="PyTorch cannot run in a browser"):
        ScriptListener().hear("import torch\ntorch.ones(1, requires_grad=True).backward()")
