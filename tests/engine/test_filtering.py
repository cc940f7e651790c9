"""The filter, and the loop over what it keeps, on nodes that no op made."""

import numpy as np
import pytest

import gradlab as gl
from gradlab.engine.backward import Moves, backpropagate
from gradlab.engine.filtering import filter_tape
from gradlab.engine.node import record_op
from gradlab.engine.op import Op


def tensors(count):
    return [gl.scalar(1) for _ in range(count)]


def node(inputs, outputs, rule=lambda upstream: upstream + 1, name="step"):
    op = Op(name, lambda *xs: None, many_outputs=len(outputs) > 1)
    if rule:
        op.rules = dict.fromkeys(range(len(inputs)), rule)
    with gl.Tape() as tape:
        record_op([tape], op, tuple(inputs), tuple(inputs), tuple(outputs), (), {})
    return tape.nodes[0]


def backward(nodes, x, y, dy=1):
    filtered = filter_tape(nodes, [x], [y])
    return backpropagate(filtered, {y: np.float32(dy)}, {x}, Moves())[x]


def test_no_path_gives_an_empty_tape():
    x, between, other, y = tensors(4)
    assert filter_tape([node([x], [between]), node([other], [y])], [x], [y]).nodes == []


def test_one_op_is_kept():
    x, y = tensors(2)
    nodes = [node([x], [y])]
    assert filter_tape(nodes, [x], [y]).nodes == nodes


def test_an_op_with_two_asked_for_inputs_is_kept_whole():
    a, b, y = tensors(3)
    nodes = [node([a, b], [y])]
    assert filter_tape(nodes, [a, b], [y]) == (nodes, {a, b, y})


def test_a_chain_is_kept_whole():
    x, between, y = tensors(3)
    nodes = [node([x], [between]), node([between], [y])]
    assert filter_tape(nodes, [x], [y]).nodes == nodes


def test_a_chain_that_takes_a_further_x_is_kept_whole():
    a, b, between, y = tensors(4)
    nodes = [node([a], [between]), node([b, between], [y])]
    assert filter_tape(nodes, [a, b], [y]) == (nodes, {a, b, between, y})


@pytest.mark.parametrize("other_is_computed", [False, True])
def test_an_input_that_is_not_from_an_x_is_pruned_and_its_rule_never_runs(other_is_computed):
    x, origin, other, y = tensors(4)
    last = node([x, other], [y])
    last.op.rules[1] = lambda upstream: pytest.fail("an unneeded rule ran")
    nodes = [node([origin], [other]), last] if other_is_computed else [last]
    assert filter_tape(nodes, [x], [y]) == ([last], {x, y})
    assert backward(nodes, x, y) == 2


def test_an_op_that_leads_nowhere_is_dropped():
    x, orphan, y = tensors(3)
    nodes = [node([x], [orphan]), node([x], [y])]
    assert filter_tape(nodes, [x], [y]).nodes == nodes[1:]


@pytest.mark.parametrize("which", range(3))
def test_an_op_with_three_outputs_is_kept_whichever_is_y(which):
    x, *outputs = tensors(4)
    nodes = [node([x], outputs)]
    assert filter_tape(nodes, [x], [outputs[which]]).nodes == nodes


def test_a_kept_node_with_no_rule_raises_and_names_its_op():
    x, y = tensors(2)
    with pytest.raises(gl.GradlabError, match="mystery"):
        backward([node([x], [y], rule=None, name="mystery")], x, y)


def test_one_node_and_a_chain():
    x, between, y = tensors(3)
    assert backward([node([x], [y])], x, y) == 2
    assert backward([node([x], [between]), node([between], [y])], x, y) == 3


def test_a_diamond_adds_both_paths():
    x, left, right, y = tensors(4)
    assert backward([node([x], [left]), node([x], [right]), node([left, right], [y])], x, y) == 6


def test_unused_outputs_reach_the_rule_as_zeros():
    x, *outputs = tensors(4)
    seen = []

    def rule(upstream):
        seen.extend(map(float, upstream))
        return np.float32(0)

    backward([node([x], outputs, rule)], x, outputs[1], dy=5)
    assert seen == [0, 5, 0]
