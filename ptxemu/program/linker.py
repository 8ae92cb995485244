"""Decodes a kernel and all that it can call. The module's other functions are never read."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import PurePath
from typing import TYPE_CHECKING

import ptxemu.instructions  # noqa: F401  (fills the opcode table)
from ptxemu.datatypes import PRED, blend
from ptxemu.errors import KernelError
from ptxemu.program.contraction import contract
from ptxemu.program.decoder import Decoder
from ptxemu.program.dominance import Dominance
from ptxemu.program.flow import Node, build_graph
from ptxemu.program.instruction import Call, Instruction, Reader, Step
from ptxemu.program.liveness import analyse_liveness
from ptxemu.program.loops import analyse_loops
from ptxemu.program.table import decode
from ptxemu.syntax.parser import parse_body, parse_module
from ptxemu.syntax.tree import Function, Module, Statement, Unsupported, Variable
from ptxemu.variables import declared

if TYPE_CHECKING:
    from ptxemu.machine.group import Group


@dataclass(eq=False, repr=False)
class Routine:
    """A decoded function."""

    number: int
    parameters: list[Variable]
    results: list[Variable]
    nodes: list[Node]
    arrays: list[Variable]  # its own, in local memory

    @cached_property
    def dominance(self) -> Dominance:
        return Dominance(self.nodes)


@dataclass(eq=False, repr=False)
class Program:
    module: Module
    kernel: Function
    routines: dict[Function, Routine] = field(default_factory=dict)
    instructions: list[Instruction] = field(default_factory=list)
    symbols: dict[Variable | Function, None] = field(default_factory=dict)  # those in use

    @property
    def entry(self) -> Routine:
        return self.routines[self.kernel]

    @cached_property
    def maps_addresses(self) -> bool:
        """Whether an address may be in another block's shared memory."""
        return any(instruction.name == "mapa" for instruction in self.instructions)

    @cached_property
    def is_hopper(self) -> bool:
        """Whether anything but a block's own threads may touch its shared memory."""
        words = {
            word for instruction in self.instructions for word in instruction.opcode.split(".")
        }
        signals = "mbarrier::complete_tx::bytes" in words
        return (
            signals
            or bool(words & {"wgmma", "bulk", "mapa"})
            or "cluster" in self.kernel.directives
        )

    def variables(self, *spaces: str) -> list[Variable]:
        return [s for s in self.symbols if isinstance(s, Variable) and s.space in spaces]


WAY_ON = "This kernel needs a GPU: launch it on CUDA tensors, outside trace()."

_parse = lru_cache(maxsize=32)(parse_module)


@lru_cache(maxsize=64)
def link(ptx: str, entry: str, files: tuple[str, ...]) -> Program:
    """`files` are the source files that instructions take their lines from."""
    try:
        module = _parse(ptx)
        kernel = module.scope.names.get(entry)
        if not (isinstance(kernel, Function) and kernel.is_kernel):
            named = module.scope.names.values()
            names = [f.name for f in named if isinstance(f, Function) and f.is_kernel]
            raise KernelError("launch", f"The PTX has no kernel {entry!r}. It has: {names}.")
        if (
            ".explicitcluster" in kernel.directives
            and ".reqnctapercluster" not in kernel.directives
        ):
            raise Unsupported("a cluster's shape must be in the kernel, as __cluster_dims__")
        return _Linker(module, kernel, files).link()
    except Unsupported as reason:
        raise KernelError("unsupported", f"The emulator cannot run this PTX: {reason}.") from None


