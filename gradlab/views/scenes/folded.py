"""A folded statement or scope as one step: what went into it, and what came out."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from gradlab.analysis.images import images_in
from gradlab.analysis.why import Question
from gradlab.arrays import Array, dense
from gradlab.trace.data import Share
from gradlab.trace.sketch import Sketch
from gradlab.trace.steps import Steps
from gradlab.trace.symbols import Notation, gradient_name
from gradlab.views.drawing.cells import telling_cell
from gradlab.views.drawing.grid import Grid, TooBigError
from gradlab.views.drawing.picture import Arrow, Picture
from gradlab.views.drawing.text import Parts
from gradlab.views.folds import Fold
from gradlab.views.numbers import Cell, with_shape
from gradlab.views.scenes.sketched import Listed, Sketched
from gradlab.views.words.chain_rule import ChainRule
from gradlab.views.words.notation import sides_of_all
from gradlab.wording import cell_name, counted, listed, number

_MOST_GRIDS = 6
_MOST_CELLS_OF_A_GRID = 48
_FEWEST_ROWS_OF_IMAGES = 4
_LONGEST_TITLE = 52
_LONGEST_LIST = 50
_LONGEST_FORMULA = 120


class Folded(Sketched):
    """A few small tensors are shown whole. More, or larger ones, are a table, or images."""

    def __init__(
        self, steps: Steps, index: int, cursor: Cell | None, notation: Notation, fold: Fold
    ) -> None:
        self.fold = fold
        self.calls = [steps.trace.calls[number] for number in fold.calls]
        super().__init__(steps, index, cursor, notation)

    @property
    def text(self) -> str:
        if not self.fold.is_statement:
            return f"all of {self.fold.scope.name}"
        return " = ".join(filter(None, sides_of_all(self.trace, self.calls, _LONGEST_TITLE)))

    @cached_property
    def is_small(self) -> bool:
        return len(self.tensors) <= _MOST_GRIDS and all(
            each.is_whole and 0 < each.data.size <= _MOST_CELLS_OF_A_GRID for each in self.tensors
        )

    @cached_property
    def subject(self) -> Array:
        return np.asarray(dense(self.sampled.data)) if self.sampled.is_whole else super().subject

    def default_focus(self) -> Cell:
        is_drawn_whole = self.is_small or self.images
        return telling_cell(self.subject) if is_drawn_whole else super().default_focus()

    @cached_property
    def images(self) -> list[Listed]:
        """If the subject holds images: the first images that went in, if any did, and then it."""
        known = images_in(self.trace)
        found = [each for each in self.tensors if each.is_whole and each.value in known]
        if self.is_small or not found or found[-1] is not self.sampled or not self.subject.size:
            return []
        given = [each for each in found if not each.is_new][:1]
        return [each._replace(data=self._array(each)) for each in (*given, self.sampled)]

    def _array(self, tensor: Listed) -> Array:
        return self.subject if tensor is self.sampled else np.asarray(dense(tensor.data))

    def value_behind(self, data: Array) -> int | None:
        return next((each.value for each in self.images if each.data is data), None)

    def names_of(self, values: Sequence[int]) -> str:
        """A long list is only counted."""
        names = listed([*map(self.name, values)], most=_MOST_GRIDS)
        return (
            names
            if len(names) <= _LONGEST_LIST or not values[1:]
            else counted(len(values), "value")
        )

    def is_inside(self, share: Share) -> bool:
        return share.call is not None and share.call in self.fold.calls

    def shares_of(self, value: int) -> list[Share]:
        return [self.trace.shares[at] for at in self.steps.shares_of(value)]

    def draw(self, picture: Picture) -> None:
        if self.images and not picture.detail.heat:
            raise TooBigError
        if self.images and picture.detail.rows >= _FEWEST_ROWS_OF_IMAGES:
            self._draw_grids(picture, self.images)
        elif self.is_small and not picture.detail.heat and picture.detail.digits >= 3:
            self._draw_grids(picture, self.tensors)
        else:
            super().draw(picture)

    def _draw_grids(self, picture: Picture, tensors: list[Listed]) -> None:
        given = [self._grid(picture, each) for each in tensors if not each.is_new]
        made = [self._grid(picture, each) for each in tensors if each.is_new]
        if picture.detail.turned and given:
            picture.hang_below(given, made)
        else:
            picture.line_up(*given, Arrow(), *made, may_turn=False)
        for grid in given:
            picture.fill(grid)
        for grid in made[:-1]:
            picture.fill(grid, 0.4)
        self.finish(picture, made[-1], 0.4)

    def _grid(self, picture: Picture, tensor: Listed) -> Grid:
        data = self._array(tensor)
        focus = self.focus if data is self.subject else None
        return picture.grid(with_shape(tensor.name, data.shape), data, tensor.ink, focus)

    def working(self) -> str:
        if self.images:
            drawn = {each.name for each in self.images}
            others = [each.name for each in self.tensors if each.name not in drawn]
            return f"Also in this step: {listed(others, most=2)}." if others else ""
        if not self.is_small or not self.subject.ndim:
            return ""
        return f"{cell_name(self.sampled.name, self.focus)} = {number(self.subject[self.focus])}"


class FoldedForward(Folded):
    role = "value.strong"
    ink = "value"

    @cached_property
    def read(self) -> list[int]:
        """Each use of a plain array is a value of its own, under the same name."""
        inside = {y for call in self.calls for y in call.outputs}
        inputs = [x for call in self.calls for x in call.inputs if x not in inside]
        return [*{self.name(x): x for x in inputs if not self.trace.values[x].is_literal}.values()]

    @cached_property
    def made(self) -> list[int]:
        used = {x for call in self.calls for x in call.inputs}
        outputs = [y for call in self.calls for y in call.outputs]
        return [
            y for y in outputs if y not in used or not all(map(self.is_inside, self.shares_of(y)))
        ]

    def list_tensors(self) -> list[Listed]:
        return self.values(*self.read) + self.values(*self.made, is_new=True)

    def title(self) -> str:
        return f"Forward: {self.text}"

    def sentence(self) -> str:
        read = self.names_of(self.read) or "only plain numbers"
        made = self.names_of(self.made)
        ops = counted(len(self.calls), "op")
        return f"The {ops} of {self.fold.scope.name} read {read}, and make {made}."

    def question(self) -> Question | None:
        return self.ask_about(self.made[-1]) if self.made else None


class FoldedBackward(Folded):
    formula_room = 0.35

    @cached_property
    def sent(self) -> dict[int, list[Share]]:
        """By each value that was read. The tensors that will pass it further back come last."""
        values = self.trace.values
        inside = {y for call in self.calls for y in call.outputs}
        read = dict.fromkeys(x for call in self.calls for x in call.inputs if x not in inside)
        shares = defaultdict(list)
        for at in self.steps.shares_sent_by(self.fold.calls):
            shares[self.trace.shares[at].value].append(self.trace.shares[at])
        in_order = sorted(
            read, key=lambda x: values[x].producer is not None and values[x].data.ndim > 0
        )
        return {x: shares[x] for x in in_order if x in shares}

    @cached_property
    def upstreams(self) -> list[Listed]:
        """What later ops sent to the values that were made here."""
        found = []
        for y in (y for call in self.calls for y in call.outputs):
            shares = self.shares_of(y)
            later = [share for share in shares if not self.is_inside(share)]
            if later and len(later) == len(shares):
                found.append(Listed(self.d(self.name(y)), self.trace.gradients[y], value=y))
            elif later:
                found.append(Listed(f"{self.d(self.name(y))} so far", _added_up(later), value=y))
        return found

    def _is_complete(self, value: int) -> bool:
        """Whether these shares are its whole gradient."""
        return len(self.sent[value]) == self.steps.share_count(value)

    def _share(self, value: int) -> Listed:
        name = self.name(value)
        if self._is_complete(value) and value in self.trace.gradients:
            return Listed(self.d(name), self.trace.gradients[value], is_new=True, value=value)
        return Listed(f"share for {name}", _added_up(self.sent[value]), is_new=True, value=value)

    def list_tensors(self) -> list[Listed]:
        return [*self.upstreams, *map(self._share, self.sent)]

    def title(self) -> str:
        return f"Back through {self.text}"

    def sentence(self) -> str:
        upstreams = listed([each.name for each in self.upstreams])
        go = "go" if self.upstreams[1:] else "goes"
        kept = sum(call.kept for call in self.calls)
        ops = f"{kept:,} ops of " if kept > 1 else ""
        receivers = self.names_of([*self.sent])
        get = "each get" if len(self.sent) > 1 else "gets"
        place = self.fold.scope.name
        return f"{upstreams} {go} back through {ops}{place}, and {receivers} {get} a share."

    def formulas(self) -> list[Parts]:
        lines = []
        for value, written in ChainRule(self.steps).through(self.fold.calls, self.sent).items():
            name = self.name(value)
            is_whole = self._is_complete(value)
            left = gradient_name(self.trace, name, "math") if is_whole else f"share for {name}"
            lines.append(f"{left} = {written}")
        return [[(line, "gradient")] for line in lines if len(line) <= _LONGEST_FORMULA]

    def question(self) -> Question | None:
        is_shown = self.sent and self.sampled is self.tensors[-1]
        return self.ask_about([*self.sent][-1]) if is_shown else None


@np.errstate(all="ignore")
def _added_up(shares: Sequence[Share]) -> Array:
    """None if one of several was not kept whole."""
    first, *others = (share.fitted for share in shares)
    if others and any(isinstance(each, Sketch) for each in (first, *others)):
        return None
    return sum(map(dense, others), dense(first)) if others else first
