"""A kernel's machine code, and how often each of its instructions runs.

The emulator runs PTX, but the card runs SASS, in which the assembler has unrolled loops, merged
loads and spilled registers. Each SASS instruction names the PTX instruction that it came from, so
the sample's counts can be carried over.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from ptxemu.datatypes import Array
from ptxemu.model.sampling import Sample, first_instruction
from ptxemu.model.script import only_polls
from ptxemu.program.flow import Node, build_graph
from ptxemu.program.instruction import Branch, Instruction, Return
from ptxemu.program.linker import Program

# The assembler never moves these out of their branch, unless under a predicate.
ANCHORS = {"LDG", "STG", "LDS", "STS", "LD", "ST", "LDSM", "LDGSTS", "SHFL", "BAR", "HMMA"}
ANCHORS |= {"ATOM", "ATOMG", "ATOMS", "RED", "REDG", "HGMMA", "IGMMA", "QGMMA"}
# One of these for each of those, so their number tells how far a loop was unrolled.
PLAIN_SASS = {"FFMA", "FADD", "FMUL", "DFMA", "DADD", "DMUL", "HFMA2", "LDG", "STG", "SHFL", "BAR"}
PLAIN_SASS |= {"HGMMA", "IGMMA", "QGMMA", "UTMALDG"}
PLAIN_PTX = {"wgmma", "cp", "fma", "add", "sub", "mul", "ld", "st", "shfl", "bar", "barrier"}
TOP = -1  # in place of a loop, for code that is in none


@dataclass(frozen=True)
class Op:
    """One SASS instruction."""

    opcode: str
    operands: str = ""
    source: int | None = None  # the number of its PTX instruction
    guarded: bool = False
    target: int | None = None  # of a branch
    stall: int = 1  # cycles before the warp's next instruction, as the assembler wrote them down
    sets: int | None = None  # the scoreboard that is busy until its result arrives
    awaits: tuple[int, ...] = ()  # the scoreboards that must be free first
    rare: bool = False  # a call to the slow path of a division or a root

    @property
    def name(self) -> str:
        return self.opcode.partition(".")[0]


@dataclass
class Code:
    """A kernel as assembled for a card, with what the model needs of its PTX."""

    ops: list[Op]
    local_bytes: int
    opcodes: list[str]  # of the PTX instructions
    loop_of: list[int]  # the innermost loop of each, as a place in `loops`
    loops: list[tuple[int, int]]  # each loop's first instruction, and the loop around it

    @classmethod
    def of(cls, program: Program, ops: list[Op], local_bytes: int) -> "Code":
        loop_of, loops = [TOP] * len(program.instructions), []
        for routine in program.routines.values():
            for loop in (node.closes for node in reversed(routine.nodes) if node.closes):
                if only_polls(loop):
                    continue
                first = first_instruction(loop)  # outer loops come first
                loops.append((first, loop_of[first]))
                for instruction in (i for node in loop.nodes for i in node.instructions):
                    loop_of[instruction.number] = len(loops) - 1
        return cls(ops, local_bytes, [i.opcode for i in program.instructions], loop_of, loops)

    def is_of_cluster(self, op: Op) -> bool:
        """Whether it is part of a barrier or a fence for a cluster."""
        return "cluster" in self.opcodes[op.source or 0]


@dataclass(eq=False)
class Stretch:
    """Straight-line code, or a loop of further stretches."""

    ops: list[int] = field(default_factory=list)
    body: list["Stretch"] = field(default_factory=list)
    runs: Array = field(default_factory=lambda: np.zeros(0))  # [block, warp]; a loop's turns

    def leaves(self) -> Iterator["Stretch"]:
        if not self.body:
            yield self
        for part in self.body:
            yield from part.leaves()


def count_runs(code: Code, sample: Sample) -> Stretch:
    """The whole kernel, with the number of times that each warp runs each stretch."""
    kernel = Stretch(body=_nest(_graph(code.ops)), runs=np.ones(sample.runs.shape[1:]))
    _Counting(code, sample).fill(kernel, TOP, 1)
    return kernel


def _graph(ops: Sequence[Op]) -> list[Node]:
    instructions = []
    for number, op in enumerate([*ops, Op("EXIT")]):
        instruction = Instruction(op.opcode, None, None, number)
        instruction.action = lambda _: None
        if op.target is not None or op.name == "EXIT":
            instruction.action = Return(True) if op.target is None else Branch([op.target])
            instruction.guard = (lambda _: np.ones(1)) if op.guarded else None
        instructions.append(instruction)
    nodes = build_graph(instructions)
    for node in nodes:
        if node.end and node.end.number == len(ops):
            node.end = None
    return nodes


def _nest(nodes: list[Node]) -> list[Stretch]:
    """A loop's nodes lie together, and the last of them closes it."""
    stretches, end = [], len(nodes)
    while end:
        if loop := nodes[end - 1].closes:
            stretches.append(Stretch(body=_nest(loop.nodes[:-1])))
            end -= len(loop.nodes)
        else:
            end -= 1
            if numbers := [i.number for i in nodes[end].instructions]:
                stretches.append(Stretch(numbers))
    return stretches[::-1]


