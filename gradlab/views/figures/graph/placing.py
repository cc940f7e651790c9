"""One band's nodes and wires given places, in ems."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from gradlab.views.figures.shapes import Point
from gradlab.views.graph.lines import Fork, Line, Lines, Stand
from gradlab.views.graph.nodes import Node
from gradlab.views.graph.packing import packed

# From a wire to the labels above and below it.
LABEL_LIFT = 0.2
# Half the width of a terminal, or of a tag's diamond.
MARK = 0.24
_LABEL_INSET = 0.45
_LEAST_WIRE = 1.2
_LEAST_LABEL = 1.3
_BEFORE_AN_INPUT = 0.4
_LEAD_IN = 0.7
# Where a wire also comes in from the side, with perhaps an ordinal beside it.
_LONG_LEAD_IN = 0.95
_LOOSE_END = 1.6
_BESIDE_AN_UPRIGHT = 0.55
_BETWEEN_PORTS = 0.8
# Over a gate, for the arrowhead and the corner of a wire that comes in there.
_APPROACH = 0.8
_BETWEEN_TRACKS = 0.5
_LEAST_PITCH = 1.1


class Room(NamedTuple):
    """The most that a node ever needs: for its body, its labels, and a diamond after them."""

    width: float = 0
    height: float = 0
    labels: float = 0
    above: float = 0
    below: float = 0
    tail: float = 0


class Place(NamedTuple):
    """(x, y) is where its wire meets its left side. Its labels run from `label_x` to `end`."""

    node: Node
    x: float
    y: float
    width: float
    label_x: float
    end: float


class Route(NamedTuple):
    """The corners and joints of the wire from `origin` to `reader`. It may have no reader.

    `feed` is the origin, or the last branch on the way.
    """

    origin: Node
    feed: Node
    reader: Node | None
    points: list[Point]


class Placed(NamedTuple):
    """`exits` holds each wire to a later band, as far as where it turns down."""

    places: list[Place]
    routes: list[Route]
    exits: dict[Node, list[Point]]
    height: float


class _Extent(NamedTuple):
    left: float
    right: float
    up: float
    down: float


class Placer:
    """Many a band is tried only for its `width` and `track_count`, so the rest waits."""

    def __init__(self, lines: Lines, room_of: Callable[[Node], Room], margin: float) -> None:
        self._events = lines.events
        stands = [event for event in lines.events if isinstance(event, Stand)]
        self.nodes = [stand.node for stand in stands]
        tracks = [line.track for stand in stands for line in (stand.line, *stand.taps.values())]
        self._tracks = range(min(tracks), max(tracks) + 1)
        self.track_count = len(self._tracks)
        self._rooms = {node: room_of(node) for node in self.nodes}
        self._ports: dict[Node, dict[Line, float]] = {}
        self._shapes = {stand.node: self._shape(stand) for stand in stands}
        self._columns, self.width = packed(lines, [*map(self._claims, lines.events)], margin)

    def _shape(self, stand: Stand) -> Place:
        """Its place if it stood at the origin."""
        room = self._rooms[stand.node]
        own = stand.line.track
        # The nearest wire takes the leftmost port, so those into one gate do not cross.
        taps = sorted(stand.taps.values(), key=lambda tap: abs(tap.track - own))
        sides = [[tap for tap in taps if tap.track < own], [tap for tap in taps if tap.track > own]]
        most = max(map(len, sides))
        width = max(room.width, (most + 0.5) * _BETWEEN_PORTS if most else 0)
        self._ports[stand.node] = {
            tap: width / 2 + (at - (len(side) - 1) / 2) * _BETWEEN_PORTS
            for side in sides
            for at, tap in enumerate(side)
        }
        label_x = width + (_LABEL_INSET if stand.node.kind == "box" else 0)
        end = label_x + max(room.labels, _LEAST_LABEL) if room.labels else width
        least = _LOOSE_END if self._is_loose_end(stand) else _LEAST_WIRE
        end = max(end, width + least) if stand.node.kind != "branch" else end
        return Place(stand.node, 0, 0, width, label_x, end + room.tail)

    def _is_loose_end(self, stand: Stand) -> bool:
        return self._events[stand.line.stop] is stand

    def _lead(self, stand: Stand) -> float:
        """The room before it. Two wires that are end to end must not be taken for one."""
        if stand.node.kind == "branch":
            return 0
        if stand.node.feeds:
            return _LONG_LEAD_IN if self._ports[stand.node] else _LEAD_IN
        earlier = self._events[: max(stand.line.start, 0)]
        is_first = all(event.line.track != stand.line.track for event in earlier)
        return 0 if is_first else _BEFORE_AN_INPUT

    def _claims(self, event: Stand | Fork) -> dict[int, tuple[float, float]]:
        own = event.line.track
        if isinstance(event, Fork):
            ends = [own, *(branch.track for branch in event.branches)]
            lowest = self._tracks[-1] if event.leaves else max(ends)
            clear = (-_BESIDE_AN_UPRIGHT, _BESIDE_AN_UPRIGHT)
            return dict.fromkeys(range(min(ends), lowest + 1), clear)
        spare = _LEAD_IN if self._is_loose_end(event) else 0
        claims = {own: (-self._lead(event), self._shapes[event.node].end + spare)}
        for tap, port in self._ports[event.node].items():
            for track in range(tap.track, own, 1 if tap.track < own else -1):
                left, right = claims.get(track, (port, port))
                claims[track] = (
                    min(left, port - _BESIDE_AN_UPRIGHT),
                    max(right, port + _BESIDE_AN_UPRIGHT),
                )
        return claims

    def _extents(self) -> dict[int, list[_Extent]]:
        """What takes up height on each track: bodies, labels, and the wires themselves."""
        extents = defaultdict(list)
        stops: dict[Line, list[float]] = defaultdict(list)
        for event, x in zip(self._events, self._columns, strict=True):
            own = event.line
            stops[own].append(x)
            if isinstance(event, Fork):
                for branch in event.branches:
                    stops[branch].append(x)
                continue
            node, _, _, width, label_x, end = self._shapes[event.node]
            room = self._rooms[node]
            stops[own] += [0 if node.kind == "entry" else x, x + end]
            up = down = room.height / 2
            for tap, port in self._ports[node].items():
                stops[tap].append(x + port)
                if tap.track < own.track:
                    up = room.height / 2 + _APPROACH
                else:
                    down = room.height / 2 + _APPROACH
            lead = _LEAD_IN if self._ports[node] else 0
            extents[own.track].append(_Extent(x - lead, x + width, up, down))
            above, below = (LABEL_LIFT + each for each in (room.above, room.below))
            extents[own.track].append(_Extent(x + label_x, x + end, above, below))
        for line, xs in stops.items():
            extents[line.track].append(_Extent(min(xs), max(xs), MARK, MARK))
        return extents

    def _rows(self) -> tuple[dict[int, float], float]:
        """The y of each track, and the height of all. Each rests on what is really above it."""
        extents = self._extents()
        rows: dict[int, float] = {}
        floors: list[tuple[_Extent, float]] = []
        for track in self._tracks:
            own = extents[track]
            clear_of_those_above = (
                floor + _BETWEEN_TRACKS + each.up
                for each in own
                for other, floor in floors
                if other.left < each.right + _BETWEEN_TRACKS
                and each.left < other.right + _BETWEEN_TRACKS
            )
            least = rows[track - 1] + _LEAST_PITCH if rows else 0
            rows[track] = max([least, *(each.up for each in own), *clear_of_those_above])
            floors += [(each, rows[track] + each.down) for each in own]
        return rows, max(floor for _, floor in floors)

    def placed(self, top: float) -> Placed:
        rows, height = self._rows()
        rows = {track: top + y for track, y in rows.items()}
        places = []
        routes: list[Route] = []
        exits = {}
        # The wire that each line carries, as far as it has come.
        ways: dict[Line, Route] = {}
        for event, x in zip(self._events, self._columns, strict=True):
            line, y = event.line, rows[event.line.track]
            if isinstance(event, Fork):
                trunk = ways[line] = _longer(ways[line], (x, y))
                for branch in event.branches:
                    ways[branch] = _longer(trunk, *_upright(event, branch.track, x, rows))
                if event.leaves:
                    lowest = max(each.track for each in (line, *event.branches))
                    exits[event.node] = [*trunk.points, *_upright(event, lowest, x, rows)]
                continue
            node, _, _, width, label_x, end = self._shapes[event.node]
            places.append(Place(node, x, y, width, x + label_x, x + end))
            if node.kind == "branch":
                ways[line] = ways[line]._replace(feed=node)
            else:
                routes += self._arrivals(event, x, rows, ways)
                ways[line] = Route(node, node, None, [(x + width, y)])
            if self._is_loose_end(event):
                routes.append(_longer(ways[line], (x + end, y)))
        return Placed(places, routes, exits, top + height)

    def _arrivals(
        self, stand: Stand, x: float, rows: dict[int, float], ways: dict[Line, Route]
    ) -> Iterator[Route]:
        y = rows[stand.line.track]
        half = self._rooms[stand.node].height / 2
        for tap in stand.taps.values():
            end = (x, y)
            if tap is not stand.line:
                port = x + self._ports[stand.node][tap]
                ways[tap] = _longer(ways[tap], (port, rows[tap.track]))
                end = (port, y - half if tap.track < stand.line.track else y + half)
            yield _longer(ways[tap], end)._replace(reader=stand.node)


def _longer(route: Route, *points: Point) -> Route:
    return route._replace(points=[*route.points, *points])


def _upright(fork: Fork, to: int, x: float, rows: dict[int, float]) -> Sequence[Point]:
    """From a fork to a track, by way of each joint at which another branch leaves."""
    own = fork.line.track
    leaving = {branch.track for branch in fork.branches}
    way = 1 if to > own else -1
    return [(x, rows[track]) for track in range(own + way, to + way, way) if track in leaving]
