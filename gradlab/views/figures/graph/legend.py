"""Under the graph: each input that has no wire of its own, and its shares adding up."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from gradlab.views.figures.graph.labels import Labels
from gradlab.views.figures.graph.layout import Band
from gradlab.views.figures.graph.painting import diamond, glowing
from gradlab.views.figures.graph.placing import MARK
from gradlab.views.figures.lettering import line, maths
from gradlab.views.figures.shapes import Figure, beside
from gradlab.views.numbers import sum_of
from gradlab.views.state import ViewState
from gradlab.views.words.totals import sum_of_shares, total_so_far
from gradlab.wording import number

_MOST_TERMS = 5
_AFTER_THE_MARK = 0.35
_BETWEEN_LABELS = 1
_BETWEEN_ENTRIES = 2
_BETWEEN_ROWS = 0.3
_INDENT = 0.3


class _Standing(NamedTuple):
    """All that an input's entry depends on."""

    value: int
    landed: int
    is_new: bool


class Legend:
    """Each entry has the room that it will need at its largest, so that none ever moves."""

    def __init__(self, labels: Labels, bands: Sequence[Band], width: float) -> None:
        self._labels = labels
        self._width = width - 2 * _INDENT
        self._tagged = {x for band in bands for x in band.tags}
        self._size = cache(self._largest)
        self._is_spelt_out = cache(self._has_room_for_terms)
        self._sized = lru_cache(maxsize=64)(self._sized_entry)
        self._rows = lru_cache(maxsize=8)(self._in_rows)
        self.inputs = self.inputs_of(bands)

    def inputs_of(self, bands: Sequence[Band]) -> list[int]:
        wireless = dict.fromkeys(x for band in bands for x in (*band.tags, *band.written))
        return list(filter(self._has_more_to_say, wireless))

    def _has_more_to_say(self, value: int) -> bool:
        labels = self._labels
        _, data, producer, is_literal = labels.steps.trace.values[value]
        if producer is not None or is_literal:
            return False
        if labels.style.writes_in:
            return labels.has_numbers(value) and not labels.is_its_own_name(value)
        return bool(labels.own or data.ndim or labels.steps.share_count(value))

    def _has_room_for_terms(self, value: int) -> bool:
        steps = self._labels.steps
        expected = steps.share_count(value)
        if self._labels.own or steps.trace.values[value].data.ndim or expected > _MOST_TERMS:
            return False
        entries = (self._entry(value, self._sum(value, n)) for n in range(2, expected + 1))
        return all(entry.width <= self._width for entry in entries)

    def _largest(self, value: int) -> tuple[float, float]:
        counts = (0, *self._labels.counts(value))
        entries = [self._entry(value, self._gradient(value, count)) for count in counts]
        return max(each.width for each in entries), max(each.height for each in entries)

    def _entry(self, value: int, gradient: Figure) -> Figure:
        labels = self._labels
        stated = labels.own(value)[0] if labels.own else labels.value(value, True)
        if value in self._tagged:
            mark = Figure(2 * MARK, 2 * MARK, tuple(diamond((MARK, MARK), "quiet")))
            stated = beside([mark, stated], _AFTER_THE_MARK)
        entry = beside([stated, gradient], _BETWEEN_LABELS) if gradient.shapes else stated
        words = ", ".join(filter(None, [stated.description, gradient.description]))
        return entry._replace(description=f"Input {words}.")

    def _gradient(self, value: int, landed: int) -> Figure:
        if self._labels.own:
            return self._labels.own(value)[1]
        if landed > 1 and self._is_spelt_out(value):
            return self._sum(value, landed)
        return self._labels.total(value, landed)

    def _standing(self, value: int, state: ViewState) -> _Standing:
        steps = self._labels.steps
        landed = steps.landed(value, state.settled_step)
        is_new = landed > steps.landed(value, state.step - 1) and not self._labels.own
        return _Standing(value, landed, is_new)

    def _sum(self, value: int, landed: int) -> Figure:
        steps = self._labels.steps
        shares = steps.shares_of(value)
        terms = sum_of([sum_of_shares(steps, [each]) for each in shares[:landed]])
        end = "+ ⋯" if shares[landed:] else f"= {number(total_so_far(steps, value, landed))}"
        return line(maths(f"{self._labels.gradient_name(value)} = {terms} {end}"), "gradient")

    def rows(self, inputs: Sequence[int], state: ViewState) -> list[Figure]:
        """An entry that is wider than the room is shrunk to fit."""
        return self._rows(tuple(self._standing(value, state) for value in inputs))

    def _sized_entry(self, standing: _Standing) -> Figure:
        value, landed, is_new = standing
        width, height = self._size(value)
        gradient = self._gradient(value, landed)
        entry = self._entry(value, glowing(gradient, "gradient") if is_new else gradient)
        shapes = tuple(entry.at(0, (height - entry.height) / 2))
        entry = Figure(width, height, shapes, entry.description)
        return entry.scaled(max(self._width, 1) / width) if width > self._width else entry

    def _in_rows(self, standings: tuple[_Standing, ...]) -> list[Figure]:
        rows: list[list[Figure]] = []
        used = 0.0
        for entry in map(self._sized, standings):
            if not rows or used + entry.width > self._width:
                rows.append([])
                used = 0
            rows[-1].append(entry)
            used += entry.width + _BETWEEN_ENTRIES
        return [_spaced(beside(row, _BETWEEN_ENTRIES)) for row in rows]


def _spaced(row: Figure) -> Figure:
    shapes = tuple(row.at(_INDENT, _BETWEEN_ROWS))
    return Figure(row.width + 2 * _INDENT, row.height + _BETWEEN_ROWS, shapes, row.description)
