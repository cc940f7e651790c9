"""The waits that a user feels, each at its usual size and at ten times that.

Each module here has a `rows()` that yields a Row for each figure.
"""

import importlib
import os
import pkgutil
import subprocess
import sys
import time
from typing import NamedTuple


class Row(NamedTuple):
    title: str
    usual: str
    tenfold: str
    goal: str = ""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def cost_of(*arguments):
    """The time and the peak memory of one run of Python, whose output is thrown away."""
    start = time.perf_counter()
    quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen([sys.executable, *map(str, arguments)], **quiet) as run:
        _, status, usage = os.wait4(run.pid, 0)
    if status:
        raise RuntimeError(f"This failed: {arguments}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)


def print_waits():
    print("\n| Wait | Usual size | Ten times that | Goal |\n|---|---|---|---|")
    for module in pkgutil.iter_modules(__path__):
        for row in importlib.import_module(f"{__name__}.{module.name}").rows():
            print("|", " | ".join(row), "|", flush=True)
