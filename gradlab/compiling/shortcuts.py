"""Quicker ways to write the same sum, where the shapes are known."""

import math
from collections.abc import Sequence

from gradlab.formula.algebra.terms import number_in
from gradlab.formula.evaluation import Evaluation
from gradlab.formula.text import to_text
from gradlab.formula.tree import Tree, called, literal, names_in, operation, rewrite

# On a small array, np.sum(x) takes twice as long as x.sum().
_METHODS = ("all", "max", "min", "sum")


def quicker(tree: Tree, arrays: Evaluation) -> Tree:
    return rewrite(rewrite(tree, lambda part: _with_less_work(part, arrays)), _as_a_method)


def method(whole: Tree, name: str, arguments: Sequence[Tree]) -> Tree:
    """The arguments hold no names."""
    return Tree("attribute", to_text(called(name, *arguments)), (whole,))


def _with_less_work(part: Tree, arrays: Evaluation) -> Tree:
    match part:
        case Tree("operator", "-", (left, Tree("constant", "1"))) if _is_whole(left):
            return literal(arrays.value(part))
        case Tree("operator", "**", (base, Tree("constant", "1"))):
            return base
        case Tree("operator", "**", (Tree("name") as base, Tree("constant", "2"))):
            return operation("*", base, base)
        case Tree("operator", "**", (Tree("name") as base, Tree("constant", "3"))):
            return operation("*", operation("*", base, base), base)
        case Tree("operator", "*", (cell, Tree("call", "ones_like", (like,)))):
            return called("full", literal(arrays.shape(operation("*", cell, like))), cell)
        case Tree(
            "operator", "/", (Tree("call", "full", (shape, cell)), Tree("constant") as count)
        ):
            return called("full", shape, operation("/", cell, count))
        case Tree("call", "mean"):
            operand, axes, _ = arrays.reduction(part)
            cells = math.prod(arrays.shape(operand)[axis] for axis in axes)
            return operation("/", part._replace(label="sum"), literal(cells))
        case Tree("call", "softmax"):
            return called("exp", part._replace(label="log_softmax"))
    return part


def _is_whole(tree: Tree) -> bool:
    number = number_in(tree)
    return number is not None and number % 1 == 0


def _as_a_method(part: Tree) -> Tree:
    match part:
        case Tree("call", function, (whole, *options)) if function in _METHODS and names_in(whole):
            return method(whole, function, options)
    return part
