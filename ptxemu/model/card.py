"""What the model knows of a card. `warplab calibrate` measures every number."""

import json
import math
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

FORMAT, VERSION = "warplab-card", 1
PIPES = ("fp32", "fp16", "fp64", "multiply", "logic", "special", "tensor", "tensor_fp64")

WAYS = ("read_line", "read_sector", "write_line", "write_sector", "write_partial")
_KEYS = {"pipe_cost": PIPES, "pipe_latency": PIPES, "link": WAYS, "l2": WAYS}
_DIVISORS = ("sm", "sms", "mhz", "l1_bytes", "l2_bytes")

Curve = list[list[float]]  # points (x, y), in order of x


def along(curve: Curve, x: float) -> float:
    """The value between a curve's points, and that of its end beyond them."""
    xs, ys = zip(*curve, strict=True)
    return float(np.interp(x, xs, ys))


@dataclass(frozen=True)
class Card:
    """Times are in cycles. The cost of something that all SMs share is for one SM, while all the
    others do the same."""

    name: str
    device: str  # as the driver names it
    date: str
    sm: int  # the compute capability, such as 90
    sms: int
    mhz: float

    first_launch: float  # an empty kernel, as `benchmark` sees it
    next_launch: float  # each further one behind it
    block_start: Curve  # warps in a block -> the least time between two starts on an SM
    block_change: Curve  # warps in a block -> how long its place stands empty after it
    barrier: Curve  # warps in a block -> the time of a barrier at which nobody is late
    barrier_per_warp: float
    loop_turn: float  # jumping back, beyond the waits that the assembler writes down

    pipe_cost: dict[str, float]  # of a warp's instruction, on one of the four schedulers
    pipe_latency: dict[str, float]
    tensor_slowdown: float  # how much longer an SM's cycles are in a kernel that uses tensor cores

    l1_bytes: float  # with no shared memory in use
    l1_wavefront: float
    l1_line: float  # looking up one 128-byte line
    l1_latency: float
    shared_latency: float
    shuffle: float
    constant: float  # for each distinct address of a request
    constant_latency: float
    shared_retry: float  # one round of an atomic that is a compare-and-swap loop
    shared_retry_latency: float

    link: dict[str, float]  # between one SM and L2: for each of WAYS
    l2: dict[str, float]  # the same, when every SM asks
    l2_bytes: float  # that all SMs can use
    l2_latency: float
    l2_queue: float  # the latency that is added when it is half busy

    dram_read: float  # 64 bytes
    dram_write: float
    dram_turn: float  # added to each pair of a read and a write
    dram_lone: float  # 64 bytes that have no neighbour
    dram_unwritten: float  # bytes that a kernel can leave in L2 when it ends
    dram_latency: Curve  # lines awaited together -> the wait for the last
    dram_latency_scattered: Curve  # the same, for lines that are far apart
    dram_queue: float  # as l2_queue, under reads
    dram_queue_mixed: float  # under as many writes as reads

    atomic: float  # one sector's, spread over all of L2
    atomic_slice: float  # one sector's, when all are within 512 bytes
    atomic_float: float  # a floating-point one, when all are on one sector

    def to_json(self) -> str:
        fields = {"format": FORMAT, "version": VERSION} | asdict(self)
        lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in fields.items())
        return "{\n" + ",\n".join(lines) + "\n}\n"

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Raises ValueError, with the cause."""
        fields = json.loads(text)
        if not isinstance(fields, dict) or fields.pop("format", None) != FORMAT:
            raise ValueError("it is not a card's calibration")
        if (version := fields.pop("version", None)) != VERSION:
            raise ValueError(f"it has format version {version}, and this Warplab reads {VERSION}")
        if odd := sorted(fields.keys() ^ cls.__dataclass_fields__.keys()):
            raise ValueError(f"these entries are missing or unknown: {', '.join(odd)}")
        for key, value in fields.items():
            if wanted := _lack(key, cls.__annotations__[key], value):
                raise ValueError(f"{key} must hold {wanted}, not {value!r}")
        return cls(**fields)


def _lack(key: str, kind: Any, value: Any) -> str | None:
    """What a field should hold, if it does not."""
    if kind is str:
        fits, wanted = isinstance(value, str), "text"
    elif kind is Curve:
        points = value if isinstance(value, list) and value else [None]
        fits = all(isinstance(p, list) and len(p) == 2 and all(map(_usable, p)) for p in points)
        wanted = "pairs of numbers that are not negative"
    elif key in _KEYS:
        fits = isinstance(value, dict) and all(_usable(value.get(name)) for name in _KEYS[key])
        wanted = f"a number that is not negative for each of {', '.join(_KEYS[key])}"
    elif key in _DIVISORS:
        fits = _usable(value) and value > 0 and (kind is float or isinstance(value, int))
        wanted = f"a {'whole ' * (kind is int)}number above zero"
    else:
        fits, wanted = _usable(value), "a number that is not negative"
    return None if fits else wanted


def _usable(number: Any) -> bool:
    return isinstance(number, int | float) and 0 <= number < math.inf
