"""A decoded instruction, and the kinds of thing that it can do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from ptxemu.datatypes import Array
from ptxemu.syntax.tree import Function, Register, Variable

if TYPE_CHECKING:
    from ptxemu.machine.group import Group
    from ptxemu.undefined.marks import Mark

Reader = Callable[["Group"], Array]
Writer = Callable[["Group", Array], None]
Step = Callable[["Group"], None]


@dataclass
class Branch:
    """Go to the statement `targets[index]`, or without an index to the only target."""

    targets: list[int]
    index: Reader | None = None


@dataclass
class Call:
    callee: Function | Reader  # a reader gives a function pointer
    arguments: list[Variable]
    results: list[Variable]


@dataclass
class Return:
    whole_thread: bool  # `exit`, not `ret`


@dataclass
class Barrier:
    number: Reader
    threads: Reader | None  # None: all of the block that has not exited
    aligned: bool  # all lanes of a warp must reach this very instruction
    waits: bool = True
    vote: Reader | None = None
    tally: Callable[[Array, Array], Array] | None = None  # of the ayes and the voters in a block
    result: Writer | None = None


@dataclass
class ClusterWait:
    """The second half of a cluster's barrier. The first is a Step."""


@dataclass
class Collective:
    """Lanes of a warp run this together, as `apply(group, members, *inputs) -> outputs`.

    If an input is undefined, `follow(group, members, inputs, marks)` then gives the outputs' marks.
    One that can make undefined values of its own leaves their marks in `Tracker.made`.
    """

    members: Reader | None  # None: all 32 lanes, at this very instruction
    inputs: Sequence[Reader]
    outputs: Sequence[Writer]
    apply: Callable[..., Sequence[Array]]
    orders_memory: bool = False
    follow: Callable[..., Sequence[Mark | None]] | None = None
    addressing: Array | None = None  # the lanes whose addresses are used, if not all


Action = Step | Branch | Call | Return | Barrier | ClusterWait | Collective


@dataclass(eq=False)
class Instruction:
    opcode: str
    file: str | None
    line: int | None
    number: int  # its place in `Program.instructions`
    action: Action = field(init=False)
    guard: Reader | None = None
    guard_register: Register | None = None
    reads: set[Register] = field(default_factory=set)
    writes: set[Register] = field(default_factory=set)
    # The operands in order, with None for one that is no register.
    sources: list[Register | None] = field(default_factory=list)
    targets: list[Register | None] = field(default_factory=list)
    addresses: list[Register | None] = field(default_factory=list)
    literals: list[Array] = field(default_factory=list)  # the sources that are constants
    address: tuple[Register | Variable | None, int] | None = None  # its last `[base + offset]`
    compared: tuple[Reader, Reader] | None = None  # the two sides of a `setp`
    strong: bool = False  # volatile or atomic: it can see what another thread does meanwhile
    polls: bool = False  # a strong read that a thread waits on

    @cached_property
    def slots(self) -> frozenset[int]:
        return frozenset(register.slot for register in self.reads | self.writes)

    @cached_property
    def name(self) -> str:
        return self.opcode.partition(".")[0]
