"""A band in words, for a screen reader. It tells nothing that the picture does not show."""

from gradlab.trace.labels import is_unnamed
from gradlab.views.figures.graph.branches import is_home
from gradlab.views.figures.graph.layout import Band, Layout
from gradlab.views.graph.lighting import Lighting
from gradlab.views.graph.nodes import Node
from gradlab.views.state import ViewState
from gradlab.views.words.notation import statement

_LONGEST_STATEMENT = 60


def described(layout: Layout, band: Band, state: ViewState) -> str:
    lighting = Lighting(layout.labels.steps, state)
    sentences = []
    for node in (place.node for place in band.places):
        above = layout.labels.above(layout.flow, node, state.settled_step).description
        below = layout.labels.below(layout.flow, node, state.settled_step).description
        if node.kind == "box":
            facts = [_standing(lighting, node), *_numbers(layout, node, above, below)]
            sentences.append(", ".join(filter(None, [_op(layout, node), *facts])))
        elif is_home(layout.flow, node) or node.kind == "tag":
            lead = (
                "Input" if layout.flow.trace.values[node.values[0]].producer is None else "Result"
            )
            sentences += [", ".join(filter(None, [f"{lead} {above}", below]))] if above else []
        elif below:
            sentences.append(f"{layout.labels.name(node.values[0])} gets a share of {below}")
    return " ".join(f"{sentence}." for sentence in sentences)


def _op(layout: Layout, node: Node) -> str:
    if node.box.scope:
        return f"Folded {layout.labels.title(node.box)}"
    trace = layout.flow.trace
    return f"Op {statement(trace, trace.calls[node.box.calls[-1]], _LONGEST_STATEMENT)}"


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
