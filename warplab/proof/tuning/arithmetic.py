"""Families bound by the arithmetic pipes and by spills."""

from typing import Any

import torch

from warplab.proof.family import Job, bind, family
from warplab.proof.inputs import Inputs


@family("fp32", size=2**24, tiny=2048)
def horner(lib: Any, draw: Inputs, n: int) -> Job:
    out, x, c = draw.output(n), draw.floats(n), draw.floats(256)
    versions = {name: lib[name][n // 256, 256] for name in ("rolled", "plain", "staged")}
    launches = bind(out, x, c, **versions, eight_each=lib.eight_each[n // 2048, 256])

    def reference() -> torch.Tensor:
        total = torch.zeros_like(x, dtype=torch.float64)
        for coefficient in c:
            total = total * x + coefficient
        return total

    return Job(out, launches, reference)


@family("integer", size=2**22, tiny=1024)
def hashing(lib: Any, draw: Inputs, n: int) -> Job:
    out, x = draw.output(n, dtype=torch.int32), draw.integers(n, below=2**31 - 1)
    versions = {name: lib[name][n // 256, 256] for name in ("plain", "dividing", "dividing_64")}
    launches = bind(out, x, 128, 2**15, **versions, four_each=lib.four_each[n // 1024, 256])

    def reference() -> torch.Tensor:
        h = x.long()
        for r in range(128):
            h = ((h ^ h >> 15) * 1664525 + r) % 2**32
        return h

    return Job(out, launches, reference)


@family("fp64", size=2**22, tiny=256)
def decay(lib: Any, draw: Inputs, n: int) -> Job:
    out, x = draw.output(n), draw.floats(n, low=0.1)
    names = ("dividing", "in_double", "mixed", "in_float")

    def reference() -> torch.Tensor:
        y = x.double()
        for _ in range(200):
            y = y - y * y / 200
        return y

    versions = {name: lib[name][n // 256, 256] for name in names}
    return Job(out, bind(out, x, 200, **versions), reference)


@family("special functions", size=2**22, tiny=256)
def gaussians(lib: Any, draw: Inputs, n: int) -> Job:
    out, x = draw.output(n), draw.floats(n)
    names = ("with_powf", "with_exp", "with_expf", "intrinsic")
    launches = bind(out, x, 64, **{name: lib[name][n // 256, 256] for name in names})
    centres = torch.arange(64, device=x.device) / 16
    return Job(out, launches, lambda: (-((x[:, None] - centres) ** 2)).exp().sum(1))


@family("spills", size=2**18, tiny=256)
def moments(lib: Any, draw: Inputs, n: int) -> Job:
    out, x = draw.output(64, n), draw.floats(64, n)
    names = ("in_registers", "cap_64", "cap_32", "local_array")
    launches = bind(out, x, 64, n, **{name: lib[name][n // 256, 256] for name in names})
    return Job(out, launches, lambda: torch.stack([(x.double() ** k).sum(0) for k in range(1, 65)]))
