"""The nodes and the wires of a band as shapes, as they stand at one step."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gradlab.views.figures.graph.description import described
from gradlab.views.figures.graph.gates import DIAMETER, NOTE_SIZE
from gradlab.views.figures.graph.layout import Band, Layout
from gradlab.views.figures.graph.placing import LABEL_LIFT, MARK, Place
from gradlab.views.figures.graph.wiring import Stroke, Use
from gradlab.views.figures.lettering import maths, plain
from gradlab.views.figures.shapes import Box, Figure, Line, Point, Shape, Text, Tiles, ink_of
from gradlab.views.graph.lighting import WIRE_INKS, Lighting
from gradlab.views.state import ViewState

_WIRE = 0.055
_LIT_WIRE = 0.11
_CORNER = 0.45
_JOINT = 0.15
_BOX_CORNER = 0.35
_INNER_FRAME = 0.14
_GLOW = 0.12
_ORDINAL_SIZE = 0.62
# From the tip of an arrow to the end of its ordinal, across and along the wire.
_ORDINAL_OFFSET = (0.3, 0.5)
# How far a title stands above its wire, and the note under it below.
_TITLE_RISE = 0.45
_NOTE_DROP = 0.66


class PaintedPlace(NamedTuple):
    labels: list[Shape]
    body: list[Shape]
    ordinals: list[Text]
    description: str


class PaintedStroke(NamedTuple):
    """One of a higher `rank` is drawn over one of a lower."""

    rank: int
    line: Line
    joints: list[Box]


def in_layers(
    places: Sequence[PaintedPlace], strokes: Sequence[PaintedStroke]
) -> tuple[Shape, ...]:
    strokes = sorted(strokes, key=lambda stroke: stroke.rank)
    return (
        *[shape for place in places for shape in place.labels],
        *[stroke.line for stroke in strokes],
        *[shape for stroke in strokes for shape in stroke.joints],
        *[shape for place in places for shape in place.body],
        *[shape for place in places for shape in place.ordinals],
    )


class Painter:
    def __init__(self, layout: Layout, state: ViewState) -> None:
        self._layout = layout
        self._steps = layout.labels.steps
        self.state = state
        self.lighting = Lighting(self._steps, state)

    def place(self, place: Place, band: Band) -> PaintedPlace:
        body = self._gate(place) if place.node.kind == "box" else self._source(place)
        return PaintedPlace(
            [*self._labels(place)],
            [*body],
            [self._ordinal(text, tip, gate) for text, tip, gate in band.ordinals if gate is place],
            described(self._layout, place.node, self.lighting, self.state.settled_step),
        )

    def stroke(self, stroke: Stroke) -> PaintedStroke:
        role = self._ink(stroke)
        radius = _JOINT + (_LIT_WIRE / 2 if role.endswith(".strong") else 0)
        ends = stroke.points[-1:] if stroke.ends_at_a_joint else ()
        joints = [_disc(end, radius, ink_of(role), "") for end in ends]
        return PaintedStroke(WIRE_INKS.index(role), self._line(stroke, role), joints)

    def _ink(self, stroke: Stroke) -> str:
        return max(map(self._ink_for, stroke.uses), key=WIRE_INKS.index)

    def _ink_for(self, use: Use) -> str:
        if use.reader:
            return self.lighting.wire_ink(use.values, use.reader, use.position)
        steps, state = self._steps, self.state
        kind, item = steps[state.step]
        if kind == "seed" and steps.trace.shares[item].value in use.values:
            return "gradient.strong"
        if any(steps.landed(x, state.settled_step) for x in use.values):
            return "gradient.copy"
        return "faint" if use.maker and self.lighting.role(use.maker) == "faint" else "quiet"

    def _line(self, stroke: Stroke, role: str) -> Line:
        boxes = (use.reader or use.maker for use in stroke.uses)
        is_dropped = all(box and self.lighting.is_dropped(box) for box in boxes)
        weight = _LIT_WIRE if role.endswith(".strong") else _WIRE
        return Line(stroke.points, ink_of(role), weight, _CORNER, stroke.has_head, is_dropped)

    def _gate(self, place: Place) -> Iterator[Shape]:
        node, x, y, width = place[:4]
        gate = self._layout.gate(node)
        role = self.lighting.role(node.box)
        ink = ink_of(role)
        is_lit = role.endswith(".lit")
        body = Box(
            *(x, y - gate.height / 2, width, gate.height),
            fill="paper" if role == "faint" else f"{ink}/{18 if is_lit else 5}",
            edge=ink,
            radius=DIAMETER / 2 if gate.is_round else _BOX_CORNER,
            weight=_LIT_WIRE if is_lit else _WIRE,
            is_dashed=self.lighting.is_dropped(node.box),
        )
        yield body
        if node.box.scope:
            yield _inside(body, _INNER_FRAME)
        text_ink = "faint" if role == "faint" else "text"
        middle = x + width / 2
        rise = _TITLE_RISE if gate.note else 0
        yield Text(middle, y - rise, gate.title, text_ink, gate.size, "middle")
        if gate.note:
            note_ink = "faint" if role == "faint" else "quiet"
            yield Text(middle, y + _NOTE_DROP, gate.note, note_ink, NOTE_SIZE, "middle")
        if node.goes_on:
            yield from diamond((place.end - MARK, y), "faint" if role == "faint" else "quiet")

    def _source(self, place: Place) -> Iterator[Shape]:
        node, x, y = place[:3]
        role = self.lighting.value_ink(node.values)
        ink = "quiet" if role == "value" else ink_of(role)
        if text := self._layout.constant(node):
            yield Text(x, y, maths(text))
        elif node.kind == "input":
            yield _disc((x + 1.2 * MARK, y), 0.8 * MARK, "paper", ink)
        elif node.kind == "tag":
            yield from diamond((x + MARK, y), ink)

    def _ordinal(self, text: str, tip: Point, gate: Place) -> Text:
        across, along = _ORDINAL_OFFSET
        y = tip[1] + (along if tip[1] > gate.y else -along)
        ink = "faint" if self.lighting.role(gate.node.box) == "faint" else "quiet"
        return Text(tip[0] - across, y, plain(text), ink, _ORDINAL_SIZE, "end")

    def _labels(self, place: Place) -> Iterator[Shape]:
        """One that has changed at this step glows."""
        node, flow, labels = place.node, self._layout.flow, self._layout.labels
        step = self.state.step
        settled = self.state.settled_step
        maker = flow.maker.get(node.values[0]) if node.values else None
        # What a dropped op made may still be read by one that is kept, so it stays legible.
        is_dimmed = maker and self.lighting.role(maker) == "faint" and not labels.own
        dim_ink = "quiet" if maker and self.lighting.is_dropped(maker) else "faint"
        for side, ink in ((labels.above, "value"), (labels.below, "gradient")):
            label = side(flow, node, settled)
            if not label.shapes:
                continue
            y = place.y + (LABEL_LIFT if ink == "gradient" else -LABEL_LIFT - label.height)
            if settled == step and label != side(flow, node, step - 1):
                label = glowing(label, ink)
            shapes = label.at(place.label_x, y)
            yield from (_inked(shape, dim_ink) for shape in shapes) if is_dimmed else shapes


def glowing(label: Figure, ink: str) -> Figure:
    glow = Box(-_GLOW, 0, label.width + 2 * _GLOW, label.height, f"{ink}/12", "", 2 * _GLOW)
    return label._replace(shapes=(glow, *label.shapes))


def diamond(centre: Point, ink: str) -> list[Shape]:
    """The mark at each end of a wire that is left out. It hides the wire that it stands on."""
    x, y = centre
    corners = ((x - MARK, y), (x, y - MARK), (x + MARK, y), (x, y + MARK))
    return [
        Line(((x - 0.6 * MARK, y), (x + 0.6 * MARK, y)), "paper", 0.6 * MARK),
        Line((*corners, *corners[:2]), ink, _WIRE),
    ]


def _disc(centre: Point, radius: float, fill: str, edge: str) -> Box:
    x, y = centre
    return Box(x - radius, y - radius, 2 * radius, 2 * radius, fill, edge, radius)


def _inside(box: Box, by: float) -> Box:
    width, height = box.width - 2 * by, box.height - 2 * by
    return Box(box.x + by, box.y + by, width, height, "", box.edge, box.radius - by, _WIRE / 2)


def _inked(shape: Shape, ink: str) -> Shape:
    return shape if isinstance(shape, Box | Tiles) else shape._replace(ink=ink)
