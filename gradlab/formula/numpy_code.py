"""A tree as NumPy code, and the source of the functions that it calls and NumPy lacks."""

import ast
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from gradlab.errors import InvalidValueError
from gradlab.formula import beyond_numpy, ops_in_numpy
from gradlab.formula.text import to_text
from gradlab.formula.tree import Tree, literal, rewrite

HELPERS: dict[str, Callable[..., Any]] = {
    name: function
    for module in (beyond_numpy, ops_in_numpy)
    for name, function in vars(module).items()
    if inspect.isfunction(function)
}
# The constants that are spelt np.NAME.
CONSTANTS = ("inf", "nan", "pi", "e", "s_")

# Besides the ufuncs. They are listed so that a formula from a file cannot name np.save.
_IN_NUMPY = """
    all any argmax argmin argsort arange array broadcast_to clip concatenate convolve correlate
    count_nonzero cross cumprod cumsum diag diagonal diff dot einsum expand_dims eye flip full
    full_like imag kron max mean min moveaxis ones_like outer pad prod real repeat reshape roll
    round sinc sort split squeeze stack std sum swapaxes take take_along_axis tensordot tile trace
    transpose tril triu var where zeros zeros_like
"""
_IN_LINALG = "cholesky det eigh eigvalsh inv pinv slogdet solve svd"
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: each for name, each in vars(np).items() if isinstance(each, np.ufunc)},
    **{name: getattr(np, name) for name in _IN_NUMPY.split()},
    **{name: getattr(np.linalg, name) for name in _IN_LINALG.split()},
    **HELPERS,
}


def to_numpy(tree: Tree, aliases: Mapping[str, str] = {}) -> str:
    """One expression, which runs after `preamble()` wherever its names have values.

    `aliases` gives other names for some of the preamble's functions.
    """
    return to_text(rewrite(tree, lambda part: _in_numpy(part, aliases)))


def can_call(function: str) -> bool:
    return function in _FUNCTIONS


def function_named(function: str) -> Callable[..., Any]:
    if not can_call(function):
        raise InvalidValueError(
            f"A formula cannot call {function}. Write it with NumPy's functions."
        )
    return _FUNCTIONS[function]


def without_defaults(call: Tree) -> Sequence[Tree]:
    """Its arguments, but for the last ones that say nothing. A word such as 'full' stays."""
    try:
        parameters = inspect.signature(function_named(call.label)).parameters
    except ValueError:  # It is a user's op, or is written in C.
        return call.children
    defaults = {
        name: literal(each.default)
        for name, each in parameters.items()
        if each.default is not each.empty and not isinstance(each.default, str)
    }
    in_order = [each for each in call.children if each.kind != "keyword"]
    for name in reversed([*parameters][: len(in_order)]):
        if in_order[-1] != defaults.get(name):
            break
        in_order.pop()
    keywords = [each for each in call.children if each.kind == "keyword"]
    return [*in_order, *(x for x in keywords if x.children[0] != defaults.get(x.label))]


def preamble(functions: Iterable[str] = HELPERS) -> str:
    """Source that imports NumPy alone, and defines these functions and all that they call."""
    needed = [name for name in functions if name in HELPERS]
    for name in needed:  # It grows as it is read.
        names = [each.id for each in ast.walk(_syntax(name)) if isinstance(each, ast.Name)]
        needed += [each for each in names if each in HELPERS and each not in needed]
    definitions = [_without_types(name) for name in HELPERS if name in needed]
    return "\n\n".join(["import numpy as np\n", *definitions])


def _syntax(helper: str) -> ast.FunctionDef:
    (definition,) = ast.parse(inspect.getsource(HELPERS[helper])).body
    assert isinstance(definition, ast.FunctionDef)
    return definition


def _without_types(helper: str) -> str:
    definition = _syntax(helper)
    for part in ast.walk(definition.args):
        if isinstance(part, ast.arg):
            part.annotation = None
    body = inspect.getsourcelines(HELPERS[helper])[0][definition.body[0].lineno - 1 :]
    return f"def {helper}({ast.unparse(definition.args)}):\n{''.join(body)}"


def _in_numpy(part: Tree, aliases: Mapping[str, str]) -> Tree:
    match part:
        case Tree("call", function) if function in HELPERS:
            return part._replace(label=aliases.get(function, function))
        case Tree("call", function):
            function_named(function)
            module = "np.linalg" if function in _IN_LINALG.split() else "np"
            return part._replace(label=f"{module}.{function}")
        case Tree("constant", name) if name in CONSTANTS:
            return Tree("name", f"np.{name}")
        case Tree("words"):
            raise InvalidValueError("A formula in words cannot be run.")
    return part
