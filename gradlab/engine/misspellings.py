"""What to say about a name that is misspelt, in camelCase, or another library's."""

from collections.abc import Collection

from gradlab.engine.errors import UnknownAttributeError, did_you_mean
from gradlab.engine.registry import FUNCTIONS, NUMPY_FUNCTIONS

_SYNONYMS = {
    "ln": "log",
    "cat": "concat",
    "concatenate": "concat",
    "arange": "range",
    "array": "tensor",
    "randn": "random_normal",
    "rand": "random_uniform",
    "full": "fill",
    "divide": "div",
    "clamp": "clip",
    "clipByValue": "clip",
    "detach": "stop_gradient",
    "view": "reshape",
    "permute": "transpose",
    "data": "numpy",
    "dataSync": "numpy",
    "arraySync": "tolist",
    "Linear": "Dense",
    "CrossEntropyLoss": "cross_entropy",
    "MSELoss": "mse",
}

_THE_GRADLAB_WAY = (
    "Gradients come from a tape, and are returned, not stored:\n"
    "    with gl.Tape() as tape:\n"
    "        loss = ...\n"
    "    dx = tape.gradients(loss, x)\n"
    "or, for a function, dx = gl.grad(f)(x)."
)


def suggest_op(name: str, known: Collection[str]) -> str:
    """A sentence that offers the known name that was probably meant, or ''."""
    in_numpy = {
        spelling.__name__: function.__name__ for spelling, function in NUMPY_FUNCTIONS.items()
    }
    synonym = _SYNONYMS.get(name) or in_numpy.get(name)
    if synonym in known:
        return f" Did you mean {synonym}?"
    return did_you_mean(name, [each for each in known if not each.startswith("_")])


def no_such_attribute(name: str, known: Collection[str]) -> UnknownAttributeError:
    if name.startswith("_"):
        hint = ""
    elif name in ("backward", "grad", "zero_grad", "requires_grad", "requires_grad_"):
        hint = f" {_THE_GRADLAB_WAY}"
    elif name in FUNCTIONS:
        hint = f" It is a function: gl.{name}(x, ...)."
    else:
        hint = suggest_op(name, known)
    return UnknownAttributeError(f"A Tensor has no {name}.{hint}")


def not_in_module(module: str, name: str, known: Collection[str]) -> UnknownAttributeError:
    hint = "" if name.startswith("_") else suggest_op(name, known)
    return UnknownAttributeError(f"{module} has no {name}.{hint}")
