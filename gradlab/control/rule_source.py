"""The source of a gradient rule, as the engine runs it."""

import inspect
import textwrap

from gradlab.engine.op import SharedRule
from gradlab.record.tape.descriptions import engine_op
from gradlab.trace.data import Call
from gradlab.views.drawing.text import printable


def rule_source(call: Call, position: int | None) -> tuple[str, str]:
    """A title, then an op's kernel and its rule for one input or, with no position, for each."""
    title = call.op.name
    functions = []
    if op := engine_op(call.op):
        rules = [rule for at, rule in op.rules.items() if position in (None, at)]
        if op.takes_list and isinstance(op.rules, SharedRule):
            rules = [op.rules.rule]
        functions = list(dict.fromkeys([op.kernel, *rules]))
        title = f"{op.name}, in {op.kernel.__module__.replace('.', '/')}.py"
    if call.op.plays("custom_grad"):
        custom = call.params.get("call")
        functions = [custom.definition] if custom else []
        title = f"{call.params['function']}, with its own rule"
    try:
        text = "\n".join(textwrap.dedent(inspect.getsource(each)) for each in functions)
    except (OSError, TypeError):
        text = ""
    lines = (text or "Its source is not available.").rstrip().splitlines()
    return printable(title), "\n".join(map(printable, lines))
