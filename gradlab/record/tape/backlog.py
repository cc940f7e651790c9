"""The ops that ran since the last pass, off its tape. Evaluating a model can run millions."""

from collections import deque
from collections.abc import Iterable, Sequence
from weakref import WeakValueDictionary

from gradlab.dataflow import ancestors
from gradlab.engine.node import Node, in_order
from gradlab.engine.tensor import Tensor

MOST_OPS, MOST_BYTES = 1000, 64 * 2**20


class Backlog:
    """Keeps the newest of them. Of the rest it knows only which living tensors they touched."""

    def __init__(self) -> None:
        self.count = self.bytes = 0
        self._kept: deque[tuple[Node, int]] = deque()
        self._read: WeakValueDictionary[int, Tensor] = WeakValueDictionary()
        self._made: WeakValueDictionary[int, Tensor] = WeakValueDictionary()

    def add(self, nodes: Iterable[Node], most_ops: int, most_bytes: int) -> None:
        for node in nodes:
            results = node.saved[0] if node.op.many_outputs else node.saved[:1]
            size = sum([array.nbytes for array in (*results, *node.saved_inputs())])
            self._kept.append((node, size))
            self.count += 1
            self.bytes += size
        while len(self._kept) > 1 and (len(self._kept) > most_ops or self.bytes > most_bytes):
            self._forget_oldest()

    def clear(self) -> None:
        while self._kept:
            self._forget_oldest()
        self.count = 0

    def _forget_oldest(self) -> None:
        node, size = self._kept.popleft()
        self.bytes -= size
        self._read.update({id(x): x for x in node.inputs})
        self._made.update({id(y): y for y in node.outputs})

    def joined_to(self, nodes: list[Node], ys: Sequence[Tensor] = ()) -> list[Node]:
        """With these ops, in order. The tail of a long run is left out, unless it leads to a y."""
        if not self._kept:
            return nodes
        own = [node for node, _ in self._kept]
        if ys and self.count > len(own):
            needed = ancestors(in_order(own, nodes), ys)
            own = [node for node in own if not needed.isdisjoint(node.outputs)]
        return in_order(own, nodes)

    def of_unknown_origin(self, nodes: Iterable[Node], xs: Iterable[Tensor]) -> set[Tensor]:
        """The inputs of these ops that forgotten ones may have worked out from an x."""
        if not self._read or not any(id(x) in self._read for x in xs):
            return set()
        return {x for node in nodes for x in node.inputs if id(x) in self._made}
