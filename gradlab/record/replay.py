"""A trace's ops on a live tape again, so that the engine can go back along them once more."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gradlab.arrays import Array
from gradlab.dataflow import replay
from gradlab.engine.backward import Moves, backpropagate
from gradlab.engine.context import Context, using
from gradlab.engine.extras.replay import run_again
from gradlab.engine.filtering import filter_tape
from gradlab.engine.tape import Tape
from gradlab.engine.tensor import Tensor, TensorLike, wrap
from gradlab.engine.tensor.devices import CPU, device
from gradlab.errors import InvalidValueError
from gradlab.record.seeding import upstream_for
from gradlab.record.tape.descriptions import engine_op, in_engine_dtype
from gradlab.record.tape.second_backward import logged_backward
from gradlab.record.tape.to_trace import shares_of
from gradlab.trace.builder import build_trace
from gradlab.trace.data import Call, TraceData
from gradlab.trace.remote import Remotes


class Replay:
    """`tensors` and `nodes` have the trace's own numbers. `changed` replaces some inputs."""

    def __init__(self, trace: TraceData, changed: Mapping[int, Array] = {}) -> None:
        self.trace = trace
        self.tape = Tape()
        inputs = {
            number: wrap(in_engine_dtype(changed.get(number, np.asarray(value.data))))
            for number, value in enumerate(trace.values)
            if value.producer is None
        }
        with using(Context()), device(CPU), np.errstate(all="ignore"), self.tape:
            self.tensors = replay(trace.calls, inputs, inputs.__getitem__, self._run)
        self.nodes = list(self.tape.nodes)
        pairs = zip(self.nodes, trace.calls, strict=True)
        self.tape.nodes[:] = [node for node, call in pairs if call.on_tape]
        self.numbers = {x: number for number, x in self.tensors.items()}
        seeded = {self.tensors[seed.value]: seed.fitted for seed in trace.seeds}
        self.seeds = {y: np.asarray(seed).astype(y.dtype) for y, seed in seeded.items()}
        self.xs = [self.tensors[at] for target in trace.targets for at in target.versions]

    def _run(self, call: Call, inputs: list[Tensor]) -> tuple[Tensor, ...]:
        where = f"Line {call.span.line}" if call.span else "An op"
        if call.op.plays("custom") and "call" not in call.params:
            raise InvalidValueError(
                f"{where} has a custom rule that cannot be run again from here."
            )
        op = engine_op(call.op)
        if op is None:
            raise InvalidValueError(
                f"{call.op.name} is not known to match an op that gradlab can run."
            )
        params = {"device": CPU} if call.op.plays("to") else call.params
        outputs = run_again(op, tuple(inputs), params)
        if [y.shape for y in outputs] != [self.trace.values[y].data.shape for y in call.outputs]:
            raise InvalidValueError(
                f"{where} would give another shape. Edit the script, and run it again."
            )
        return outputs

    @np.errstate(all="ignore")
    def gradients(self, moves: Moves) -> dict[int, Array]:
        """The gradient of every value that gets one, under these moves."""
        filtered = filter_tape(self.tape.nodes, self.xs, self.seeds)
        arrived = backpropagate(filtered, self.seeds, self.numbers, moves)
        return {self.numbers[x]: np.asarray(gradient) for x, gradient in arrived.items()}


def replayed(
    trace: TraceData, changed: Mapping[int, Array], dy: TensorLike | None = None
) -> TraceData:
    """The same ops, forward and back, with other values for some inputs or another seed."""
    again = Replay(trace, changed)
    seeds = [seed if dy is None else upstream_for(y, dy) for y, seed in again.seeds.items()]
    log = logged_backward(again.tape, list(again.seeds), again.xs, seeds)
    shares, _ = shares_of(log, again.nodes, again.numbers, Remotes())
    values = [value._replace(data=again.tensors[at]._data) for at, value in enumerate(trace.values)]
    # The optimizer is not part of the tape, so its updates cannot follow.
    changes: dict[str, Any] = {"values": values, "shares": shares, "gradients": None, "updates": ()}
    return build_trace(**(vars(trace) | changes), is_trusted=True)
