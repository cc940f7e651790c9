"""One band of the graph: some boxes that ran in a row, and what stands in for all they read."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from gradlab.views.graph.boxes import Box, by_layer
from gradlab.views.graph.structure import Structure

MOST_WRITTEN_IN = 3


class Sparing(NamedTuple):
    """Which operands from outside a band go without a wire.

    With `writes_in`, a few are named in the box that reads them. More than `most_wires` to one
    box, as in a stack of every turn's result, are only counted there.
    """

    writes_in: bool
    most_wires: float


@dataclass(eq=False)
class Node:
    """A box, or else something that `box` reads, and is the first in its band to read.

    That is an "input"; a "tag", for a value that is also drawn elsewhere; or the "entry" of a wire
    from a band above. In a figure it may be a "branch": a labelled stretch of wire after a fork.

    slot     shared by the nodes that do the same job in different turns of a loop
    feeds    the nodes whose wires end here, the main one first
    readers  the boxes in its band that its wire reaches
    written  operands that are named inside the box, with no wire
    tags     those of its values or written operands that are also drawn elsewhere
    goes_on  a later band has a tag for its result
    position which of its reader's inputs a branch is, where the reader takes one value twice
    """

    kind: Literal["box", "input", "tag", "entry", "branch"]
    box: Box
    values: list[int]
    slot: tuple[int, ...]
    feeds: list["Node"] = field(default_factory=list)
    readers: list[Box] = field(default_factory=list)
    written: list[int] = field(default_factory=list)
    tags: list[int] = field(default_factory=list)
    goes_on: bool = False
    position: int | None = None


def nodes_of(
    structure: Structure,
    band: range,
    entries: Sequence[Box],
    exits: Mapping[Box, int],
    sparing: Sparing,
) -> list[Node]:
    """Each comes after its feeds. The wire of each of `exits` reaches the boxes before a number."""
    builder = _Builder(structure, band, entries, sparing)
    flow = structure.flow
    for box in flow.within(band):
        node = builder.add(box)
        reach = exits.get(box, band.stop)
        is_out_of_reach = any(reader.number >= reach for reader in flow.readers_of(box))
        node.goes_on = is_out_of_reach or any(map(flow.is_read_elsewhere, box.results))
    return builder.nodes


class _Builder:
    def __init__(
        self, structure: Structure, band: range, entries: Sequence[Box], sparing: Sparing
    ) -> None:
        self._structure = structure
        self._flow = structure.flow
        self._band = band
        self._entering = {y: box for box in entries for y in box.results}
        self._sparing = sparing
        self._uses = Counter(x for box in self._flow.within(band) for x in box.operands)
        self._drawn: dict[int, Node] = {}
        self.nodes: list[Node] = []

    def add(self, box: Box) -> Node:
        twin = self._structure.twins[box].number
        operands = sorted(self._structure.ranked(box), key=self._is_loose)
        # A box keeps one wire at least.
        loose = [x for x in operands[1:] if self._is_loose(x)]
        count = len(by_layer(self._flow.trace, loose))
        is_few = self._sparing.writes_in and count <= MOST_WRITTEN_IN
        written = loose if is_few or count > self._sparing.most_wires else []
        slot = (twin, -1, *sorted(map(box.operands.index, written)))
        tags = [x for x in written if self._is_tag(x)]
        node = Node("box", box, box.results, slot, written=written, tags=tags)
        for x in (x for x in operands if x not in written):
            feed = self._drawn.get(x) or self._stand_in(x, box, (twin, box.operands.index(x)))
            if feed not in node.feeds:
                node.feeds.append(feed)
                feed.readers.append(box)
        self._drawn.update(dict.fromkeys(box.results, node))
        self.nodes.append(node)
        return node

    def _is_loose(self, x: int) -> bool:
        """Whether it comes from outside the band, and would have a node for just this use."""
        if x in self._drawn or x in self._entering:
            return False
        return self._uses[x] == 1 or self._is_repeated(x)

    def _is_repeated(self, x: int) -> bool:
        """A tag for a weight stands at each use. One for a result forks, as its wire would."""
        if x in self._flow.maker:
            return False
        return self._flow.trace.values[x].is_literal or self._structure.is_tagged(x, self._band)

    def _is_tag(self, x: int) -> bool:
        _, _, producer, is_literal = self._flow.trace.values[x]
        was_made = producer is not None and not is_literal
        return was_made or self._structure.is_tagged(x, self._band)

    def _stand_in(self, x: int, reader: Box, slot: tuple[int, ...]) -> Node:
        if x in self._entering:
            node = Node("entry", reader, self._entering[x].results, slot)
            self.nodes.insert(0, node)
        else:
            tags = [x] if self._is_tag(x) else []
            node = Node("tag" if tags else "input", reader, [x], slot, tags=tags)
            self.nodes.append(node)
        if not self._is_repeated(x):
            self._drawn.update(dict.fromkeys(node.values, node))
        return node
