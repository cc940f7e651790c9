"""One scene for each kind of step. Some ops have their own; the rest share a plainer one."""

from gradlab.tracing.steps import FAILED, Steps
from gradlab.views.numbers import Cell
from gradlab.views.scenes.accumulate import Accumulate
from gradlab.views.scenes.base import Scene
from gradlab.views.scenes.convolution import ConvForward, ConvRule
from gradlab.views.scenes.filtering import Filter
from gradlab.views.scenes.forward import CellwiseForward, Forward, MoveForward, ReduceForward
from gradlab.views.scenes.products import DotRule, MatmulForward, MatmulRule
from gradlab.views.scenes.result import Failed, NoGradient, Result
from gradlab.views.scenes.retracing import ManyOutputsRule, MoveRule
from gradlab.views.scenes.rule import CellwiseRule, ReduceRule, Rule, SpreadRule
from gradlab.views.scenes.seed import Seed
from gradlab.views.scenes.unbroadcast import Unbroadcast
from gradlab.views.scenes.update import Assignment

_BY_KIND: dict[str, type[Scene]] = {
    "filter": Filter,
    "seed": Seed,
    "unbroadcast": Unbroadcast,
    "accumulate": Accumulate,
    "update": Assignment,
}
# The forward scene and the rule scene: by the op's name, or failing that by its pattern.
_BY_OP: dict[str, tuple[type[Scene], type[Scene]]] = {
    "matmul": (MatmulForward, MatmulRule),
    "conv2d": (ConvForward, ConvRule),
    "sum": (ReduceForward, SpreadRule),
    "mean": (ReduceForward, SpreadRule),
    "split": (MoveForward, ManyOutputsRule),
    "unstack": (MoveForward, ManyOutputsRule),
    "cellwise": (CellwiseForward, CellwiseRule),
    "reduce": (ReduceForward, ReduceRule),
    "move": (MoveForward, MoveRule),
    "other": (Forward, Rule),
}


def scene_for(steps: Steps, index: int, cursor: Cell | None = None) -> Scene:
    (kind, item), call = steps[index], steps.call_at(index)
    if kind in ("forward", "rule") and call is not None:
        op = steps.trace.calls[call].op
        scene = (_BY_OP.get(op.name) or _BY_OP[op.pattern])[kind == "rule"]
        if (
            scene is MatmulRule
            and not steps.trace.values[steps.trace.calls[call].outputs[0]].data.ndim
        ):
            scene = DotRule
    elif kind != "result":
        scene = _BY_KIND[kind]
    elif item == FAILED:
        scene = Failed
    else:
        scene = NoGradient if steps.trace.targets[item].gradient is None else Result
    return scene(steps, index, cursor)
