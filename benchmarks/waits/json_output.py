"""`gradlab step` on n reads from a vector of n, summed. Each read's step holds n numbers."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.waits import Row, cost_of

READS = (300, 3000)
SCRIPT = """
import sys
import numpy as np
import gradlab as gl

n = int(sys.argv[1])
gl.grad(lambda x: sum(x[i] * x[i] for i in range(n)))(gl.tensor(np.linspace(1, 2, n)))
"""


def _printed(*words):
    """What it costs to print to a pipe."""
    command = [sys.executable, "-m", "gradlab", "step", *map(str, words)]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as run:
        size = len(run.stdout.read(1))
        first = time.perf_counter() - start
        size += sum(map(len, iter(lambda: run.stdout.read(2**20), b"")))
        _, status, usage = os.wait4(run.pid, 0)
    if status:
        raise RuntimeError(f"This failed: {command}")
    return (
        f"{size / 1e6:.1f} MB of text in {time.perf_counter() - start:.1f} s, the first after "
        f"{first:.1f} s; {usage.ru_maxrss / 1024:.0f} MB of memory"
    )


def _saved(script, reads):
    trace = script.with_suffix(".gradtrace")
    cost = cost_of("-m", "gradlab", "step", script, "--save", trace, "--", reads)
    return f"{cost.seconds:.1f} s; {cost.megabytes:.0f} MB of memory"


def rows():
    goals = {"--json": "Memory grows as n", "--json --no-values": "All grows as n"}
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder) / "reads.py"
        script.write_text(SCRIPT)
        for flags, goal in goals.items():
            figures = [_printed(script, *flags.split(), "--", reads) for reads in READS]
            yield Row(f"`{flags}` for {READS[0]} indexed reads", *figures, goal)
        figures = [_saved(script, reads) for reads in READS]
        yield Row("`--save` for the same", *figures, "All grows as n")
