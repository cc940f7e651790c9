"""What tests in several folders share."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

from gradlab.record.expression.program import trace_expression
from gradlab.record.script import trace_script
from gradlab.trace.steps import Steps
from gradlab.views.json_document import step_json

ROOT = Path(__file__).parents[1]
# A lesson that does not change when the course does.
FAN_OUT_FILE = ROOT / "tests" / "fixtures" / "lessons" / "05-fan-out.md"
RELEASE_1 = ROOT / "tests" / "fixtures" / "release_1"

EXAMPLE = "h = x*w; z = h + b; peek = mean(h); loss = sum(z*h)"
EXAMPLE_INPUTS = {"x": [[1, 2, 3], [4, 5, 6]], "w": 2, "b": [1, 0, -1]}
EXAMPLE_WORDS = [EXAMPLE, "x=[[1,2,3],[4,5,6]]", "w=2", "b=[1,0,-1]", "--wrt", "w,b"]


def page_number(lesson, heading):
    """From 0."""
    return [page.heading for page in lesson.pages].index(heading)


def step_document(steps, why=None, notation="code"):
    """All of it at once, as a reader of `--json` gets it."""
    return json.loads("".join(step_json(steps, why, notation)))


def close(tensor, expected, tolerance=1e-6):
    """Fails on a wrong shape too, which NumPy's own check would broadcast away."""
    actual = tensor.numpy() if hasattr(tensor, "numpy") else np.asarray(tensor)
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def command(*words, before=""):
    """The command line of gradlab in a process of its own, which first runs the code `before`."""
    code = f"{before}\nimport sys, gradlab.cli.main as m\nsys.exit(m.main(sys.argv[1:]))"
    return [sys.executable, "-c", code, *map(str, words)]


def gradlab(*words, before="", **options):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.run(command(*words, before=before), timeout=120, **streams | options)


def steps_of(text, wrt=None, dy=None, **inputs):
    return Steps(trace_expression(text, inputs, wrt=wrt, dy=dy))


def example_steps():
    return steps_of(EXAMPLE, wrt="w,b", **EXAMPLE_INPUTS)


def find_step(steps, kind, name):
    """The first step of this kind in the life of a share for the named tensor."""
    trace = steps.trace
    return next(
        index
        for index, step in enumerate(steps)
        if step.kind == kind and trace.values[trace.shares[step.item].value].name == name
    )


def write_script(folder, body, name="script.py"):
    """The body starts on line 3, after two imports."""
    path = folder / name
    head = "import numpy as np\nimport gradlab as gl\n"
    path.write_text(head + textwrap.dedent(body).lstrip("\n"), encoding="utf-8")
    return path


def script_trace(folder, body, **options):
    return trace_script(write_script(folder, body), **options)
