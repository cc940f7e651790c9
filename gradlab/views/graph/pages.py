"""A long tape is laid out a page at a time, so that the work is in proportion to what is seen."""

from bisect import bisect_right
from collections import Counter
from functools import cached_property, lru_cache

from gradlab.trace.data import TraceData
from gradlab.views.folds import Folds
from gradlab.views.graph.boxes import Flow, groups_of, uses_in
from gradlab.views.graph.structure import Structure

_BOXES_TO_A_PAGE = 360
# On screen a page has this many more at each end, so that its edges stay out of sight.
_OVERLAP = 120


class Pages:
    """A page is a range of boxes."""

    def __init__(self, trace: TraceData) -> None:
        self._trace = trace
        self._groups = lru_cache(maxsize=2)(lambda folds: groups_of(trace, folds))
        self.structure = lru_cache(maxsize=4)(self._find_structure)

    def _find_structure(self, folds: Folds, boxes: range) -> Structure:
        groups = self._groups(folds)[boxes.start : boxes.stop]
        return Structure(Flow(self._trace, groups, folds, self.uses))

    @cached_property
    def uses(self) -> Counter[int]:
        return uses_in(self._trace)

    def all(self, folds: Folds) -> list[range]:
        boxes = range(len(self._groups(folds)))
        return [boxes[first : first + _BOXES_TO_A_PAGE] for first in boxes[::_BOXES_TO_A_PAGE]]

    def around(self, folds: Folds, call: int) -> tuple[range, int]:
        """The page on which to show a call, and how far into it the call's box is."""
        groups = self._groups(folds)
        at = max(bisect_right(groups, call, key=lambda group: group[0]) - 1, 0)
        first = at - at % _BOXES_TO_A_PAGE
        page = range(len(groups))[max(first - _OVERLAP, 0) : first + _BOXES_TO_A_PAGE + _OVERLAP]
        return page, at - page.start
