"""A function's control-flow graph, in the order that makes diverged lanes meet again.

The scheduler always runs the earliest node that has threads. So a node must come after all that
lead to it, and a loop's nodes must come before whatever follows the loop. The order of the text
will not do: compilers put cold branches after `ret`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from ptxemu.program.instruction import Branch, Instruction, Reader, Return, Step
from ptxemu.syntax.tree import Register


@dataclass(eq=False, repr=False)  # a repr would follow every path of the graph, and never end
class Node:
    """Straight-line `body`, then at most one instruction that needs the scheduler.

    Threads for which `condition` is false go to `next`, and the others to one of `targets`.
    A call, barrier or collective has a node to itself, since threads may have to wait there.
    """

    body: list[Instruction] = field(default_factory=list)
    end: Instruction | None = None
    condition: Reader | None = None
    condition_register: Register | None = None
    targets: list[Node] = field(default_factory=list)
    next: Node | None = None
    closes: Loop | None = None  # set on the empty node where a loop's lanes gather to go round
    order: int = 0
    live: list[Register] = field(default_factory=list)  # on entry
    steps: list[tuple[Step, tuple[int, ...]]] = field(default_factory=list)  # and slots to free

    @property
    def successors(self) -> list[Node]:
        return [*self.targets, self.next] if self.next else self.targets

    @property
    def instructions(self) -> list[Instruction]:
        return [*self.body, self.end] if self.end else self.body


@dataclass(eq=False, repr=False)
class Loop:
    depth: int  # 1 for an outermost loop
    nodes: list[Node]
    last: Instruction  # a branch that goes round, which gives the loop its line
    waits: bool = False  # whether it may go round until another thread does something


def build_graph(instructions: list[Instruction]) -> list[Node]:
    """The nodes that can be reached, in order. The first is the entry."""
    entry = Node(next=_connect(instructions))
    nodes = _arrange(_reachable(entry), depth=1)
    for order, node in enumerate(nodes):
        node.order = order
    return nodes


def _connect(instructions: list[Instruction]) -> Node:
    starts = {0}
    for index, instruction in enumerate(instructions):
        if not callable(action := instruction.action):
            starts.update(
                [*action.targets, index + 1] if isinstance(action, Branch) else [index, index + 1]
            )
    nodes = {start: Node() for start in starts}
    node = nodes[0]
    for index, instruction in enumerate(instructions):
        node, following = nodes.get(index, node), nodes.get(index + 1)
        node.next = following
        if callable(action := instruction.action):
            node.body.append(instruction)
            continue
        node.condition, node.condition_register = instruction.guard, instruction.guard_register
        if isinstance(action, Branch):
            node.end, node.targets = instruction, [nodes[target] for target in action.targets]
            node.next = following if instruction.guard else None
            continue
        if instruction.guard:  # branch around it
            node.targets = [Node()]
            node = node.targets[0]
        node.end, node.next = instruction, None if isinstance(action, Return) else following
    return nodes[0]


def _reachable(entry: Node) -> list[Node]:
    """Depth first, so that of a loop's nodes, one that is entered from outside comes first."""
    seen: dict[Node, None] = {}
    waiting = [entry]
    while waiting:
        if (node := waiting.pop()) not in seen:
            seen[node] = None
            waiting += node.successors
    return list(seen)


def _arrange(nodes: list[Node], depth: int) -> list[Node]:
    ordered = []
    rank = {node: index for index, node in enumerate(nodes)}
    for component in _components(nodes):
        component.sort(key=rank.__getitem__)
        head = component[0]
        if len(component) == 1 and head not in head.successors:
            ordered.append(head)
            continue
        latch = Node(next=head)
        back = [node for node in component if head in node.successors]
        back = [node for node in back if not _only_retries(node, head)] or back
        for node in back:
            node.targets = [latch if target is head else target for target in node.targets]
            node.next = latch if node.next is head else node.next
        inside = _arrange(component, depth + 1)
        candidates = [i for node in (*inside, *back) for i in node.instructions]
        latch.closes = Loop(depth, [*inside, latch], candidates[-1])
        ordered += latch.closes.nodes
    return ordered


def _only_retries(node: Node, head: Node) -> bool:
    """Whether going from `node` to `head` just tests an mbarrier again. That is a loop of its own,
    even where the compiler has given it the same head as the loop around it."""
    near = node is head or (node in head.successors and not node.body)
    return near and any(instruction.polls for instruction in head.body)


def _components(nodes: list[Node]) -> list[list[Node]]:
    """Strongly connected components in topological order, by Kosaraju's algorithm."""
    predecessors: dict[Node, list[Node]] = {node: [] for node in nodes}
    for node in nodes:
        for successor in node.successors:
            if successor in predecessors:
                predecessors[successor].append(node)
    left = set(nodes)
    components = []
    for root in reversed(list(_postorder(nodes))):
        if root in left:
            left.remove(root)
            component = [root]
            for node in component:
                for predecessor in predecessors[node]:
                    if predecessor in left:
                        left.remove(predecessor)
                        component.append(predecessor)
            components.append(component)
    return components


def _postorder(nodes: list[Node]) -> Iterator[Node]:
    unseen = set(nodes)
    for root in nodes:
        path = [(root, iter(root.successors))] if root in unseen else []
        unseen.discard(root)
        while path:
            child = next((node for node in path[-1][1] if node in unseen), None)
            if child is None:
                yield path.pop()[0]
            else:
                unseen.remove(child)
                path.append((child, iter(child.successors)))
