"""What a trace holds. It is plain, immutable data: values and ops refer to each other by number."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from gradlab.arrays import Array
from gradlab.dataflow import Scopes, Taken
from gradlab.trace.description import OpDescription

Reason = Literal["not-from-wrt", "not-to-result", "no-gradient"]
Library = Literal["gradlab", "torch"]


@dataclass(frozen=True, eq=False)
class Source:
    """A file's text, or an expression's, with one statement to a line."""

    name: str
    lines: Sequence[str]


class Span(NamedTuple):
    """A stretch of source. Lines count from 1, and columns count characters from 0."""

    source: Source
    line: int
    column: int
    end_line: int
    end_column: int


def line_of(span: Span | None) -> int | None:
    return span.line if span else None


def source_of(span: Span | None) -> str:
    lines = span.source.lines[span.line - 1 : span.end_line] if span else []
    if span and len(lines) == 1:
        return lines[0][span.column : span.end_column]
    return " ".join(line.strip() for line in lines)


class Value(NamedTuple):
    """A tensor. `producer` is the call that made it; a literal is a number written in place."""

    name: str
    data: Array
    producer: int | None = None
    is_literal: bool = False


class Call(NamedTuple):
    """One op that ran, and what the filter made of it.

    `carries` tells, for each input, whether a gradient could flow back to it. The builder sets the
    last three, of which `from_wrt` and `to_result` are the marks of the two sweeps.
    """

    op: OpDescription
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    params: Mapping[str, Any] = {}
    span: Span | None = None
    scopes: Scopes = ()
    carries: tuple[bool, ...] = ()
    on_tape: bool = True
    from_wrt: bool = False
    to_result: bool = False
    kept: bool = False

    @property
    def reason(self) -> Reason | None:
        """Why the filter dropped this op, if it did."""
        if self.kept:
            return None
        if not self.from_wrt:
            return "not-from-wrt"
        return "no-gradient" if self.to_result else "not-to-result"


class Share(NamedTuple):
    """One contribution to the gradient of `value`: a seed if `call` is None, else a rule's.

    `raw` is what the rule gave, and `fitted` the same after unbroadcasting. Both may be Scattered.
    """

    value: int
    call: int | None
    position: int
    raw: Array
    fitted: Array


class Target(NamedTuple):
    """Something whose gradient was asked for. A variable has one version for each value it had."""

    name: str
    versions: tuple[int, ...]
    gradient: Array | None = None


class Exit(NamedTuple):
    """A value that was taken out as a plain number or array, where no gradient can follow it."""

    value: int
    how: str
    span: Span | None
    taken: Taken = "numbers"

    @property
    def is_flat(self) -> bool:
        """Whether all that was taken is something that a nudge seldom moves."""
        return self.taken != "numbers"


class Departure(NamedTuple):
    """Something that Tensors did and NumPy's arrays would not have done."""

    what: str
    fix: str
    span: Span | None


class Update(NamedTuple):
    """An assignment to a variable after the backward pass."""

    name: str
    before: Array
    after: Array
    gradient: Array | None
    span: Span | None


class Failure(NamedTuple):
    """The exception that ended a script. The doctor reads its `code` and that code's `facts`."""

    message: str
    span: Span | None
    code: str = ""
    facts: Mapping[str, Any] = {}

    def told(self) -> str:
        place = f"{self.span.source.name}, line {self.span.line}: " if self.span else ""
        return place + self.message


class Mismatch(NamedTuple):
    """A mistake in the program's own backward pass, or in its update.

    With a `fix`, the span is the line to edit. Without, it is that of a `gl.compare` that failed.
    """

    name: str
    message: str
    span: Span | None
    fix: str = ""
    code: str = "wrong-backward"


class Attempt(NamedTuple):
    """What a hand-written backward pass calls `name`, and takes for the gradient of `value`.

    It is meant to be `factor` times the true one.
    """

    name: str
    value: int
    given: Array
    span: Span | None
    factor: float
    agrees: bool


class PassSummary(NamedTuple):
    """What is kept of every pass, even those whose values are not.

    A program may train several things, as a GAN does. Each loss has its own `series`.
    """

    loss: float
    gradient_norms: tuple[float, ...]
    series: int = 0


class Recipe(NamedTuple):
    """What an expression was run from, so that it can be run again."""

    text: str
    inputs: Mapping[str, Any]
    wrt: str | Sequence[str] | None
    dy: Any
    line_numbers: Sequence[int] = ()


@dataclass(frozen=True, eq=False)
class TraceData:
    """One pass: its ops in order, then its shares in the order that the engine sent them.

    `gradients` holds the finished gradient of each value that got one. `aliases` holds the other
    names under which the source knew a value. With no `results`, no gradient was reached.
    `idle_variables` names trainable ones beside those in use that no pass of the run touched.
    `of_unknown_origin` holds the constants that ops which were not kept may have made from an x.
    `departures` is None unless the pass is from `gl.record`, whose function is written for arrays.
    `random_draws` holds the places where the function of a `gl.record` drew random numbers.
    `checked` says what of a hand-written backward pass was checked; `notes` are no mistakes.
    `library` is the one that the program is written for, in whose words it is to be answered.
    `frozen` holds the parameters that are not trained.
    `kept_passes` opens the passes of the same run that were kept whole.
    """

    title: str
    values: Sequence[Value]
    calls: Sequence[Call]
    results: Sequence[int] = ()
    targets: Sequence[Target] = ()
    shares: Sequence[Share] = ()
    gradients: Mapping[int, Array] = field(default_factory=dict)
    aliases: Mapping[str, int] = field(default_factory=dict)
    exits: Sequence[Exit] = ()
    updates: Sequence[Update] = ()
    failure: Failure | None = None
    pass_number: int = 1
    passes: Sequence[PassSummary] = ()
    idle_variables: Sequence[str] = ()
    of_unknown_origin: Sequence[int] = ()
    departures: Sequence[Departure] | None = None
    mismatches: Sequence[Mismatch] = ()
    random_draws: Sequence[Span | None] = ()
    attempts: Sequence[Attempt] = ()
    checked: str = ""
    notes: Sequence[str] = ()
    library: Library = "gradlab"
    frozen: Sequence[int] = ()
    recipe: Recipe | None = None
    kept_passes: Mapping[int, Callable[[], "TraceData"]] = field(default_factory=dict)

    @property
    def seeds(self) -> list[Share]:
        return list(itertools.takewhile(lambda share: share.call is None, self.shares))

    def sender(self, share: Share) -> Call:
        """The call whose rule gave a share."""
        if share.call is None:
            raise LookupError("A seed comes from no op.")
        return self.calls[share.call]
