"""Seeded inputs. They are drawn on the CPU, so every device gets the same values."""

import math

import torch

PERIOD = 1_000_003  # a prime, so that no two rows or tiles of a matrix are alike


class Inputs:
    def __init__(self, device: torch.device | str) -> None:
        self.device = device
        self._generator = torch.Generator().manual_seed(0)

    def floats(
        self, *shape: int, low: float = -1, dtype: torch.dtype = torch.float32
    ) -> torch.Tensor:
        """Uniform from `low` to 1. They repeat after PERIOD, which makes large tensors cheap."""
        count = math.prod(shape)
        period = torch.empty(min(count, PERIOD)).uniform_(low, 1, generator=self._generator)
        repeated = period.to(self.device, dtype).repeat(math.ceil(count / PERIOD))
        return repeated[:count].view(shape)

    def integers(self, *shape: int, below: int, dtype: torch.dtype = torch.int32) -> torch.Tensor:
        """Uniform from 0, with no period: they serve as addresses."""
        return torch.randint(below, shape, dtype=dtype, generator=self._generator).to(self.device)

    def output(self, *shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
        return torch.zeros(shape, dtype=dtype, device=self.device)
