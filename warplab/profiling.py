"""Reads a GPU's hardware counters with Nsight Compute (ncu)."""

import csv
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from helpers import devices, paths
from helpers.cuda.toolkit import find_program
from helpers.errors import NeedsGPU
from helpers.timing import turns

NOT_INSTALLED = "Install Nsight Compute, which comes with the CUDA toolkit, and put ncu on PATH."
NO_PERMISSION = (
    "ncu has no permission to read the GPU's counters (ERR_NVGPUCTRPERM). An administrator can "
    "grant it: see https://developer.nvidia.com/ERR_NVGPUCTRPERM."
)
LONGEST_SECONDS = 480  # less than a headless run allows a cell

SHARED_WAVEFRONTS = "memory_l1_wavefronts_shared"
LOAD_SECTORS = "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"
STORE_SECTORS = "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum"


class ProfileFailed(NeedsGPU):
    """ncu, or the program under it, stopped with an error. In a lesson, a recording stands in."""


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
        status, output = _run([*command, sys.executable, "-c", program, *arguments])
        text = paths.read_source(report) if report.exists() else ""
    said = f"{text}\n{output}".strip()
    if "ERR_NVGPUCTRPERM" in said:
        raise NeedsGPU(NO_PERMISSION)
    launches = [] if status else read_report(text, metrics)
    if not any(launches):
        raise ProfileFailed(f"ncu gave no counters: {_cause(said)}")
    return launches


def _run(command: list[str]) -> tuple[int, str]:
    """In its turn at the GPU, whose counters serve one ncu at a time."""
    with tempfile.TemporaryFile() as output, turns.turn_on(turns.card_in_use()) as keep_turn:
        try:
            ncu = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True)
        except OSError as error:
            raise ProfileFailed(f"{command[0]} does not run: {error.strerror}.") from None
        try:
            deadline = time.monotonic() + LONGEST_SECONDS
            while ncu.poll() is None:
                if time.monotonic() > deadline:
                    raise ProfileFailed(f"ncu was stopped after {LONGEST_SECONDS} s.")
                keep_turn()
                time.sleep(0.05)
        finally:  # after an interrupt, stop the program under it too
            with suppress(ProcessLookupError):
                os.killpg(ncu.pid, signal.SIGKILL)
            ncu.wait()
        output.seek(0)
        return ncu.returncode, output.read().decode(errors="replace")


def _cause(said: str) -> str:
    """On one line, since it may become part of a picture's caption."""
    lines = [line for line in said.splitlines() if line.strip()]
    own = [line.split("==")[-1] for line in lines if line.startswith(("==ERROR==", "==WARNING=="))]
    others = [line for line in lines if not line.startswith(("==", '"'))]
    words = " ".join(line.strip() for line in [*own[:2], *others[-1:]])
    return f"{words[:400].rstrip('.') or 'it gave no reason'}."


def read_report(text: str, metrics: Sequence[str]) -> list[dict[str, float]]:
    """ncu's raw page as CSV: a line of names, a line of units, and a line for each launch."""
    rows = list(csv.DictReader(line for line in text.splitlines() if line.startswith('"')))
    return [
        {name: _number(row[name]) for name in metrics if (row.get(name) or "")[:1].isdigit()}
        for row in rows[1:]
    ]


def _number(text: str) -> float:
    plain = text.split()[0].replace(",", "")
    return int(plain) if plain.isdigit() else float(plain)
