"""From a trace to its derivation, checked."""

from collections import Counter
from collections.abc import Sequence

from gradlab.analysis.derive.backward import Backward
from gradlab.analysis.derive.checking import checked
from gradlab.analysis.derive.closed_forms import closed_forms
from gradlab.analysis.derive.forward import Forward, spelling_op
from gradlab.analysis.derive.lines import Derivation, Line
from gradlab.analysis.derive.points import points_for
from gradlab.dataflow import ancestors
from gradlab.errors import InvalidValueError, LimitError
from gradlab.formula.algebra.terms import joined
from gradlab.formula.tree import Tree, called, named, names_in, parts_of
from gradlab.trace.data import Call, TraceData
from gradlab.trace.sketch import Sketch
from gradlab.trace.symbols import is_made_up, is_one, result_symbol
from gradlab.wording import listed

MOST_OPS = 2000
MOST_CELLS = 20_000_000
_MOST_REPEATS = 2


def derive(trace: TraceData) -> Derivation:
    try:
        return _derived(trace)
    except RecursionError:
        raise LimitError(
            "A gradient in this pass is a sum of too many paths to write out.\n"
            "Derive one layer, or one step of the loop."
        ) from None


def _derived(trace: TraceData) -> Derivation:
    calls = _calls_behind(trace)
    points = points_for(trace)
    wanted = {version for target in trace.targets for version in target.versions}
    repeated: set[int] = set()
    # Naming one value changes the lines round it, so they are all written again.
    while True:
        forward = Forward(trace, wanted | repeated, _symbol_of_result(trace))
        forward.run(calls)
        backward = Backward(forward, points.shifts, wanted)
        backward.run()
        if backward.wanted > wanted:
            wanted = backward.wanted
        elif more := _most_repeated(forward, calls, backward) - repeated:
            repeated |= more
        else:
            return checked(_assembled(forward, backward, points.traces))


def _symbol_of_result(trace: TraceData) -> dict[int, str]:
    """A loss that the user did not name is called L."""
    first, *others = trace.seeds
    is_the_loss = is_one(first) and not others and is_made_up(trace, first.value)
    return {first.value: result_symbol(trace)} if is_the_loss else {}


def _most_repeated(forward: Forward, calls: Sequence[Call], backward: Backward) -> set[int]:
    """A whole layer with no name, which the lines would spell out again and again."""
    uses = Counter(
        part
        for line in backward.lines.values()
        for form in line.forms[-1:]
        for part in parts_of(form)
    )
    trees = {y: forward.tree(y) for call in calls for y in call.outputs}
    return {
        y
        for y, tree in trees.items()
        if uses[tree] > _MOST_REPEATS
        and tree.kind == "call"
        and any(x.label == "@" for x in parts_of(tree))
    }


def _calls_behind(trace: TraceData) -> list[Call]:
    """The ops that the results came from. What an op with no formula made of data is an input."""
    if not trace.seeds:
        why = f"\n{trace.failure.told()}" if trace.failure else ""
        raise InvalidValueError(f"No gradient was reached, so there is nothing to derive.{why}")
    known = [call for call in trace.calls if call.from_wrt or spelling_op(call)]
    behind = ancestors(known, [seed.value for seed in trace.seeds])
    calls = [call for call in known if not behind.isdisjoint(call.outputs)]
    arrays = [trace.values[value].data for value in behind]
    if len(calls) > MOST_OPS:
        raise LimitError(
            f"This pass has {len(calls):,} ops, and a derivation may have {MOST_OPS:,}.\n"
            "Derive one layer, or one step of the loop."
        )
    if any(isinstance(x, Sketch) for x in arrays) or sum(x.size for x in arrays) > MOST_CELLS:
        raise LimitError(
            f"A derivation is checked on every value, so a pass may hold {MOST_CELLS:,} numbers, "
            "and must be kept whole.\nThe formulas are the same for a small batch."
        )
    return calls


def _assembled(forward: Forward, backward: Backward, points: Sequence[TraceData]) -> Derivation:
    trace = forward.trace
    symbol = result_symbol(trace)
    results = [forward.tree(seed.value) for seed in trace.seeds]
    lines = [Line(named(name), [tree]) for name, tree in forward.definitions.items()]
    for result in _symbol_of_result(trace):
        if not forward.has_name(result):
            forward.numbers[symbol] = result
            lines.append(Line(named(symbol), results))
            results = [named(symbol)]
    back = list(backward.lines.values())
    gradients = {}
    for target in trace.targets:
        own = [x for x in map(forward.gradient, target.versions) if x in backward.lines]
        gradients[target.name] = joined(own or [_zeros(forward, target.versions[0])])
        if not own:
            why = f"no gradient reaches {target.name}"
            back.append(Line(forward.gradient(target.versions[0]), [gradients[target.name]], [why]))
    closed, notes = _closed(forward, backward, list(gradients.values()))
    used = set().union(*(names_in(form) for line in [*back, *closed] for form in line.forms))
    lines += [Line(named(name), [tree]) for name, tree in forward.counts.items() if name in used]
    given = forward.numbers.keys() - {line.left.label for line in lines}
    in_order = [
        *(trace.recipe.inputs if trace.recipe else ()),
        *sorted(forward.numbers, key=forward.numbers.__getitem__),
    ]
    inputs = [named(x) for x in dict.fromkeys(in_order) if x in given]
    return Derivation(
        forward, symbol, inputs, lines, back, results, gradients, points, closed, notes
    )


def _zeros(forward: Forward, value: int) -> Tree:
    return called("zeros_like", forward.tree(value))


def _closed(
    forward: Forward, backward: Backward, wanted: Sequence[Tree]
) -> tuple[list[Line], list[str]]:
    """Only where one of them says more than its line does."""
    values = forward.trace.values
    is_worded = any(
        part.kind == "worded"
        for line in backward.lines.values()
        for form in line.forms
        for part in parts_of(form)
    )
    if is_worded or forward.unspelt or any(values[x].data.shape for x in forward.numbers.values()):
        return [], []
    lines = backward.lines
    forms = closed_forms(forward.definitions, lines.values(), backward.simplify)
    lefts = [left for left in wanted if left in lines]
    closed = [Line(left, [forms[left]]) for left in lefts if left in forms]
    too_long = [left.label for left in lefts if left not in forms]
    notes = [f"For {listed(too_long)} the closed form is too long to read."] if too_long else []
    says_more = any(line.forms[0] != lines[line.left].forms[-1] for line in closed)
    return closed if says_more else [], notes
