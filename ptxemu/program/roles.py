"""What a kernel's memory instructions are for, as far as its text tells.

A race checker must tell a flag from data: threads are meant to read a flag while it changes.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache

from ptxemu.program.flow import Loop, Node
from ptxemu.program.instruction import Call, Instruction
from ptxemu.program.linker import Program
from ptxemu.syntax.entries import declared_shape
from ptxemu.syntax.tree import Register, Variable

Writers = dict[Register, list[Instruction]]

_STEPS = ("add", "sub", "mul", "mad", "shl", "shr", "ld")


class Roles:
    def __init__(self, program: Program) -> None:
        self._program = program
        everything = program.instructions
        self._writers = _writers(everything)
        self._strong = [instruction for instruction in everything if instruction.strong]
        self.fences = any(i.name in ("membar", "fence") for i in everything)
        self.from_python = any(file.endswith(".py") for file in program.module.files.values())
        # Triton gives copies of a small tensor to several threads, and fixes the size of a block.
        self.triton = self.from_python and bool(declared_shape(program.kernel, "reqntid"))

    @cached_property
    def waits(self) -> set[Instruction]:
        """The reads that a thread waits on. A loop that walks along an array waits for nothing."""
        polls = {i for i in self._strong if i.polls}
        volatile = {i for i in polls if ".volatile" in i.opcode}
        routines = self._program.routines.values() if volatile else ()
        loops = [node.closes for routine in routines for node in routine.nodes if node.closes]
        waits = (polls - volatile).union(*(_stationary(volatile, loop) for loop in loops))
        waits |= {look for wait in waits & volatile for look in self._first_looks(wait)}
        if self.fences and self._strong:  # `if (*ready)`, with no loop
            guards = (i.guard_register for i in self._program.instructions if i.guard_register)
            tested = (i for i in _sources(guards, self._writers) if i.strong and i.name == "ld")
            waits |= {i for i in tested if ".shared" not in i.opcode}
        return waits - self._unread

    @cached_property
    def listens(self) -> set[Instruction]:
        """The reads from which a thread can learn how far another has come."""
        return self.waits | {i for i in self._strong if i.name == "atom"} - self._unread

    @cached_property
    def takes_turns(self) -> bool:
        """Whether threads seem to order themselves by signals. A ticket that only picks a slot
        is no sign of that."""
        tested = (r for i in self._program.instructions if i.name == "setp" for r in i.reads)
        return bool(self.fences or self.waits or self.listens & _sources(tested, self._writers))

    @cached_property
    def guesses(self) -> set[Instruction]:
        """The loads that give a compare-and-swap its first guess. A stale one does no harm."""
        expected = (i.sources[0] for i in self._strong if ".cas." in i.opcode)
        return {i for i in _sources(filter(None, expected), self._writers) if i.name == "ld"}

    @cached_property
    def looks(self) -> set[Instruction]:
        """The loads that are only tested, and decide whether an atomic on the same array is worth
        trying, as in `if (v > *top) atomicMax(top, v)`."""
        found = {
            load
            for atomic in self._strong
            if atomic.name in ("atom", "red")
            for load in _sources(self._conditions(atomic), self._writers)
            if load.name == "ld" and self._arrays(load) & self._arrays(atomic)
        }
        everything = self._program.instructions if found else []
        used = (r for i in everything if i.address or isinstance(i.action, Call) for r in i.reads)
        return found - _sources(used, _writers(i for i in everything if i.name != "setp"))

    @cached_property
    def written(self) -> set[Variable] | None:
        """The parameters through which the kernel may write. None if that could be any."""
        bases = [
            i.address[0]
            for i in self._program.instructions
            if i.address
            and (i.name in ("st", "atom", "red") or i.opcode.startswith("wmma.store"))
            and not any(space in i.opcode for space in (".shared", ".local", ".param"))
        ]
        parameters, written = set(self._program.entry.parameters), set()
        for source in _sources((b for b in bases if isinstance(b, Register)), self._writers):
            base = source.address and source.address[0]
            if isinstance(base, Variable) and base in parameters:
                written.add(base)
            elif source.address and source.opcode.endswith("64"):  # a pointer that was in memory
                return None
        return written

    def kind(self, instruction: Instruction, kind: str) -> str:
        """An access's kind, where a "peek" is a load that expects atomics to change its place."""
        if kind == "load":
            atomic = instruction.strong and ".volatile" not in instruction.opcode
            peeks = atomic or instruction in self.waits or instruction in self.guesses
            return "peek" if peeks or (instruction.strong and instruction in self.looks) else kind
        if kind == "store" and instruction.strong:
            signals = self.waits or (self.fences and self.listens)
            return "atomic" if signals or ".volatile" not in instruction.opcode else kind
        return kind

    def updates(self, store: Instruction) -> set[Instruction]:
        """The loads of the same place from which a store's value comes, as in `*total += x`."""
        return self._reloads(store, store.sources)

    def compares(self, store: Instruction) -> set[Instruction]:
        """The loads of the same place that decide whether a store changes it, as in
        `if (v > *top) *top = v` and `*top = max(*top, v)`."""
        tests: list[Register | None] = [*self._conditions(store)]
        for step in _sources(filter(None, store.sources), self._writers):
            if step.name in ("max", "min", "selp"):
                tests += step.sources[-1:] if step.name == "selp" else step.sources
        return self._reloads(store, tests)

    def _first_looks(self, wait: Instruction) -> set[Instruction]:
        """The reads of a flag that decide whether the loop that waits on it is entered, as in
        `n = *flag; while (!n) { sleep(); n = *flag; }`."""

        def elsewhere(load: Instruction) -> bool:
            """`_place` takes all variables for one."""
            bases = {i.address and i.address[0] for i in (load, wait)}
            return sum(isinstance(base, Variable) for base in bases) > 1

        loads = self._reloads(wait, self._conditions(wait))
        return {load for load in loads if load.strong and not elsewhere(load)}

    def _reloads(self, store: Instruction, values: Iterable[Register | None]) -> set[Instruction]:
        loads = (i for i in _sources(filter(None, values), self._writers) if i.name == "ld")
        return {load for load in loads if self._place(load) == self._place(store)}

    def _conditions(self, instruction: Instruction) -> set[Register]:
        """The predicates that decide whether an instruction runs, within one turn of a loop."""
        found = {instruction.guard_register}
        for routine in self._program.routines.values():
            runs: dict[Node, set[bool]] = {}  # whether it does, on each way onward from a node
            for node in reversed(routine.nodes):
                ways = [runs.get(after, {False}) for after in node.successors] or [{False}]
                if instruction in node.instructions:
                    ways = [{True}]
                runs[node] = set().union(*ways)
                if any(way != runs[node] for way in ways):
                    found.add(node.condition_register)
        return set(filter(None, found))

    @cached_property
    def _unread(self) -> set[Instruction]:
        """The atomics whose result nothing uses."""
        atomics = [i for i in self._strong if i.name == "atom"]
        read = {r for i in (self._program.instructions if atomics else ()) for r in i.reads}
        return {i for i in atomics if read.isdisjoint(i.writes)}

    def _arrays(self, access: Instruction) -> set[object]:
        """The pointers from which an address comes. All variables of a space count as one."""
        base = access.address and access.address[0]
        steps = _sources([base] if isinstance(base, Register) else [], self._writers)
        pointers: set[object] = {i.address for i in steps if i.address and i.opcode.endswith("64")}
        return pointers or {space for space in (".global", ".shared") if space in access.opcode}

    def _place(self, instruction: Instruction) -> object:
        """An address, seen through copies and changes of space."""
        base, offset = instruction.address or (None, 0)
        while isinstance(base, Register) and len(made := self._writers.get(base, [])) == 1:
            if made[0].name not in ("mov", "cvta") or len(made[0].reads) > 1:
                break
            base = next(iter(made[0].reads), None)  # None: a variable's address
        return None if isinstance(base, Variable) else base, offset


