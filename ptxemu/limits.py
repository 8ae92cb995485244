"""What any GPU allows a launch, and how much the emulator takes on."""

import math
import os
from dataclasses import dataclass

from ptxemu.errors import KernelError

MAX_BLOCK = (1024, 1024, 64)
MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_THREADS_PER_BLOCK = 1024
MAX_SHARED_BYTES = 227 * 1024  # for a block, on the roomiest card


@dataclass(frozen=True)
class Limit:
    """A limit of the emulator's own, which an environment variable raises."""

    variable: str
    default: float

    @property
    def value(self) -> float:
        text = os.environ.get(self.variable, "").strip()
        try:
            value = float(text) if text else self.default
        except ValueError:
            value = math.nan
        if not value > 0:
            raise KernelError("launch", f"{self.variable} must be a positive number, not {text!r}.")
        return value

    def advice(self, value: float) -> str:
        return f'os.environ["{self.variable}"] = "{math.ceil(value)}"'


THREADS = Limit("WARPLAB_EMULATOR_THREADS", 2**24)  # in one launch
SECONDS = Limit("WARPLAB_EMULATOR_SECONDS", 300)  # of CPU time that a launch is expected to take
PATIENCE = Limit("WARPLAB_EMULATOR_PATIENCE", 10)  # seconds in which no loop comes nearer its end
MEMORY = Limit("WARPLAB_EMULATOR_MEMORY", 2**31)  # bytes that a whole program has allocated

RACES = "WARPLAB_EMULATOR_RACES"


def race_policy(chosen: str | None = None) -> str:
    """What a race does: "raise" or "warn". The environment decides if nothing is chosen."""
    policy = (os.environ.get(RACES, "").strip() or "raise") if chosen is None else chosen
    if policy in ("raise", "warn"):
        return policy
    problem = f'must be "raise" or "warn", not {policy!r}.'
    if chosen is None:
        raise KernelError("launch", f"{RACES} {problem}")
    raise ValueError(f"races {problem}")


CALL_DEPTH = 256
PRINTED_CHARACTERS = 1 << 20  # by one launch
