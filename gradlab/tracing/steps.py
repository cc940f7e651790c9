"""A trace as a sequence of steps, one idea to a step. Numbers are worked out on demand."""

import itertools
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from gradlab.engine.dtypes import Array
from gradlab.engine.scatter import Scattered
from gradlab.tracing.collector import collector_paused
from gradlab.tracing.data import Share, Span, TraceData

Kind = Literal["forward", "filter", "seed", "rule", "unbroadcast", "accumulate", "update", "result"]

SWEEP_DOWN, SWEEP_UP, STRIKE = range(3)
FAILED = -1
_SHARES_BETWEEN_TOTALS = 64


class Step(NamedTuple):
    """`item` numbers what the step is about, which depends on its kind.

    It is a call, a stage of the filter, a share, an update, or a target (FAILED for an error).
    """

    kind: Kind
    item: int


def dense(share: Array) -> Array:
    return share.dense() if isinstance(share, Scattered) else share


class Steps:
    @collector_paused()
    def __init__(self, trace: TraceData) -> None:
        self.trace = trace
        # Plain pairs, which are several times quicker to make than a Step is.
        self._steps: list[tuple[Kind, int]] = [("forward", at) for at in range(len(trace.calls))]
        self._totals: dict[tuple[int, int], Array] = {}
        # For each value: its shares, and the step at which each has joined its gradient.
        self.shares_of: dict[int, list[int]] = {}
        self._landings: dict[int, list[int]] = {}
        # For each call that was kept, the first and the last step of going back through it.
        self.backward_steps: dict[int, tuple[int, int]] = {}

        self.filter_start = len(self._steps)
        if trace.results:
            self._steps += [Step("filter", stage) for stage in (SWEEP_DOWN, SWEEP_UP, STRIKE)]
        self.backward_start = len(self._steps)
        self._add_backward_steps()
        self.backward_end = len(self._steps)
        self._steps += [Step("update", number) for number in range(len(trace.updates))]
        by_finish = sorted(range(len(trace.targets)), key=self._finished_at)
        self._steps += [Step("result", number) for number in by_finish]
        if trace.failure:
            self._steps.append(Step("result", FAILED))

    def _add_backward_steps(self) -> None:
        steps, shares_of, landings = self._steps, self.shares_of, self._landings
        first, previous = 0, None
        for number, (value, call, _, raw, fitted) in enumerate(self.trace.shares):
            if call != previous:
                first, previous = len(steps), call
            steps.append(("seed" if call is None else "rule", number))
            if raw is not fitted and raw.shape != fitted.shape:
                steps.append(("unbroadcast", number))
            if value in shares_of:
                steps.append(("accumulate", number))
                shares_of[value].append(number)
                landings[value].append(len(steps) - 1)
            else:
                shares_of[value], landings[value] = [number], [len(steps) - 1]
            if call is not None:
                self.backward_steps[call] = (first, len(steps) - 1)

    def _finished_at(self, target: int) -> int:
        return self.last_landing(self.trace.targets[target].versions, len(self._steps))

    def last_landing(self, values: Iterable[int], index: int) -> int:
        """The last step, up to `index`, at which a share joined any of these values; else 0."""
        counts = [(value, self.landed(value, index)) for value in values]
        return max(
            (self._landings[value][count - 1] for value, count in counts if count), default=0
        )

    def __len__(self) -> int:
        return len(self._steps)

    def __getitem__(self, index: int) -> Step:
        return Step(*self._steps[index])

    def __iter__(self) -> Iterator[Step]:
        return itertools.starmap(Step, self._steps)

    def call_at(self, index: int) -> int | None:
        """The call that a step is about, if it is about one."""
        kind, item = self._steps[index]
        if kind == "forward":
            return item
        if kind == "seed":
            return self.trace.values[self.trace.shares[item].value].producer
        if kind in ("rule", "unbroadcast", "accumulate"):
            return self.trace.shares[item].call
        return None

    def span_at(self, index: int) -> Span | None:
        """The source that a step is about, if there is any."""
        (kind, item), trace = self._steps[index], self.trace
        if kind == "update":
            return trace.updates[item].span
        if kind == "result" and item == FAILED:
            return trace.failure.span if trace.failure else None
        call = self.call_at(index)
        return None if call is None else trace.calls[call].span

    def step_for(self, call: int, now: int) -> int:
        """A call's forward step or, once the backward pass has begun, the step of its rule."""
        return self.backward_steps.get(call, (call,))[0] if now >= self.backward_start else call

    def step_of(self, share: Share) -> int:
        """The step at which a share is first worked out."""
        number = next(at for at in self.shares_of[share.value] if self.trace.shares[at] is share)
        return self._steps.index(Step("seed" if share.call is None else "rule", number))

    def share_count(self, value: int) -> int:
        return len(self.shares_of.get(value, ()))

    def landed(self, value: int, index: int) -> int:
        """How many of a value's shares have joined its gradient by the end of a step."""
        return bisect_right(self._landings.get(value, ()), index)

    def total(self, value: int, count: int) -> Array:
        """The sum of a value's first `count` shares. The last total is the engine's own."""
        numbers, trace = self.shares_of[value], self.trace
        if count == len(numbers) and value in trace.gradients:
            return trace.gradients[value]
        if count == 1 and not isinstance(trace.shares[numbers[0]].fitted, Scattered):
            return trace.shares[numbers[0]].fitted
        done = count - count % _SHARES_BETWEEN_TOTALS
        while done and (value, done) not in self._totals:
            done -= _SHARES_BETWEEN_TOTALS
        total = np.array(
            self._totals[value, done] if done else np.zeros_like(trace.values[value].data)
        )
        with np.errstate(all="ignore"):
            for summed, number in enumerate(numbers[done:count], done + 1):
                share = trace.shares[number].fitted
                if isinstance(share, Scattered):
                    share.add_into(total)
                else:
                    total += share
                if summed % _SHARES_BETWEEN_TOTALS == 0:
                    self._totals[value, summed] = total.copy()
        return total
