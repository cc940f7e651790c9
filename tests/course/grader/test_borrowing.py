"""A gradient that was asked for by hand may not come from a library."""

import pytest

from gradlab.course.blocks.exercises import exercises_of
from gradlab.course.catalogue import find_lesson
from gradlab.course.format.lesson import read_lesson
from gradlab.course.grader.grading import grade
from gradlab.publish.handout import without_solutions
from tests.course.marking.support import RIGHT

DEF = "def dense_backward(upstream, x, w, b):\n    "
BY_GRADLAB = "return gl.grads(lambda x, w, b: ((x @ w + b) * upstream).sum())([x, w, b])"
BY_TORCH = (
    "leaves = [torch.tensor(each, requires_grad=True) for each in (x, w, b)]\n    "
    "(leaves[0] @ leaves[1] + leaves[2]).backward(torch.tensor(upstream))\n    "
    "return [each.grad.numpy() for each in leaves]\n"
)
ON_TORCH = (
    "import torch\n    with torch.no_grad():\n        "
    "up, x, w = map(torch.tensor, (upstream, x, w))\n        "
    "return (up @ w.T).numpy(), (x.T @ up).numpy(), up.sum(0).numpy()\n"
)
LESSON = """\
---
format: 1
title: T
---
## Page
```exercise
starter:
    import gradlab as gl
    def slope(x):
        return x
solution:
    import gradlab as gl
    def slope(x):
        return {}
given: x = random(n)
forward: np.sin(x)
call: slope(x)
expect: dx / upstream
```
"""


def message(folder, code, exercise=None):
    (folder / "hw.py").write_text(code)
    exercise = exercise or exercises_of(find_lesson("matmul"))[0]
    return grade(exercise, folder / "hw.py", 60, seed=0).message


@pytest.mark.parametrize(
    ("code", "told"),
    [
        (DEF + BY_GRADLAB, "gradient from gradlab"),
        (DEF + "return gl.matmul(upstream, w.T), x.T @ upstream, gl.sum(upstream, 0)", "is right"),
        (f"{RIGHT}gl.grad(gl.sin)(1.0)", "is right"),
    ],
)
def test_gradlab_may_do_sums_and_checks_but_not_the_gradient(tmp_path, code, told):
    assert told in message(tmp_path, f"import gradlab as gl\n{code}")


@pytest.mark.slow
def test_so_may_pytorch(tmp_path):
    pytest.importorskip("torch")
    assert "gradient from PyTorch" in message(tmp_path, f"import torch\n{DEF}{BY_TORCH}")
    assert "is right" in message(tmp_path, DEF + ON_TORCH)


def test_a_learners_own_engine_may_be_called_autograd(tmp_path):
    (tmp_path / "autograd.py").write_text(RIGHT.replace("dense_backward", "backward"))
    assert "is right" in message(tmp_path, "from autograd import backward as dense_backward")


@pytest.mark.parametrize(
    ("solution", "is_handout", "told"),
    [
        ("gl.grad(lambda x: gl.sin(x).sum())(x)", False, "is right"),
        ("gl.grad(lambda x: gl.sin(x).sum())(x)", True, "is right"),
        ("gl.cos(x)", False, "by hand"),
    ],
)
def test_a_lesson_allows_what_its_solution_does(tmp_path, solution, is_handout, told):
    path = tmp_path / "a.md"
    path.write_text(LESSON.format(solution))
    if is_handout:
        path.write_text(without_solutions(read_lesson(path)))
    code = "import gradlab as gl\nslope = gl.grad(lambda x: gl.sin(x).sum())"
    assert told in message(tmp_path, code, exercises_of(read_lesson(path))[0])
