"""Text that goes on over slides, broken between its blocks. Lengths are in points."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from gradlab.publish.deck.ruler import Ruler
from gradlab.publish.typeset.markdown import Block

_GAP = 1.05
_CLOSE = 0.45
# What it costs to part blocks that belong together. One more slide costs from 1 to 2.
_PARTING = 2.5


class Item(NamedTuple):
    """A block of a page. An answer is not there until it is revealed, but keeps its room.

    A choice is drawn as `revealed` from then on.
    """

    block: Block
    is_of_task: bool = False
    is_answer: bool = False
    revealed: str = ""

    def source(self, is_revealed: bool) -> str:
        return (is_revealed and self.revealed) or str(self.block)


def heights_of(
    items: Sequence[Item], ruler: Ruler, width: float, size: float, *, is_strict: bool = False
) -> list[float]:
    return ruler.heights([str(each.block) for each in items], width, size, is_strict=is_strict)


def gaps_of(items: Sequence[Item]) -> list[float]:
    """Above each, in ems. The parts of a question stand closer than paragraphs do."""
    gaps = [_CLOSE if above.is_of_task else _GAP for above in items[:-1]]
    return [0, *gaps][: len(items)]


def total(items: Sequence[Item], heights: Sequence[float], size: float) -> float:
    return sum(heights) + size * sum(gaps_of(items))


def height_of(
    items: Sequence[Item], ruler: Ruler, width: float, size: float, *, is_strict: bool = False
) -> float:
    return total(items, heights_of(items, ruler, width, size, is_strict=is_strict), size)


def paginated(
    items: Sequence[Item], ruler: Ruler, width: float, height: float, size: float
) -> list[Sequence[Item]]:
    """On as few slides as will hold them, evenly filled."""
    items = _cut_to_fit(items, ruler, width, height, size)
    heights = heights_of(items, ruler, width, size)
    # For each count of items: the least that they can cost, and where the last slide then starts.
    best = [(0.0, 0)]
    for stop in range(1, len(items) + 1):
        ways: list[tuple[float, int]] = []
        for start in range(stop - 1, -1, -1):
            filled = total(items[start:stop], heights[start:stop], size) / height
            if ways and filled > 1:
                break
            parting = _PARTING if start and _belong_together(*items[start - 1 : start + 1]) else 0
            ways.append((best[start][0] + 1 + (1 - filled) ** 2 + parting, start))
        best.append(min(ways))
    slides: list[Sequence[Item]] = []
    stop = len(items)
    while stop:
        start = best[stop][1]
        slides.insert(0, items[start:stop])
        stop = start
    return slides


def _belong_together(above: Item, below: Item) -> bool:
    """A question needs the last of the text, and a paragraph what it leads on to."""
    return above.block.leads_on or below.is_of_task


def _cut_to_fit(
    items: Sequence[Item], ruler: Ruler, width: float, height: float, size: float
) -> list[Item]:
    fitting = []
    for item, tall in zip(items, heights_of(items, ruler, width, size), strict=True):
        # The pieces leave a little room, for a line that leads in to them.
        pieces = item.block.cut(math.ceil(1.15 * tall / height)) if tall > height else []
        if len(pieces) < 2:
            fitting.append(item)
            continue
        cut = [item._replace(block=each) for each in pieces]
        fitting += _cut_to_fit(cut, ruler, width, height, size)
    return fitting
