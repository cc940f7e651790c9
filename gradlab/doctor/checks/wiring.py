"""Gradients that never arrive, or arrive wrong."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from gradlab.analysis.unlike_numpy import departures
from gradlab.arrays import Array
from gradlab.doctor.findings import Symptom, check
from gradlab.doctor.query import Query
from gradlab.engine.context import Context, using
from gradlab.engine.extras.checking import GradientCheckError, check_grads
from gradlab.trace.data import Span, line_of

_STAND_INS = {
    "argmax": "softmax",
    "argmin": "softmax of the negative",
    "sign": "tanh",
    "rounding": "the unrounded value",
}
_MOST_CELLS_CHECKED = 2000
# `gl.record` takes a gradient for every float argument, and these are not meant to have one.
_BOOKKEEPING = re.compile(r"running|moving|\bema|momentum|decay|\blr\b|_rate", re.IGNORECASE)


@check("flat-op")
def only_through_a_step(query: Query) -> Iterator[Symptom]:
    is_all_cut = not any(map(query.steps.share_count, query.wanted))
    for name, versions, gradient in query.trace.targets:
        if gradient is None or any(map(query.steps.share_count, versions)):
            continue
        ways = [(at, call) for at, call in query.downstream(versions) if call.to_result]
        if any(call.op.plays("cut") for _, call in ways):
            continue
        for number, call in ways:
            # Labels and masks go straight into a comparison or an argmax, and want no gradient.
            is_data = not call.op.plays("rounding") and not any(map(query.maker, call.inputs))
            if not any(call.carries) and call.on_tape and (is_all_cut or not is_data):
                fitting = (smooth for role, smooth in _STAND_INS.items() if call.op.plays(role))
                stand_in = next(fitting, "a sigmoid")
                yield Symptom(
                    number,
                    f"Every path from {name} to the result has an op like this {call.op.name}, "
                    f"whose result does not move when its input is nudged. So d{name} is 0, and "
                    "stays 0.",
                    f"Train on something smooth, such as {stand_in}, and keep {call.op.name} for "
                    "reporting.",
                )
                return


@check("disconnected")
def before_the_tape(query: Query) -> Iterator[Symptom]:
    if query.is_torch:  # There one pass may well leave weights out. The whole run is looked at.
        return
    for number, call in query.on_path():
        if call.on_tape or call.op.plays("stop_gradient"):
            continue
        if sources := [query.wanted[x].name for x in call.inputs if x in query.wanted]:
            yield Symptom(
                number,
                f"{query.name(call.outputs[0])} was computed from {sources[0]} while no tape was "
                f"open. The result uses it as a constant, so {sources[0]} gets no gradient "
                "from it.",
                "Move this line inside the `with gl.Tape()` block, or into the loss function.",
            )
            return
    yield from _never_used(query)


def _never_used(query: Query) -> Iterator[Symptom]:
    trace = query.trace
    unused = [t for t in trace.targets if t.gradient is None and not _BOOKKEEPING.search(t.name)]
    names = [*(target.name for target in unused), *trace.idle_variables]
    if not names:
        return
    uses = [call for _, call in query.downstream(unused[0].versions)] if unused else []
    step = query.result_step(unused[0].name) if unused else query.steps.backward_start
    line = line_of(uses[-1].span) if uses else None
    reach = f" It gets as far as {query.name(uses[-1].outputs[0])}, and no further." if uses else ""
    yield Symptom(
        step,
        f"The result does not depend on {' or '.join(names[:4])}, so there is no gradient to learn "
        f"from.{reach}",
        "Use it on the way to the loss. If it is not meant to learn, freeze it, or leave it "
        "out of wrt.",
        line or _line_that_makes(names[0], query.last_span),
    )


def _line_that_makes(name: str, span: Span | None) -> int | None:
    if not span:
        return None
    for word in re.findall(r"[^\W\d]\w*", name)[::-1]:
        for number, line in enumerate(span.source.lines, 1):
            if re.search(rf"\b{word}\b[\w, .]*=[^=]", line.partition("(")[0] + " "):
                return number
    return span.line


@check("unlike-numpy")
def not_what_arrays_would_do(query: Query) -> Iterator[Symptom]:
    for what, fix, span in departures(query.trace):
        yield Symptom(
            next((at for at, call in enumerate(query.calls) if call.span == span), 0),
            f"gl.record runs this function on Tensors, and here {what}. So the result and its "
            "gradients may not be those of the function on arrays.",
            fix,
            line_of(span),
        )
        return


@check("wrong-custom-gradient")
def rule_against_a_nudge(query: Query) -> Iterator[Symptom]:
    seen = set()
    for number, call in query.on_path("custom_grad"):
        custom = call.params.get("call")
        if not (custom and call.kept) or custom.definition.__code__ in seen:
            continue
        seen.add(custom.definition.__code__)
        inputs = custom.own_inputs([query.data(x) for x in call.inputs])
        attempts = [inputs]
        if sum(each.size for each in inputs) > _MOST_CELLS_CHECKED:  # Each cell takes two runs.
            attempts = [
                [each[:2] if each.ndim > 1 else each for each in inputs],
                [each[(slice(3),) * each.ndim] for each in inputs],
            ]
        small = (each for each in attempts if sum(x.size for x in each) <= _MOST_CELLS_CHECKED)
        if report := next(filter(None, (_disagreement(custom, each) for each in small)), ""):
            yield Symptom(
                query.rule_step(number),
                f"The rule of {custom.name} disagrees with a nudge, under a random upstream "
                f"gradient. {report}",
                "Return upstream times the local slope, for each input, and test it with "
                "gl.check_grads.",
            )


def _disagreement(custom: Any, inputs: list[Array]) -> str:
    """At a kink a right rule would disagree, so it must be wrong just beside it too."""
    function = custom.as_function()
    reports = []
    for shift in (0, 1e-3):
        try:
            with using(Context()):
                if not np.array_equal(function(*inputs).numpy(), function(*inputs).numpy()):
                    break  # It is random, as dropout is, so a nudge shows nothing.
            check_grads(function, *[x + shift if x.dtype.kind == "f" else x for x in inputs])
        except GradientCheckError as error:
            reports.append(error.evidence)
        except Exception:  # It is the user's code, on a part of the input that it expects.
            break
    return reports[0] if len(reports) == 2 else ""
