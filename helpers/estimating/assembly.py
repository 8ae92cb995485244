"""Reads a kernel's SASS for the model: each instruction, its waits, and the PTX it came from."""

import re
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from helpers.cuda.binary import Image
from helpers.cuda.compiler import Build
from helpers.cuda.toolkit import find_program
from helpers.errors import CompileError
from ptxemu.model.code import ANCHORS, Op
from ptxemu.program.linker import Program

NO_SCOREBOARD = 7
DEEPEST_CALL = 3
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_ITEM = re.compile(
    r'^\s*//## File "[^"]*", line (?P<line>\d+)'
    r"|^(?P<label>\S+):$"
    r"|^\s*/\*\w+\*/\s+(?P<guard>@\S+)?\s*(?P<opcode>[\w.]+)(?P<operands>[^;]*);[^\n]*\n"
    r"\s*/\* (?P<high>0x\w+)",
    re.MULTILINE,
)


def _run(name: str, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
    if (program := find_program(name)) is None:
        raise FileNotFoundError(f"An estimate needs {name}, which comes with Triton: install that.")
    done = subprocess.run([program, *arguments], capture_output=True, text=True)
    if done.returncode:
        raise CompileError(f"{program} failed: {done.stderr.strip()}")
    return done


def is_for_hopper(ptx: str) -> bool:
    return bool(re.search(r"^\.target sm_90a", ptx, re.MULTILINE))


@lru_cache(maxsize=32)
def assemble(ptx: str, entry: str, sm: int) -> Image:
    """For PTX that was not compiled for this card. Triton's ptxas is older than our NVRTC, but the
    emulator's instructions are older than both."""
    older = re.sub(r"^\.version .*", ".version 8.7", ptx, count=1, flags=re.MULTILINE)
    arch = f"sm_{sm}{'a' * is_for_hopper(ptx)}"
    with tempfile.TemporaryDirectory() as folder:
        source, cubin = Path(folder, "kernel.ptx"), Path(folder, "kernel.cubin")
        source.write_text(older, encoding="utf-8")
        flags = "-lineinfo", "-v", f"--gpu-name={arch}", f"--entry={entry}"
        log = _run("ptxas", *flags, source, "-o", cubin).stderr
        return Image(arch, Build(ptx, cubin.read_bytes(), log, []), entry)


@lru_cache(maxsize=16)
def _listing(cubin: bytes) -> str:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "kernel.cubin")).write_bytes(cubin)
        flags = "--print-code", "--print-line-info-ptx", "--print-instruction-encoding"
        return _run("nvdisasm", *flags, "--no-dataflow", path).stdout


def ptx_lines(ptx: str, program: Program) -> dict[int, list[int]]:
    """A line of the PTX -> the numbers of the instructions on it."""
    text = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), ptx)
    starts = {
        min(i.number for node in routine.nodes for i in node.instructions): function.name
        for function, routine in program.routines.items()
    }
    lines: dict[int, list[int]] = {}
    place = line = 0
    for instruction in program.instructions:
        if name := starts.get(instruction.number):
            header = re.search(rf"\.(entry|func)[^;{{]*\s{re.escape(name)}\s*\([^;{{]*{{", text)
            place = header.end() if header else 0
            line = text.count("\n", 0, place) + 1
        opcode = re.compile(rf"(?<![\w.%$]){re.escape(instruction.opcode)}(?=[\s;])")
        if found := opcode.search(text, place):
            line += text.count("\n", place, found.start())
            place = found.end()
            lines.setdefault(line, []).append(instruction.number)
    return lines


def read_ops(cubin: bytes, symbol: str, lines: Mapping[int, list[int]]) -> list[Op]:
    """The kernel's instructions, with those of each function that it calls in the call's place."""
    section = _listing(cubin).split(f"\n.text.{symbol}:\n")[1].split("//-----")[0]
    ops: list[Op] = []
    labels: dict[str, int] = {}
    sources: list[int] = []
    failed = None  # the guard that holds if the latest wait at an mbarrier must be repeated
    for item in _ITEM.finditer(section):
        if item["line"]:
            sources = lines.get(int(item["line"]), [])
        elif item["label"]:
            labels[item["label"]] = len(ops)
        elif item["opcode"] == "BRA.U.ANY" or (
            failed and (item["opcode"], item["guard"]) == ("BRA", failed)
        ):  # for each further lane with a bulk copy, or to poll again: neither is taken
            ops.append(replace(_op(item, sources), opcode="NOP", operands=""))
            failed = None
        else:
            ops.append(op := _op(item, sources))
            if op.opcode.startswith("SYNCS.PHASECHK"):
                failed = "@!" + op.operands.partition(",")[0]
            elif failed and re.match(rf"(\w+, )?{failed[2:]},", op.operands):
                failed = None
    return _inlined(ops, labels, 0, depth=0, start=0)


def _op(item: re.Match[str], sources: list[int]) -> Op:
    """The control bits are as in Jia and others' "Dissecting the NVIDIA Volta GPU architecture"."""
    control, opcode, operands = int(item["high"], 16) >> 41, item["opcode"], item["operands"]
    sets = control >> 5 & 7
    # Of the few lines with several PTX instructions, the last is the one that matters.
    source = sources[-1 if opcode.partition(".")[0] in ANCHORS else 0] if sources else None
    return Op(
        opcode,
        operands.strip(),
        source,
        guarded=bool(item["guard"]) or (opcode.startswith("BRA") and "," in operands),
        stall=max(control & 15, 1),
        sets=None if sets == NO_SCOREBOARD else sets,
        awaits=tuple(board for board in range(6) if control >> 11 + board & 1),
    )


def _inlined(ops: list[Op], labels: dict[str, int], first: int, depth: int, start: int) -> list[Op]:
    """The function that begins at `first`, with its branches aimed as if it lay at `start`."""
    functions = [place for label, place in labels.items() if not label.startswith(".L")]
    end = min((place for place in functions if place > first), default=len(ops))
    result: list[Op] = []
    places, aims = {}, {}
    for number in range(first, end):
        op = ops[number]
        places[number] = start + len(result)
        label = found[1] if (found := re.search(r"`\((.*)\)", op.operands)) else ""
        # BRA.DIV leaves the usual path only for a warp that reaches a shuffle in pieces.
        if op.name == "RET" or (op.name == "BRA" and ".DIV" not in op.opcode):
            aims[len(result)] = end if op.name == "RET" else labels[label]
        built_in = op.name == "CALL" and "$__cuda_" in label
        slow_path = built_in and not re.search(r"(div|rem)_[us]\d+", label)
        result.append(replace(op, rare=True) if slow_path else op)
        if op.name == "CALL" and not slow_path and label in labels and depth < DEEPEST_CALL:
            if label.startswith(".L"):  # a long jump, with no return
                aims[len(result) - 1] = labels[label]
            else:
                callee = _inlined(ops, labels, labels[label], depth + 1, start + len(result))
                result += [replace(c, source=op.source) for c in callee] if built_in else callee
    for place, aim in aims.items():
        result[place] = replace(result[place], target=places.get(aim, start + len(result)))
    return result
