"""Drawing new values for a target's inputs, each of its own kind: numbers, labels or indices."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gradlab.arrays import Array
from gradlab.dataflow import descendants
from gradlab.doctor.query import Query
from gradlab.trace.data import Call

_LABEL_NAME = re.compile(
    r"[ytm](_?(true|train|batch|(one)?_?hot))?|.*(label|target|mask|hot).*", re.I
)
_GENTLE_SCALES = (1, 1, 1, 0.3, 3)
_WILD_SCALES = (1e-3, 0.03, 1, 10, 100, 1e4, 1e6)

Draw = Callable[["np.random.Generator"], Array]


class Input(NamedTuple):
    """`values` all have this name. With no `draw` it is free to be any numbers.

    `held_to` says in words what labels are drawn as, since a formula may rest on that.
    """

    name: str
    values: Sequence[int]
    given: Array
    draw: Draw | None = None
    held_to: str = ""
    is_label: bool = False


def inputs_to_vary(query: Query, named: dict[str, list[int]], wanted: Sequence[int]) -> list[Input]:
    """Those that are left out keep their values: counts, and masks of -inf."""
    trace = query.trace
    fixed = {*trace.of_unknown_origin, *(each.value for each in trace.exits if each.is_flat)}
    inputs = []
    for name, values in named.items():
        given = query.data(values[0])
        is_wanted = values[0] in wanted
        if query.maker(values[0]) or given.dtype.kind not in "fib" or not given.size:
            continue
        if is_wanted:
            inputs.append(Input(name, values, given))
        elif fixed.isdisjoint(values) and np.isfinite(given).all():
            inputs += _of_its_kind(Input(name, values, given), _uses(query, values), query)
    return inputs


def _uses(query: Query, values: Sequence[int]) -> list[tuple[Call, str]]:
    """The calls that read these values or a copy of them, each with its name for that input."""
    return [
        (call, call.op.input_name(position))
        for _, call in query.on_path()
        for position, x in enumerate(call.inputs)
        if query.before_moves(x) in values
    ]


def _of_its_kind(plain: Input, uses: list[tuple[Call, str]], query: Query) -> list[Input]:
    given = plain.given
    shape = given.shape
    selects = {slot for call, slot in uses if slot in call.op.selectors}
    is_whole = bool((given == np.round(given.astype(float))).all())

    def drawn(draw: Draw, held_to: str = "") -> list[Input]:
        return [plain._replace(draw=lambda rng: np.asarray(draw(rng)), held_to=held_to)]

    if given.dtype.kind == "b" or selects & {"condition", "mask", "is_open"}:
        return drawn(lambda rng: rng.random(shape) < 0.5)
    if selects == {"indices"} and np.array_equal(given, np.arange(given.size)):
        is_one_of_two = any(len(call.inputs) > 2 for call, _ in uses)
        if is_one_of_two and not _LABEL_NAME.fullmatch(plain.name):
            return []  # The rows of `p[rows, labels]`.
    if is_whole and (selects or _makes_an_index(query, plain.values)):
        # A draw that is out of range is thrown away.
        return drawn(lambda rng: rng.integers(0, max(given.max(), 0) + rng.integers(1, 3), shape))
    is_label = _is_label(plain.name, uses, query)
    if is_label and (held := _held_to(given)):
        return drawn(*held)
    if given.dtype.kind == "i":
        return drawn(lambda rng: rng.integers(min(given.min(), 1), abs(given).max() + 4, shape))
    if is_whole and any(slot == "exponent" for _, slot in uses):  # Only these take a base below 0.
        return drawn(lambda rng: rng.integers(1, 6, shape))
    return [plain._replace(is_label=is_label)]


def _makes_an_index(query: Query, values: Sequence[int]) -> bool:
    """As the i of `x[i + 1]` does."""
    calls = [call for _, call in query.on_path()]
    reached = descendants((call for call in calls if not call.op.plays("flat")), values)
    return any(x in reached for call in calls if call.op.plays("index") for x in call.inputs[1:])


def _is_label(name: str, uses: list[tuple[Call, str]], query: Query) -> bool:
    """By its name, or by its place: in a loss, taken from 1, or weighing a log."""
    return bool(_LABEL_NAME.fullmatch(name)) or any(
        slot == "labels"
        or (call.op.plays("sub") and query.is_number(call.inputs[0], 1))
        or (call.op.plays("mul") and any(query.maker(x, "log", "log_softmax") for x in call.inputs))
        for call, slot in uses
    )


def _held_to(given: Array) -> tuple[Draw, str] | None:
    shape = given.shape
    is_binary = np.isin(given, (0, 1)).all()
    for axis in reversed(range(given.ndim)):
        adds_up = shape[axis] > 1 and np.allclose(given.sum(axis), 1) and (given >= 0).all()
        if adds_up:
            held_to = "one-hot" if is_binary else "chances that add up to 1"
            return chances(shape, axis, bool(is_binary)), held_to
    if is_binary:
        return lambda rng: rng.integers(0, 2, shape), "0 or 1"
    if np.isin(given, (-1, 1)).all():
        return lambda rng: rng.choice((-1, 1), shape), "-1 or 1"
    return None


def chances(shape: tuple[int, ...], axis: int, is_one_hot: bool) -> Draw:
    def draw(rng: np.random.Generator) -> Array:
        weights = rng.random(shape)
        if is_one_hot:
            return weights == weights.max(axis, keepdims=True)
        return weights / weights.sum(axis, keepdims=True)

    return draw


def symmetric(shape: tuple[int, ...]) -> Draw:
    def draw(rng: np.random.Generator) -> Array:
        cells = rng.normal(size=shape)
        return np.asarray(cells + cells.swapaxes(-1, -2))

    return draw


def always(given: Array) -> Draw:
    return lambda _: given


def fractions(shape: tuple[int, ...]) -> Draw:
    return lambda rng: rng.random(shape)


def any_numbers(
    given: Array, landmarks: Sequence[float], rng: np.random.Generator, *, is_wild: bool
) -> Array:
    """Around 0, the given value or a number in the formulas, on one side of it or on both.

    One side is what a log, a root or a chance needs.
    """
    scale = rng.choice(_WILD_SCALES if is_wild else _GENTLE_SCALES)
    centres = [0, 0, np.nan_to_num(given, posinf=0, neginf=0)]
    if is_wild:
        centres.append(rng.choice([1, *landmarks]) * rng.choice((-1, 1)))
    noise = rng.normal(size=given.shape) if rng.random() < 0.6 else rng.random(given.shape)
    return np.asarray(centres[rng.integers(len(centres))] + scale * noise, float)
