import argparse
import platform
import subprocess
import sys

import numpy as np
import torch

from benchmarks.gpu import print_gpu

TABLES = ("stages", "compiled", "listening", "ui", "waits", "site", "gpu")

parser = argparse.ArgumentParser(prog="make bench ARGS=", description="gradlab beside its peers.")
parser.add_argument("--rounds", type=int, default=21, help="turns that each rival takes")
parser.add_argument(
    "--only", default="", help=f"only rows with this in their title, or one of {', '.join(TABLES)}"
)
options = parser.parse_args()

torch.set_num_threads(1)
versions = (
    f"Python {platform.python_version()}, NumPy {np.__version__}, PyTorch {torch.__version__}"
)
print(f"{versions}. Ratios are to PyTorch's time.\n")
if options.only not in TABLES:
    from benchmarks.cpu import print_overheads, print_peers

    print_peers(options.rounds, options.only)
    print_overheads(options.rounds, options.only)
if options.only in ("", "stages"):
    from benchmarks.stages import print_stages

    print_stages(options.rounds)
if options.only in ("", "listening"):
    from benchmarks.pytorch import print_listening

    print_listening(options.rounds)
if options.only in ("", "ui"):
    from benchmarks.ui import print_ui

    print_ui(options.rounds)
if options.only in ("", "waits"):
    # A child's peak memory starts at its parent's, so that parent must not hold PyTorch.
    code = "from benchmarks.waits import print_waits; print_waits()"
    sys.stdout.flush()
    subprocess.run([sys.executable, "-c", code], check=True)
if options.only in ("", "site"):
    from benchmarks.site import print_site

    print_site(options.rounds)
if options.only in ("", "compiled"):  # Late, since JAX leaves threads behind.
    from benchmarks.compiled import print_compiled

    print_compiled(options.rounds)
if options.only in ("", "gpu"):
    print_gpu(options.rounds)
