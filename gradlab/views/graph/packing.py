"""How far along its band each node and fork stands, given the room that each claims."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from gradlab.views.graph.lines import Fork, Lines, Stand

Length = TypeVar("Length", int, float)


def packed(
    lines: Lines, claims: Sequence[Mapping[int, tuple[Length, Length]]], margin: Length
) -> tuple[list[Length], Length]:
    """Each event's x, and the width of all. A claim is a stretch of a track, from the event's x.

    Everything goes as far left as it can. Then what leads in from the side closes up to the
    right, so that an input stands beside its use.
    """
    edges = {track: margin for claim in claims for track in claim}
    columns = []
    for claim in claims:
        columns.append(max(edges[track] - left for track, (left, _) in claim.items()))
        edges.update({track: columns[-1] + right for track, (_, right) in claim.items()})
    width = max(edges.values())
    edges = dict.fromkeys(edges, width)
    for at in reversed(range(len(claims))):
        claim = claims[at]
        if _leads_in(lines, lines.events[at]):
            columns[at] = min(edges[track] - right for track, (_, right) in claim.items())
        edges.update({track: columns[at] + left for track, (left, _) in claim.items()})
    return columns, width


def _leads_in(lines: Lines, event: Stand | Fork) -> bool:
    node, line = event.node, event.line
    if line is lines.main or node.kind == "entry":
        return False
    # A fork that only gives one op the same value twice stays with that op. Others stay put.
    if node.kind == "branch":
        (source,) = node.feeds
        forks = (each for each in lines.events if isinstance(each, Fork) and each.node is source)
        return not source.readers[1:] and any(_leads_in(lines, fork) for fork in forks)
    if node.kind != "box":
        return isinstance(event, Stand) or not node.readers[1:]
    return not line.is_forked and lines.events[line.stop].line is not line
