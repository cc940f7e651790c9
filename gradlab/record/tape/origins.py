"""The user's own names for the tensors of a pass, and the source behind each of its ops.

Names come from three places, in this order: the statement that assigned a result, the variables
that still hold it, and the operand as it is written where it is used.
"""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

from gradlab.engine.node import Node
from gradlab.engine.tensor import Tensor
from gradlab.engine.tensor.devices import to_host
from gradlab.engine.tensor.variable import Variable
from gradlab.record.sites import Activation, Site
from gradlab.record.source import SourceIndex, SourcePiece
from gradlab.record.tape.recorder import PassLog
from gradlab.trace.data import Span

_LONGEST_NAME = 24
_DEEPEST_SEARCH = 4
_LARGEST_CONTAINER = 1000


@dataclass
class Origins:
    """`taken` holds every name that the user wrote, so that made-up ones can avoid them.

    `result_name` is what to call a result that has no name, if the source gives a hint.
    `variables` holds each trainable one that the code can see, with its path, as in `net.w`.
    """

    span_at: Callable[[Any], Span | None]
    names: dict[Tensor, str] = field(default_factory=dict)
    aliases: dict[str, Tensor] = field(default_factory=dict)
    taken: set[str] = field(default_factory=set)
    result_name: str | None = None
    variables: dict[Variable, str] = field(default_factory=dict)


def python_origins(log: PassLog, nodes: Sequence[Node], index: SourceIndex) -> Origins:
    """The origins of a pass that Python code ran."""

    @functools.cache
    def span_at(site: Site | Span | None) -> Span | None:
        return site if site is None or isinstance(site, Span) else piece_at(site, index).span

    if log.origins:
        given: Origins = log.origins()
        return replace(given, span_at=span_at)
    origins = Origins(span_at)
    sites: list[Site | None] = [getattr(node, "site", None) for node in nodes]
    origins.names = _names_by_assignment(nodes, sites, log.request_site, index)
    frames = _frames(sites, log.variables)
    produced = {output for node in nodes for output in node.outputs}
    _name_by_variables(origins, frames.values(), log, produced)
    origins.aliases = dict(numbered_items(frames.values(), Tensor)) | origins.aliases
    for node, site in zip(nodes, sites, strict=True):
        for position, x in enumerate(node.inputs):
            if site and x not in produced and x not in origins.names:
                variables = frames[site[0].frame], site[0].frame.f_globals
                syntax = piece_at(site, index).syntax
                if written := _written_name(node, position, syntax, variables):
                    origins.names[x] = written
    origins.taken = index.names()
    if any("loss" in frame.f_code.co_name.lower() for frame in frames):
        origins.result_name = "loss"
    return origins


def piece_at(site: Site, index: SourceIndex) -> SourcePiece:
    return index.piece_at(site[0].frame.f_code, site[1])


def _names_by_assignment(
    nodes: Sequence[Node],
    sites: Sequence[Site | None],
    request_site: Site | None,
    index: SourceIndex,
) -> dict[Tensor, str]:
    names: dict[Tensor, str] = {}
    names_at: dict[tuple[Any, ...], list[tuple[int, str]]] = {}
    # In `g = gl.grad(np.tanh)(x)`, tanh runs at the line that assigns g, and is not g.
    request = request_site and (request_site[0].frame, request_site[1])
    for node, site, following in zip(nodes, sites, [*sites[1:], None], strict=False):
        if site and (site[0].frame, site[1]) != request and _ends_call(site, following, index):
            # Each turn of a loop gives the same names.
            key = (site[0], site[1], node.op, len(node.outputs))
            if key not in names_at:
                names_at[key] = _assigned_names(node, site, index)
            for position, name in names_at[key]:
                names[node.outputs[position]] = name
    return names


def _ends_call(site: Site, following: Site | None, index: SourceIndex) -> bool:
    """Whether an op gave the value of the expression at its site, not a value on the way to it."""
    if following is None or following[0] is not site[0] or following[1] != site[1]:
        return True
    match piece_at(site, index).syntax:
        case ast.Call(func=ast.Name(id="sum")):  # Python's own sum makes one call for each term.
            return False
    return not following[2]


def _assigned_names(node: Node, site: Site, index: SourceIndex) -> list[tuple[int, str]]:
    activation, instruction = site[:2]
    path: tuple[int, ...] = ()
    while destination := index.piece_at(activation.frame.f_code, instruction).destination:
        path = (*destination.path, *path)
        if destination.target:
            return _unpacked(node, destination.target, path)
        if not activation.caller or not activation.returns_to_caller:
            break
        activation, instruction = activation.caller, activation.caller_instruction
    return []


def _unpacked(node: Node, target: ast.expr, path: tuple[int, ...]) -> list[tuple[int, str]]:
    for position in path:
        parts = _parts(target)
        if position >= len(parts):
            return []
        target = parts[position]
    if not node.op.many_outputs:
        names = [name_of(target)]
    elif whole := name_of(target):
        names = [f"{whole}[{position}]" for position in range(len(node.outputs))]
    else:
        names = [name_of(part) for part in _parts(target)]
    return [(at, name) for at, name in enumerate(names[: len(node.outputs)]) if name]


def _parts(target: ast.expr) -> list[ast.expr]:
    parts = target.elts if isinstance(target, ast.Tuple | ast.List) else []
    return [] if any(isinstance(part, ast.Starred) for part in parts) else parts


