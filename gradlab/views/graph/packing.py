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
    line = event.line
    if line is lines.main or event.node.kind in ("entry", "branch"):
        return False
    if event.node.kind != "box":
        return isinstance(event, Stand)
    return not line.is_forked and lines.events[line.stop].line is not line
