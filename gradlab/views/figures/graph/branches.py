"""Stretches of wire with labels of their own.

After a fork, each branch carries one share of the gradient. After an op with several results, each
carries one of them. A branch is a node with no body, so it gets a line and room as any node does.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from gradlab.views.graph.boxes import Box, Flow
from gradlab.views.graph.nodes import Node

_MOST_WIRES_TO_ONE_READER = 4
_MOST_UNREAD_RESULTS = 4


class _Use(NamedTuple):
    reader: Node
    position: int | None


def branched(flow: Flow, nodes: Sequence[Node], shows_shares: Callable[[int], bool]) -> list[Node]:
    """The nodes, each followed by its branches. Their readers are fed by those from now on."""
    readers: dict[Node, list[Node]] = defaultdict(list)
    for node in nodes:
        for feed in node.feeds:
            readers[feed].append(node)
    ordered = []
    for node in nodes:
        parts = _parts(flow, node, readers[node])
        ordered += [node, *parts]
        for source in parts or [node]:
            own = [reader for reader in readers[node] if source in reader.feeds]
            ordered += _shares(flow, source, own, shows_shares)
    return ordered


def is_a_part(node: Node) -> bool:
    """Whether it carries one of the results of an op that has several."""
    return node.kind == "branch" and len(node.feeds[0].values) > 1


def _parts(flow: Flow, node: Node, readers: list[Node]) -> list[Node]:
    if len(node.values) < 2:
        return []
    shows_unread = node.kind == "box" and len(node.values) <= _MOST_UNREAD_RESULTS
    parts = []
    for at, y in enumerate(node.values):
        boxes = [reader.box for reader in readers if y in reader.box.operands]
        if boxes or (shows_unread and not flow.readers[y] and not flow.is_read_elsewhere(y)):
            box = boxes[0] if boxes else node.box
            parts.append(Node("branch", box, [y], (*node.slot, -2, at), [node], boxes))
    for reader in readers:
        _reroute(reader, node, [part for part in parts if reader.box in part.readers])
    return parts


def _shares(
    flow: Flow, source: Node, readers: list[Node], shows_shares: Callable[[int], bool]
) -> list[Node]:
    if not readers:
        return []
    (value,) = source.values
    uses = [_Use(each, at) for each in readers for at in _positions(flow, each.box, value)]
    # A tag or an entry with one use has its share under itself.
    stands_in = source.kind in ("tag", "entry") and len(uses) == 1 and not is_home(flow, source)
    is_forked = len(uses) > 1 or source.goes_on or len(flow.readers[value]) > 1
    if stands_in or not (is_forked and shows_shares(value)):
        uses = [use for use in uses if use.position is not None]
    branches: dict[Node, list[Node]] = defaultdict(list)
    for reader, position in uses:
        slot = (*reader.slot, -3, reader.box.operands.index(value), position or 0)
        branch = Node("branch", reader.box, [value], slot, [source], [reader.box])
        branch.position = position
        branches[reader].append(branch)
    for reader, own in branches.items():
        _reroute(reader, source, own)
    return [branch for own in branches.values() for branch in own]


def is_home(flow: Flow, node: Node) -> bool:
    """Whether a value's own labels stand here. One of several results has them at its first use."""
    if node.kind in ("box", "input"):
        return len(node.values) == 1
    if node.kind == "entry" or (node.kind == "branch" and not is_a_part(node)):
        return False
    (value,) = node.values
    maker = flow.maker.get(value)
    return bool(maker and maker.results[1:]) and flow.readers[value][:1] in ([], [node.box])


def _positions(flow: Flow, reader: Box, value: int) -> Sequence[int | None]:
    """x * x has a wire for each x. None stands for a single wire."""
    call = flow.trace.calls[reader.calls[0]]
    if reader.scope or call.op.plays("gradient"):
        return [None]
    positions = [at for at, x in enumerate(call.inputs) if x == value]
    return positions if 1 < len(positions) <= _MOST_WIRES_TO_ONE_READER else [None]


def _reroute(reader: Node, old: Node, new: list[Node]) -> None:
    at = reader.feeds.index(old)
    reader.feeds[at : at + 1] = new
