"""The engine's ops as a trace describes them, and the way back."""

import functools

from gradlab.arrays import Array
from gradlab.engine.op import Op
from gradlab.engine.tensor.dtypes import BOOL, FLOAT32, FLOAT64, INT32, to_array
from gradlab.engine.tensor.kernels import kernel_inputs
from gradlab.engine.tensor.registry import OPS
from gradlab.nn import losses  # noqa: F401  (It enters the losses in the registry.)
from gradlab.ops import layers  # noqa: F401  (And this, the layers of other libraries.)
from gradlab.trace.description import OpDescription


@functools.cache
def describe(op: Op) -> OpDescription:
    return OpDescription(
        op.name,
        op.pattern,
        roles=(*op.roles, "logical") if op.logical else op.roles,
        input_names=op.input_names,
        symbol=op.symbol,
        selectors=tuple(op.selectors),
        takes_list=op.takes_list,
        many_outputs=op.many_outputs,
        defaults=op.defaults,
        formulas=op.formulas,
        is_built_in=True,
        # A trace is worked on where the screen is, whatever device it was recorded on.
        compute=(lambda inputs, params: inputs) if "to" in op.roles else op.compute,
        rules=op.rules,
        convert=lambda inputs: kernel_inputs(op, [*map(in_engine_dtype, inputs)], FLOAT64),
        result_shape=op.result_shape,
    )


def in_engine_dtype(array: Array) -> Array:
    """Another library's int64 or float16 becomes the engine's nearest."""
    return array if array.dtype in (FLOAT32, FLOAT64, INT32, BOOL) else to_array(array)


def built_in_ops() -> dict[str, OpDescription]:
    return {name: describe(op) for name, op in OPS.items()}


@functools.lru_cache(maxsize=256)
def engine_op(description: OpDescription) -> Op | None:
    """The op that computes just what this one does, if the engine has one."""
    return next((OPS[role] for role in description.roles if role in OPS), None)
