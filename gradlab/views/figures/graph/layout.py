"""The graph in bands that fit a width. Nothing here depends on the step."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from gradlab.views.figures.graph.branches import branched
from gradlab.views.figures.graph.gates import Gate, gate_of, ordinal
from gradlab.views.figures.graph.labels import Labels
from gradlab.views.figures.graph.placing import MARK, Place, Placer, Room, Route
from gradlab.views.figures.graph.wiring import Stroke, Use, Wire, strokes_of
from gradlab.views.figures.lettering import maths, width
from gradlab.views.figures.shapes import LINE_HEIGHT, Point
from gradlab.views.graph.boxes import Box
from gradlab.views.graph.lines import lines_of
from gradlab.views.graph.nodes import Node, Sparing
from gradlab.views.graph.structure import Structure
from gradlab.views.graph.wrapping import Cut, Wrapping, nodes_in_loops

# Around a band, for the thickness of its strokes and the glow of a lit label.
_EDGE = 0.25
_LANE = 0.8
_AFTER_THE_LANES = 0.2
_BETWEEN_BANDS = 0.8
_BETWEEN_RETURNS = 0.7
_AFTER_A_CONSTANT = 0.25
_MOST_WIRES = 8
_MOST_WIRES_IF_SLIM = 4


class Band(NamedTuple):
    """A wire to the next band ends at its bottom edge, just where the next one takes it up.

    `ordinals` tell which operand a wire is, each at the point where that wire meets its gate.
    """

    places: list[Place]
    strokes: list[Stroke]
    ordinals: list[tuple[str, Point, Place]]
    height: float

    @property
    def boxes(self) -> list[Box]:
        return [place.node.box for place in self.places if place.node.kind == "box"]

    @property
    def tags(self) -> list[int]:
        return [place.node.values[0] for place in self.places if place.node.kind == "tag"]

    @property
    def written(self) -> list[int]:
        return [x for place in self.places for x in place.node.written]


class Layout:
    """Its `bands` stand one under another, with no gap."""

    def __init__(
        self, structure: Structure, labels: Labels, width: float, most_tracks: int
    ) -> None:
        self.flow = structure.flow
        self.labels = labels
        self._gates: dict[tuple[Box, tuple[int, ...]], Gate] = {}
        self._rooms: dict[object, Room] = {}
        self._slots: dict[tuple[int, ...], Room] = {}
        # A caller's labels may be blanks to fill, so every value keeps its wire.
        most_wires = _MOST_WIRES_IF_SLIM if labels.style.writes_in else _MOST_WIRES
        sparing = Sparing(labels.style.writes_in, math.inf if labels.own else most_wires)
        for nodes in nodes_in_loops(structure, sparing):
            for node in branched(self.flow, nodes, labels.shows_shares):
                self._slots[node.slot] = self._room_in_slot(node)

        def fits(placer: Placer) -> bool:
            return placer.width + _EDGE <= width and placer.track_count <= most_tracks

        self._wrapping = Wrapping(structure, self._placer, fits, sparing)
        placers = self._wrapping.bands
        self.width = max(placer.width for placer in placers) + _EDGE
        # For each box whose wire leaves its band, the bands that it enters, and at which nodes.
        self._entries: dict[Box, dict[int, Node]] = defaultdict(dict)
        for at, placer in enumerate(placers):
            for node in (each for each in placer.nodes if each.kind == "entry"):
                self._entries[self.flow.maker[node.values[0]]][at] = node
        self._on_their_way: list[Box] = []
        self.bands = [self._band(at, placer) for at, placer in enumerate(placers)]
        self.height = sum(band.height for band in self.bands)
        self.tallest = max(band.height for band in self.bands)
        self.starts = [band.boxes[0].number for band in self.bands]

    def gate(self, node: Node) -> Gate:
        key = (node.box, tuple(node.written))
        if key not in self._gates:
            self._gates[key] = gate_of(self.flow.trace, self.labels, node)
        return self._gates[key]

    def constant(self, node: Node) -> str:
        """What stands at the start of its wire, if that is a number written in the program."""
        value = node.values[0]
        if node.kind != "input" or self.labels.above(self.flow, node, 0).width:
            return ""
        return self.labels.name(value) if self.labels.is_its_own_name(value) else ""

    def _placer(self, cut: Cut) -> Placer:
        nodes = branched(self.flow, cut.nodes, self.labels.shows_shares)
        # Other things being equal, a gate's first operand is the upper one.
        firsts = [node for node in nodes if self._is_first_operand(node)]
        lines = lines_of(nodes, cut.leaving, raised=cut.inner + firsts)
        margin = cut.lanes * _LANE + _AFTER_THE_LANES if cut.lanes else 0
        return Placer(lines, self._room_in_slot, _EDGE + margin)

    def _is_first_operand(self, node: Node) -> bool:
        first = self.flow.trace.calls[node.box.calls[0]].inputs[:1]
        return node.kind in ("input", "tag") and tuple(node.values) == tuple(first)

    def _room_in_slot(self, node: Node) -> Room:
        key = (node.kind, node.box, node.slot, node.goes_on, len(node.readers), *node.values)
        if key not in self._rooms:
            self._rooms[key] = self._room(node)
        own = self._rooms[key]
        slot = self._slots.get(node.slot)
        if slot is None:
            return own
        room = Room(*map(max, own, slot))
        if node.kind == "box":
            return room._replace(height=own.height)
        # An input, a tag and an entry may share a slot, but not a body.
        labels = max(own.width + own.labels, slot.width + slot.labels) - own.width
        return room._replace(width=own.width, height=own.height, labels=labels)

    def _room(self, node: Node) -> Room:
        above = [self.labels.above(self.flow, node, step) for step in (-1, len(self.labels.steps))]
        below = self.labels.all_below(self.flow, node)
        room = Room(
            labels=max(each.width for each in (*above, *below)),
            above=max(each.height for each in above),
            below=max(each.height for each in below),
            tail=4 * MARK if node.goes_on else 0,
        )
        if node.kind == "box":
            gate = self.gate(node)
            return room._replace(width=gate.width, height=gate.height)
        if text := self.constant(node):
            return room._replace(width=width(maths(text)) + _AFTER_A_CONSTANT, height=LINE_HEIGHT)
        return room._replace(width=2 * MARK) if node.kind in ("input", "tag") else room

    def _band(self, at: int, placer: Placer) -> Band:
        places, routes, exits, bottom = placer.placed(_BETWEEN_BANDS if at else _EDGE)
        leaving = [node for node in exits if node.box in self._entries]
        leaving.sort(key=lambda node: node.box not in self._wrapping.on_rails)
        rows = [bottom + (row + 1) * _BETWEEN_RETURNS for row in range(len(leaving))]
        height = rows[-1] + _BETWEEN_RETURNS if rows else bottom + _EDGE
        entered = {place.node: place.y for place in places if place.node.kind == "entry"}
        wires = [self._wire(route) for route in routes]
        # Room is kept in a loop's last turn for a wire that no later band takes up.
        wired = {*leaving, *(route.origin for route in routes)}
        for node, x, y, body, _, end in places:
            if node in exits and node not in wired:
                wires.append(self._wire(Route(node, node, None, [(x + body, y), (end, y)])))
        for node, y in zip(leaving, rows, strict=True):
            lane = self._lane(node.box)
            back = [(exits[node][-1][0], y), (lane, y), (lane, height)]
            wires.append(Wire([*exits[node], *back], self._uses_after(node.box, at), False))
        wires += self._passing(at, entered, height)
        self._on_their_way += [node.box for node in leaving]
        self._on_their_way = [box for box in self._on_their_way if max(self._entries[box]) > at]
        return Band(places, strokes_of(wires), [*self._ordinals(places, routes)], height)

    def _wire(self, route: Route) -> Wire:
        origin, feed, reader, points = route
        if origin.kind == "entry":
            lane = self._lane(self.flow.maker[origin.values[0]])
            points = [(lane, 0), (lane, points[0][1]), *points[1:]]
        if reader is None:
            return Wire(points, [self._loose_end(feed)], not feed.goes_on)
        return Wire(points, [Use(feed.values, reader.box, feed.position)], True)

    def _loose_end(self, node: Node) -> Use:
        return Use(node.values, None, maker=node.box)

    def _passing(self, at: int, entered: dict[Node, float], height: float) -> Iterator[Wire]:
        """The rail, if it goes on down the margin."""
        for box in self._on_their_way:
            if uses := self._uses_after(box, at):
                own = self._entries[box].get(at)
                ys = [0, entered[own], height] if own else [0, height]
                yield Wire([(self._lane(box), y) for y in ys], uses, False)

    def _lane(self, box: Box) -> float:
        is_outer = box in self._wrapping.on_rails
        return _EDGE + (0 if is_outer else (self._wrapping.lanes - 1) * _LANE)

    def _uses_after(self, box: Box, at: int) -> list[Use]:
        later = (node.readers for band, node in self._entries[box].items() if band > at)
        return [Use(box.results, reader) for reader in itertools.chain(*later)]

    def _ordinals(
        self, places: list[Place], routes: list[Route]
    ) -> Iterator[tuple[str, Point, Place]]:
        place_of = {place.node: place for place in places}
        for _, feed, reader, points in routes:
            is_from_the_side = reader and points[-1][1] != place_of[reader].y
            if reader and is_from_the_side and (text := ordinal(self.flow.trace, reader, feed)):
                yield text, points[-1], place_of[reader]
