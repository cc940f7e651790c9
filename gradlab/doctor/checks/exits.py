"""Values that leave the tape as plain numbers, and come back as constants."""

import ast
import functools
import itertools
import math
from collections.abc import Iterator

import numpy as np

from gradlab.dataflow import ancestors
from gradlab.doctor.findings import Symptom, check
from gradlab.doctor.flow import Flow, Program
from gradlab.doctor.query import Query, asked_once
from gradlab.trace.data import Call, Exit, Span, line_of, source_of
from gradlab.wording import number

_KEEP_IT = (
    "Keep it a Tensor, and use gradlab's or NumPy's functions on it, not math's. If that is "
    "meant, say so with gl.stop_gradient."
)
_KEEP_IT_IN_PYTORCH = "Keep it a tensor all the way to the loss. Join several with torch.stack."


@check("left-the-tape", explains=["disconnected"])
def came_back_as_a_constant(query: Query) -> Iterator[Symptom]:
    exits = _exits_with_a_gradient(query)
    if not exits:
        return
    spans = [*(call.span for call in query.calls), *(left.span for left in exits)]
    program = Program(dict.fromkeys(span.source for span in spans if span))
    is_all_cut = not any(call.kept for call in query.calls) and not query.is_torch
    keep_it = query.worded(_KEEP_IT, _KEEP_IT_IN_PYTORCH)
    for left in exits:
        flow = Flow(program, left.span)
        data = query.data(left.value)
        users = list(_possible_users(query, left))
        user = _first_to_take_back(query, users, left, program, flow)
        taken = f"{_name_of(query, left)} is taken off the tape by {left.how}"
        line = line_of(left.span)
        if user is not None or is_all_cut:
            value = f", {number(data.item())}," if data.size == 1 else ""
            message = (
                f"{taken}, and its value{value} is then used as a constant, so no gradient goes "
                "back that way."
            )
            yield Symptom(0 if user is None else user, message, keep_it, line)
            return
        if flow.is_lost and users and not query.is_torch:
            message = (
                f"{taken}, and gradlab cannot see where it goes from there. If a constant in a "
                "later op is made from it, no gradient goes back that way."
            )
            yield Symptom(users[0], message, keep_it, line)
            return


def _name_of(query: Query, left: Exit) -> str:
    read = query.maker(left.value, "index")
    if read and read.span == left.span:  # The function that converts it also loops over the tensor.
        return f"A cell of {query.name(read.inputs[0])}"
    return query.name(left.value)


def _exits_with_a_gradient(query: Query) -> list[Exit]:
    """The first at each place in the source, since a loop may have thousands."""
    if not query.trace.exits:
        return []
    from_wrt = set(query.wanted)
    for call in query.calls:
        # PyTorch lets nothing out to NumPy until it is detached.
        is_detached = query.is_torch and call.op.plays("cut")
        if not from_wrt.isdisjoint(
            call.inputs if is_detached else itertools.compress(call.inputs, call.carries)
        ):
            from_wrt.update(call.outputs)
    by_place: dict[object, Exit] = {}
    for left in query.trace.exits:
        if left.value in from_wrt and left.value not in query.trace.results and not left.is_flat:
            by_place.setdefault((left.span, left.how), left)
    return list(by_place.values())


def _possible_users(query: Query, left: Exit) -> Iterator[int]:
    """The later ops on the way to the result that have a constant."""
    producer = query.trace.values[left.value].producer
    # The shift that steadies an exp needs no gradient, nor does a logsumexp's adding it back.
    is_shift = query.maker(left.value, "max") and any(
        (power := query.maker(call.inputs[0], "sub")) and 1 in _constants(query, power)
        for _, call in query.on_path("exp")
    )
    for at, call in _with_a_constant(query):
        is_later = producer is None or at > producer
        if is_later and not (is_shift and call.op.plays("sub", "add")):
            yield at


@asked_once
def _with_a_constant(query: Query) -> list[tuple[int, Call]]:
    calls = _sums_of_terms(query) if query.is_torch else query.on_path()
    return [(at, call) for at, call in calls if _constants(query, call)]


