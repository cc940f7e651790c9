"""The recorder: it listens to a running program, and keeps the passes worth stepping through."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from types import FrameType
from typing import Any

import numpy as np

from gradlab.arrays import Array
from gradlab.engine.backward import Moves
from gradlab.engine.context import current, open_tapes, using
from gradlab.engine.extras.scopes import open_scopes
from gradlab.engine.node import Node
from gradlab.engine.passes.differentiate import Request
from gradlab.engine.tape import Tape
from gradlab.engine.tensor import Tensor
from gradlab.engine.tensor.tensor import TakenOut
from gradlab.engine.tensor.variable import Variable
from gradlab.record.sites import SiteFinder
from gradlab.record.tape.backlog import MOST_BYTES, MOST_OPS, Backlog
from gradlab.trace.data import PassSummary, TraceData
from gradlab.trace.limits import Limits

_MOST_OTHER_ASSIGNMENTS = 1000


@dataclass(eq=False, slots=True)
class PassLog:
    """A pass as it was heard: the engine's own objects, with nothing worked out yet.

    `moves` is flat, five entries to a share: node, position, upstream, share, fitted share.
    `arrays` holds the values of the xs, ys and seeds, which `tidy` may dispose of.
    Ops that were logged from plain NumPy come with their `origins`, and have spans for sites.
    One that `is_held` may be made a trace after the recorder has let go of it.
    """

    nodes: list[Node] = field(default_factory=list)
    exits: Sequence[TakenOut] = ()
    departures: Sequence[tuple[str, str, Any]] = ()
    of_unknown_origin: Collection[Tensor] = ()
    request: Request | None = None
    request_site: Any = None
    tape_length: int = 0
    variables: dict[FrameType, dict[str, Any]] = field(default_factory=dict)
    moves: list[Any] = field(default_factory=list)
    gradients: Sequence[Array | None] = ()
    arrays: dict[Tensor, Array] = field(default_factory=dict)
    assignments: list[tuple[Variable, Array, Array, Any]] = field(default_factory=list)
    interruption: BaseException | None = None
    number: int = 0
    is_held: bool = False
    origins: Any = None
    summaries: Sequence[PassSummary] = ()
    ever_used: Container[str] = ()


class Recorder:
    """Keeps a summary of every pass, and the whole of a few.

    Those are the first, the last, the first that is not finite, and the one numbered `wanted`.
    `mismatches` holds the message and site of the first failed `gl.compare` for each gradient,
    and `checked` the traces of `gl.check_backward`: the first, and those with a mistake.
    """

    def __init__(self, sites: SiteFinder, limits: Limits, wanted: int = 1) -> None:
        self.passes: dict[int, PassLog] = {}
        self.summaries: list[PassSummary] = []
        self.pending = PassLog()
        self.mismatches: dict[str, tuple[str, Any]] = {}
        self.checked: list[TraceData] = []
        self._backlog = Backlog()
        self._tape: Tape | None = None
        self._sites = sites
        self._locate = sites.locate
        self._limits = limits
        self._ops_left, self._bytes_left = limits
        self._kept_numbers = {1, wanted}
        self._all_finite = True
        self._variable_names: set[str] = set()
        self._going_back: Request | None = None

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Record what runs inside. Tapes that are open outside do not see it."""
        alone = replace(current.get(), listeners=(self,), tapes=(), observer=self)
        with using(alone):
            yield

    def hear(self, node: Node) -> None:
        node.site = self._locate(4)  # Past itself, this, record_op and the op's function.
        node.scopes = open_scopes.get()
        if self._going_back:
            return
        tapes = current.get().tapes
        if not tapes:
            self._set_aside([node])
            return
        if tapes[0] is not self._tape:
            self._turn_to(tapes[0])
        self.pending.nodes.append(node)
        self._ops_left -= 1
        self._bytes_left -= node.outputs[0]._data.nbytes if node.outputs else 0
        if self._ops_left < 0:
            raise self._limits.too_many_ops()
        if self._bytes_left < 0:
            raise self._limits.too_much_memory()

    def _turn_to(self, tape: Tape) -> None:
        """The last tape was not asked for a gradient. If it ever is, it has its own ops."""
        unasked = self.pending.nodes
        self.pending.nodes = []
        self._tape = tape
        self._ops_left += len(unasked)
        self._bytes_left = self._limits.max_bytes
        if unasked:
            self._set_aside(unasked)

    def _set_aside(self, nodes: Sequence[Node]) -> None:
        max_ops, max_bytes = self._limits
        if self.summaries:
            self._backlog.add(nodes, min(MOST_OPS, max_ops), min(MOST_BYTES, max_bytes))
            return
        # Until there is a pass to show, a script that runs on and on is refused.
        self._backlog.add(nodes, MOST_OPS, MOST_BYTES)
        self._ops_left -= len(nodes)
        if self._ops_left < 0:
            raise self._limits.too_many_ops()
        if self._backlog.bytes > max_bytes:
            raise self._limits.too_much_memory()

    @property
    def ops_heard(self) -> int:
        """Since the last pass, whether or not they were kept."""
        return len(self.pending.nodes) + self._backlog.count

    def unfinished(self) -> PassLog:
        """The ops since the last pass, for a run that stopped before its next gradient."""
        return replace(self.pending, nodes=self._backlog.joined_to(self.pending.nodes))

    def add_checked(self, trace: TraceData) -> None:
        if trace.mismatches or not self.checked:
            self.checked.append(trace)

    def site(self) -> Any:
        return self._locate()

    def assigned(self, variable: Variable, before: Tensor) -> None:
        if self.summaries and not current.get().tapes:
            log = self.passes[len(self.summaries)]
            if len(log.assignments) < len(log.gradients) + _MOST_OTHER_ASSIGNMENTS:
                log.assignments.append((variable, before._data, variable._data, self._locate()))
            # The ops since the gradient worked out this update, and are no part of the next pass.
            if self.ops_heard:
                self.start_pass()

    def tape_interrupted(self, error: BaseException) -> None:
        self.pending.interruption = error

    def is_a_pass(self, request: Request) -> bool:
        """A nested gradient is none: its ops are forward ops of the outer one."""
        return open_tapes() in ([], [request.tape])

    def watch_backward(self, request: Request, moves: Moves) -> Moves:
        if not self.is_a_pass(request):
            return moves
        log = self.pending
        self._going_back = request
        log.request = request
        log.request_site = self._locate()
        log.tape_length = len(request.tape.nodes)
        log.variables = self._sites.snapshot()
        log.nodes = self._backlog.joined_to(log.nodes, request.ys)
        log.exits = list(request.tape.taken_out)
        log.departures = [each[:3] for each in request.tape.departures if each[3]()]
        log.of_unknown_origin = self._backlog.of_unknown_origin(
            itertools.chain(log.nodes, request.tape.nodes), itertools.chain(*request.versions)
        )
        return _LoggedMoves(moves, log.moves)

    def finish_backward(self, request: Request, gradients: Sequence[Tensor | None] | None) -> None:
        if request is not self._going_back:
            return
        log = self.pending
        self._going_back = None
        if gradients is None:
            self.pending = PassLog(log.nodes, variables=log.variables)
            return
        self.summaries.append(_summary(request, gradients))
        log.number = len(self.summaries)
        log.summaries = self.summaries
        self._variable_names.update([each.name for each in request.tape.versions.values()])
        log.ever_used = self._variable_names
        log.gradients = [each if each is None else each._data for each in gradients]
        ends = (*itertools.chain(*request.versions), *request.ys, *request.seeds.values())
        log.arrays = {tensor: tensor._data for tensor in ends}
        if current.get().tapes:  # Inside its own tape, the pass was computed on Tensors.
            log.moves = _arrays_in(log.moves)
        loss, norms, _ = self.summaries[-1]
        if self._all_finite and not all(map(math.isfinite, (loss, *norms))):
            self._all_finite = False
            self._kept_numbers.add(log.number)
        self.passes[log.number] = log
        if log.number > 1 and log.number - 1 not in self._kept_numbers:
            self._forget(self.passes.pop(log.number - 1))
        self.start_pass()

    def _forget(self, log: PassLog) -> None:
        """A site holds frames, which hold the tape. That cycle would keep every value alive."""
        if log.is_held or not log.request:
            return
        in_use = [kept.request.tape for kept in self.passes.values() if kept.request]
        if log.request.tape not in in_use and not log.request.tape.is_open:
            for node in log.nodes:
                node.site = None

    def start_pass(self) -> None:
        self.pending = PassLog()
        self._tape = None
        self._ops_left, self._bytes_left = self._limits
        self._backlog.clear()


