"""gradlab: a debugger for backpropagation, on a tensor and tape engine that is made to be read.

>>> import gradlab as gl
>>> gl.grad(lambda x: x * x + x)(3)
Tensor(7.)
"""

import importlib as _importlib
import typing as _typing

from gradlab.engine import errors as _errors
from gradlab.engine.errors import DisconnectedError, GradlabError, ShapeError
from gradlab.engine.grad import grad, grads, value_and_grad, value_and_grads, variable_grads
from gradlab.engine.tape import Tape
from gradlab.engine.tensor import Tensor
from gradlab.engine.variable import Variable, variable
from gradlab.ops.activation import (
    elu,
    gelu,
    leaky_relu,
    log_softmax,
    relu,
    sigmoid,
    softmax,
    softplus,
)
from gradlab.ops.arithmetic import (
    add,
    add_n,
    atan2,
    div,
    div_no_nan,
    floor_div,
    logaddexp,
    maximum,
    minimum,
    mod,
    mul,
    pow,
    squared_difference,
    sub,
)
from gradlab.ops.comparison import (
    argmax,
    argmin,
    equal,
    greater,
    greater_equal,
    isfinite,
    isnan,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    not_equal,
    one_hot,
)
from gradlab.ops.creation import ones, ones_like, scalar, tensor, zeros, zeros_like
from gradlab.ops.elementwise import (
    abs,
    acos,
    asin,
    atan,
    cast,
    ceil,
    clip,
    clone,
    cos,
    cosh,
    exp,
    expm1,
    floor,
    log,
    log1p,
    neg,
    reciprocal,
    round,
    sign,
    sin,
    sinh,
    sqrt,
    square,
    stop_gradient,
    tan,
    tanh,
    where,
)
from gradlab.ops.indexing import gather, sort, take_along_axis
from gradlab.ops.joining import concat, split, stack, unstack
from gradlab.ops.linalg import dot, matmul
from gradlab.ops.reduction import cumsum, logsumexp, max, mean, min, norm, prod, std, sum, var
from gradlab.ops.shape import (
    broadcast_to,
    expand_dims,
    flip,
    pad,
    repeat,
    reshape,
    roll,
    squeeze,
    swapaxes,
    tile,
    transpose,
)
from gradlab.version import __version__

# These load on first use, so that `import gradlab` costs little more than `import numpy`.
_LOADED_LATE = {
    "Trace": "gradlab.tracing.trace",
    "record": "gradlab.tracing.record",
    "show": "gradlab.tui.show",
}

if _typing.TYPE_CHECKING:
    from gradlab.tracing.record import record
    from gradlab.tracing.trace import Trace
    from gradlab.tui.show import show
else:

    def __getattr__(name: str) -> object:
        if name not in _LOADED_LATE:
            hint = "" if name.startswith("_") else _errors.did_you_mean(name, __all__)
            raise _errors.UnknownAttributeError(f"gradlab has no {name}.{hint}")
        module = _importlib.import_module(_LOADED_LATE[name])
        globals()[name] = getattr(module, name, module)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "DisconnectedError",
    "GradlabError",
    "ShapeError",
    "Tape",
    "Tensor",
    "Trace",
    "Variable",
    "__version__",
    "abs",
    "acos",
    "add",
    "add_n",
    "argmax",
    "argmin",
    "asin",
    "atan",
    "atan2",
    "broadcast_to",
    "cast",
    "ceil",
    "clip",
    "clone",
    "concat",
    "cos",
    "cosh",
    "cumsum",
    "div",
    "div_no_nan",
    "dot",
    "elu",
    "equal",
    "exp",
    "expand_dims",
    "expm1",
    "flip",
    "floor",
    "floor_div",
    "gather",
    "gelu",
    "grad",
    "grads",
    "greater",
    "greater_equal",
    "isfinite",
    "isnan",
    "leaky_relu",
    "less",
    "less_equal",
    "log",
    "log1p",
    "log_softmax",
    "logaddexp",
    "logical_and",
    "logical_not",
    "logical_or",
    "logsumexp",
    "matmul",
    "max",
    "maximum",
    "mean",
    "min",
    "minimum",
    "mod",
    "mul",
    "neg",
    "norm",
    "not_equal",
    "one_hot",
    "ones",
    "ones_like",
    "pad",
    "pow",
    "prod",
    "reciprocal",
    "record",
    "relu",
    "repeat",
    "reshape",
    "roll",
    "round",
    "scalar",
    "show",
    "sigmoid",
    "sign",
    "sin",
    "sinh",
    "softmax",
    "softplus",
    "sort",
    "split",
    "sqrt",
    "square",
    "squared_difference",
    "squeeze",
    "stack",
    "std",
    "stop_gradient",
    "sub",
    "sum",
    "swapaxes",
    "take_along_axis",
    "tan",
    "tanh",
    "tensor",
    "tile",
    "transpose",
    "unstack",
    "value_and_grad",
    "value_and_grads",
    "var",
    "variable",
    "variable_grads",
    "where",
    "zeros",
    "zeros_like",
]
