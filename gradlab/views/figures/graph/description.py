"""A node in words, for a screen reader. It tells nothing that the picture does not show."""

from gradlab.trace.labels import is_unnamed
from gradlab.views.figures.graph.branches import is_home
from gradlab.views.figures.graph.layout import Layout
from gradlab.views.graph.lighting import Lighting
from gradlab.views.graph.nodes import Node


def described(layout: Layout, node: Node, lighting: Lighting, step: int) -> str:
    """A sentence, or nothing. `step` is the last one that has settled."""
    above = layout.labels.above(layout.flow, node, step).description
    below = layout.labels.below(layout.flow, node, step).description
    if node.kind == "box":
        facts = [_standing(lighting, node), *_numbers(layout, node, above, below)]
        return _sentence(_op(layout, node), *facts)
    if is_home(layout.flow, node) or node.kind == "tag":
        lead = "Input" if layout.flow.trace.values[node.values[0]].producer is None else "Result"
        return above and _sentence(f"{lead} {above}", below)
    return below and _sentence(f"{layout.labels.name(node.values[0])} gets a share of {below}")


def _sentence(*clauses: str) -> str:
    return f"{', '.join(filter(None, clauses))}."


def _op(layout: Layout, node: Node) -> str:
    if node.box.scope:
        return f"Folded {layout.labels.title(node.box)}"
    return f"Op {layout.labels.statement(node.box.calls[-1])}"


def _standing(lighting: Lighting, node: Node) -> str:
    if lighting.is_dropped(node.box):
        return "dropped"
    role = lighting.role(node.box)
    return "current" if role.endswith(".lit") else "not yet run" if role == "faint" else ""


def _numbers(layout: Layout, node: Node, above: str, below: str) -> list[str]:
    """A number with no name beside it is told apart by where it stands, so here it needs a word."""
    if len(node.values) != 1:
        return []
    (value,) = node.values
    if is_unnamed(layout.flow.trace, value):
        return [above and f"value {above}", below and f"gradient {below}"]
    return ["" if above == layout.labels.name(value) else above, below]
