"""A problem and its solution in LaTeX. Each line is a formula, its numbers, and what they make."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from gradlab.analysis.derive.forward import Forward, spelling_op
from gradlab.analysis.derive.rules import rule_for, upstream_of
from gradlab.arrays import Array, dense, stretched_axes
from gradlab.formula.algebra.simplify import Simplifier
from gradlab.formula.board import Board
from gradlab.formula.evaluation import Evaluation
from gradlab.formula.latex import Latex
from gradlab.formula.signs import Written
from gradlab.formula.tree import Tree, called, literal, named, parts_of
from gradlab.publish.worksheets.key_digits import ALL_DIGITS, USUAL_DIGITS, Digits, key_digits
from gradlab.trace.data import Call, Share, TraceData
from gradlab.trace.symbols import is_made_up, is_one, result_symbol
from gradlab.wording import number

START = "Start"
_MOST_PRODUCTS = 12
_MOST_TERMS = 16
_MEANINGS = {
    r"\sigma(": r"$\sigma$ is the sigmoid.",
    r"\log": "Logarithms are natural.",
    r"\odot": r"$\odot$ multiplies cell by cell.",
}
_BRACKETED_NUMBER = re.compile(r"\((-?[\d.]+|-?(?:[\d.]+ \\times )?10\^\{-?\d+\}|-\\infty)\)")


class Equation(NamedTuple):
    """Its sides are all equal. `through` is the op that it goes back through. `why` is prose."""

    sides: list[str]
    through: str = ""
    why: str = ""


def in_latex(data: Array, digits: int, *, as_column: bool = False) -> str:
    return _arranged([_cell(each, digits) for each in np.ravel(data)], np.shape(data), as_column)


def _cell(cell: Array, digits: int) -> str:
    text = number(float(cell), digits)
    sign, size = ("-", text[1:]) if text.startswith("-") else ("", text)
    famous = {"inf": r"\infty", "NaN": r"\text{NaN}"}
    return sign + (famous.get(size) or Latex().number(size).strip("()"))


def _arranged(cells: Sequence[str], shape: tuple[int, ...], as_column: bool = False) -> str:
    """A vector is a list, which is neither a row nor a column until it is in a product."""
    if not shape:
        return cells[0]
    if len(shape) == 1 and not as_column:
        return "[{" + r"},\, {".join(cells) + "}]"
    rows = (" & ".join(row) for row in np.reshape(np.array(cells, object), (shape[0], -1)))
    return r"\begin{bmatrix} " + r" \\ ".join(rows) + r" \end{bmatrix}"


def _operand(text: str) -> str:
    """So that it can follow a sign, or take a power."""
    return f"({text})" if re.match(r"-|[\d.]+ \\times|10\^", text) else text


def _bare(text: str) -> str:
    return found[1] if (found := _BRACKETED_NUMBER.fullmatch(text)) else text


def _added(terms: Sequence[str]) -> str:
    return " + ".join([terms[0], *map(_operand, terms[1:])])


class _Numbers(Latex):
    """Where a formula has a name, this writes its numbers."""

    SIGNS: ClassVar[dict[str, str]] = Latex.SIGNS | {" ": r" \cdot "}

    def __init__(self, names: Collection[str], texts: Mapping[str, str]) -> None:
        super().__init__(names)
        self._texts = texts

    def name(self, name: str) -> str:
        return _operand(self._texts[name])

    def enclosed(self, text: str, brackets: str = "()") -> str:
        return super().enclosed(_bare(text), brackets)

    def fraction(self, top: Written, bottom: Written, of_arrays: bool) -> Written:
        top, bottom = (side._replace(text=_bare(side.text)) for side in (top, bottom))
        return super().fraction(top, bottom, of_arrays)


class _OneOpAtATime(Forward):
    """Every value has its name, and a count is a number."""

    def count_of(self, definition: Tree) -> Tree:
        return literal(int(self.arrays.value(definition)))


class Working:
    def __init__(self, trace: TraceData) -> None:
        self.trace = trace
        self.asked = [x for target in trace.targets for x in target.versions]
        self._forward = _OneOpAtATime(trace)
        self._simplify = Simplifier(self._forward.arrays, self._forward.count)
        self._signs = Latex([value.name for value in trace.values])
        self._board = Board(self._forward.arrays, result_symbol(trace), self._signs)

    @cached_property
    def digits(self) -> Digits:
        return key_digits(self.trace)

    def name(self, value: int) -> str:
        return self._board(self._forward.tree(value))

    def gradient(self, value: int) -> str:
        return self._board(self._forward.gradient(value))

    def gradient_in_a_line(self, value: int) -> str:
        loss = self._signs.name(result_symbol(self.trace))
        return rf"\partial {loss} / \partial {self.name(value)}"

    def has_name(self, value: int) -> bool:
        """A short array that stands in the program has none."""
        return self._forward.has_name(value)

    def wants_gradient(self, value: int) -> bool:
        """One that is asked for has its blank even if nothing reaches it."""
        has_one = value in self.asked or value in self.trace.gradients
        return has_one and value not in self.trace.results

    def conventions(self) -> Iterator[str]:
        """What the notation leaves unsaid, in Markdown."""
        trace = self.trace
        ops = [call.op for call in trace.calls]
        if not is_one(trace.seeds[0]):
            loss, result = self._signs.name(result_symbol(trace)), self.name(trace.results[0])
            yield f"The loss ${loss}$ comes after ${result}$, whose gradient is given."
        program = " ".join(each.sides[1] for each in self.program())
        yield from (meaning for sign, meaning in _MEANINGS.items() if sign in program)
        if any(op.plays("index", "gather", "one_hot", "cross_entropy", "split") for op in ops):
            yield "Indices count from 0."
        if 2 in self._ranks_under("takes scores") and "axis" not in program:
            yield "Each row has its own softmax."
        if self._ranks_under("var", "std") and "ddof" not in program:
            yield "A variance is the mean of the squared distances from the mean."
        if 2 in self._ranks_under("pow", "square"):
            yield "A power is taken cell by cell."
        if ranks := self._ranks_under("matmul"):
            of_vectors = ", in which a vector is a column" if 1 in ranks else ""
            yield f"@ is the matrix product{of_vectors}."

    def _ranks_under(self, *roles: str) -> set[int]:
        calls = [call for call in self.trace.calls if call.op.plays(*roles)]
        return {self.trace.values[x].data.ndim for call in calls for x in call.inputs}

    def given(self) -> list[Equation]:
        """With every digit, since the key is worked out from them all."""
        return [
            Equation([self.name(x), in_latex(value.data, ALL_DIGITS)])
            for x, value in enumerate(self.trace.values)
            if value.producer is None and self.has_name(x)
        ]

    def seeds(self) -> list[Equation]:
        return [
            Equation([self.gradient(seed.value), in_latex(seed.fitted, ALL_DIGITS)])
            for seed in self.trace.seeds
        ]

    def program(self) -> list[Equation]:
        """The instructor's own statements."""
        forward = Forward(self.trace, also_named=self.trace.results)
        forward.run(self.trace.calls)
        board = Board(forward.arrays, result_symbol(self.trace), self._signs)
        return [
            Equation([self._signs.name(name), board(tree)])
            for name, tree in forward.definitions.items()
        ]

    def steps_between(self) -> list[Equation]:
        """What each name stands for that the instructor did not give."""
        return [
            Equation([self.name(y), self._board(tree)])
            for call in self.trace.calls
            for y, tree in zip(call.outputs, self._forward.spell(call), strict=True)
            if is_made_up(self.trace, y) and y not in self.trace.results
        ]

    def answers(self) -> list[Equation]:
        return [Equation([self.gradient(x), self._numbers_of_gradient(x)]) for x in self.asked]

    def forward(self) -> Iterator[Equation]:
        for call in self.trace.calls:
            for y, tree in zip(call.outputs, self._forward.spell(call), strict=True):
                result = in_latex(self.trace.values[y].data, self.digits.values[y])
                yield Equation([self.name(y), *self._worked(tree, call, result)])

    def backward(self) -> Iterator[Equation]:
        trace = self.trace
        yield from (each._replace(why=START) for each in self.seeds())
        counts = Counter(share.value for share in trace.shares)
        landed = Counter(seed.value for seed in trace.seeds)
        for at, share in list(enumerate(trace.shares))[len(trace.seeds) :]:
            x = share.value
            landed[x] += 1
            left = self._nth_share(x, landed[x]) if counts[x] > 1 else self.gradient(x)
            equations = [*self._sent(at, left)]
            if landed[x] == counts[x] > 1:
                equations.append(self._accumulated(x))
            through = self._statement(trace.sender(share))
            yield from (each._replace(through=through) for each in equations)
        for x in self.asked:
            if x not in counts:
                yield Equation([self.gradient(x), "0"], why="No gradient reaches it")

    def _statement(self, call: Call) -> str:
        pairs = zip(call.outputs, self._forward.spell(call), strict=True)
        return ", ".join(f"{self.name(y)} = {self._board(tree)}" for y, tree in pairs)

    def _nth_share(self, value: int, nth: int) -> str:
        return rf"\left({self.gradient(value)}\right)_{{{nth}}}"

    def _sent(self, at: int, left: str) -> Iterator[Equation]:
        share = self.trace.shares[at]
        call = self.trace.sender(share)
        raw, fitted = np.asarray(dense(share.raw)), np.asarray(dense(share.fitted))
        digits = self.digits.shares[at]
        rule = self._rule(call, share)
        result = in_latex(raw, digits)
        sides = self._worked(rule, call, result) if rule else [result]
        if raw.shape == fitted.shape:
            yield Equation([left, *sides])
            return
        yield Equation([r"\text{share}", *sides])
        sums = _sums(raw, stretched_axes(fitted.shape, raw.shape), fitted.shape, digits)
        sides = [*dict.fromkeys([*sums, in_latex(fitted, digits)])]
        yield Equation([left, *sides], why="Broadcast, so sum over its copies")

    def _accumulated(self, value: int) -> Equation:
        terms = [
            in_latex(dense(share.fitted), self.digits.shares[at])
            for at, share in enumerate(self.trace.shares)
            if share.value == value
        ]
        sides = [self.gradient(value), _added(terms), self._numbers_of_gradient(value)]
        return Equation(sides, why=f"Add its {len(terms)} shares")

    def _numbers_of_gradient(self, value: int) -> str:
        if value not in self.trace.gradients:
            return "0"
        return in_latex(self.trace.gradients[value], self.digits.gradients[value])

    def _rule(self, call: Call, share: Share) -> Tree | None:
        op = spelling_op(call)
        if op is None:
            return None
        upstream = upstream_of([*map(self._upstream, call.outputs)], op)
        return self._simplify(rule_for(self._forward, call, op, share.position, upstream))

    def _upstream(self, value: int) -> Tree:
        if value not in self.trace.gradients:
            return called("zeros_like", self._forward.tree(value))
        is_the_loss = any(seed.value == value and is_one(seed) for seed in self.trace.seeds)
        if is_the_loss:
            return called("ones_like", self._forward.tree(value))
        return self._forward.gradient(value)

    def _worked(self, tree: Tree, call: Call, result: str) -> list[str]:
        """Where cells are only moved or copied, there is no arithmetic to show."""
        sides = [self._board(tree)]
        if call.op.pattern != "move" and tree.kind not in ("worded", "name", "gradient"):
            sides += self._in_numbers(tree)
        return [*(side for side in dict.fromkeys(sides) if side not in (result, "-0")), result]

    def _in_numbers(self, tree: Tree) -> list[str]:
        arrays = self._forward.arrays
        if tree.kind == "call" and tree.label in ("sum", "mean"):
            operand, axes, _ = arrays.reduction(tree)
            cells, shape = np.asarray(arrays.value(operand)), arrays.shape(tree)
            sums = _sums(cells, axes, shape, self._digits_in(operand))
            if tree.label == "sum":
                return sums
            count = cells.size // math.prod(shape)
            return [
                rf"\frac{{1}}{{{count}}} {x}" if shape else rf"\frac{{{x}}}{{{count}}}"
                for x in sums
            ]
        sides = [_bare(self._substituted(tree))]
        if tree.kind == "operator" and tree.label == "@":
            left, right = (np.asarray(arrays.value(side)) for side in tree.children)
            if left.shape[-1] * math.prod(arrays.shape(tree)) <= _MOST_PRODUCTS:
                sides.append(_products(left, right, [*map(self._digits_in, tree.children)]))
        return sides

    def _substituted(self, tree: Tree) -> str:
        """A function within it, such as a softmax or a mask, is written as what it comes to."""
        is_a_product = any(part.label in ("@", "outer", "solve") for part in parts_of(tree))
        data: dict[str, Array] = {}
        texts: dict[str, str] = {}

        def with_stand_ins(part: Tree) -> Tree:
            if part is not tree and part.kind in ("name", "gradient", "call"):
                name = f"number {len(data)}"
                data[name] = np.asarray(self._forward.arrays.value(part))
                texts[name] = in_latex(data[name], self._digits_in(part), as_column=is_a_product)
                return named(name)
            return part._replace(children=tuple(map(with_stand_ins, part.children)))

        standing_in = with_stand_ins(tree)
        arrays = Evaluation(lambda leaf: data[leaf.label])
        return Board(arrays, "", _Numbers(self._signs.names, texts))(standing_in)

    def _digits_in(self, tree: Tree) -> int:
        """The most that anything in it has. A function of what is given need not have them all."""
        numbers, digits = self._forward.numbers, self.digits
        tables = {"name": digits.values, "gradient": digits.gradients}
        parts = [*parts_of(tree)]
        counts = {tables[x.kind][numbers[x.label]] for x in parts if x.kind in tables}
        if any(part.kind in ("call", "operator") for part in parts):
            counts.discard(ALL_DIGITS)
        return max(counts, default=USUAL_DIGITS)


def _sums(data: Array, axes: Sequence[int], shape: tuple[int, ...], digits: int) -> list[str]:
    """A sum along these axes, with each cell of it written out; or nothing if that is too long."""
    if data.size > _MOST_TERMS:
        return []
    gathered = np.moveaxis(data, axes, range(-len(axes), 0)).reshape(math.prod(shape), -1)
    return [_arranged([_added([_cell(each, digits) for each in row]) for row in gathered], shape)]


def _products(left: Array, right: Array, digits: Sequence[int]) -> str:
    """A matrix product, with each cell of it written out."""

    def dot(row: Array, column: Array) -> str:
        sides = zip((row, column), digits, strict=True)
        texts = ([_operand(_cell(each, own)) for each in side] for side, own in sides)
        return " + ".join(map(r" \cdot ".join, zip(*texts, strict=True)))

    cells = [dot(row, column) for row in np.atleast_2d(left) for column in np.atleast_2d(right.T)]
    return _arranged(cells, (*left.shape[:-1], *right.shape[1:]), as_column=True)
