"""The probes of probes.cu, their memory, and a stopwatch that reads in cycles."""

from collections.abc import Callable
from pathlib import Path

import torch

from helpers import benchmark, devices, hardware, load

MIB = 1 << 20
BUFFER = 1024 * MIB  # two of these are allocated
SPIN = 4_000_000  # cycles, to find the clock's rate


class Rig:
    def __init__(self) -> None:
        place = devices.device
        properties = torch.cuda.get_device_properties(place)
        self.sms, self.l2_size = properties.multi_processor_count, properties.L2_cache_size
        self.limits = hardware.generation(devices.sm_of(place))
        self.lib = load(Path(__file__).with_name("probes.cu"))
        self.lib.constants.write(torch.zeros(1024, dtype=torch.int32))
        # Random numbers draw more power than zeros, and can slow the card as real data does.
        self.source = torch.randn(BUFFER // 2, dtype=torch.half, device=place).view(torch.uint8)
        self.target = torch.zeros_like(self.source)
        self.zeros = torch.zeros(4 * MIB, dtype=torch.uint8, device=place)
        self.out = torch.zeros(1, dtype=torch.int32, device=place)
        spins = [self._ms(lambda n=n: torch.cuda._sleep(n * SPIN)) for n in (1, 1, 2)]  # type: ignore[misc]
        self.mhz = SPIN / (spins[2] - spins[1]) / 1000  # the first only wakes the card
        self.launch = self._ms(self.lib.nothing[1, 32], rounds=25) * 1000 * self.mhz

    def _ms(self, call: Callable[[], object], cold: bool = True, rounds: int = 5) -> float:
        return benchmark({"probe": call}, rounds=rounds, cold=cold).ms("probe")

    def time(self, call: Callable[[], object], cold: bool = True) -> float:
        """Cycles, beyond those of an empty kernel."""
        return self._ms(call, cold) * 1000 * self.mhz - self.launch

    def run(
        self, name: str, shape: tuple[int, ...], *arguments: object, cold: bool = True
    ) -> float:
        launch = self.lib[name][shape]
        return self.time(lambda: launch(*arguments), cold)

    def per_turn(
        self, name: str, shape: tuple[int, ...], *arguments: object, turns: int, cold: bool = True
    ) -> float:
        """One turn of a probe's loop, without what comes before and after the loop."""
        short, long = (self.run(name, shape, *arguments, n * turns, cold=cold) for n in (1, 2))
        return (long - short) / turns
