"""Checking a gradient without any rule: nudge one cell, run the ops again, and see what changes."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from gradlab.engine.apply import kernel_inputs
from gradlab.engine.dtypes import Array
from gradlab.engine.errors import GradlabError
from gradlab.tracing.data import Call, Target, TraceData
from gradlab.tracing.steps import dense

Verdict = Literal["agrees", "differs", "kink", "not-finite"]

_NUDGE = 1e-5
# An op costs about as much as this many cells. A screen may spend about 30 ms on its estimates.
_CELLS_PER_OP = 3000
_CELLS_PER_SCREEN = 15_000_000


class Estimate(NamedTuple):
    slope: float
    verdict: Verdict


class Estimator:
    """Finite differences for one target, by replaying the trace in float64."""

    def __init__(self, trace: TraceData, target: Target) -> None:
        self._trace, self._target = trace, target
        self._moved = set(target.versions)
        self._calls: list[Call] = []
        for call in trace.calls:
            if call.on_tape and not self._moved.isdisjoint(call.inputs):
                self._moved.update(call.outputs)
                if call.to_result:
                    self._calls.append(call)
        self._seeds = trace.seeds
        self._known: dict[tuple[int, ...], Estimate] = {}

    @cached_property
    def affordable_cells(self) -> int:
        """How many cells can be estimated without keeping a key waiting."""
        values = self._trace.values
        numbers = [number for call in self._calls for number in (*call.inputs, *call.outputs)]
        cost = _CELLS_PER_OP * len(self._calls) + sum(values[each].data.size for each in numbers)
        return int(_CELLS_PER_SCREEN // (2 * cost + _CELLS_PER_OP))

    @cached_property
    def caveat(self) -> str | None:
        """Why the gradient and the estimate need not agree, if there is a reason."""
        for call in self._calls:
            if call.op.name == "stop_gradient":
                return "stop_gradient hides a path from it"
            if call.op.name == "custom_grad":
                return "it comes through a custom rule"
        for value, how, span in self._trace.exits:
            is_float = self._trace.values[value].data.dtype.kind == "f"
            if value in self._moved and is_float and how != "bool()":  # An `if` cuts no gradient.
                where = f" on line {span.line}" if span else ""
                name = self._trace.values[value].name
                return (
                    f"{name} left the tape as plain numbers{where}, through {how}, and no gradient "
                    "follows it there"
                )
        return None

    def estimate(self, cell: tuple[int, ...]) -> Estimate:
        if cell not in self._known:
            with np.errstate(all="ignore"):
                self._known[cell] = self._estimate(cell)
        return self._known[cell]

    def result_after(self, cell: tuple[int, ...], nudge: float) -> float:
        """What was differentiated, once this cell has been raised by `nudge`."""
        with np.errstate(all="ignore"):
            return (self._replay(cell, nudge) if nudge else self._unmoved)[0]

    def _estimate(self, cell: tuple[int, ...]) -> Estimate:
        size = abs(float(self._trace.values[self._target.versions[0]].data[cell]))
        nudge = _NUDGE * (size if size > 1 or 1e-6 < size < 1e-2 else 1)
        left, right = self._one_sided_slopes(cell, nudge)
        slope, gradient = (left + right) / 2, float(dense(self._target.gradient)[cell])
        if not np.isfinite([left, right, gradient]).all():
            return Estimate(slope, "not-finite")
        noise = 1e-14 * self._unmoved[1] / nudge
        tolerance = 1e-3 * max(abs(slope), abs(gradient)) + 1e-5 * self._largest_share + noise
        if abs(right - left) > tolerance:
            # On a curve the two sides close in as the nudge shrinks. At a kink they do not.
            near_left, near_right = self._one_sided_slopes(cell, nudge / 4)
            if abs(near_right - near_left) > abs(right - left) / 2:
                return Estimate(slope, "kink")
            slope = (near_left + near_right) / 2
            tolerance += abs(near_right - near_left)
        elif abs(slope - gradient) > tolerance:
            # Across a jump, as in sign(0), the sides agree, and grow as the nudge shrinks.
            nearer = sum(self._one_sided_slopes(cell, nudge / 4)) / 2
            if abs(nearer) > 2 * abs(slope):
                return Estimate(slope, "kink")
        slope = 0.0 if abs(slope) <= noise else slope
        return Estimate(slope, "agrees" if abs(slope - gradient) <= tolerance else "differs")

    def _one_sided_slopes(self, cell: tuple[int, ...], nudge: float) -> tuple[float, float]:
        below, above = (self._replay(cell, sign * nudge)[0] for sign in (-1, 1))
        return (self._unmoved[0] - below) / nudge, (above - self._unmoved[0]) / nudge

    @cached_property
    def _unmoved(self) -> tuple[float, float]:
        return self._replay((...,), 0.0)

    @cached_property
    def _largest_share(self) -> float:
        """float32 shares that cancel leave an error in proportion to their own size."""
        near = {y for call in self._calls[:50] for y in call.outputs} | set(self._target.versions)
        shares = [dense(share.raw) for share in self._trace.shares if share.value in near][:200]
        sizes = [
            np.abs(share[np.isfinite(share)]).max(initial=0) for share in map(np.asarray, shares)
        ]
        return float(max(sizes, default=0))

    def _replay(self, cell: Sequence[object], nudge: float) -> tuple[float, float]:
        """The weighted sum of the results, and the sum of the sizes of its terms."""
        moved: dict[int, Array] = {}

        def current(number: int) -> Array:
            data = moved[number] if number in moved else np.asarray(self._trace.values[number].data)
            return data.astype(np.float64, copy=False) if data.dtype.kind == "f" else data

        for version in self._target.versions:
            moved[version] = np.array(current(version))
            moved[version][tuple(cell)] += nudge
        try:
            for call in self._calls:
                arrays = kernel_inputs(call.op, [current(number) for number in call.inputs])
                # The replay stays in float64, and on the host.
                stays_wide = call.op.name == "to" or (call.op.name == "cast" and call.carries[0])
                outputs = arrays if stays_wide else call.op.compute(arrays, call.params)
                moved.update(zip(call.outputs, outputs, strict=True))
            terms = [seed.fitted * current(seed.value) for seed in self._seeds]
        except (GradlabError, ValueError, IndexError, TypeError):
            # The nudge changed an index or a shape, or a custom op came from a file.
            return float("nan"), 0.0
        return sum(float(t.sum()) for t in terms), sum(float(abs(t).sum()) for t in terms)
