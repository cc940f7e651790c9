"""What each input of a program is there for, judged by its numbers and by the ops that use it."""

import re
from collections import defaultdict
from enum import Enum, auto

import numpy as np

from gradlab.analysis.derive.constants import is_spelt_out
from gradlab.analysis.what_if import inputs_of
from gradlab.arrays import Array
from gradlab.trace.data import Call, TraceData

# A name counts only where the numbers agree with it.
_LABEL_NAMES = re.compile(r"y|t|label|target|m|mask")
_SETTING_NAMES = re.compile(r"lr|eta|eps(ilon)?|lam(bda_?|b?da?)?|reg|margin|temp(erature)?|[ηελ]")
_SETTING_OPERANDS = ("exponent", "alpha", "low", "high")
_MASKED_OUT = -1e4
_LARGEST_EPSILON = 0.01


class Role(Enum):
    NUMBER = auto()
    CHANCE = auto()  # Each cell is between 0 and 1, so it may be one.
    DISTRIBUTION = auto()  # Chances that add up to 1.
    LABEL = auto()  # Or a mask, or an index.
    SETTING = auto()  # A power, a count, a rate, an epsilon, a penalty's strength.


def input_roles(trace: TraceData) -> dict[int, Role]:
    """For each input that has a name and is used."""
    uses = _Uses(trace)
    inputs = [x for x in inputs_of(trace).values() if uses.of[x] and not is_spelt_out(trace, x)]
    return {x: uses.role(x) for x in inputs}


def axes_that_add_to_one(data: Array) -> list[int | None]:
    """None is the whole of it."""
    axes = (*range(data.ndim)[::-1], None)
    return [axis for axis in axes if np.allclose(data.sum(axis), 1, atol=0.011)]


class _Uses:
    def __init__(self, trace: TraceData) -> None:
        self._trace = trace
        self.of = defaultdict[int, list[tuple[Call, int]]](list)
        for call in trace.calls:
            for position, x in enumerate(call.inputs):
                self.of[x].append((call, position))

    def role(self, x: int) -> Role:
        data = self._data(x)
        if self._is_a_label(x):
            return Role.LABEL
        if self._is_a_setting(x):
            return Role.SETTING
        if data.size > 1 and (data >= 0).all() and axes_that_add_to_one(data):
            return Role.DISTRIBUTION
        is_a_chance = ((data >= 0) & (data <= 1)).all() and (data % 1).any()
        return Role.CHANCE if is_a_chance else Role.NUMBER

    def _is_a_label(self, x: int) -> bool:
        data = self._data(x)
        if any(call.op.input_name(at) in (*call.op.selectors, "labels") for call, at in self.of[x]):
            return True
        if data.size > 1 and ((data == 0) | (data <= _MASKED_OUT)).all():
            return True
        if not (np.isin(data, (0, 1)).all() or np.isin(data, (-1, 1)).all()):
            return False
        if _LABEL_NAMES.fullmatch(self._trace.values[x].name.lower()):
            return True
        if data.size == 1:  # A lone 1 is more often just a number.
            return self._is_used_as_a_label(x)
        layers = [call for call, _ in self.of[x] if call.op.plays("linear map")]
        is_in_a_layer = any(self._data(each).ndim > 1 for call in layers for each in call.inputs)
        return not (is_in_a_layer and data.min() < 0)  # Those are weights.

    def _is_used_as_a_label(self, x: int) -> bool:
        if any(self._is_taken_from_one(call, x) for call, _ in self.of[x]):
            return True
        return all(self._marks_a_prediction(call, at) for call, at in self.of[x])

    def _is_taken_from_one(self, call: Call, x: int) -> bool:
        left = self._trace.values[call.inputs[0]]
        return call.op.plays("sub") and call.inputs[1] == x and left.is_literal and left.data == 1

    def _marks_a_prediction(self, call: Call, position: int) -> bool:
        """As y does in p - y, y * log(p), 1 - y * score and exp(-y * score)."""
        if call.op.plays("loss"):
            return position > 0
        if call.op.plays("neg"):
            return all(later.op.plays("mul") for later, _ in self.of[call.outputs[0]])
        if not call.op.plays("sub", "mul"):
            return False
        other = call.inputs[1 - position]
        if call.op.plays("sub"):
            return self._maker(other) is not None or 0 < self._data(other).max() < 1
        is_a_margin = any(
            later.op.plays("neg") or (later.op.plays("sub") and at == 1)
            for later, at in self.of[call.outputs[0]]
        )
        return is_a_margin or self._is_made_by(other, "log")

    def _is_a_setting(self, x: int) -> bool:
        data = self._data(x)
        if any(call.op.input_name(at) in _SETTING_OPERANDS for call, at in self.of[x]):
            return True
        if data.ndim or not np.isfinite(data):
            return not data.ndim
        if data <= 0:
            return bool(data <= _MASKED_OUT)
        is_named_so = _SETTING_NAMES.fullmatch(self._trace.values[x].name.lower())
        return bool(is_named_so) or all(self._tunes(call, at, data) for call, at in self.of[x])

    def _tunes(self, call: Call, position: int, size: Array) -> bool:
        """Whether a positive number is used here as a setting is."""
        if len(call.inputs) != 2:
            return False
        other = call.inputs[1 - position]
        later = self.of[call.outputs[0]]
        if call.op.plays("add", "maximum"):  # It keeps something away from 0.
            return bool(size <= _LARGEST_EPSILON)
        if call.op.plays("mul", "div") and self._trace.values[other].is_literal:
            return bool(later) and all(self._tunes(each, at, size) for each, at in later)
        if call.op.plays("div"):  # A temperature, or the count of what was added up.
            lengths = {n for each in self._trace.values for n in (*each.data.shape, each.data.size)}
            is_a_count = float(size) in lengths - {1} and self._maker(other) is not None
            return position == 1 and (self._data(other).ndim > 0 or is_a_count)
        if not call.op.plays("mul") or not later:
            return False
        is_a_step = size < 1 and all(each.op.plays("sub") and at == 1 for each, at in later)
        is_added = all(each.op.plays("add") for each, _ in later)
        return bool(is_a_step or (is_added and self._is_a_penalty(other, size)))

    def _is_a_penalty(self, x: int, strength: Array) -> bool:
        """sum(w**2) is one at any strength. The 3 of 3 * w**2 is only a coefficient."""
        call = self._maker(x)
        if call is None:
            return False
        if call.op.pattern == "reduce":
            return call.op.plays("norm") or self._is_a_penalty(call.inputs[0], np.zeros(()))
        is_a_square = call.op.plays("mul", "matmul") and call.inputs[0] == call.inputs[1]
        is_a_size = is_a_square or call.op.plays("square", "pow", "abs")
        is_a_total = self._data(call.inputs[0]).size > self._data(x).size
        return is_a_size and self._maker(call.inputs[0]) is None and (strength < 1 or is_a_total)

    def _data(self, x: int) -> Array:
        return np.asarray(self._trace.values[x].data)

    def _maker(self, x: int) -> Call | None:
        producer = self._trace.values[x].producer
        return None if producer is None else self._trace.calls[producer]

    def _is_made_by(self, x: int, role: str) -> bool:
        call = self._maker(x)
        return call is not None and call.op.plays(role)
