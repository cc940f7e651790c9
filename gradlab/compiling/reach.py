"""Walking all that a function can reach, and setting a guard on each step of the way.

A function reaches its closure, its defaults and the globals that it names. An object, a class or a
module leads on through each attribute that any of the code names.
"""

import dataclasses
import dis
import inspect
import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, partial
from operator import getitem
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from gradlab.compiling import allowed
from gradlab.compiling.allowed import ABSENT
from gradlab.compiling.guards import Guards, Reader
from gradlab.compiling.refusal import CannotCompileError, Line
from gradlab.engine.tensor import Tensor
from gradlab.engine.tensor.variable import Variable
from gradlab.nn import Module
from gradlab.record.sites import is_library

_MOST_GUARDS = 20_000
_ON_GLOBALS = ("LOAD_GLOBAL", "STORE_GLOBAL", "DELETE_GLOBAL")
_ON_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "STORE_ATTR", "DELETE_ATTR")
_NOT_FOLLOWED = {
    "IMPORT_NAME": "imports a module",
    "LOAD_BUILD_CLASS": "defines a class",
    "MATCH_CLASS": "matches on a class",
}
_CONSTRUCTORS = ("__new__", "__init__", "__post_init__")
_OF_A_TENSOR = ("name", "trainable")


class _Way(NamedTuple):
    """How the code names a thing, and where."""

    path: str
    line: Line | None = None

    def to(self, step: str, line: Line | None = None) -> "_Way":
        return _Way(self.path + step, line or self.line)


def guard(f: object, guards: Guards) -> None:
    """If this refuses, the guards that it has set by then tell how long the refusal holds."""
    _Walk(guards).run(f)


