"""Gradients that never arrive, or arrive wrong."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from gradlab.doctor.findings import Symptom, check
from gradlab.doctor.patient import Patient, short, source_of
from gradlab.engine.checking import GradientCheckError, check_grads
from gradlab.engine.context import Context, using
from gradlab.engine.dtypes import Array
from gradlab.tracing.data import Call, Exit, Span

_STAND_INS = {"argmax": "softmax", "argmin": "softmax of the negative", "sign": "tanh"}
_ROUNDERS = ("round", "floor", "ceil", "sign", "floor_div")
_MOST_CELLS_CHECKED = 2000
# `gl.record` takes a gradient for every float argument, and these are not meant to have one.
_BOOKKEEPING = re.compile(r"running|moving|\bema|momentum|decay|\blr\b|_rate", re.IGNORECASE)


@check("left-the-tape", explains=["disconnected"])
def came_back_as_a_constant(patient: Patient) -> Iterator[Symptom]:
    from_wrt = {y for call in patient.calls if call.from_wrt for y in call.outputs} | {
        *patient.wanted
    }
    for left in patient.trace.exits:
        data = patient.data(left.value)
        is_float = data.dtype.kind == "f" and left.how != "bool()"
        if not is_float or left.value not in from_wrt or left.value in patient.trace.results:
            continue
        producer = patient.trace.values[left.value].producer
        later = (
            (at, call)
            for at, call in patient.on_path()
            if at > (-1 if producer is None else producer)
        )
        user = next((at for at, call in later if _takes_back(patient, call, left)), None)
        is_all_cut = not any(call.kept for call in patient.calls)
        if user is not None or is_all_cut:
            value = f", {short(data.item())}," if data.size == 1 else ""
            yield Symptom(
                user or 0,
                f"{patient.name(left.value)} is taken off the tape by {left.how}, and its value"
                f"{value} is then used as a constant, so no gradient goes back that way.",
                "Keep it a Tensor, and use gradlab's or NumPy's functions on it, not math's. If "
                "that is meant, say so with gl.stop_gradient.",
                left.span.line if left.span else None,
            )
            return


def _takes_back(patient: Patient, call: Call, left: Exit) -> bool:
    """Whether an op's constant is what left: by its place, its name or its value."""
    if patient.maker(left.value, "max") and call.op.name == "sub":
        return False  # The shift that steadies a softmax needs no gradient.
    line = left.span.source.lines[left.span.line - 1 : left.span.line] if left.span else []
    assigned = re.match(r"\s*(\w+) *=[^=]", "".join(line))
    made = patient.maker(left.value)
    is_dead_end = bool(made and not made.to_result) and any(
        t.gradient is None for t in patient.trace.targets
    )
    for x in call.inputs:
        name, data, producer, is_literal = patient.trace.values[x]
        if producer is None and x not in patient.wanted:
            is_typed_in = is_literal and re.search(
                rf"(?<![\w.]){re.escape(name)}(?!\d)", source_of(call.span)
            )
            if not is_typed_in and (
                _is_inside(left.span, call.span)
                or (is_dead_end and data.shape == patient.data(left.value).shape)
                or (assigned and name.partition("#")[0] == assigned[1])
                or (np.any(data) and np.array_equal(data, patient.data(left.value)))
            ):
                return True
    return False


def _is_inside(inner: Span | None, outer: Span | None) -> bool:
    if not (inner and outer and inner.source is outer.source):
        return False
    return outer[1:3] <= inner[1:3] and inner[3:] <= outer[3:]


@check("left-the-tape")
def refused_to_leave(patient: Patient) -> Iterator[Symptom]:
    what, _, advice = patient.failure.partition(": ")[2].partition("\n")
    if "cut its gradient" in what or "cut the gradient" in what:
        yield Symptom(len(patient.steps) - 1, what, advice)


