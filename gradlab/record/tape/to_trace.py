"""Turning what the recorder heard into a trace."""

import re
from collections.abc import Container, Sequence

from gradlab.arrays import Array
from gradlab.engine.node import Node, in_order
from gradlab.engine.tensor.tensor import Disposed, Tensor
from gradlab.record.naming import Namer, literal_name
from gradlab.record.tape.descriptions import describe
from gradlab.record.tape.origins import Origins
from gradlab.record.tape.recorder import PassLog
from gradlab.trace.builder import build_trace
from gradlab.trace.data import Call, Departure, Exit, Share, Target, TraceData, Update, Value
from gradlab.trace.remote import Remotes
from gradlab.trace.rows import Columns, OnDemand


def nodes_of(log: PassLog) -> list[Node]:
    """The ops of a pass. A tape that is asked twice has ops that an earlier pass heard first."""
    on_tape = log.request.tape.nodes[: log.tape_length] if log.request else []
    if not on_tape or on_tape == log.nodes:
        return log.nodes
    return in_order(on_tape, log.nodes)


def trace_of(title: str, log: PassLog, nodes: Sequence[Node], origins: Origins) -> TraceData:
    request = log.request
    remote = Remotes()
    numbers, values = name_values(log, nodes, origins, remote)
    calls = _calls(log, nodes, numbers, origins)
    aliases = {name: numbers[x] for name, x in origins.aliases.items() if x in numbers}
    if not request:
        return build_trace(title, values, calls, is_trusted=True, aliases=aliases)

    shares, gradients = shares_of(log, nodes, numbers, remote)
    targets: dict[Tensor, Target] = {}
    found = map(remote, log.gradients)
    for x, versions, gradient in zip(request.xs, request.versions, found, strict=True):
        own = tuple(numbers[version] for version in versions)
        targets[x] = Target(values[own[0]].name, own, gradient)
        if len(own) == 1 and gradient is not None:
            gradients[own[0]] = gradient
    exits = [
        Exit(numbers[x], how, origins.span_at(at), taken)
        for x, how, at, taken in log.exits
        if x in numbers
    ]
    departures = [Departure(what, fix, origins.span_at(at)) for what, fix, at in log.departures]
    unknown = sorted(numbers[x] for x in log.of_unknown_origin if x in numbers)
    return build_trace(
        title,
        values,
        calls,
        results=[numbers[y] for y in request.ys],
        targets=list(targets.values()),
        shares=shares,
        gradients=gradients,
        is_trusted=True,
        aliases=aliases,
        exits=exits,
        updates=_updates(log, targets, origins, remote),
        pass_number=log.number,
        passes=log.summaries,
        idle_variables=_idle_variables(log, origins, numbers),
        departures=departures if log.is_held and not log.origins else None,
        of_unknown_origin=[x for x in unknown if values[x].producer is None],
    )


def _idle_variables(log: PassLog, origins: Origins, numbers: Container[Tensor]) -> list[str]:
    """A whole model that is never trained may be there to compare with. A part of one is not."""

    def owner(path: str) -> str:
        return re.split(r"[.\[]", path)[0] if "." in path else ""

    in_use = {v for v in origins.variables if v.name in log.ever_used or v._value in numbers}
    owners = {owner(origins.variables[variable]) for variable in in_use}
    # A single layer that stands beside others counts as a part.
    has_layers = any(origins.variables[variable].count(".") == 1 for variable in in_use)
    return [
        path
        for variable, path in origins.variables.items()
        if variable not in in_use
        and (owner(path) in owners or (has_layers and path.count(".") == 1))
    ]


def _arrays(log: PassLog, nodes: Sequence[Node]) -> dict[Tensor, Array]:
    """Every tensor's value. Those of disposed tensors live on in what their ops saved."""
    arrays = dict(log.arrays)
    for node in nodes:
        results = node.saved[0] if node.op.many_outputs else node.saved[:1]
        saved = (*node.saved_inputs(), *results)
        for tensor, array in zip((*node.inputs, *node.outputs), saved, strict=True):
            arrays.setdefault(tensor, array if tensor.is_disposed else tensor._data)
    return arrays