class _Walk:
    def __init__(self, guards: Guards) -> None:
        self._guards = guards
        self._waiting: deque[tuple[Any, _Way]] = deque()
        self._seen: dict[int, object] = {}
        self._places: set[tuple[int, object]] = set()
        # The attributes that the code names. Those that only gl.nn names have no line.
        self._names: dict[str, Line | None] = {}
        self._specials: set[str] = set()
        self._holders: dict[int, tuple[Any, _Way]] = {}
        self._live: list[Reader] = []

    def run(self, f: object) -> None:
        self._reach(f, _Way(getattr(f, "__name__", "f")))
        # More code names more attributes, which may hold more code.
        while self._waiting:
            while self._waiting:
                self._visit(*self._waiting.popleft())
            for holder, way in list(self._holders.values()):
                self._attributes(holder, way)
        for holder, _ in self._holders.values():
            self._keep_absent(holder)
        for read, name in itertools.product(self._live, filter(self._names.get, _OF_A_TENSOR)):
            self._guards.keep(partial(_attribute_at, read, name))

    def _reach(self, thing: Any, way: _Way) -> None:
        if id(thing) not in self._seen and not allowed.is_plain_value(thing):
            self._seen[id(thing)] = thing
            self._waiting.append((thing, way))

    def _place(self, owner: object, key: object, read: Reader, way: _Way) -> None:
        if (id(owner), key) in self._places:
            return
        self._places.add((id(owner), key))
        if len(self._places) > _MOST_GUARDS:
            raise CannotCompileError(f"{way.path} is one of too many things to watch", way.line)
        thing = read()
        if type(thing) in (Tensor, Variable) and not thing.is_disposed:
            self._guards.follow(read, way.path)
            self._live.append(read)
        else:
            self._reach(self._guards.keep(read), way)

    def _visit(self, thing: Any, way: _Way) -> None:
        kind = type(thing)
        if allowed.is_pure(thing):
            return
        if kind is FunctionType:
            self._function(thing, way)
        elif kind in (list, tuple, dict, set, frozenset):
            self._items(thing, way)
        elif kind is np.ndarray and not thing.dtype.hasobject:
            self._guards.keep_cells(thing, way.path)
        elif kind is ModuleType:
            self._holders[id(thing)] = thing, way
        elif kind in _PARTS:
            for name in _PARTS[kind]:
                self._reach(getattr(thing, name), way)
        elif isinstance(thing, type):
            self._class(thing, way, is_called=True)
        else:
            self._instance(thing, way)

    def _items(self, container: Any, way: _Way) -> None:
        is_keyed = isinstance(container, dict | set | frozenset)
        if is_keyed and not all(map(_is_a_plain_key, container)):
            raise _not_understood(way)
        if is_keyed:
            self._guards.keep_equal(partial(list, container))
        elif isinstance(container, list):
            self._guards.keep_equal(container.__len__)
        if not isinstance(container, set | frozenset):
            for key in container if is_keyed else range(len(container)):
                self._place(container, key, partial(getitem, container, key), way.to(f"[{key!r}]"))

    def _function(self, function: FunctionType, way: _Way) -> None:
        code = function.__code__
        if allowed.is_a_layers_method(function):
            self._names = dict.fromkeys(code.co_names) | self._names
            return
        lines: dict[str, Line] = {}
        if not allowed.is_a_gradient_function(function):
            if is_library[code.co_filename]:
                raise _not_understood(way)
            self._guards.keep(partial(getattr, function, "__code__"))
            self._holders[id(function)] = function, way
            lines = self._code(function)
        here = Line(code.co_filename, code.co_firstlineno) if lines else way.line
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            self._place(cell, None, partial(_contents, cell), _Way(name, lines.get(name, here)))
        for name in ("__defaults__", "__kwdefaults__"):
            if getattr(function, name):
                read = partial(getattr, function, name)
                self._place(function, name, read, _Way(f"{code.co_name}.{name}", here))

    def _code(self, function: FunctionType) -> dict[str, Line]:
        """Follow the names in it. Gives the first line on which each variable is used."""
        lines: dict[str, Line] = {}
        for step, following, line in _instructions(function.__code__):
            name = step.argval
            if step.opname in _ON_GLOBALS:
                self._global(function, name, line)
            elif step.opname in _ON_ATTRIBUTES:
                if allowed.is_a_back_door(name):
                    raise _not_understood(_Way(f".{name}", line))
                self._names[name] = self._names.get(name) or line
            elif step.opname in _NOT_FOLLOWED:
                raise CannotCompileError(f"it {_NOT_FOLLOWED[step.opname]}", line)
            elif step.opname == "PUSH_EXC_INFO" and following.opname != "WITH_EXCEPT_START":
                raise CannotCompileError("a try statement may branch on the values", line)
            elif step.opname.endswith("_DEREF"):
                lines.setdefault(name, line)
        return lines

    def _global(self, function: FunctionType, name: str, line: Line) -> None:
        own = function.__globals__
        built_in = function.__builtins__  # type: ignore[attr-defined]
        self._place(own, name, partial(own.get, name, ABSENT), _Way(name, line))
        if name not in own:
            self._place(built_in, name, partial(built_in.get, name, ABSENT), _Way(name, line))

    def _class(self, kind: type, way: _Way, *, is_called: bool) -> None:
        """Python calls special methods that no code names."""
        classes = allowed.classes_behind(kind)
        if classes is None:
            raise _not_understood(way)
        for each in classes:
            self._holders.setdefault(id(each), (each, way))
            for name, member in vars(each).items():
                is_method = callable(member) or isinstance(member, staticmethod)
                is_needed = is_called if name in _CONSTRUCTORS else not _is_generated(each, member)
                if allowed.is_special(name) and is_method and is_needed:
                    self._specials.add(name)
                    self._attribute(each, name, way)

    def _instance(self, thing: Any, way: _Way) -> None:
        kind = type(thing)
        is_a_descriptor = hasattr(kind, "__get__")
        if isinstance(thing, Tensor) or is_a_descriptor or hasattr(kind, "__exit__"):
            raise _not_understood(way)
        self._class(kind, way, is_called=False)
        self._holders[id(thing)] = thing, way
        self._guards.keep(partial(type, thing))
        self._guards.keep(partial(getattr, thing, "__dict__", None))
        if isinstance(thing, tuple):
            self._items(thing, way)
        if dataclasses.is_dataclass(thing):
            self._names = dict.fromkeys(thing.__dataclass_fields__) | self._names

    def _attributes(self, holder: Any, way: _Way) -> None:
        names: Iterable[str] = self._names
        if isinstance(holder, ModuleType):
            names = [*filter(self._names.get, names)]
            for name in names if "__getattr__" in vars(holder) else ():
                self._load_late(holder, name, way)
        elif isinstance(holder, Module) and "variables" in names:
            names = [*names, *(name for name, x in vars(holder).items() if _may_hold_weights(x))]
        for name in names:
            if name in _namespace(holder) and name not in _CONSTRUCTORS:
                self._attribute(holder, name, way)
            elif _is_a_slot(holder, name):
                read = partial(getattr, holder, name, ABSENT)
                self._place(holder, name, read, way.to(f".{name}", self._names.get(name)))

    def _load_late(self, module: ModuleType, name: str, way: _Way) -> None:
        """np.random and gl.nn are not there until they are first asked for."""
        if not _is_a_library(module):
            raise _not_understood(way)
        if name in getattr(module, "__all__", ()):
            getattr(module, name, None)

    def _attribute(self, holder: Any, name: str, way: _Way) -> None:
        if not (isinstance(holder, type) and _is_a_field(holder, name)):
            read = partial(getitem, _namespace(holder), name)
            self._place(holder, name, read, way.to(f".{name}", self._names.get(name)))

    def _keep_absent(self, holder: Any) -> None:
        """An attribute that is added later would hide the one that was found, as eval() does."""
        if isinstance(holder, Module) and "variables" in self._names:
            self._guards.keep_equal(lambda: [*map(_may_hold_weights, vars(holder).values())])
        if not _is_a_library(holder):
            names = _namespace(holder)
            absent = {name for name in (*self._names, *self._specials) if name not in names}
            self._guards.keep(partial(absent.isdisjoint, names))