class _Counting:
    def __init__(self, code: Code, sample: Sample) -> None:
        self.code, self.sample = code, sample
        self.plain: dict[int, set[int]] = defaultdict(set)  # in each PTX loop
        for op in code.ops:
            if op.source is not None and self._is_plain(op):
                self.plain[code.loop_of[op.source]].add(op.source)

    def fill(self, stretch: Stretch, loop: int, unrolled: float) -> None:
        """`stretch` stands for `unrolled` turns of the PTX loop `loop`."""
        versions: dict[int, list[tuple[float, Stretch]]] = defaultdict(list)
        for part in stretch.body:
            inner = self._loop_within(part, loop)
            if inner is not None and (part.body or self._is_whole_turn(part, inner)):
                versions[inner].append((self._copies(part, inner), part))
            elif part.body:  # the assembler's own loop, such as an atomic's retries
                part.runs = stretch.runs
                self.fill(part, loop, unrolled)
            else:
                part.runs = stretch.runs * self._share(part, loop)
        for inner, parts in versions.items():
            self._deal(inner, parts, stretch.runs * unrolled / np.maximum(self._turns(loop), 1e-9))
            for copies, part in parts:
                if part.body:
                    self.fill(part, inner, copies)

    def _deal(self, loop: int, versions: list[tuple[float, Stretch]], share: Array) -> None:
        """Give a loop's turns to its unrolled versions, the longest first."""
        turns = self._turns(loop)
        entries = np.maximum(turns - self.sample.turns.get(self.code.loops[loop][0], 0), turns > 0)
        left = turns / np.maximum(entries, 1e-9)
        versions = sorted(versions, key=lambda version: -version[0])
        for copies, part in versions:
            taken = left / copies if part is versions[-1][1] else np.floor(left / copies + 1e-3)
            taken = taken if part.body else np.minimum(taken, 1)
            part.runs, left = taken * entries * share, np.maximum(left - taken * copies, 0)
        for copies, part in reversed(versions):
            if part.body:
                part.runs, left = part.runs + left / copies * entries * share, left * 0

    def _turns(self, loop: int) -> Array:
        return self.sample.runs[0 if loop == TOP else self.code.loops[loop][0]]

    def _sourced(self, stretch: Stretch) -> list[tuple[Op, int]]:
        ops = (self.code.ops[n] for leaf in stretch.leaves() for n in leaf.ops)
        return [(op, op.source) for op in ops if op.source is not None]

    def _is_plain(self, op: Op) -> bool:
        name = self.code.opcodes[op.source or 0].partition(".")[0]
        return op.name in PLAIN_SASS and name in PLAIN_PTX

    def _loop_within(self, stretch: Stretch, outer: int) -> int | None:
        """The PTX loop, directly inside `outer`, that most of a stretch came from."""
        votes: Counter[int] = Counter()
        for _, source in self._sourced(stretch):
            loop = self.code.loop_of[source]
            while loop != TOP and self.code.loops[loop][1] != outer:
                loop = self.code.loops[loop][1]
            votes[loop] += 1
        winner = max(votes, key=votes.__getitem__, default=TOP)
        return None if winner == TOP else winner

    def _is_whole_turn(self, stretch: Stretch, loop: int) -> bool:
        """Whether straight code is what unrolling left over, and not work hoisted from the loop."""
        found = {source for op, source in self._sourced(stretch) if self._is_plain(op)}
        return bool(found) and found == self.plain[loop]

    def _copies(self, stretch: Stretch, loop: int) -> float:
        ops = [(op, n) for op, n in self._sourced(stretch) if self.code.loop_of[n] == loop]
        plain = Counter((n, op.name) for op, n in ops if self._is_plain(op))
        if plain:
            return float(np.quantile(list(plain.values()), 0.5, method="higher"))
        alike = Counter((n, op.opcode) for op, n in ops if "mma" not in self.code.opcodes[n])
        return float(np.quantile(list(alike.values()) or [1], 0.6, method="lower"))

    def _share(self, part: Stretch, loop: int) -> Array:
        """In what share of its parent's runs a straight stretch runs."""
        if any(self.code.ops[number].rare for number in part.ops):
            return np.zeros(1)
        ops = self._sourced(part)
        ops = [(op, n) for op, n in ops if not op.guarded or op.target is not None] or ops
        if not ops:
            return np.ones(1)
        if anchors := {n for op, n in ops if op.name in ANCHORS}:
            runs = self.sample.runs[sorted(anchors)].max(axis=0)
        else:
            runs = np.quantile(self.sample.runs[[n for _, n in ops]], 0.5, axis=0, method="lower")
        return np.minimum(runs / np.maximum(self._turns(loop), 1e-9), 1)
