"""Which nodes lie on every path to a node, or on every path from it."""

from collections.abc import Sequence
from functools import cached_property

from ptxemu.program.flow import Node


class Dominance:
    """Of one function. A set of nodes is a number, with a bit for each node's `order`."""

    def __init__(self, nodes: list[Node]) -> None:
        self._nodes = nodes

    def always_follows(self, node: Node, earlier: Node) -> bool:
        return bool(self._after[earlier.order] >> node.order & 1)

    def last_before(self, node: Node) -> Node:
        """The last of the nodes that every path to this one passes."""
        return self._nodes[(self._before[node.order] ^ 1 << node.order).bit_length() - 1]

    @cached_property
    def _before(self) -> list[int]:
        predecessors: list[list[Node]] = [[] for _ in self._nodes]
        for node in self._nodes:
            for successor in node.successors:
                predecessors[successor.order].append(node)
        return _on_every_path(self._nodes, predecessors)

    @cached_property
    def _after(self) -> list[int]:
        return _on_every_path(self._nodes[::-1], [node.successors for node in self._nodes])


def _on_every_path(nodes: list[Node], neighbours: Sequence[list[Node]]) -> list[int]:
    sets, changed = [-1] * len(nodes), True
    while changed:
        changed = False
        for node in nodes:
            common = -1 if neighbours[node.order] else 0
            for neighbour in neighbours[node.order]:
                common &= sets[neighbour.order]
            common |= 1 << node.order
            changed |= common != sets[node.order]
            sets[node.order] = common
    return sets
