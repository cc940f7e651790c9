"""The doctor on long tapes. Run as a script, it prints its seconds on one of them."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import gradlab as gl
from benchmarks.ui import LONG_TAPE
from benchmarks.waits import Row, cost_of
from gradlab.doctor.diagnosis import findings_in, notes_on

SIZES = (10_000, 100_000)
ROOT = Path(__file__).parents[2]


def chain(ops):
    def f(x, w):
        for _ in range(ops // 2):
            x = gl.tanh(x * w)
        return x

    return gl.record(f, [0.5, 1, 2], 1.5)


def recurrent(ops):
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(ops // 4, 2, 3))

    def f(h, w, u):
        for x in inputs:
            h = gl.tanh(h @ w + x @ u)
        return h

    return gl.record(f, np.zeros((2, 4)), 0.3 * rng.normal(size=(4, 4)), rng.normal(size=(3, 4)))


def reads(ops):
    def f(x):
        roots = gl.sqrt(x)
        return sum(roots[at] for at in range(ops // 2))

    return gl.record(f, np.arange(float(ops)))


TAPES = {
    "a chain whose gradient vanishes": chain,
    "an unrolled RNN, with another seed tried": recurrent,
    "a sum of indexed reads, with an infinite gradient": reads,
}


def _seconds_on(kind, ops):
    """In a process of its own, so that no tape is there beside it."""
    command = [sys.executable, "-m", __name__, kind, str(ops)]
    return float(subprocess.run(command, cwd=ROOT, check=True, capture_output=True).stdout)


def _cost_of_command(ops):
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "long.py")
        script.write_text(LONG_TAPE.replace("50_000", str(ops // 2)))
        # Its status is 1 for a finding, which is no failure here.
        command = "import sys; from gradlab.cli.main import main; sys.exit(main() > 1)"
        return cost_of("-c", command, "doctor", script), cost_of(script)


def rows():
    for kind in TAPES:
        usual, tenfold = (_seconds_on(kind, ops) for ops in SIZES)
        title = f"The doctor on 10,000 ops: {kind}"
        yield Row(title, f"{usual:.2f} s", f"{tenfold:.2f} s", "2 s at ten times")
    costs = [_cost_of_command(ops) for ops in SIZES]
    yield Row(
        "`gradlab doctor` on that chain, over running its script: time",
        *(f"{doctor.seconds / alone.seconds:.1f}" for doctor, alone in costs),
    )
    yield Row(
        "The same: peak memory",
        *(f"{doctor.megabytes / alone.megabytes:.1f}" for doctor, alone in costs),
    )


if __name__ == "__main__":
    trace = TAPES[sys.argv[1]](int(sys.argv[2]))._data
    start = time.process_time()
    findings = findings_in(trace)
    notes_on(trace)
    print(time.process_time() - start)
    sys.exit(not findings)
