"""Reads a GPU's hardware counters with Nsight Compute (ncu)."""

import csv
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from helpers import devices
from helpers.cuda.toolkit import find_program
from helpers.errors import NeedsGPU, PlainError

NOT_INSTALLED = "Install Nsight Compute, which comes with the CUDA toolkit, and put ncu on PATH."
NO_PERMISSION = (
    "ncu has no permission to read the GPU's counters (ERR_NVGPUCTRPERM). An administrator can "
    "grant it: see https://developer.nvidia.com/ERR_NVGPUCTRPERM."
)

SHARED_WAVEFRONTS = "memory_l1_wavefronts_shared"
LOAD_SECTORS = "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"
STORE_SECTORS = "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum"


class ProfileFailed(PlainError):
    """ncu, or the program under it, stopped with an error."""


def profile(
    program: str, arguments: Sequence[str], kernels: str, metrics: Sequence[str]
) -> list[dict[str, float]]:
    """Run the Python text `program` under ncu, in a process of its own.

    Returns the `metrics` of each launch whose kernel's name matches the pattern `kernels`. A
    metric that this card lacks is left out. The card's clocks stay as they are.
    """
    devices.require_gpu("Profiling")
    ncu = find_program("ncu")
    if ncu is None:
        raise NeedsGPU(f"Profiling needs ncu. {NOT_INSTALLED}")
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.csv"
        command = [ncu, "--clock-control", "none", "--csv", "--page", "raw"]
        command += ["--print-units", "base", "--log-file", str(report)]
        command += ["--kernel-name", f"regex:{kernels}", "--metrics", ",".join(metrics)]
        done = subprocess.run(
            [*command, sys.executable, "-c", program, *arguments], capture_output=True, text=True
        )
        text = report.read_text() if report.exists() else ""
    said = f"{text}{done.stdout}{done.stderr}".strip()
    if "ERR_NVGPUCTRPERM" in said:
        raise NeedsGPU(NO_PERMISSION)
    if done.returncode or not (launches := read_report(text, metrics)):
        raise ProfileFailed("ncu gave no counters:\n" + "\n".join(said.splitlines()[-12:]))
    return launches


def read_report(text: str, metrics: Sequence[str]) -> list[dict[str, float]]:
    """ncu's raw page as CSV: a line of names, a line of units, and a line for each launch."""
    rows = list(csv.DictReader(line for line in text.splitlines() if line.startswith('"')))
    return [
        {name: _number(row[name]) for name in metrics if row.get(name, "")[:1].isdigit()}
        for row in rows[1:]
    ]


def _number(text: str) -> float:
    plain = text.split()[0].replace(",", "")
    return int(plain) if plain.isdigit() else float(plain)
