"""Ops that were given the wrong thing, and took it without a word."""

import functools
import math
import re
from collections.abc import Iterator

import numpy as np

from gradlab.arrays import ARRAY, Shape
from gradlab.doctor.findings import Symptom, check
from gradlab.doctor.query import Query, asked_once
from gradlab.trace.data import Call, source_of
from gradlab.wording import number

_ALONG_THE_CLASSES = "Take the softmax along the classes: dim=1."
_TAKE_ONE_SCORE = ("binary_cross_entropy", "logit_cross_entropy")


@check("accidental-broadcast")
def column_against_row(query: Query) -> Iterator[Symptom]:
    """A column of predictions against a row of targets makes a table of every pair."""
    told = set()  # A loop makes the same mistake at each turn.
    for at, call in query.on_path("sub", "squared_difference", "mul", "loss"):
        shapes = tuple(map(query.shape, call.inputs[:2]))
        if not (count := _side_of_table(shapes)) or call.span in told:
            continue
        # A product is an outer product, unless it weights a logarithm, as in a cross-entropy.
        compares = not call.op.plays("mul") or any(query.maker(x, "log") for x in call.inputs)
        if not compares or call.op.plays("takes scores", "nll_loss"):
            continue
        if call.op.plays("loss") or (not _is_meant(query, call) and _is_only_totalled(query, call)):
            told.add(call.span)
            left, right = map(query.name, call.inputs[:2])
            yield Symptom(
                at,
                f"{left} is {shapes[0]} and {right} is {shapes[1]}, so both are broadcast to "
                f"({count}, {count}): each of one meets every one of the other, in {count**2:,} "
                f"pairs where {count:,} were meant. The result is {number(query.loss)}.",
                f"Give them one shape, as with {right}.reshape{shapes[0]}.",
            )


@functools.lru_cache(maxsize=256)
def _side_of_table(shapes: tuple[Shape, ...]) -> int:
    """The length of a column and a row that are equally long. For other shapes it is 0."""
    count = max(shapes[0], default=0)
    is_table = count > 1 and {*shapes} in ({(count, 1), (count,)}, {(count, 1), (1, count)})
    return count if is_table else 0


def _is_meant(query: Query, call: Call) -> bool:
    """Someone who wants a table turns one side on its end just there, or uses one tensor twice."""
    left, right = map(query.before_moves, call.inputs)
    is_turned = re.search(
        r"None|newaxis|expand_dims|unsqueeze|view|reshape|\.T\b", source_of(call.span)
    )
    keys = [made.params["key"] for x in call.inputs if (made := query.maker(x, "index"))]
    is_expanded = any(query.maker(x, "expand_dims") for x in call.inputs)
    return left == right or bool(is_turned) or is_expanded or any(None in key for key in keys)


def _is_only_totalled(query: Query, call: Call) -> bool:
    return call.outputs[0] not in _used_as_tables(query)


@asked_once
def _used_as_tables(query: Query) -> set[int]:
    """A table that is meant is read along an axis, or weighted by another table, at some point."""
    used: set[int] = set()
    for _, call in reversed([*query.on_path()]):
        if call.op.pattern != "cellwise":
            is_total = call.op.plays("sum", "mean", "norm")
            if not is_total or math.prod(query.shape(call.outputs[0])) > 1:
                used.update(call.inputs)
        elif used.isdisjoint(call.outputs):
            given = [query.shape(x) for x in call.inputs if not query.maker(x)]
            used.update(x for x in call.inputs if query.shape(x) in given)
        else:
            used.update(call.inputs)
    return used


@check("accidental-broadcast")
def row_totals_across_columns(query: Query) -> Iterator[Symptom]:
    """Without keepdims this raises, unless the matrix happens to be square."""
    for at, call in query.on_path("sub", "div"):
        whole, totals = call.inputs
        reduction = query.maker(totals)
        if not (reduction and reduction.op.pattern == "reduce" and reduction.inputs[0] == whole):
            continue
        matrix = query.data(whole)
        is_by_row = reduction.params.get("axis") == (1,) and query.data(totals).ndim == 1
        if is_by_row and matrix.ndim == 2 and not np.array_equal(matrix, matrix.T):
            yield Symptom(
                at,
                f"{query.name(totals)} has one number for each row of {query.name(whole)}, but "
                f"its shape {matrix.shape[:1]} lines it up with the columns. It fits only because "
                f"{matrix.shape} is square.",
                f"Pass {query.worded('keepdims', 'keepdim')}=True to {reduction.op.name}; or "
                f"{query.worded('axis', 'dim')}=0, if you meant each column.",
            )


@check("accidental-broadcast")
def refused_by_a_loss(query: Query) -> Iterator[Symptom]:
    failure = query.failure("loss-shapes")
    shapes = sorted(map(tuple, failure.facts["shapes"])) if failure else []
    if len(shapes) == 2 and len(shapes[0]) == 1 and shapes[1] == (*shapes[0], 1):
        yield Symptom(
            len(query.steps) - 1,
            f"The loss was given {shapes[1]} beside {shapes[0]}. Broadcast, they would "
            "make a table of every pair, so it refused them.",
            "Give the predictions and the targets one shape, with reshape.",
        )


