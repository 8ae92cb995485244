"""Families bound by the arithmetic pipes and by spills."""

from typing import Any

import torch

from warplab.proof.family import Job, bind, family
from warplab.proof.inputs import Inputs


@family("fp32", size=2**15, tiny=256)
def nbody(lib: Any, draw: Inputs, n: int) -> Job:
    out, bodies = draw.output(n, 3), draw.floats(n, 4, low=0)
    versions = {name: lib[name][n // 128, 128] for name in ("dividing", "direct", "tiled")}
    launches = bind(
        out, bodies, n, **versions, large_blocks=lib.direct[max(n // 1024, 1), min(n, 1024)]
    )

    def pulls(some: torch.Tensor) -> torch.Tensor:
        d = bodies[:, :3].double() - some[:, None, :3]
        return (d * bodies[:, 3:] * ((d * d).sum(2, keepdim=True) + 0.01) ** -1.5).sum(1)

    return Job(out, launches, lambda: torch.cat([pulls(some) for some in bodies.split(256)]))


@family("integer", size=2**24, tiny=256)
def modpow(lib: Any, draw: Inputs, n: int) -> Job:
    out, x = draw.output(n, dtype=torch.int32), draw.integers(n, below=40009)
    names, exponent = ("in_64_bits", "in_32_bits", "constant_64", "constant_32"), 1_234_567_891
    launches = bind(out, x, exponent, 40009, **{name: lib[name][n // 256, 256] for name in names})

    def reference() -> torch.Tensor:
        return torch.tensor([pow(base, exponent, 40009) for base in range(40009)]).to(x.device)[x]

    return Job(out, launches, reference)


@family("fp64", size=2**22, tiny=1024)
def legendre(lib: Any, draw: Inputs, n: int) -> Job:
    out, x = draw.output(n, dtype=torch.float64), draw.floats(n, dtype=torch.float64)
    launches = bind(
        out,
        x,
        128,
        dividing=lib.dividing[n // 256, 256],
        tabled=lib.tabled[n // 256, 256],
        four_each=lib.four_each[n // 1024, 256],
    )
    return Job(
        out,
        launches,
        lambda: torch.special.legendre_polynomial_p(x.cpu(), 128).to(x.device),
        tolerance=1e-9,
    )


@family("special functions", size=2**22, tiny=256)
def sawtooth(lib: Any, draw: Inputs, n: int) -> Job:
    out, x = draw.output(n), draw.floats(n)
    names = ("with_sinf", "with_sinpif", "fast_sine", "fast_both")
    launches = bind(out, x, 48, **{name: lib[name][n // 256, 256] for name in names})
    k = torch.arange(1, 49, device=x.device)
    return Job(out, launches, lambda: ((x.double()[:, None] * k).sin() / k).sum(1))


@family("spills", size=2**18, tiny=256)
def top_k(lib: Any, draw: Inputs, n: int) -> Job:
    out, x = draw.output(40, n), draw.floats(96, n, low=0)
    names = ("insertion", "in_registers", "cap_32")
    launches = bind(out, x, 96, n, **{name: lib[name][n // 256, 256] for name in names})
    return Job(out, launches, lambda: x.topk(40, dim=0).values, tolerance=0)
