"""The switches of the fitted kernel, as fitted_tiles.cuh has them, and the limits that they keep."""

from dataclasses import dataclass, replace

from helpers import LimitError, hardware

BK = 64
ROOM = hardware.GENERATIONS[90].shared_per_block
BARRIERS_BYTES = 1024
LARGEST_CLUSTER = 8
CHOICES = {
    "bm": range(8, 257, 8),
    "bn": range(64, 193, 64),
    "down": range(1, 3),
    "across": range(1, 3),
    "split": range(1, 9),
    "slices": range(1, 34),
    "stages": range(2, 17),
}


@dataclass(frozen=True)
class Fit:
    """One variant of the kernel."""

    bm: int = 128  # a block computes bm x bn of C
    bn: int = 128
    down: int = 1  # blocks one below the other that share B
    across: int = 1  # blocks side by side that share A
    split: int = 1  # parts of K, added up within a cluster
    slices: int = 1  # parts of K, added up by a second kernel
    persistent: bool = False
    stages: int = 4

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if type(value := getattr(self, name)) is not int or value not in choices:
                steps = f" in steps of {choices.step}" * (choices.step > 1)
                raise LimitError(f"{name} is {choices[0]} to {choices[-1]}{steps}, not {value!r}.")
        if (self.split > 1) + (self.slices > 1) + self.persistent > 1:
            raise LimitError("Choose at most one of split, slices and persistent.")
        if self.cluster > LARGEST_CLUSTER:
            raise LimitError(
                f"down x across x split is a cluster of {self.cluster} blocks, and the most is "
                f"{LARGEST_CLUSTER}."
            )
        if self.bn == 192 and self.bm > 192:
            raise LimitError("Three consumers have the registers for at most 192 rows.")
        if self.shared_bytes > ROOM:
            raise LimitError(
                f"{self.stages} stages of {self.stage_bytes // 1024} KiB, with the barriers and "
                f"the room for C, take {self.shared_bytes // 1024} KiB of shared memory, and a "
                f"block may have {ROOM // 1024} KiB."
            )

    def but(self, **changes: object) -> "Fit":
        """The same, with some switches changed."""
        return replace(self, **changes)  # type: ignore[arg-type]

    @property
    def cluster(self) -> int:
        return self.down * self.across * self.split

    @property
    def parts(self) -> int:
        return self.split * self.slices

    @property
    def threads(self) -> int:
        return 2 * self.bn + 32

    @property
    def stage_bytes(self) -> int:
        return 2 * BK * (self.bm + self.bn)

    @property
    def shared_bytes(self) -> int:
        ring = self.stages * self.stage_bytes
        # Its share of the rows of C: rounded, and in floats from each other block of a split.
        result = -(-self.bm // (8 * self.split)) * 8 * self.bn * (2 + 4 * (self.split - 1))
        return BARRIERS_BYTES + (ring + result if self.persistent else max(ring, result))

    def tiles(self, m: int, n: int) -> int:
        """The tiles of an m x n result, counting those that only fill up a team."""
        teams = -(-m // (self.bm * self.down)) * -(-n // (self.bn * self.across))
        return teams * self.down * self.across

    def in_cpp(self, element: str) -> str:
        sizes = self.bm, self.bn, self.down, self.across, self.split
        switches = ", ".join(map(str, (*sizes, self.slices > 1, bool(self.persistent))))
        return f"Fit<{element}, {switches.lower()}>"
