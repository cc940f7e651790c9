"""Bands at one step. A step changes few of the nodes and wires in sight, so the rest are kept."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import Generic, TypeVar

from gradlab.trace.steps import Steps
from gradlab.views.figures.graph.branches import is_home
from gradlab.views.figures.graph.layout import Band, Layout
from gradlab.views.figures.graph.painting import PaintedPlace, PaintedStroke, Painter, in_layers
from gradlab.views.figures.graph.placing import Place
from gradlab.views.figures.graph.wiring import Stroke
from gradlab.views.figures.shapes import Figure
from gradlab.views.state import ViewState

Painted = TypeVar("Painted")


class _Kept(Generic[Painted]):
    """What `paint` gives changes only at its `moments`, or as some of its `inputs` light up."""

    def __init__(
        self,
        paint: Callable[[Painter], Painted],
        moments: Iterable[int],
        inputs: Iterable[int] = (),
    ) -> None:
        self._paint = paint
        self.moments = sorted(set(moments))
        self.inputs = frozenset(inputs)
        self._stretch: tuple[int, int | None] | None = None
        self._by_lit_inputs: dict[frozenset[int], Painted] = {}

    def at(self, painter: Painter) -> Painted:
        step = painter.state.step
        passed = bisect_left(self.moments, step)
        is_a_moment = step in self.moments[passed : passed + 1]
        stretch = (passed, painter.state.settled_step if is_a_moment else None)
        if stretch != self._stretch:
            self._stretch = stretch
            self._by_lit_inputs = {}
        lit = self.inputs.intersection(painter.lighting.in_play)
        if lit not in self._by_lit_inputs:
            self._by_lit_inputs[lit] = self._paint(painter)
        return self._by_lit_inputs[lit]


class Gallery:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._steps = layout.labels.steps
        self._in_sight: dict[int, _Kept[Figure]] = {}

    def at(self, state: ViewState, bands: Sequence[Band]) -> list[Figure]:
        """Only these bands are kept until the next time."""
        self._in_sight = {id(x): self._in_sight.get(id(x)) or self._band(x) for x in bands}
        painter = Painter(self._layout, state)
        return [band.at(painter) for band in self._in_sight.values()]

    def _band(self, band: Band) -> _Kept[Figure]:
        places = [self._place(place, band) for place in band.places]
        strokes = [*map(self._stroke, band.strokes)]
        size = (self._layout.width, band.height)

        def paint(painter: Painter) -> Figure:
            painted = [place.at(painter) for place in places]
            shapes = in_layers(painted, [stroke.at(painter) for stroke in strokes])
            return Figure(*size, shapes, " ".join(x.description for x in painted if x.description))

        moments = [step for place in places for step in place.moments]
        moments += [step for stroke in strokes for step in stroke.moments]
        return _Kept(paint, moments, (x for place in places for x in place.inputs))

    def _place(self, place: Place, band: Band) -> _Kept[PaintedPlace]:
        node, flow = place.node, self._layout.flow
        boxes = [node.box, *filter(None, map(flow.maker.get, node.values))]
        ran = {call for box in boxes for call in box.calls}
        ran.update(flow.trace.values[x].producer or 0 for x in node.values)
        senders = {call for reader in node.readers for call in reader.calls}
        senders.update(_senders(self._steps, node.values if is_home(flow, node) else ()))
        inputs = node.values if node.kind in ("input", "tag") else ()
        paint = partial(Painter.place, place=place, band=band)
        return _Kept(paint, _moments(self._steps, ran, senders), inputs)

    def _stroke(self, stroke: Stroke) -> _Kept[PaintedStroke]:
        boxes = filter(None, (use.reader or use.maker for use in stroke.uses))
        ran = {call for box in boxes for call in box.calls}
        loose_ends = (x for use in stroke.uses if not use.reader for x in use.values)
        moments = _moments(self._steps, ran, _senders(self._steps, loose_ends))
        return _Kept(partial(Painter.stroke, stroke=stroke), moments)


def _moments(steps: Steps, ran: Collection[int], senders: Collection[int]) -> Iterable[int]:
    """All the steps of the calls that `ran`, those back through `senders`, the filter and seeds."""
    first_rule = steps.steps_back_through(range(steps.filter_start)).start
    going_back = (step for call in {*ran, *senders} for step in steps.backward_steps(call))
    return [*ran, *range(steps.filter_start, first_rule + 1), *going_back]


def _senders(steps: Steps, values: Iterable[int]) -> set[int]:
    """The calls that add to the gradients of these values."""
    calls = (steps.trace.shares[at].call for x in values for at in steps.shares_of(x))
    return {call for call in calls if call is not None}
