"""The table for a GPU: gradlab on CuPy beside PyTorch on CUDA, both in true float32."""

import os
import statistics

import torch

import gradlab as gl
from benchmarks import mlp
from benchmarks.timing import interleaved, ratio, require_agreement

SIZES, BATCH, GOAL = (4096, 4096, 4096, 10), 4096, 1.2


def print_gpu(rounds):
    os.environ["CUPY_TF32"] = "0"  # CuPy reads this when it loads.
    torch.backends.cuda.matmul.allow_tf32 = False
    try:
        gl.ones(1).to("cuda")
    except gl.GradlabError as error:
        print(f"\nNo table for a GPU. {error}")
        return
    if not torch.cuda.is_available():
        print("\nNo table for a GPU: this build of PyTorch has no CUDA.")
        return
    print(f"\n| On {torch.cuda.get_device_name()} | PyTorch | gradlab | Goal |\n|---|---|---|---|")
    for adam in (False, True):
        problem = mlp.Problem(SIZES, BATCH, adam=adam)
        with gl.device("cuda"):
            steps = {
                "gradlab": mlp.with_gradlab(problem),
                "PyTorch": mlp.with_torch(problem, "cuda"),
            }
        runs = {name: _waited_for(step) for name, step in steps.items()}
        require_agreement(runs)
        samples = interleaved(runs, rounds)
        title = f"MLP {'-'.join(map(str, SIZES))}, batch {BATCH}, {'Adam' if adam else 'SGD'}"
        time = statistics.median(samples["PyTorch"]) * 1000
        print(
            f"| {title} | {time:.2f} ms | **{ratio(samples, 'gradlab', 'PyTorch'):.2f}** | {GOAL} |"
        )


def _waited_for(step):
    """A GPU works on after a call returns. This waits for the whole device, CuPy's work too."""

    def run():
        loss = step()
        torch.cuda.synchronize()
        return loss

    return run
