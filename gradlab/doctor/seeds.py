"""Telling when a seed of ones hides a gradient, as it does after a softmax or a batch norm."""

import numpy as np

from gradlab.errors import GradlabError
from gradlab.record.replay import gradients_under
from gradlab.system.garbage_collector import collector_paused
from gradlab.trace.data import TraceData
from gradlab.trace.probes import has_sketches
from gradlab.trace.rows import column

_DUST = 1e-4


@collector_paused()
def hidden_by_the_seed(trace: TraceData) -> list[str]:
    """The names whose gradient is about 0 only because every cell of the result has weight 1."""
    seeds = {seed.value: seed.fitted for seed in trace.seeds}
    if any(seed.size < 2 for seed in seeds.values()) or has_sketches(trace):
        return []  # Without the values, no other seed can be tried.
    if not all((np.asarray(seed) == 1).all() for seed in seeds.values()):
        return []
    faint = [
        (name, versions[0], size)
        for name, versions, gradient in trace.targets
        if gradient is not None and (size := np.abs(gradient).max(initial=0)) < _DUST
    ]
    xs = [x for _, x, _ in faint]
    if not xs or (len(seeds) == 1 and _stay_in_their_cells(trace, xs)):
        return []
    rng = np.random.default_rng(0)
    random = {y: rng.normal(size=seed.shape).astype(seed.dtype) for y, seed in seeds.items()}
    try:
        others = gradients_under(trace, random, xs)
    except GradlabError:
        return []
    return [
        name
        for name, x, size in faint
        if x in others and size < _DUST * min(np.abs(others[x]).max(initial=0), 1)
    ]


def _stay_in_their_cells(trace: TraceData, xs: list[int]) -> bool:
    """Then each of their cells hears from one cell of the seed, and no two can cancel."""
    arrays = column(trace.values, "data")
    shapes = {x: arrays[x].shape for x in xs}
    for call in trace.calls:
        for x in call.inputs:
            if x in shapes and call.kept:
                y = call.outputs[0]
                if call.op.pattern != "cellwise" or arrays[y].shape != shapes[x]:
                    return False
                shapes[y] = shapes[x]
    return True