def _arrays_in(item: Any) -> Any:
    if isinstance(item, list):
        return [_arrays_in(part) for part in item]
    return item._data if isinstance(item, Tensor) else item


def _summary(request: Request, gradients: Sequence[Tensor | None]) -> PassSummary:
    results = [y._data for y in request.ys]
    loss = sum([_total(result) if result.ndim else float(result) for result in results])
    return PassSummary(loss, tuple([_norm(each._data) for each in gradients if each is not None]))


@np.errstate(all="ignore")
def _total(array: Array) -> float:
    return float(array.sum())


def _norm(array: Array) -> float:
    square = float(np.vdot(array, array))
    if square == math.inf:  # It may be only the square that is too large for float32.
        wide = array.astype(np.float64)
        square = float(np.vdot(wide, wide))
    return math.sqrt(square)


class _LoggedMoves(Moves):
    """The engine's own moves, with what they take and give written down."""

    def __init__(self, moves: Moves, log: list[Any]) -> None:
        self._rule = moves.rule
        self._unbroadcast = moves.unbroadcast
        self._log = log
        self.accumulate, self.zeros_like = moves.accumulate, moves.zeros_like  # type: ignore[method-assign]

    def rule(self, node: Node, position: int, upstream: Array) -> Array:
        share = self._rule(node, position, upstream)
        self._log += (node, position, upstream, share, share)
        return share

    def unbroadcast(self, share: Array, x: Tensor) -> Array:
        fitted = self._log[-1] = self._unbroadcast(share, x)
        return fitted