@check("flat-op")
def only_through_a_step(patient: Patient) -> Iterator[Symptom]:
    is_all_cut = not any(map(patient.steps.share_count, patient.wanted))
    for name, versions, gradient in patient.trace.targets:
        if gradient is None or any(map(patient.steps.share_count, versions)):
            continue
        ways = [(at, call) for at, call in patient.downstream(versions) if call.to_result]
        if any(call.op.name in ("stop_gradient", "zeros_like", "ones_like") for _, call in ways):
            continue
        for number, call in ways:
            # Labels and masks go straight into a comparison or an argmax, and want no gradient.
            is_data = call.op.name not in _ROUNDERS and not any(map(patient.maker, call.inputs))
            if not any(call.carries) and call.on_tape and (is_all_cut or not is_data):
                stand_in = _STAND_INS.get(
                    call.op.name,
                    "the unrounded value" if call.op.name in _ROUNDERS else "a sigmoid",
                )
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
def before_the_tape(patient: Patient) -> Iterator[Symptom]:
    for number, call in patient.on_path():
        sources = [patient.wanted[x].name for x in call.inputs if x in patient.wanted]
        if sources and not call.on_tape and call.op.name != "stop_gradient":
            yield Symptom(
                number,
                f"{patient.name(call.outputs[0])} was computed from {sources[0]} while no tape was "
                f"open. The result uses it as a constant, so {sources[0]} gets no gradient "
                "from it.",
                "Move this line inside the `with gl.Tape()` block, or into the loss function.",
            )
            return
    yield from _never_used(patient)


def _never_used(patient: Patient) -> Iterator[Symptom]:
    trace = patient.trace
    unused = [t for t in trace.targets if t.gradient is None and not _BOOKKEEPING.search(t.name)]
    names = [*(target.name for target in unused), *trace.idle_variables]
    if not names:
        return
    uses = list(patient.downstream(unused[0].versions)) if unused else []
    step = patient.result_step(unused[0].name) if unused else patient.steps.backward_start
    span = next((call.span for call in reversed(patient.calls) if call.span), None)
    line = uses[-1][1].span.line if uses and uses[-1][1].span else _line_that_makes(names[0], span)
    reach = (
        f" It gets as far as {patient.name(uses[-1][1].outputs[0])}, and no further."
        if uses
        else ""
    )
    yield Symptom(
        step,
        f"The result does not depend on {' or '.join(names[:4])}, so there is no gradient to learn "
        f"from.{reach}",
        "Use it on the way to the loss. If it is not meant to learn, freeze it, or leave it "
        "out of wrt.",
        line,
    )


def _line_that_makes(name: str, span: Span | None) -> int | None:
    for word in re.findall(r"[^\W\d]\w*", name)[::-1] if span else ():
        for number, line in enumerate(span.source.lines if span else (), 1):
            if re.search(rf"\b{word}\b[\w, .]*=[^=]", line.partition("(")[0] + " "):
                return number
    return span.line if span else None


@check("wrong-custom-gradient")
def rule_against_a_nudge(patient: Patient) -> Iterator[Symptom]:
    seen = set()
    for number, call in patient.on_path("custom_grad"):
        custom, inputs = call.params.get("call"), [patient.data(x) for x in call.inputs]
        if not (custom and call.kept) or custom.definition.__code__ in seen:
            continue
        seen.add(custom.definition.__code__)
        attempts = [inputs]
        if sum(each.size for each in inputs) > _MOST_CELLS_CHECKED:  # Each cell takes two runs.
            attempts = [
                [each[:2] if each.ndim > 1 else each for each in inputs],
                [each[(slice(3),) * each.ndim] for each in inputs],
            ]
        small = (each for each in attempts if sum(x.size for x in each) <= _MOST_CELLS_CHECKED)
        if report := next(filter(None, (_disagreement(custom, each) for each in small)), ""):
            yield Symptom(
                patient.rule_step(number),
                f"The rule of {custom.name} disagrees with a nudge, under a random upstream "
                f"gradient. {report}",
                "Return upstream times the local slope, for each input, and test it with "
                "gl.check_grads.",
            )


def _disagreement(custom: Any, inputs: list[Array]) -> str:
    """At a kink a right rule would disagree, so it must be wrong just beside it too."""
    function, reports = custom.as_function(), []
    for shift in (0, 1e-3):
        try:
            with using(Context()):
                if not np.array_equal(function(*inputs).numpy(), function(*inputs).numpy()):
                    break  # It is random, as dropout is, so a nudge shows nothing.
            check_grads(function, *[x + shift if x.dtype.kind == "f" else x for x in inputs])
        except GradientCheckError as error:
            reports.append(str(error).partition(" If the rules")[0])
        except Exception:  # It is the user's code, on a part of the input that it expects.
            break
    return reports[0] if len(reports) == 2 else ""
