"""What the SMs share: L2, DRAM and atomics. Each function gives fields of a Card."""

from collections.abc import Callable
from typing import Any

import numpy as np

from helpers.hardware import WARP
from warplab.calibration.rig import BUFFER, MIB, Rig

TYPES = {4: "unsigned", 16: "uint4"}
SCATTERED = 0  # as a stream's step
LINES = (1, 2, 4, 8, 16, 32, 64, 128)
BUSIEST = 0.85  # beyond this load, a queue's length says more about the peak than about the queue


def _stream(
    rig: Rig,
    flow: str,
    shape: tuple[int, int],
    turns: int,
    size: int = BUFFER,
    width: int = 16,
    at_once: int = 1,
    run: int = 0,
    step: int = 1,
) -> float:
    """The cycles of one turn, in which each thread makes `at_once` accesses within `size` bytes."""
    name, count = (
        f"stream<{flow}, {TYPES[width]}, {at_once}>",
        shape[0] * shape[1] * at_once * turns,
    )
    arguments = rig.target, rig.source, count, run, step, size // width - 1
    return rig.run(name, shape, *arguments, cold=size > rig.l2_size) / turns


def _queue(turn: Callable[[int], float], cost: float) -> float:
    """`turn(warps)` is a wait for 512 bytes a warp, which take `cost` cycles at the peak rate. At a
    load of u it grows by a constant times u / (1 - u). This is that constant."""
    warps = np.array([1, 2, 4, 8, 12, 16, 20, 24])
    times = np.array([turn(n) for n in warps.tolist()])
    load = warps * cost / times
    usable = (load < BUSIEST) | (warps <= 2)
    return float(np.polyfit((load / (1 - load))[usable], times[usable], 1)[0])


def _power_of_two(size: float) -> int:
    return 1 << int(size).bit_length() - 1


def l2(rig: Rig) -> dict[str, Any]:
    small = _power_of_two(rig.l2_size / 4)

    def costs(sms: int) -> dict[str, float]:
        def request(flow: str, **pattern: int) -> float:
            return _stream(rig, flow, (sms, 1024), 48, small, at_once=4, **pattern) / (4 * 32)

        return {
            "read_line": request("read", width=4, step=SCATTERED) / WARP,
            "read_sector": request("read") / 16,
            "write_line": request("write", width=4, step=SCATTERED) / WARP,
            "write_sector": request("write") / 16,
            "write_partial": request("write", width=4, step=8) / WARP,
        }

    def gather(size: int) -> float:
        return _stream(rig, "read", (rig.sms, 1024), 64, size, 4, 4, step=SCATTERED)

    # A random read misses with a chance of 1 - capacity / size. Two sizes give the capacity.
    medium = min(_power_of_two(4 * rig.l2_size), BUFFER // 4)
    ratio, everyone = gather(medium) / gather(BUFFER), costs(rig.sms)
    chase = rig.out, rig.zeros
    return {
        "link": costs(max(rig.sms // 16, 1)),
        "l2": everyone,
        "l2_bytes": (1 - ratio) / (1 / medium - ratio / BUFFER),
        "l2_latency": rig.per_turn("chase<in_l2>", (1, WARP), *chase, turns=1000, cold=False),
        "l2_queue": _queue(
            lambda warps: _stream(rig, "read", (rig.sms, warps * WARP), 400, small),
            16 * everyone["read_sector"],
        ),
    }


def dram(rig: Rig) -> dict[str, Any]:
    def whole(flow: str, size: int) -> float:
        return _stream(rig, flow, (size // (16 * 256), 256), 1)

    def per_piece(flow: str) -> float:
        return (whole(flow, BUFFER) - whole(flow, BUFFER // 4)) / (0.75 * BUFFER / 64) * rig.sms

    def queue(flow: str, cost: float) -> float:
        return _queue(lambda warps: _stream(rig, flow, (rig.sms, warps * WARP), 200), 8 * cost)

    def wait(width: int, threads: int, scatter: int = 0) -> float:
        probe = f"together<{TYPES[width]}>", (1, threads), rig.out, rig.source, scatter, 400
        return in_l2 + (rig.run(*probe) - rig.run(*probe, cold=False)) / 400

    read, write, copy = map(per_piece, ("read", "write", "copy"))
    scattered = _stream(rig, "read", (rig.sms, 1024), 64, BUFFER, 4, 4, step=SCATTERED)
    in_l2 = rig.per_turn("chase<in_l2>", (1, WARP), rig.out, rig.zeros, turns=1000, cold=False)
    return {
        "dram_read": read,
        "dram_write": write,
        "dram_turn": copy - read - write,
        "dram_lone": scattered / (4 * 1024),
        "dram_unwritten": 128 * MIB - whole("write", 128 * MIB) * rig.sms / write * 64,
        "dram_latency": [[n, wait(16, 8 * n)] for n in LINES],
        "dram_latency_scattered": [[n, wait(4, n, BUFFER // 16 - 1)] for n in LINES],
        "dram_queue": queue("read", read),
        "dram_queue_mixed": queue("copy", copy),
    }


def atomics(rig: Rig) -> dict[str, Any]:
    def each(kind: str, counters: int, lanes: int) -> float:
        arguments = rig.target, counters - 1, lanes
        turn = rig.per_turn(f"atomics<{kind}>", (rig.sms, 1024), *arguments, turns=16)
        return turn / (rig.sms * 32 * lanes)

    return {
        "atomic": each("unsigned", _power_of_two(rig.l2_size / 32), WARP) * rig.sms,
        "atomic_slice": each("unsigned", 1, 1),
        "atomic_float": each("float", 1, 1),
    }