def name_of(syntax: ast.AST) -> str | None:
    """`self.h` and `cache["h"]` are both h; `layer.w` and `rows[0]` stay as they are written."""
    match syntax:
        case ast.Name(id=name) | ast.Attribute(value=ast.Name(id="self"), attr=name):
            return None if name == "_" else name
        case ast.Subscript(slice=ast.Constant(value=str(key))) if key.isidentifier():
            return key
        case ast.Attribute() | ast.Subscript():
            text = ast.unparse(syntax)
            return text if len(text) <= _LONGEST_NAME and "(" not in text else None
    return None


def _frames(
    sites: Iterable[Site | None], running: Mapping[FrameType, Mapping[str, Any]]
) -> dict[FrameType, Mapping[str, Any]]:
    """The variables of each frame that took part, callers before the frames that they called."""
    frames = {frame: running[frame] for frame in reversed(list(running))}
    activation: Activation | None
    for activation in dict.fromkeys([site[0] for site in sites if site]):
        chain = []
        while activation and activation.frame not in frames:
            chain.append(activation.frame)
            activation = activation.caller
        frames.update((frame, frame.f_locals) for frame in reversed(chain))
    return frames


def _name_by_variables(
    origins: Origins, scopes: Iterable[Mapping[str, Any]], log: PassLog, produced: set[Tensor]
) -> None:
    versions: dict[Tensor, list[Tensor]] = {}
    for version, variable in log.request.tape.versions.items() if log.request else ():
        versions.setdefault(variable, []).append(version)
    assigned = set(origins.names.values())
    for name, found in found_within(scopes, Tensor):
        if isinstance(found, Variable) and found.trainable:
            origins.variables.setdefault(found, name)
        for tensor in versions.get(found) or [getattr(found, "_value", found)]:
            # Every layer calls its input x. For a result, t3 says more than x#3 would.
            if tensor not in produced or name not in assigned:
                origins.names.setdefault(tensor, _shortened(name, found))
            assigned.add(name)
            origins.aliases.setdefault(name, tensor)


def numbered_items(scopes: Iterable[Mapping[str, Any]], kind: Any) -> Iterator[tuple[str, Any]]:
    """What dicts hold under whole numbers, as an unrolled loop's `hs[2]`."""
    for scope in scopes:
        for name, holder in scope.items():
            if type(holder) is dict and len(holder) <= _LARGEST_CONTAINER:
                items = [(key, x) for key, x in holder.items() if issubclass(type(x), kind)]
                yield from ((f"{name}[{key}]", x) for key, x in items if type(key) is int)


def _shortened(path: str, tensor: Tensor) -> str:
    """A layer's variable is `query.weight`. If the source names no layer, it is `dense1.weight`."""
    if not isinstance(tensor, Variable) or "." not in tensor.name or "." not in path:
        return path
    tail = ".".join(path.split(".")[-2:])
    return tensor.name if "[" in tail else tail


def found_within(scopes: Iterable[Mapping[str, Any]], kind: Any) -> Iterator[tuple[str, Any]]:
    """Breadth first, so that `w` is found before `model.layers[0].w`."""
    level = [item for scope in scopes for item in scope.items() if item[0].isidentifier()]
    seen: set[int] = set()
    for _ in range(_DEEPEST_SEARCH + 1):
        below: list[tuple[str, Any]] = []
        for name, value in level:
            if issubclass(type(value), kind):
                if name != "_":
                    yield name, value
            elif id(value) not in seen and not name.startswith("__"):
                seen.add(id(value))
                below += _members(name, value)
        level = below


def _members(name: str, value: Any) -> list[tuple[str, Any]]:
    kind = type(value)
    if issubclass(kind, list | tuple):
        return [(f"{name}[{at}]", item) for at, item in enumerate(value[:_LARGEST_CONTAINER])]
    if issubclass(kind, dict):
        items = list(value.items()) if len(value) <= _LARGEST_CONTAINER else []
        return [(key, item) for key, item in items if isinstance(key, str) and key.isidentifier()]
    if issubclass(kind, ModuleType | FunctionType | type) or not kind.__dictoffset__:
        return []
    prefix = "" if name == "self" else f"{name}."
    try:
        attributes = object.__getattribute__(value, "__dict__").items()
    except AttributeError:  # A type written in C may keep its attributes out of sight.
        return []
    return [(prefix + key, item) for key, item in attributes if str(key)[:1].isalpha()]


def _written_name(
    node: Node, position: int, syntax: ast.AST | None, scopes: Sequence[Mapping[str, Any]]
) -> str | None:
    """The name of a plain array or number, which became a Tensor only inside the op."""
    match syntax:
        case ast.BinOp(left=left, right=right) | ast.AugAssign(target=left, value=right):
            return name_of((left, right)[position]) if len(node.inputs) == 2 else None
        case ast.Call() | ast.Compare() | ast.Subscript():
            # Which argument became which input is not known here, so the values have to agree.
            data = node.saved_inputs()[position]
            for name in (part.id for part in ast.walk(syntax) if isinstance(part, ast.Name)):
                value = next((scope[name] for scope in scopes if name in scope), None)
                is_alike = isinstance(value, np.ndarray) and value.shape == data.shape
                if is_alike and np.array_equal(np.asarray(value), to_host(data)):
                    return name
    return None