def name_values(
    log: PassLog, nodes: Sequence[Node], origins: Origins, remote: Remotes
) -> tuple[dict[Tensor, int], Sequence[Value]]:
    """Each tensor's number, and by that number its name and data."""
    wanted = [x for versions in log.request.versions for x in versions] if log.request else []
    results = log.request.ys if log.request else []
    producers = {y: at for at, node in enumerate(nodes) for y in node.outputs}
    variables = log.request.tape.versions if log.request else {}
    leaves_first = [x for x in wanted if x not in producers]
    used = [x for node in nodes for x in node.inputs + node.outputs]
    tensors = list(dict.fromkeys([*leaves_first, *used, *results]))
    given = [x.name or origins.names.get(x) for x in tensors]
    namer = Namer([*origins.taken, *filter(None, given)])
    are_wanted, are_results = set(wanted), set(results)
    held = [x._data for x in tensors]
    if Disposed in map(type, held):
        held = [*map(_arrays(log, nodes).__getitem__, tensors)]
    arrays = remote.each(held)
    made_by = [*map(producers.get, tensors)]

    names: list[str] = []
    are_literal = [False] * len(tensors)
    for tensor, name, data, producer in zip(tensors, given, arrays, made_by, strict=True):
        is_constant = producer is None and tensor not in are_wanted and tensor not in variables
        if is_constant and name is None and not data.shape:
            name = literal_name(data)
            are_literal[len(names)] = True
        elif is_constant:
            name = namer.constant(name, data)
        elif name or tensor in variables:
            name = namer.claim(name or variables[tensor].name)
        elif tensor in are_results:
            hinted = origins.result_name if origins.result_name not in given else None
            name = namer.claim(hinted) if hinted else namer.first_free(["y", "out", "result"])
        else:
            name = namer.temporary() if producer is not None else namer.first_free("xuv")
        names.append(name)
    values = Columns(Value, name=names, data=arrays, producer=made_by, is_literal=are_literal)
    return dict(zip(tensors, range(len(tensors)), strict=True)), values


def _calls(
    log: PassLog, nodes: Sequence[Node], numbers: dict[Tensor, int], origins: Origins
) -> Sequence[Call]:
    on_tape = log.request.tape.nodes[: log.tape_length] if log.request else nodes
    off_tape = set(nodes).difference(on_tape) if len(on_tape) < len(nodes) else set()

    number_of = numbers.__getitem__

    def call(number: int) -> Call:
        node = nodes[number]
        return Call(
            describe(node.op),
            tuple(map(number_of, node.inputs)),
            tuple(map(number_of, node.outputs)),
            node.params,
            origins.span_at(getattr(node, "site", None)),
            getattr(node, "scopes", ()),
            tuple([source is not None for source in node.sources]),
            node not in off_tape,
        )

    return OnDemand(len(nodes), call)


def shares_of(
    log: PassLog, nodes: Sequence[Node], numbers: dict[Tensor, int], remote: Remotes
) -> tuple[Sequence[Share], dict[int, Array]]:
    """The seeds and shares, and the gradient of each op's outputs: the upstream of its rules."""
    seeds = log.request.seeds if log.request else {}
    seeded = [numbers[y] for y in seeds]
    starts = remote.each([log.arrays[s] for s in seeds.values()])
    senders, positions, upstreams, raw, fitted = (log.moves[at::5] for at in range(5))
    gradients = dict(zip(seeded, starts, strict=True))
    for node, upstream in zip(senders, upstreams, strict=True):
        if node.op.many_outputs:
            gradients.update(zip([numbers[y] for y in node.outputs], upstream, strict=True))
        else:
            gradients[numbers[node.outputs[0]]] = upstream
    call_numbers = dict(zip(nodes, range(len(nodes)), strict=True))
    shares = Columns(
        Share,
        value=seeded + [numbers[n.inputs[at]] for n, at in zip(senders, positions, strict=True)],
        call=[*[None] * len(seeds), *map(call_numbers.get, senders)],
        position=[0] * len(seeds) + positions,
        raw=starts + remote.each(raw),
        fitted=starts + remote.each(fitted),
    )
    return shares, dict(zip(gradients, remote.each([*gradients.values()]), strict=True))


def _updates(
    log: PassLog, targets: dict[Tensor, Target], origins: Origins, remote: Remotes
) -> list[Update]:
    updates = []
    for variable, before, after, site in log.assignments:
        name, _, gradient = targets.get(variable) or Target(variable.name, ())
        updates.append(Update(name, remote(before), remote(after), gradient, origins.span_at(site)))
    return updates
