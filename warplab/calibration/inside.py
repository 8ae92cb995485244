"""What happens inside an SM: blocks, arithmetic and L1. Each function gives fields of a Card."""

from collections.abc import Iterable
from typing import Any

import torch

from helpers.estimating.assembly import read_ops
from helpers.hardware import KIB, SCHEDULERS, WARP
from ptxemu.model.card import PIPES
from warplab.calibration.rig import Rig

ROUND = 32  # as in probes.cu
WARPS = (1, 2, 4, 8, 16, 32)


def blocks(rig: Rig) -> dict[str, Any]:
    def each_block(warps: int, shared: int) -> float:
        return rig.run("nothing", (200 * rig.sms, warps * WARP, shared)) / 200

    def barrier(blocks: int, warps: int) -> float:
        return rig.per_turn("barriers", (blocks * rig.sms, warps * WARP), turns=100) / ROUND

    alone = rig.limits.shared_per_block  # so that an SM holds one block
    ops = read_ops(rig.lib.branches.cubin, rig.lib.branches.symbol, {})
    end, back = next((n, op.target) for n, op in enumerate(ops) if 0 < (op.target or 0) < n)
    written_down = sum(op.stall for op in ops[back : end + 1])
    return {
        "first_launch": rig.launch,
        "next_launch": rig.time(lambda: [rig.lib.nothing[1, WARP]() for _ in range(9)]) / 8,
        "block_start": [[warps, each_block(warps, 0)] for warps in WARPS],
        "block_change": [[warps, each_block(warps, alone)] for warps in WARPS],
        "barrier": [[warps, barrier(1, warps)] for warps in WARPS],
        "barrier_per_warp": barrier(4, 8) / 32,
        "loop_turn": rig.per_turn("branches", (1, WARP), rig.out, 1, turns=5000) - written_down,
    }


def pipes(rig: Rig) -> dict[str, Any]:
    def each(op: str, chains: int, shape: tuple[int, int]) -> float:
        turn = rig.per_turn(f"pipe<{op}, {chains}>", shape, rig.out, rig.source, turns=200)
        return turn / (4 * ROUND)

    def cost(op: str) -> float:
        return each(op, 8, (2 * rig.sms, 256)) / (16 / SCHEDULERS)

    time = rig.run("tensor_cycles", (rig.sms, 128), rig.out, rig.source, 40_000)
    slowdown = time / rig.out.item()
    clock = {op: slowdown if op == "tensor" else 1 for op in PIPES}
    return {
        "tensor_slowdown": slowdown,
        "pipe_cost": {op: cost(op) / clock[op] for op in PIPES},
        "pipe_latency": {op: each(op, 1, (1, WARP)) / clock[op] for op in PIPES},
        "shuffle": cost("shuffle") / SCHEDULERS,
    }


def l1(rig: Rig) -> dict[str, Any]:
    def request(what: str, offsets: Iterable[int], apart: int = 0, warps: int = 32) -> float:
        """Lanes are at `offsets`, and warps are `apart` bytes from each other."""
        table = torch.tensor(list(offsets), dtype=torch.int32, device=rig.out.device)
        arguments = rig.out, rig.source, table, apart, 0
        turn = rig.per_turn(f"request<{what}>", (rig.sms, warps * WARP), *arguments, turns=50)
        return turn / (8 * warps)

    def latency(place: str) -> float:
        return rig.per_turn(f"chase<{place}>", (1, WARP), rig.out, rig.zeros, turns=2000)

    def per_byte(size: int) -> float:
        arguments = rig.out, rig.source, size // 16, 1
        return rig.per_turn("reread", (rig.sms, 1024), *arguments, turns=30) / size

    lanes = range(WARP)
    fours = [lane // 4 * 4 for lane in lanes]  # four lanes on each word
    times = {size: per_byte(size) for size in range(32 * KIB, 272 * KIB, 16 * KIB)}
    return {
        "l1_bytes": max(size for size, time in times.items() if time < 1.2 * min(times.values())),
        "l1_wavefront": request("load_l1", (128 * lane for lane in lanes)) / WARP,
        "l1_line": request("load_l1", (132 * lane for lane in lanes)) / WARP,
        "l1_latency": latency("in_l1"),
        "shared_latency": latency("in_shared"),
        "constant": request("load_constant", (4 * lane for lane in lanes)) / WARP,
        "constant_latency": latency("in_constant"),
        "shared_retry": request("add_float_shared", fours, apart=KIB) / 4,
        "shared_retry_latency": request("add_float_shared", fours, warps=1) / 4,
    }
