"""An exercise block, and the random cases that it is checked on. The engine gives their answers."""

import ast
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from gradlab.course.faults import LessonError
from gradlab.course.fields import Field, Fields
from gradlab.course.lesson import Block, Lesson
from gradlab.course.program import names_in, usual_imports
from gradlab.engine.convert import as_tensor
from gradlab.engine.devices import CPU, device
from gradlab.engine.dtypes import Array
from gradlab.engine.tape import Tape
from gradlab.engine.tensor import Tensor

_CASES = 8


class Case(NamedTuple):
    """The values that the call reads, and by name what it should return."""

    arguments: Mapping[str, Any]
    expected: Mapping[str, Array]


class Exercise:
    def __init__(self, block: Block) -> None:
        once = ["starter", "solution", "forward", "call", "expect", "hint"]
        self.fields = fields = Fields(block.lines, block.place, once, ["given"])
        self.starter, self.call = fields.need("starter").value, fields.need("call").sentence
        self.solution = solution.value if (solution := fields.get("solution")) else None
        self.hint = fields.sentence("hint")
        fields.need("given")
        with _running(fields.need("call")):
            syntax = ast.parse(self.call, mode="eval").body
        if not isinstance(syntax, ast.Call) or not isinstance(syntax.func, ast.Name):
            raise LessonError(
                fields.need("call").place, "Write a call, as in backward(upstream, x)."
            )
        self.name, self._reads = syntax.func.id, names_in(syntax)

    def cases(self, seed: int | None = None) -> list[Case]:
        """Each `given` in turn. With no seed the numbers are new, so none can be memorised."""
        rng, givens = np.random.default_rng(seed), self.fields.each("given")
        with device(CPU):
            return [
                self._case(givens[at % len(givens)], rng) for at in range(max(_CASES, len(givens)))
            ]

    def _case(self, given: Field, rng: np.random.Generator) -> Case:
        def random(*shape: int) -> Array:
            """Short numbers of either sign, none of them 0 or 1, which would hide a factor."""
            sizes = rng.choice([tenth / 10 for tenth in range(2, 30) if tenth != 10], shape)
            return (sizes * rng.choice([-1, 1], shape))[()]

        lengths = dict(zip("nkmj", rng.permutation([2, 3, 4, 5]).tolist(), strict=True))
        names: dict[str, Any] = {**usual_imports(), **lengths, "rng": rng, "random": random}
        with _running(given):
            exec(given.value, names)
        if forward := self.fields.get("forward"):
            with _running(forward):
                names |= _forward_and_back(forward.sentence, names)
        with _running(expect := self.fields.need("expect")):
            syntax = ast.parse(expect.sentence, mode="eval").body
            parts = map(ast.unparse, syntax.elts if isinstance(syntax, ast.Tuple) else [syntax])
            expected = {part: np.asarray(eval(part, names), float) for part in parts}
        with _running(self.fields.need("call")):
            return Case({name: eval(name, names) for name in self._reads}, expected)


def _forward_and_back(forward: str, names: dict[str, Any]) -> dict[str, Array]:
    """`y`, a random `upstream` for it, and `dx` for each float x among the names."""
    inputs: dict[str, Tensor] = {
        name: as_tensor(np.asarray(value))
        for name, value in names.items()
        if isinstance(value, np.ndarray | np.floating) and value.dtype.kind == "f"
    }
    with Tape() as tape:
        y = as_tensor(eval(forward, names | inputs))
    upstream = names.get("upstream", names["random"](*y.shape))
    gradients = tape.gradients(y, list(inputs.values()), upstream, unconnected="zero")
    found = {f"d{name}": each.numpy() for name, each in zip(inputs, gradients, strict=True)}
    return {"y": y.numpy()[()], "upstream": upstream, **found}


@contextmanager
def _running(field: Field) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise LessonError(field.place, f"{type(error).__name__}: {error}") from None


def exercises_of(lesson: Lesson) -> list[Exercise]:
    return [Exercise(block) for block in lesson.blocks("exercise")]
