"""The switches of the two kernels, as mma.cuh and supply.cuh have them, and their limits."""

from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

from helpers import LimitError, hardware


@dataclass(frozen=True)
class Switches:
    CHOICES: ClassVar[dict[str, tuple[Any, ...]]]

    def __post_init__(self) -> None:
        for name, choices in self.CHOICES.items():
            value = getattr(self, name)
            if value not in choices or type(value) is not type(choices[0]):
                raise LimitError(f"{name} is one of {choices}, not {value!r}.")

    def but(self, **changes: Any) -> Self:
        """The same, with some switches changed."""
        return replace(self, **changes)

    def shared_bytes(self, d: int) -> int:
        raise NotImplementedError

    def check_room(self, d: int, sm: int) -> None:
        if (needed := self.shared_bytes(d)) > (limit := hardware.generation(sm).shared_per_block):
            raise LimitError(
                f"These tiles and stages take {needed // 1024} KiB of shared memory, and on "
                f"sm_{sm} a block may have {limit // 1024} KiB."
            )

    def in_cpp(self, element: str, d: int) -> str:
        values = (getattr(self, field.name) for field in fields(self))
        words = (f"Layout::{x}" if isinstance(x, str) else str(x).lower() for x in values)
        return f"{type(self).__name__}<{element}, {d}, {', '.join(words)}>"


@dataclass(frozen=True)
class Tiling(Switches):
    """One variant of the mma.sync kernel."""

    bm: int = 128  # queries of a block
    bn: int = 64  # keys of a step
    wm: int = 32  # queries of a warp
    stages: int = 1  # each is a tile of keys and one of values
    group: int = 16  # heads that are in work at a time
    lazy: bool = True  # rescale only when a maximum has grown by much
    layout: str = "padded"

    CHOICES: ClassVar = {
        "bm": (64, 128, 256),
        "bn": (32, 64, 128),
        "wm": (16, 32),
        "stages": (1, 2),
        "group": (1, 2, 4, 8, 16, 32),
        "lazy": (False, True),
        "layout": ("plain", "padded", "swizzled"),
    }

    @property
    def threads(self) -> int:
        return 32 * self.bm // self.wm

    def shared_bytes(self, d: int) -> int:
        return 2 * (d + 8 * (self.layout == "padded")) * (self.bm + 2 * self.stages * self.bn)


@dataclass(frozen=True)
class Schedule(Switches):
    """One variant of the Hopper kernel."""

    bm: int = 128
    bn: int = 128
    stages: int = 2
    overlap: bool = True  # a warpgroup's softmax runs beside its own second product
    turns: bool = True  # and beside the other warpgroups' products, by taking turns
    lazy: bool = True

    CHOICES: ClassVar = {
        "bm": (128, 192),
        "bn": (64, 128),
        "stages": (1, 2, 3, 4),
        "overlap": (False, True),
        "turns": (False, True),
        "lazy": (False, True),
    }

    @property
    def threads(self) -> int:
        return 128 + 2 * self.bm

    def shared_bytes(self, d: int) -> int:
        barriers = 3 * 1024  # of each ring, with the room up to the next aligned tile
        return 4 * d * (self.bm + self.stages * self.bn) + barriers