@lru_cache(maxsize=64)
def roles_of(program: Program) -> Roles:
    return Roles(program)


def _writers(instructions: Iterable[Instruction]) -> Writers:
    writers = defaultdict(list)
    for instruction in instructions:
        for register in instruction.writes:
            writers[register].append(instruction)
    return writers


def _sources(registers: Iterable[Register], writers: Writers) -> set[Instruction]:
    """The instructions whose results can reach these registers, back as far as the loads."""
    sources, wanted = set(), list(registers)
    while wanted:
        for instruction in writers.get(wanted.pop(), ()):
            if instruction not in sources:
                sources.add(instruction)
                wanted += () if instruction.address else instruction.reads
    return sources


def _stationary(loads: set[Instruction], loop: Loop) -> set[Instruction]:
    """Those of the loads that are in the loop, and may read one address in two turns running."""
    inside = [instruction for node in loop.nodes for instruction in node.instructions]
    writers = _writers(inside)
    nodes = {instruction: node for node in loop.nodes for instruction in node.instructions}

    def counts(step: Instruction) -> bool:
        """Whether this is such as `i += stride`, `i /= 2` or `i = next[i]`, in every turn."""
        link = step
        for _ in inside if step.name in _STEPS else ():
            varying = [writers[register] for register in link.reads if register in writers]
            if link.guard or [len(w) for w in varying] != [1] or _avoidable(nodes[link], loop):
                return False
            if (link := varying[0][0]) is step or link.name not in (*_STEPS, "mov", "cvt"):
                return link is step
        return False

    def moves(load: Instruction) -> bool:
        base = load.address and load.address[0]
        return isinstance(base, Register) and any(map(counts, _sources([base], writers)))

    return {load for load in loads.intersection(inside) if not moves(load)}


def _avoidable(node: Node, loop: Loop) -> bool:
    """Whether a turn of the loop can miss this node."""
    left, waiting = set(loop.nodes) - {node}, [loop.nodes[0]]
    while waiting:
        if (here := waiting.pop()) in left:
            left.remove(here)
            waiting += here.successors
    return loop.nodes[-1] not in left