class _Linker:
    def __init__(self, module: Module, kernel: Function, files: tuple[str, ...]) -> None:
        self.program = Program(module, kernel, symbols={kernel: None})
        matches = {number: _match(path, files) for number, path in module.files.items()}
        if not files:  # bare PTX: every file that it names will do
            matches = dict(module.files)
        # A full name that matches leaves no doubt, so no other file may claim it by its base name.
        exact = set(module.files.values())
        self.files = {
            number: file
            for number, file in matches.items()
            if file and (file == module.files[number] or file not in exact)
        }

    def link(self) -> Program:
        program, done = self.program, set()
        while waiting := [symbol for symbol in program.symbols if symbol not in done]:
            for symbol in waiting:
                done.add(symbol)
                if isinstance(symbol, Variable):
                    self._follow_pointers(symbol)
                elif symbol.body is not None:
                    self._add(symbol)
        strong = any(instruction.strong for instruction in program.instructions)
        for routine in program.routines.values():
            _make_steps(routine.nodes, calls_may_poll=strong)
        return program

    def _follow_pointers(self, variable: Variable) -> None:
        for name in re.findall(r"(?<![\w$])[A-Za-z_$][\w$]*", ",".join(variable.initial)):
            if isinstance(named := self.program.module.scope.find(name), Variable | Function):
                self.program.symbols[named] = None

    def _add(self, function: Function) -> None:
        body = parse_body(function, self.program.module)
        for statement in body.statements:
            self._stop_pacing_clock(statement)
        known = len(self.program.variables("local"))
        instructions = [self._instruction(statement) for statement in body.statements]
        arrays = self.program.variables("local")[known:]
        if any(_calls_through_pointer(instruction) for instruction in instructions):
            # The pointer may have come from another launch, or from the host.
            for variable in declared(self.program.module).values():
                self._follow_pointers(variable)
        if self.program.module.optimised:
            contract(body.statements, instructions, self._decode)
        nodes = build_graph(instructions)
        routines = self.program.routines
        routines[function] = Routine(len(routines), body.parameters, body.results, nodes, arrays)

    def _stop_pacing_clock(self, statement: Statement) -> None:
        """`cuda::barrier` reads a clock only to choose how long to sleep between two polls."""
        if statement.operands[1:] == ["%globaltimer"]:
            files = (self.program.module.files.get(file, "") for file, _ in statement.places)
            if any("/cuda/std/__thread/" in file for file in files):
                statement.operands[1] = "0"

    def _instruction(self, statement: Statement) -> Instruction:
        places = ((self.files[file], line) for file, line in statement.places if file in self.files)
        file, line = next(places, (None, None))
        instruction = Instruction(statement.opcode, file, line, len(self.program.instructions))
        self.program.instructions.append(instruction)
        self._decode(statement, instruction)
        return instruction

    def _decode(self, statement: Statement, instruction: Instruction) -> None:
        decoder = Decoder(statement, instruction, self.program.symbols)
        try:
            if statement.guard:
                instruction.guard = decoder.source(PRED, statement.guard)
                instruction.guard_register = decoder.register(statement.guard.lstrip("!"))
                instruction.sources.pop()
            instruction.action = decode(decoder)
        except Unsupported as reason:
            message = (
                f"The emulator cannot run the instruction `{statement.opcode}`: {reason}. {WAY_ON}"
            )
            raise KernelError(
                "unsupported", message, line=instruction.line, file=instruction.file
            ) from None


def _calls_through_pointer(instruction: Instruction) -> bool:
    action = instruction.action
    return isinstance(action, Call) and not isinstance(action.callee, Function)


def _match(path: str, files: tuple[str, ...]) -> str | None:
    same_base = (file for file in files if PurePath(file).name == PurePath(path).name)
    return path if path in files else next(same_base, None)


def _make_steps(nodes: list[Node], calls_may_poll: bool) -> None:
    bounds = analyse_loops(nodes, calls_may_poll)
    deaths = analyse_liveness(nodes)
    for node in nodes:
        for instruction in node.body:
            step = instruction.action
            assert callable(step)
            if instruction in bounds:
                step = _watched(step, instruction, bounds[instruction])
            if instruction.guard:
                step = _guarded(step, instruction.guard, [r.slot for r in instruction.writes])
            node.steps.append((step, deaths[instruction]))


def _watched(step: Step, comparison: Instruction, depth: int) -> Step:
    def watched(group: Group) -> None:
        group.batch.watchdog.measure(group, comparison, depth)
        step(group)

    return watched


def _guarded(step: Step, guard: Reader, slots: list[int]) -> Step:
    def guarded(group: Group) -> None:
        everyone, registers = group.mask, group.registers
        chosen = everyone.where(guard(group))
        if chosen is everyone:
            step(group)
        elif chosen:
            before = [registers[slot] for slot in slots]
            group.mask = chosen
            step(group)
            group.mask = everyone
            for slot, old in zip(slots, before, strict=True):
                registers[slot] = blend(chosen.bits, registers[slot], old)

    return guarded
