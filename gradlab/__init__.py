"""gradlab: a debugger for backpropagation, on a tensor and tape engine that is made to be read.

>>> import gradlab as gl
>>> gl.grad(lambda x: x * x + x)(3)
Tensor(7.)
"""

import importlib as _importlib
import typing as _typing

from gradlab.engine import misspellings as _misspellings
from gradlab.engine.checking import check_grads
from gradlab.engine.custom import custom_grad
from gradlab.engine.derivatives import hessian, jacobian, jvp
from gradlab.engine.devices import device
from gradlab.engine.errors import DisconnectedError, GradlabError, ShapeError
from gradlab.engine.grad import grad, grads, value_and_grad, value_and_grads, variable_grads
from gradlab.engine.memory import dispose, grad_scope, keep, memory, tidy
from gradlab.engine.scopes import scope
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
from gradlab.ops.complex_numbers import complex, imag, real
from gradlab.ops.convolution import avg_pool, conv2d, max_pool
from gradlab.ops.creation import (
    eye,
    fill,
    linspace,
    ones,
    ones_like,
    range,
    scalar,
    tensor,
    tensor1d,
    tensor2d,
    tensor3d,
    tensor4d,
    tensor5d,
    tensor6d,
    zeros,
    zeros_like,
)
from gradlab.ops.einsum import einsum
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
from gradlab.ops.linalg import diag, dot, inv, matmul, outer, solve, trace
from gradlab.ops.random import random_normal, random_uniform, seed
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
from gradlab.ops.strict import (
    add_strict,
    div_strict,
    maximum_strict,
    minimum_strict,
    mod_strict,
    mul_strict,
    pow_strict,
    squared_difference_strict,
    sub_strict,
)
from gradlab.version import __version__

# These load on first use, so that `import gradlab` costs little more than `import numpy`.
_LOADED_LATE = {
    "Trace": "gradlab.tracing.trace",
    "compare": "gradlab.doctor.comparing",
    "diagnose": "gradlab.doctor.diagnosis",
    "export": "gradlab.publish.exporting",
    "record": "gradlab.tracing.record",
    "show": "gradlab.tui.show",
    "load_trace": "gradlab.tracing.trace",
    "nn": "gradlab.nn",
    "optim": "gradlab.optim",
}

if _typing.TYPE_CHECKING:
    from gradlab import nn, optim
    from gradlab.doctor.comparing import compare
    from gradlab.doctor.diagnosis import diagnose
    from gradlab.publish.exporting import export
    from gradlab.tracing.record import record
    from gradlab.tracing.trace import Trace, load_trace
    from gradlab.tui.show import show
else:

    def __getattr__(name: str) -> object:
        if name not in _LOADED_LATE:
            raise _misspellings.not_in_module(__name__, name, __all__)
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
    "add_strict",
    "argmax",
    "argmin",
    "asin",
    "atan",
    "atan2",
    "avg_pool",
    "broadcast_to",
    "cast",
    "ceil",
    "check_grads",
    "clip",
    "clone",
    "compare",
    "complex",
    "concat",
    "conv2d",
    "cos",
    "cosh",
    "cumsum",
    "custom_grad",
    "device",
    "diag",
    "diagnose",
    "dispose",
    "div",
    "div_no_nan",
    "div_strict",
    "dot",
    "einsum",
    "elu",
    "equal",
    "exp",
    "expand_dims",
    "expm1",
    "export",
    "eye",
    "fill",
    "flip",
    "floor",
    "floor_div",
    "gather",
    "gelu",
    "grad",
    "grad_scope",
    "grads",
    "greater",
    "greater_equal",
    "hessian",
    "imag",
    "inv",
    "isfinite",
    "isnan",
    "jacobian",
    "jvp",
    "keep",
    "leaky_relu",
    "less",
    "less_equal",
    "linspace",
    "load_trace",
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
    "max_pool",
    "maximum",
    "maximum_strict",
    "mean",
    "memory",
    "min",
    "minimum",
    "minimum_strict",
    "mod",
    "mod_strict",
    "mul",
    "mul_strict",
    "neg",
    "nn",
    "norm",
    "not_equal",
    "one_hot",
    "ones",
    "ones_like",
    "optim",
    "outer",
    "pad",
    "pow",
    "pow_strict",
    "prod",
    "random_normal",
    "random_uniform",
    "range",
    "real",
    "reciprocal",
    "record",
    "relu",
    "repeat",
    "reshape",
    "roll",
    "round",
    "scalar",
    "scope",
    "seed",
    "show",
    "sigmoid",
    "sign",
    "sin",
    "sinh",
    "softmax",
    "softplus",
    "solve",
    "sort",
    "split",
    "sqrt",
    "square",
    "squared_difference",
    "squared_difference_strict",
    "squeeze",
    "stack",
    "std",
    "stop_gradient",
    "sub",
    "sub_strict",
    "sum",
    "swapaxes",
    "take_along_axis",
    "tan",
    "tanh",
    "tensor",
    "tensor1d",
    "tensor2d",
    "tensor3d",
    "tensor4d",
    "tensor5d",
    "tensor6d",
    "tidy",
    "tile",
    "trace",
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