@check("double-softmax")
def squashed_twice(query: Query) -> Iterator[Symptom]:
    for at, call in query.on_path("takes scores", *_TAKE_ONE_SCORE, "div"):
        scores = query.softmax_source(call.outputs[0]) if call.op.plays("div") else call.inputs[0]
        if scores is None or not all(query.shape(scores)):
            continue
        given = query.before_moves(scores)
        is_binary = call.op.plays(*_TAKE_ONE_SCORE)
        if query.is_sigmoid(given) if is_binary else query.softmax_source(given) is not None:
            squash = "sigmoid" if is_binary else "softmax"
            cells = query.data(scores)
            taker = "This softmax" if call.op.plays("div", "softmax") else call.op.name
            yield Symptom(
                at,
                f"{taker} wants raw scores, and {query.name(scores)} has been through a "
                f"{squash} already. Its cells run only from {number(cells.min())} to "
                f"{number(cells.max())}, so the loss ({number(query.loss)}) can never fall far, "
                "and its gradient is weak.",
                f"Drop the first {squash}, and pass the logits.",
                # In PyTorch it is at the end of a model, far from the loss.
                span=query.calls[query.forward_step(given)].span if query.is_torch else None,
            )


@check("accidental-broadcast")
def every_label_for_every_row(query: Query) -> Iterator[Symptom]:
    for at, call in query.on_path("index"):
        shape = query.shape(call.outputs[0])
        is_square = len(shape) == 2 and shape[0] == shape[1] > 2
        takes_columns = call.params["key"] == (slice(None), ARRAY)
        if is_square and takes_columns and _is_only_totalled(query, call):
            name = query.name(call.inputs[0])
            yield Symptom(
                at,
                f"This reads all {shape[0]} labels from every row of {name}, which gives {shape} "
                "where one number for each row was meant.",
                "Pair each row with its own label: "
                f"{name}[{query.worded('np', 'torch')}.arange({shape[0]}), labels].",
            )


@check("softmax-axis")
def rows_are_not_probabilities(query: Query) -> Iterator[Symptom]:
    """One cell is picked from each row by its label, so each row ought to add up to 1."""
    for _, pick in query.on_path("index"):
        if pick.params["key"] != (ARRAY, ARRAY):
            continue
        logarithm = query.maker(pick.inputs[0], "log")
        value = logarithm.inputs[0] if logarithm else pick.inputs[0]
        is_log = bool(query.maker(value, "log_softmax"))
        if not is_log and query.softmax_source(value) is None:
            continue
        totals = (np.exp(query.data(value)) if is_log else query.data(value)).sum(axis=-1)
        is_by_row = np.array_equal(query.data(pick.inputs[1]), np.arange(len(totals)))
        is_by_column = np.array_equal(query.data(pick.inputs[2]), np.arange(len(totals)))
        if is_by_row and not is_by_column and (abs(totals - 1) > 0.01).any():
            row = int(np.argmax(abs(totals - 1)))
            yield Symptom(
                query.forward_step(value),
                f"Each row of {query.name(value)} is one example, and its probabilities should "
                f"add up to 1. Those of row {row} come to {number(totals[row])}.",
                query.worded(
                    "Take the softmax along the classes: axis=1, with keepdims=True on its sum.",
                    _ALONG_THE_CLASSES,
                ),
            )


@check("softmax-axis", explains=["wrong-loss-input"])
def normalised_down_the_batch(query: Query) -> Iterator[Symptom]:
    for _, loss in query.on_path("nll_loss", "class_cross_entropy"):
        given = loss.inputs[0]
        source = logarithm.inputs[0] if (logarithm := query.maker(given, "log")) else given
        softmax = query.maker(source, "softmax", "log_softmax")
        if softmax and softmax.params["axis"] == (0,) and len(query.shape(given)) == 2:
            yield Symptom(
                query.forward_step(source),
                f"Each row of {query.name(source)} {query.shape(source)} is one example, and this "
                "makes each column add up to 1. So the examples compete, and the classes do not.",
                _ALONG_THE_CLASSES,
            )


@check("softmax-axis")
def only_one_class(query: Query) -> Iterator[Symptom]:
    for at, call in query.on_path("takes scores") if query.is_torch else ():
        shape = query.shape(call.inputs[0])
        axes = call.params.get("axis") or [min(1, len(shape) - 1)]
        is_single = shape and all(shape[axis] == 1 for axis in axes)
        if is_single and not any(np.any(each.gradient) for each in query.trace.targets):
            yield Symptom(
                at,
                f"{query.name(call.inputs[0])} {shape} has one score along the axis of this "
                "softmax, which is then always 1. So every gradient is 0.",
                "For yes or no, give that one score to nn.BCEWithLogitsLoss. Else give one score "
                "for each class.",
            )
            return


@check("wrong-loss-input", explains=["diverging"])
def given_no_logarithms(query: Query) -> Iterator[Symptom]:
    for at, loss in query.on_path("nll_loss"):
        if (largest := query.data(given := loss.inputs[0]).max(initial=0)) > 1e-3:
            is_softmax = query.maker(query.before_moves(given), "softmax")
            yield Symptom(
                query.forward_step(query.before_moves(given)) if is_softmax else at,
                f"nll_loss wants the logarithms of probabilities, which are never above 0, and "
                f"{query.name(given)} reaches {number(largest)}.",
                "Write log_softmax for softmax."
                if is_softmax
                else "Use cross_entropy, which takes raw scores.",
            )
