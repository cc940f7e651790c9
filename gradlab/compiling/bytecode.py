"""The names that a function's bytecode takes from outside it."""

import dis
from collections.abc import Iterator, Sequence
from types import CodeType
from typing import Any, Literal, NamedTuple

from gradlab.compiling.refusal import CannotCompileError, Line, Way

_ON_GLOBALS = ("LOAD_GLOBAL", "STORE_GLOBAL", "DELETE_GLOBAL")
_READS_AN_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD")
_ON_ATTRIBUTES = (*_READS_AN_ATTRIBUTE, "LOAD_SUPER_ATTR", "STORE_ATTR", "DELETE_ATTR")
_NOT_FOLLOWED = {
    "IMPORT_NAME": "imports a module",
    "LOAD_BUILD_CLASS": "defines a class",
    "MATCH_CLASS": "matches on a class",
}


class Step(NamedTuple):
    """`.key`, or `[key]` with a constant key."""

    key: Any
    is_an_item: bool

    @property
    def text(self) -> str:
        return f"[{self.key!r}]" if self.is_an_item else f".{self.key}"


class Use(NamedTuple):
    """`steps` are those that come straight after the name, as in `np.linalg.inv`."""

    kind: Literal["global", "cell", "attribute"]
    name: str
    line: Line
    steps: Sequence[Step] = ()

    @property
    def way(self) -> Way:
        return Way(self.name, self.line)


def uses_in(code: CodeType) -> Iterator[Use]:
    """And then those in the functions inside it. Refuses code whose reach cannot be told."""
    instructions = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    line = Line(code.co_filename, code.co_firstlineno)
    for after, instruction in enumerate(instructions, 1):
        opname, name = instruction.opname, instruction.argval
        if instruction.positions and instruction.positions.lineno:
            line = Line(code.co_filename, instruction.positions.lineno)
        if opname in _ON_GLOBALS or opname.endswith("_DEREF"):
            steps = [*_steps(instructions, after)] if opname.startswith("LOAD") else []
            yield Use("global" if opname in _ON_GLOBALS else "cell", name, line, steps)
        elif opname in _ON_ATTRIBUTES:
            yield Use("attribute", name, line)
        elif opname in _NOT_FOLLOWED:
            raise CannotCompileError(f"it {_NOT_FOLLOWED[opname]}", line)
        elif opname == "PUSH_EXC_INFO" and instructions[after].opname != "WITH_EXCEPT_START":
            raise CannotCompileError("a try statement may branch on the values", line)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from uses_in(constant)


def may_format(code: CodeType) -> bool:
    """Whether it has an f-string, a `.format` or a text for `%`, or a function inside it does."""
    return (
        any(each.opname.startswith("FORMAT_") for each in dis.get_instructions(code))
        or any(name.startswith("format") for name in code.co_names)
        or any(isinstance(each, str) and "%" in each for each in code.co_consts)
        or any(may_format(each) for each in code.co_consts if isinstance(each, CodeType))
    )


def _steps(instructions: Sequence[dis.Instruction], at: int) -> Iterator[Step]:
    while True:
        first = instructions[at]
        if first.opname in _READS_AN_ATTRIBUTE:
            yield Step(first.argval, is_an_item=False)
            at += 1
        elif _is_text(first) and _takes_an_item(instructions[at + 1]):
            yield Step(first.argval, is_an_item=True)
            at += 2
        else:
            return


def _is_text(instruction: dis.Instruction) -> bool:
    return instruction.opname == "LOAD_CONST" and isinstance(instruction.argval, str)


def _takes_an_item(instruction: dis.Instruction) -> bool:
    """Python 3.14 spells it the second way."""
    is_an_operator = instruction.opname == "BINARY_OP" and instruction.argrepr == "[]"
    return instruction.opname == "BINARY_SUBSCR" or is_an_operator
