"""A family is one job, and the rival kernels that do it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch

from helpers import load
from helpers.course.fingerprints import fingerprint
from warplab.proof import inputs
from warplab.proof.inputs import Inputs

KERNELS = Path(__file__).parent / "kernels"
SPLITS = ("tuning", "held_out")

Launches = dict[str, Callable[[], object]]


@dataclass(frozen=True)
class Job:
    """Each of `launches` is one launch of one version, and writes `out` or adds to it."""

    out: torch.Tensor
    launches: Launches
    reference: Callable[[], torch.Tensor]
    tolerance: float = 1e-4  # of the largest expected value; integers must be equal
    adds: bool = False

    @cached_property
    def expected(self) -> torch.Tensor:
        return self.reference().reshape(self.out.shape).to(self.out.dtype)

    def check(self, version: str) -> None:
        """Run one version, and raise AssertionError if its result is wrong."""
        inexact = self.out.is_floating_point()
        self.out.fill_(
            0 if self.adds else torch.nan if inexact else torch.iinfo(self.out.dtype).max
        )
        self.launches[version]()
        allowed = self.tolerance * float(self.expected.abs().max()) if inexact else 0
        torch.testing.assert_close(
            self.out, self.expected, rtol=0, atol=allowed, msg=lambda why: f"{version}: {why}"
        )


Maker = Callable[[Any, Inputs, int], Job]


@dataclass(frozen=True)
class Family:
    bound: str  # what the family was written to exercise; its better versions escape it
    size: int  # the size that is timed
    tiny: int  # a size that the emulator runs whole
    make: Maker

    @property
    def name(self) -> str:
        return self.make.__name__

    @property
    def split(self) -> str:
        return self.make.__module__.split(".")[-2]

    @property
    def language(self) -> str:
        return "Triton" if self.name.startswith("triton_") else "CUDA"

    @property
    def path(self) -> Path:
        return KERNELS / f"{self.name}.{'cu' if self.language == 'CUDA' else 'py'}"

    @property
    def fingerprint(self) -> str:
        """Changes with the kernels' code, their launches, their inputs and the size."""
        return fingerprint([self.path, self.make, inputs, f"size = {self.size};"])

    def job(self, device: torch.device | str, size: int | None = None) -> Job:
        """Make the inputs, at full size unless told otherwise. Nothing is launched."""
        return self.make(load(self.path), Inputs(device), size or self.size)


def halves(split: str | None) -> tuple[str, ...]:
    """The half that is named, or both."""
    if split not in (None, *SPLITS):
        raise ValueError(f"The split is {' or '.join(map(repr, SPLITS))}, not {split!r}.")
    return (split,) if split else SPLITS


def family(bound: str, size: int, tiny: int) -> Callable[[Maker], Family]:
    """Decorates a function of the loaded kernels/NAME file, the inputs and the size."""
    return partial(Family, bound, size, tiny)


def bind(*arguments: object, **versions: Callable[..., object]) -> Launches:
    """Give the same arguments to each version."""
    return {name: partial(version, *arguments) for name, version in versions.items()}
