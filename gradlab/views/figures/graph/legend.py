"""Under the graph: each input that is tagged at its uses, and its shares adding up."""

from collections.abc import Sequence

from gradlab.views.figures.lettering import line, maths
from gradlab.views.figures.shapes import Figure, beside, stacked

from gradlab.views.figures.graph.labels import Labels
from gradlab.views.figures.graph.painting import diamond
from gradlab.views.figures.graph.placing import MARK
from gradlab.views.numbers import sum_of
from gradlab.views.words.totals import sum_of_shares, total_so_far
from gradlab.wording import number

_MOST_TERMS = 5
_AFTER_THE_MARK = 0.35
_BETWEEN_LABELS = 1
_BETWEEN_ENTRIES = 2
_BETWEEN_ROWS = 0.3
_INDENT = 0.3


class Legend:
    """Each entry has the room that it will need at its largest, so that none ever moves."""

    def __init__(self, labels: Labels, inputs: Sequence[int], width: float) -> None:
        self._labels = labels
        self._width = width - 2 * _INDENT
        self._sizes: dict[int, tuple[float, float]] = {}
        self._spelt_out: set[int] = set()
        self.inputs = [x for x in inputs if self._says_more_than_its_tags(x)]
        for value in self.inputs:
            self._spelt_out.add(value)
            if self._largest(value)[0] > self._width:
                self._spelt_out.remove(value)
            self._sizes[value] = self._largest(value)

    def _says_more_than_its_tags(self, value: int) -> bool:
        labels = self._labels
        if labels.style.is_outline:
            return False
        data = labels.steps.trace.values[value].data
        return bool(labels.own or data.ndim or labels.steps.share_count(value))

    def _largest(self, value: int) -> tuple[float, float]:
        entries = [self._entry(value, count) for count in (0, *self._labels.counts(value))]
        return max(each.width for each in entries), max(each.height for each in entries)

    def _entry(self, value: int, landed: int) -> Figure:
        labels = self._labels
        above, below = labels.own(value) if labels.own else self._numbers(value, landed)
        mark = Figure(2 * MARK + 0.1, 2 * MARK + 0.1, (*diamond((MARK + 0.05,) * 2, "quiet"),))
        return beside([beside([mark, above], _AFTER_THE_MARK), below], _BETWEEN_LABELS)

    def _numbers(self, value: int, landed: int) -> tuple[Figure, Figure]:
        labels, steps = self._labels, self._labels.steps
        above = labels.value(value, True)
        expected = steps.share_count(value)
        is_scalar = not steps.trace.values[value].data.ndim and labels.has_numbers(value)
        if value in self._spelt_out and is_scalar and landed > 1 and expected <= _MOST_TERMS:
            terms = [sum_of_shares(steps, [each]) for each in steps.shares_of(value)[:landed]]
            end = f"= {number(total_so_far(steps, value, landed))}" if landed == expected else "+ ⋯"
            text = f"{labels.gradient_name(value)} = {sum_of(terms)} {end}"
            return above, line(maths(text), "gradient")
        return above, labels.total(value, landed)

    def rows(self, inputs: Sequence[int], step: int) -> list[Figure]:
        """An entry that is wider than the room is shrunk to fit."""
        rows: list[list[Figure]] = []
        used = 0.0
        for value in inputs:
            width, height = self._sizes[value]
            entry = self._entry(value, self._labels.steps.landed(value, step))
            shapes = tuple(entry.at(0, (height - entry.height) / 2))
            entry = Figure(width, height, shapes, entry.description)
            entry = entry.scaled(max(self._width, 1) / width) if width > self._width else entry
            if not rows or used + entry.width > self._width:
                rows.append([])
                used = 0
            rows[-1].append(entry)
            used += entry.width + _BETWEEN_ENTRIES
        return [_spaced(beside(row, _BETWEEN_ENTRIES)) for row in rows]


def _spaced(row: Figure) -> Figure:
    return beside([Figure(_INDENT), stacked([Figure(), row], _BETWEEN_ROWS), Figure(_INDENT)])
