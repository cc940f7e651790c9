"""A trace, with the questions that checks ask of it."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from gradlab.arrays import Array, Shape, largest_finite, unravel
from gradlab.trace.data import Call, Failure, PassSummary, Share, Span, TraceData, source_of
from gradlab.trace.description import OpDescription
from gradlab.trace.rows import column
from gradlab.trace.steps import Steps

_Answer = TypeVar("_Answer")


def asked_once(question: Callable[..., _Answer]) -> Callable[..., _Answer]:
    """For what several checks ask, or each turn of a loop. The answer lasts as the query does."""

    @functools.wraps(question)
    def ask(query: "Query", *arguments: Any) -> Any:
        key = question, arguments
        if key not in query.answers:
            query.answers[key] = question(query, *arguments)
        return query.answers[key]

    return ask


def first_cell(is_chosen: Array) -> tuple[int, ...]:
    return unravel(int(np.argmax(is_chosen)), np.shape(is_chosen))


def cells_off(given: Array, true: Array, agrees: bool = False) -> Array:
    """Which cells differ by more than rounding does. It is None if the shapes differ."""
    if given.shape != true.shape:
        return None
    gaps = np.nan_to_num(np.abs(given - true), nan=np.inf)
    least = 1e-3 * largest_finite(gaps) + 1e-9 * largest_finite(true)
    return np.asarray((gaps > least) & (not agrees))


class Query:
    """A call's number is also the number of its forward step."""

    def __init__(self, trace: TraceData) -> None:
        self.trace = trace
        self.steps = Steps(trace)
        self.calls = list(trace.calls)
        self.answers: dict[object, Any] = {}
        self._arrays = column(trace.values, "data")
        self._producers: Sequence[int | None] = column(trace.values, "producer")
        self.wanted = {x: target for target in trace.targets for x in target.versions}

    @property
    def is_torch(self) -> bool:
        return self.trace.library == "torch"

    def worded(self, usual: str, torch: str) -> str:
        """A fix, in the words of the program's own library."""
        return torch if self.is_torch else usual

    @cached_property
    def passes(self) -> dict[int, PassSummary]:
        """By number, those that have the same loss as this one."""
        numbered = dict(enumerate(self.trace.passes, 1))
        own = numbered.get(self.trace.pass_number, PassSummary(0, ())).series
        return {at: each for at, each in numbered.items() if each.series == own}

    def data(self, value: int) -> Array:
        return np.asarray(self._arrays[value])

    def shape(self, value: int) -> Shape:
        return tuple(self._arrays[value].shape)

    def name(self, value: int) -> str:
        """A value that has no name of the user's goes by its source."""
        name, _, producer, _ = self.trace.values[value]
        text = "" if producer is None else source_of(self.calls[producer].span)
        is_made_up = name[0] == "t" and name[1:].isdigit() and name not in self.trace.aliases
        return f"({text})" if is_made_up and 0 < len(text) <= 30 else name

    def place(self, call: Call) -> str:
        """A call's line, with its source if that is short."""
        text = source_of(call.span)
        where = f"line {call.span.line}" if call.span else f"the {call.op.name}"
        return f"{where} ({text})" if 0 < len(text) <= 40 else where

    def maker(self, value: int, *roles: str) -> Call | None:
        """The call that made a value, if it plays one of these roles or none is named."""
        producer = self._producers[value]
        call = None if producer is None else self.calls[producer]
        return call if call and (not roles or call.op.plays(*roles)) else None

    def forward_step(self, value: int) -> int:
        """The step that makes a value. For an input, it is the first of all."""
        producer = self._producers[value]
        return 0 if producer is None else producer

    def before_moves(self, value: int) -> int:
        """The value whose cells this one only copies, or it itself."""
        return self._originals.get(value, value)

    @cached_property
    def _originals(self) -> dict[int, int]:
        originals: dict[int, int] = {}
        for call in self.calls:
            is_move = call.op.pattern == "move" or call.op.plays("copy")
            if is_move and call.inputs and not call.op.plays("put"):
                for y in call.outputs:
                    originals[y] = originals.get(call.inputs[0], call.inputs[0])
        return originals

    def on_path(self, *roles: str) -> Iterator[tuple[int, Call]]:
        """The calls that the result depends on, or those of them that play one of these roles."""
        chosen = [numbers for op, numbers in self._by_op.items() if not roles or op.plays(*roles)]
        numbers = sorted(itertools.chain(*chosen))
        return zip(numbers, map(self.calls.__getitem__, numbers), strict=True)

    @cached_property
    def _by_op(self) -> dict[OpDescription, list[int]]:
        numbers = defaultdict(list)
        for number, call in enumerate(self.calls):
            if call.to_result:
                numbers[call.op].append(number)
        return numbers

    @cached_property
    def readers(self) -> dict[int, list[Call]]:
        """For each value, the calls that read it on the way to the result."""
        readers = defaultdict(list)
        for _, call in self.on_path():
            for x in dict.fromkeys(call.inputs):
                readers[x].append(call)
        return readers

    def downstream(self, values: Collection[int]) -> Iterator[tuple[int, Call]]:
        """The calls that depend on these values, whether or not they reach the result."""
        reached = set(values)
        first = min(map(self.forward_step, values), default=0)
        for number in range(first, len(self.calls)):
            if not reached.isdisjoint((call := self.calls[number]).inputs):
                reached.update(call.outputs)
                yield number, call

    def shares_of(self, values: Iterable[int]) -> list[Share]:
        return [self.trace.shares[at] for x in values for at in self.steps.shares_of(x)]

    def rule_step(self, call: int) -> int:
        return self.steps.step_for(call, len(self.steps))

    def result_step(self, name: str) -> int:
        steps = self.steps
        targets = self.trace.targets
        ending = ((at, steps[at]) for at in range(steps.backward_end, len(steps)))
        return next(at for at, (kind, n) in ending if kind == "result" and targets[n].name == name)

    @cached_property
    def last_span(self) -> Span | None:
        return next((call.span for call in reversed(self.calls) if call.span), None)

    @cached_property
    def loss(self) -> float:
        return sum(float(self.data(y).sum()) for y in self.trace.results)

    def failure(self, code: str) -> Failure | None:
        """The error that ended the script, if it has this code."""
        failure = self.trace.failure
        return failure if failure and failure.code == code else None

    def softmax_source(self, value: int) -> int | None:
        """The scores, if a value is their softmax: by the op, or as exp over its own sum."""
        if call := self.maker(value, "softmax"):
            return call.inputs[0]
        top, bottom = division.inputs if (division := self.maker(value, "div")) else (value, value)
        powers = self.maker(top, "exp")
        total = self.maker(self.before_moves(bottom), "sum")
        if not (powers and total and self.maker(total.inputs[0], "exp")):
            return None
        shifted = self.maker(powers.inputs[0], "sub")
        is_shift = shifted and self.maker(self.before_moves(shifted.inputs[1]), "max")
        return shifted.inputs[0] if shifted and is_shift else powers.inputs[0]

    def is_sigmoid(self, value: int) -> bool:
        """By the op, or as 1 / (1 + exp(...))."""
        inverse = self.maker(value, "div", "reciprocal")
        total = self.maker(inverse.inputs[-1], "add") if inverse else None
        if inverse and total and all(self.is_number(x, 1) for x in inverse.inputs[:-1]):
            has_one = any(self.is_number(x, 1) for x in total.inputs)
            return has_one and any(self.maker(x, "exp") for x in total.inputs)
        return bool(self.maker(value, "sigmoid"))

    def is_number(self, value: int, number: float) -> bool:
        is_constant = value not in self.wanted and not self.maker(value)
        return is_constant and bool((self.data(value) == number).all())
