"""What works on this machine, found by trying it, and the mend for what does not."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from helpers.tables import Table
from warplab.diagnosis import probes
from warplab.diagnosis.advice import NEW_DRIVER as NEW_DRIVER
from warplab.diagnosis.advice import REINSTALL as REINSTALL


@dataclass(frozen=True)
class Finding:
    part: str
    works: bool
    detail: str
    mend: str = ""
    essential: bool = False  # without it, some lessons do not run in full on the device in use


def findings(thorough: bool = False) -> list[Finding]:
    """With `thorough`, also run a kernel in each DSL and try ncu, which takes some seconds."""
    if problem := probes.wrong_setting():  # every other probe would fail, for the same reason
        return [Finding("Settings", False, problem, essential=True)]
    on_gpu = probes.gpu_in_use()
    return [
        _try("Machine", probes.machine),
        _try("CUDA compiler", probes.compiler, essential=True),
        _try("Emulator", probes.emulator, essential=True),
        *(
            _try(name, partial(probes.language, name.lower(), thorough), essential=True)
            for name in ("Triton", "TileLang", "NineToothed")
        ),
        _try("SASS", probes.disassembler, essential=True),
        _try("Cache", probes.cache),
        _try("GPU", probes.gpu, essential=on_gpu),
        _try("Driver", probes.driver),
        _try("C compiler", probes.c_compiler, essential=on_gpu),
        _try("C++ compiler", probes.cpp_compiler),
        _try("nvcc", probes.nvcc),
        _try("ncu", partial(probes.ncu, thorough)),
    ]


def _try(part: str, probe: Callable[[], probes.Result], essential: bool = False) -> Finding:
    try:
        works, detail, mend = probe()
    except Exception as error:  # a broken installation can raise anything
        works, detail, mend = False, f"{type(error).__name__}: {error}", REINSTALL
    return Finding(part, works, detail, "" if works else mend, essential)


def report() -> Table:
    """The findings, for a notebook."""
    found = findings()
    rows = [[f.part, "✓" if f.works else "✗", f"{f.detail} {f.mend}"] for f in found]
    return Table(["part", "works", "details"], rows, verdict(found))


def verdict(found: list[Finding]) -> str:
    if broken := [finding.part for finding in found if finding.essential and not finding.works]:
        return f"Some lessons cannot run in full until this is mended: {', '.join(broken)}."
    if next(finding for finding in found if finding.part == "GPU").works:
        return "Kernels run on the GPU, and timings are live."
    return "Every lesson runs here: kernels on the emulator, and timings recorded or estimated."
