"""A trace as a sequence of steps, one idea to a step. Numbers are worked out on demand."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from gradlab.arrays import Array, Scattered, add_into
from gradlab.trace.data import Share, Span, TraceData
from gradlab.trace.probes import has_sketches
from gradlab.trace.rows import column
from gradlab.trace.sketch import Sketch

Kind = Literal[
    "forward", "filter", "seed", "rule", "unbroadcast", "accumulate", "compare", "update", "result"
]

SWEEP_DOWN, SWEEP_UP, STRIKE = range(3)
FAILED = -1
_SHARES_BETWEEN_TOTALS = 64
_MOST_TOTALS = 32  # Of one value. With no limit, n reads of its n cells would keep n² numbers.


class Step(NamedTuple):
    """`item` numbers what the step is about, which depends on its kind.

    It is a call, a stage of the filter, a share, an attempt, an update, or a target (FAILED for an
    error).
    """

    kind: Kind
    item: int


class Steps:
    """Steps are not stored. Each is found from where its share's steps begin and end."""

    def __init__(self, trace: TraceData) -> None:
        self.trace = trace
        self._shares_of: dict[int, list[int]] = {}
        self._totals: dict[tuple[int, int], Array] = {}
        self._latest_totals: dict[int, tuple[int, Array]] = {}
        self.filter_start = len(trace.calls)
        self.backward_start = self.filter_start + (STRIKE + 1 if trace.results else 0)

        receivers = np.array(column(trace.shares, "value"), int)
        by_receiver = np.argsort(receivers, kind="stable")
        is_later = np.zeros(len(receivers), bool)
        is_later[by_receiver[1:]] = np.diff(receivers[by_receiver]) == 0
        sides = zip(column(trace.shares, "raw"), column(trace.shares, "fitted"), strict=True)
        self._was_broadcast = [raw is not fit and raw.shape != fit.shape for raw, fit in sides]
        lengths = 1 + np.array(self._was_broadcast, int) + is_later
        # Share n has the steps from _starts[n] up to _starts[n + 1], and lands on the last.
        self._starts: list[int] = np.cumsum([self.backward_start, *lengths.tolist()]).tolist()
        self._by_receiver: list[int] = by_receiver.tolist()
        self._receivers: list[int] = receivers[by_receiver].tolist()

        self.backward_end: int = self._starts[-1]
        by_finish = sorted(range(len(trace.targets)), key=self._finished_at)
        self._ending: list[Step] = [Step("compare", at) for at in range(len(trace.attempts))]
        self._ending += [Step("update", number) for number in range(len(trace.updates))]
        self._ending += [Step("result", number) for number in by_finish]
        if trace.failure:
            self._ending.append(Step("result", FAILED))

    @cached_property
    def has_sketches(self) -> bool:
        return has_sketches(self.trace)

    @property
    def first_wrong_attempt(self) -> int | None:
        attempts = enumerate(self.trace.attempts, self.backward_end)
        return next((step for step, each in attempts if not each.agrees), None)

    def counterpart(self, index: int) -> int | None:
        """From an attempt, the step that finishes the true gradient; else the nearest attempt."""
        kind, item = self[index]
        landings = [self.last_landing([x.value], self.backward_end) for x in self.trace.attempts]
        if kind == "compare":
            return landings[item]
        nearest = sorted(
            range(len(landings)), key=lambda at: (landings[at] < index, abs(landings[at] - index))
        )
        return self.backward_end + nearest[0] if nearest else None

    @property
    def updates_start(self) -> int:
        return self.backward_end + len(self.trace.attempts)

    def _finished_at(self, target: int) -> int:
        return self.last_landing(self.trace.targets[target].versions, self.backward_end)

    def last_landing(self, values: Iterable[int], index: int) -> int:
        """The last step, up to `index`, at which a share joined any of these values; else 0."""
        stretches = [self._stretch(value, index) for value in values]
        last = [self._by_receiver[stretch[-1]] for stretch in stretches if stretch]
        return self._starts[max(last) + 1] - 1 if last else 0

    def latest_target(self, index: int) -> int:
        """The last one that a share has joined by a step; else the first."""
        landings, targets = self._landings_on_targets
        passed = bisect_right(landings, index)
        return targets[landings[passed - 1]] if passed else 0

    @cached_property
    def _landings_on_targets(self) -> tuple[list[int], dict[int, int]]:
        """Their steps in order, and the target of each."""
        targets: dict[int, int] = {}
        for number, target in enumerate(self.trace.targets):
            for share in (at for value in target.versions for at in self.shares_of(value)):
                targets.setdefault(self._starts[share + 1] - 1, number)
        return sorted(targets), targets

    def _stretch(self, value: int, index: int) -> range:
        """Where in `_by_receiver` a value's shares are, as far as they have landed by a step."""
        first, stop = bisect_left(self._receivers, value), bisect_right(self._receivers, value)
        landed_in_all = bisect_right(self._starts, index + 1) - 1
        return range(first, bisect_left(self._by_receiver, landed_in_all, first, stop))

    def __len__(self) -> int:
        return self.backward_end + len(self._ending)

    def __getitem__(self, index: int) -> Step:
        index = range(len(self))[index]
        if index < self.filter_start:
            return Step("forward", index)
        if index < self.backward_start:
            return Step("filter", index - self.filter_start)
        if index >= self.backward_end:
            return self._ending[index - self.backward_end]
        number = bisect_right(self._starts, index) - 1
        if index == self._starts[number]:
            return Step("seed" if self.trace.shares[number].call is None else "rule", number)
        if index == self._starts[number] + 1 and self._was_broadcast[number]:
            return Step("unbroadcast", number)
        return Step("accumulate", number)

    def __iter__(self) -> Iterator[Step]:
        return map(self.__getitem__, range(len(self)))

    def backward_steps(self, call: int) -> range:
        """The steps of going back through a call. There are none if it was dropped."""
        return self.steps_back_through(range(call, call + 1))

    def steps_back_through(self, calls: range) -> range:
        shares = self.shares_sent_by(calls)
        return range(self._starts[shares.start], self._starts[shares.stop])

    def shares_sent_by(self, calls: range) -> range:
        return range(bisect_left(self._senders, -calls[-1]), bisect_right(self._senders, -calls[0]))

    @cached_property
    def _senders(self) -> Sequence[float]:
        """Each share's call, negated so that they rise."""
        return [-math.inf if at is None else -at for at in column(self.trace.shares, "call")]

    def call_at(self, index: int) -> int | None:
        """The call that a step is about, if it is about one."""
        kind, item = self[index]
        if kind == "forward":
            return item
        if kind == "seed":
            return self.trace.values[self.trace.shares[item].value].producer
        if kind in ("rule", "unbroadcast", "accumulate"):
            return self.trace.shares[item].call
        return None

    def span_at(self, index: int) -> Span | None:
        """The source that a step is about, if there is any."""
        kind, item = self[index]
        trace = self.trace
        if kind == "compare":
            return trace.attempts[item].span
        if kind == "update":
            return trace.updates[item].span
        if kind == "result" and item == FAILED:
            return trace.failure.span if trace.failure else None
        call = self.call_at(index)
        return None if call is None else trace.calls[call].span

    def step_for(self, call: int, now: int) -> int:
        """A call's forward step or, once the backward pass has begun, the step of its rule."""
        going_back = self.backward_steps(call)
        return going_back[0] if going_back and now >= self.backward_start else call

    def step_of(self, share: Share) -> int:
        """The step at which a share is first worked out."""
        shares = self.trace.shares
        alike = (at for at in self.shares_of(share.value) if shares[at].call == share.call)
        return self._starts[next(at for at in alike if shares[at].position == share.position)]

    def shares_of(self, value: int) -> Sequence[int]:
        """The numbers of a value's shares, in the order that they land."""
        if value not in self._shares_of:
            stretch = self._stretch(value, self.backward_end)
            self._shares_of[value] = self._by_receiver[stretch.start : stretch.stop]
        return self._shares_of[value]

    def share_count(self, value: int) -> int:
        return self.landed(value, self.backward_end)

    def landed(self, value: int, index: int) -> int:
        """How many of a value's shares have joined its gradient by the end of a step."""
        return len(self._stretch(value, index))

    def total(self, value: int, count: int) -> Array:
        """The sum of a value's first `count` shares. The last total is the engine's own.

        It may be a sketch. Sketches cannot be added, so it is None where that would be needed.
        """
        numbers = self.shares_of(value)
        trace = self.trace
        if count == len(numbers) and value in trace.gradients:
            return trace.gradients[value]
        if count == 1 and not isinstance(trace.shares[numbers[0]].fitted, Scattered):
            return trace.shares[numbers[0]].fitted
        spacing = max(_SHARES_BETWEEN_TOTALS, len(numbers) // _MOST_TOTALS)
        done, earlier = self._nearest_total(value, count, spacing)
        if any(isinstance(trace.shares[at].fitted, Sketch) for at in numbers[done:count]):
            return None
        data = trace.values[value].data
        total = earlier.copy() if done else np.zeros(data.shape, data.dtype)
        with np.errstate(all="ignore"):
            for summed, number in enumerate(numbers[done:count], done + 1):
                add_into(total, trace.shares[number].fitted)
                if summed % spacing == 0:
                    self._totals[value, summed] = total.copy()
                # A step shows a total and the one before it, and the next step goes on from there.
                if summed == count - 1 > _SHARES_BETWEEN_TOTALS:
                    self._latest_totals[value] = summed, total.copy()
        return total

    def _nearest_total(self, value: int, count: int, spacing: int) -> tuple[int, Array]:
        """Of those that were kept, the one with the most shares up to `count`, and how many."""
        done = count - count % spacing
        while done and (value, done) not in self._totals:
            done -= spacing
        latest = self._latest_totals.get(value)
        if latest and done < latest[0] <= count:
            return latest
        return done, self._totals.get((value, done))
