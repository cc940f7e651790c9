"""Turning what the recorder heard into a trace."""

from collections.abc import Sequence
from typing import Any

from gradlab.engine.dtypes import Array
from gradlab.engine.filtering import ancestors, descendants
from gradlab.engine.node import Node
from gradlab.engine.tensor import Disposed, Tensor
from gradlab.engine.variable import Variable
from gradlab.tracing.data import Call, Exit, Share, Target, TraceData, Update, Value
from gradlab.tracing.naming import Namer, literal_name
from gradlab.tracing.origins import Origins
from gradlab.tracing.recorder import PassLog
from gradlab.tracing.remote import Remotes


def nodes_of(log: PassLog) -> list[Node]:
    """The ops of a pass. A tape that is asked twice has ops that an earlier pass heard first."""
    on_tape = log.request.tape.nodes[: log.tape_length] if log.request else []
    if not on_tape or on_tape == log.nodes:
        return log.nodes
    return sorted({*on_tape, *log.nodes}, key=lambda node: node.serial)


def build_trace(title: str, log: PassLog, nodes: Sequence[Node], origins: Origins) -> TraceData:
    request = log.request
    remote = Remotes()
    numbers, values = name_values(log, nodes, origins, remote)
    calls = _calls(log, nodes, numbers, origins)
    aliases = {name: numbers[x] for name, x in origins.aliases.items() if x in numbers}
    if not request:
        return TraceData(title, values, calls, aliases=aliases)

    shares, gradients = shares_of(log, nodes, numbers, remote)
    targets: dict[Tensor, Target] = {}
    for x, versions, gradient in zip(
        request.xs, request.versions, map(remote, log.gradients), strict=True
    ):
        own = tuple(numbers[version] for version in versions)
        targets[x] = Target(values[own[0]].name, own, gradient)
        if len(own) == 1 and gradient is not None:
            gradients[own[0]] = gradient
    exits = [Exit(numbers[x], how, origins.span_at(at)) for x, how, at in log.exits if x in numbers]
    return TraceData(
        title,
        values,
        calls,
        results=[numbers[y] for y in request.ys],
        targets=list(targets.values()),
        shares=shares,
        gradients=gradients,
        aliases=aliases,
        exits=exits,
        updates=_updates(log, targets, origins, remote),
        pass_number=log.number,
        passes=log.summaries,
    )


def _arrays(log: PassLog, nodes: Sequence[Node]) -> dict[Tensor, Array]:
    """Every tensor's value. Those of disposed tensors live on in what their ops saved."""
    arrays = dict(log.arrays)
    for node in nodes:
        results = node.saved[0] if node.op.many_outputs else node.saved[:1]
        saved = (*node.saved_inputs(), *results)
        for tensor, array in zip((*node.inputs, *node.outputs), saved, strict=True):
            arrays.setdefault(tensor, array if tensor.is_disposed else tensor._data)
    return arrays


def _wanted(log: PassLog) -> list[Tensor]:
    return [version for group in log.request.versions for version in group] if log.request else []


def name_values(
    log: PassLog, nodes: Sequence[Node], origins: Origins, remote: Remotes
) -> tuple[dict[Tensor, int], list[Value]]:
    """Each tensor's number, and by that number its name and data."""
    wanted, results = _wanted(log), log.request.ys if log.request else []
    producers = {y: at for at, node in enumerate(nodes) for y in node.outputs}
    variables = log.request.tape.versions if log.request else {}
    leaves_first = [x for x in wanted if x not in producers]
    used = [x for node in nodes for x in (*node.inputs, *node.outputs)]
    tensors = list(dict.fromkeys([*leaves_first, *used, *results]))
    given = {x: name for x in tensors if (name := x.name or origins.names.get(x))}
    namer = Namer([*origins.taken, *given.values()])
    are_wanted, are_results = set(wanted), set(results)
    arrays = _arrays(log, nodes) if any(type(x._data) is Disposed for x in tensors) else {}

    values = []
    for tensor in tensors:
        data, name, producer = (
            remote(arrays[tensor] if arrays else tensor._data),
            given.get(tensor),
            producers.get(tensor),
        )
        is_constant = producer is None and tensor not in are_wanted and tensor not in variables
        is_literal = is_constant and name is None and not data.shape
        if is_literal:
            name = literal_name(data)
        elif is_constant:
            name = namer.constant(name, data)
        elif name or tensor in variables:
            name = namer.claim(name or variables[tensor].name)
        elif tensor in are_results:
            hinted = origins.result_name if origins.result_name not in given.values() else None
            name = namer.claim(hinted) if hinted else namer.first_free(["y", "out", "result"])
        else:
            name = namer.temporary() if producer is not None else namer.first_free("xuv")
        values.append(Value(name, data, producer, is_literal))
    return {tensor: number for number, tensor in enumerate(tensors)}, values


def _calls(
    log: PassLog,
    nodes: Sequence[Node],
    numbers: dict[Tensor, int],
    origins: Origins,
) -> list[Call]:
    request = log.request
    on_tape = set(request.tape.nodes[: log.tape_length] if request else nodes)
    kept = set(request.filtered.nodes if request else ())
    if len(kept) == len(nodes):  # The usual case, in which the sweeps have nothing to tell.
        from_wrt = to_result = set(numbers)
    else:
        from_wrt = descendants(nodes, _wanted(log))
        to_result = ancestors(nodes, request.ys if request else ())
    number_of = numbers.__getitem__
    return [
        Call(
            node.op,
            tuple(map(number_of, node.inputs)),
            tuple(map(number_of, node.outputs)),
            node.params,
            origins.span_at(getattr(node, "site", None)),
            getattr(node, "scopes", ()),
            (True,) * len(node.inputs)
            if node.sources is node.inputs
            else tuple([source is not None for source in node.sources]),
            node in on_tape,
            not from_wrt.isdisjoint(node.inputs),
            not to_result.isdisjoint(node.outputs),
            node in kept,
        )
        for node in nodes
    ]


def shares_of(
    log: PassLog, nodes: Sequence[Node], numbers: dict[Tensor, int], remote: Remotes
) -> tuple[list[Share], dict[int, Array]]:
    """The seeds and shares, and the gradient of each op's outputs: the upstream of its rules."""
    seeds = log.request.seeds if log.request else {}
    shares = [
        Share(numbers[y], None, 0, *[remote(log.arrays[seed])] * 2) for y, seed in seeds.items()
    ]
    gradients = {share.value: share.fitted for share in shares}
    call_numbers = {node: number for number, node in enumerate(nodes)}
    entries, previous, call = iter(log.moves), None, 0
    for node, position, upstream, raw, fitted in zip(*[entries] * 5, strict=True):
        if node is not previous:
            previous, call = node, call_numbers[node]
            if node.op.many_outputs:
                gradients.update(
                    zip(map(numbers.__getitem__, node.outputs), map(remote, upstream), strict=True)
                )
            else:
                gradients[numbers[node.outputs[0]]] = remote(upstream)
        held = remote(raw)
        x = numbers[node.inputs[position]]
        shares.append(Share(x, call, position, held, held if fitted is raw else remote(fitted)))
    return shares, gradients


def _updates(
    log: PassLog, targets: dict[Tensor, Target], origins: Origins, remote: Remotes
) -> list[Update]:
    def update(variable: Variable, before: Array, after: Array, site: Any) -> Update:
        target = targets.get(variable) or Target(variable.name, (), None)
        return Update(
            target.name, remote(before), remote(after), target.gradient, origins.span_at(site)
        )

    return [update(*assignment) for assignment in log.assignments]
