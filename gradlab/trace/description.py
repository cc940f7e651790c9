"""What a trace knows of an op. Any recorder can write one, for an op of any library."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gradlab.arrays import Array, Shape
from gradlab.formula import Formula
from gradlab.roles import Pattern


@dataclass(frozen=True, eq=False)
class OpDescription:
    """Only the name is needed, and it is only ever shown. The more is given, the more is drawn.

    pattern, roles  what kind of op it is, in the words of gradlab/roles.py
    input_names     what its formulas call the inputs; the last name covers any later ones
    symbol          the operator that it is written with
    selectors       the names of the inputs that only pick cells
    takes_list      it is called with its inputs in one list
    defaults        params that are not worth showing when they have these values
    formulas        for each input's name, its rule as a learner sees it
    is_built_in     it is one of gradlab's own, so a trace file need hold only its name

    The rest is code, which no file holds:

    compute         (inputs, params) gives the list of its outputs
    rules           by position, (upstream, result, *inputs, **params) gives that input's share;
                    in plain NumPy that also runs on Tensors
    convert         brings the inputs to the dtypes that those two expect
    result_shape    (*shapes, **params), without computing the result
    slopes          for an op with no rules: (position, cell) gives, for each output, how fast each
                    of its cells moves with that cell of that input; or None if it cannot tell
    """

    name: str
    pattern: Pattern = "other"
    roles: Sequence[str] = ()
    input_names: Sequence[str] = ("x",)
    symbol: str | None = None
    selectors: Collection[str] = ()
    takes_list: bool = False
    many_outputs: bool = False
    defaults: Mapping[str, Any] = field(default_factory=dict)
    formulas: Mapping[str, Formula] = field(default_factory=dict)
    is_built_in: bool = False
    compute: Callable[[list[Array], Mapping[str, Any]], list[Array]] | None = None
    rules: Mapping[int, Callable[..., Array]] | None = None
    convert: Callable[[list[Array]], list[Array]] = list
    result_shape: Callable[..., Shape] | None = None
    slopes: Callable[[int, Shape], list[Array] | None] | None = None

    def plays(self, *roles: str) -> bool:
        """Whether it has any of these roles."""
        return not set(roles).isdisjoint(self.roles)

    def input_name(self, position: int) -> str:
        return self.input_names[min(position, len(self.input_names) - 1)]