# What these wrap, which is fixed once they are made.
_PARTS: Mapping[type, Iterable[str]] = {
    MethodType: ("__func__", "__self__"),
    partial: ("func", "args", "keywords"),
    property: ("fget", "fset", "fdel"),
    cached_property: ("func",),
    staticmethod: ("__func__",),
}


def _not_understood(way: _Way) -> CannotCompileError:
    cause = f"it uses {way.path}, which may have an effect, or give something else next time"
    return CannotCompileError(cause, way.line)


def _instructions(code: CodeType) -> Iterator[tuple[dis.Instruction, dis.Instruction, Line]]:
    """Each with the next one and its line, and then those of the functions inside."""
    steps = list(dis.get_instructions(code))
    number = code.co_firstlineno
    for step, following in itertools.pairwise(steps):
        number = (step.positions and step.positions.lineno) or number
        yield step, following, Line(code.co_filename, number)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _namespace(holder: object) -> Mapping[str, Any]:
    return getattr(holder, "__dict__", {})


def _is_a_library(holder: object) -> bool:
    return isinstance(holder, ModuleType) and is_library[vars(holder).get("__file__") or ""]


def _contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return ABSENT


def _attribute_at(read: Reader, name: str) -> Any:
    return getattr(read(), name, None)


def _is_a_plain_key(key: object) -> bool:
    return all(map(allowed.is_plain_value, key if type(key) is tuple else [key]))


def _is_a_slot(holder: object, name: str) -> bool:
    is_an_object = not isinstance(holder, type | ModuleType | FunctionType)
    return is_an_object and type(getattr(type(holder), name, None)) is MemberDescriptorType


def _is_a_field(kind: type, name: str) -> bool:
    """A slot, or a named tuple's item. Its value is in the object."""
    return type(vars(kind)[name]) is MemberDescriptorType or name in vars(kind).get("_fields", ())


def _is_generated(kind: type, method: Any) -> bool:
    """A dataclass or a named tuple is given methods, which only read its fields."""
    code = getattr(inspect.unwrap(method), "__code__", None) if callable(method) else None
    has_fields = dataclasses.is_dataclass(kind) or issubclass(kind, tuple)
    return has_fields and (
        not code or code.co_filename == "<string>" or is_library[code.co_filename]
    )


def _may_hold_weights(value: object) -> bool:
    return isinstance(value, Module | Variable | dict | list | tuple)
