"""Timing rivals against each other in one run."""

import gc
import statistics
import time
from collections.abc import Callable, Mapping

import numpy as np

# Each call does the work once, and returns numbers that every rival must agree on.
Run = Callable[[], object]

_SECONDS_PER_SAMPLE = 0.05


def require_agreement(runs: Mapping[str, Run], calls: int = 3) -> None:
    """Later calls of a training step also check the updates that came before."""
    results = {name: [_numbers(run()) for _ in range(calls)] for name, run in runs.items()}
    (first, expected), *others = results.items()
    for name, found in others:
        np.testing.assert_allclose(found, expected, rtol=2e-3, err_msg=f"{name} against {first}")


def _numbers(result: object) -> np.ndarray:
    parts = result if isinstance(result, list | tuple) else [result]
    return np.concatenate([np.ravel(part.tolist()) for part in parts])


def interleaved(runs: Mapping[str, Run], rounds: int) -> dict[str, list[float]]:
    """Seconds for one call, a sample for each round. Taking turns evens out the noise."""
    # Else each full collection that a rival sets off would also walk all that PyTorch imported.
    gc.collect()
    gc.freeze()
    repeats = {
        name: max(round(_SECONDS_PER_SAMPLE / _time(run, 2)), 1) for name, run in runs.items()
    }
    samples = {name: [] for name in runs}
    for _ in range(rounds):
        for name, run in runs.items():
            samples[name].append(_time(run, repeats[name]))
    return samples


def _time(run: Run, repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        run()
    return (time.perf_counter() - start) / repeats


def ratio(samples: Mapping[str, list[float]], name: str, to: str) -> float:
    """The median, over the rounds, of one rival's time over another's."""
    return statistics.median(a / b for a, b in zip(samples[name], samples[to], strict=True))