def _sums_of_terms(query: Query) -> Iterator[tuple[int, Call]]:
    """Where whole terms are added into the result.

    In PyTorch it is usual to make a constant of a target or a baseline, but never of a term.
    """
    waiting = list(query.trace.results)
    while waiting:
        value = waiting.pop()
        call = query.maker(value, "add", "sub", "mul", "div", "neg", "copy")
        if not call or not call.kept or math.prod(query.shape(value)) > 1:
            continue
        learning = [x for x in call.inputs if x in query.trace.gradients]
        if call.op.plays("add", "sub"):
            yield query.forward_step(value), call
        if call.op.plays("add", "sub") or sum(map(bool, map(query.maker, call.inputs))) == 1:
            waiting += learning


@check("left-the-tape")
def term_with_no_gradient(query: Query) -> Iterator[Symptom]:
    for _, total in _sums_of_terms(query) if query.is_torch else ():
        for term in (x for x in total.inputs if x not in query.trace.gradients):
            behind = ancestors(query.calls, [term])
            calls = [(at, x) for at, x in query.on_path() if x.from_wrt and x.outputs[0] in behind]
            cuts = [(at, x) for at, x in calls if x.op.plays("flat") or not x.on_tape]
            # A shift that steadies an exp is taken away as well as added, and so is a stand-in.
            if (
                cuts
                and len(query.readers[cuts[0][1].outputs[0]]) == 1
                and behind.isdisjoint({*total.inputs} - {term})
            ):
                at, cut = cuts[0]
                how = f"{cut.op.name}()" if cut.on_tape else "no_grad"
                yield Symptom(
                    at,
                    f"{query.name(term)} is added to the loss on {query.place(total)}, but {how} "
                    "has cut it from the weights. It changes the number that is printed, and no "
                    "gradient.",
                    _KEEP_IT_IN_PYTORCH
                    if cut.op.plays("cut") or not cut.on_tape
                    else "Make the term from the scores themselves, as through a softmax.",
                )
                return


def _constants(query: Query, call: Call) -> list[int]:
    """The positions of the inputs that could pass a gradient on, but came from off the tape."""
    return [
        position
        for position, (x, carries) in enumerate(zip(call.inputs, call.carries, strict=True))
        if carries and not query.maker(x) and x not in query.wanted
    ]


def _first_to_take_back(
    query: Query, users: list[int], left: Exit, program: Program, flow: Flow
) -> int | None:
    """The first op whose constant is made from what left: by the source, or by its value."""
    gone = query.data(left.value)
    is_varied = len(np.unique(gone)) > 1  # One number may be the same by chance. Several are not.

    @functools.cache
    def reached(span: Span | None, count: int, constants: tuple[int, ...]) -> set[str]:
        operands = _operands(program.syntax_at(span), count, constants)
        return {ast.unparse(each) for each in operands if each in flow.reached}

    for at in users:
        call = query.calls[at]
        if call.span == left.span and source_of(call.span):
            return at  # The op itself read its setting from a Tensor.
        constants = tuple(_constants(query, call))
        tensors = (query.name(x) for x in call.inputs if query.maker(x) or x in query.wanted)
        if (written := reached(call.span, len(call.inputs), constants)) and written - {*tensors}:
            return at
        given = (query.data(call.inputs[position]) for position in constants)
        if is_varied and any(np.array_equal(each, gone) for each in given):
            return at
    return None


def _operands(syntax: ast.AST | None, count: int, constants: tuple[int, ...]) -> list[ast.expr]:
    """What may be the source of the constants, in that of an op with `count` inputs."""
    match syntax:
        case ast.BinOp(left=a, right=b) | ast.AugAssign(target=a, value=b) if count == 2:
            return [(a, b)[position] for position in constants]
        case ast.Call(func=function, args=args, keywords=keywords):
            return [function, *args, *(keyword.value for keyword in keywords)]
    return [syntax] if isinstance(syntax, ast.expr) else []


@check("left-the-tape")
def refused_to_leave(query: Query) -> Iterator[Symptom]:
    if failure := query.failure("cut-gradient"):
        _, _, without_its_type = failure.message.partition(": ")
        what, _, advice = without_its_type.partition("\n")
        yield Symptom(len(query.steps) - 1, what, advice)
