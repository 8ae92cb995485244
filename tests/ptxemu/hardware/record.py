"""Run the cases on a GPU, and store its outputs and Nsight Compute's counts as fixtures.

    python -m tests.ptxemu.hardware.record [outputs | counts] [--groups ...] [--again]

It records only what is missing or stale, so a run that was cut short can be taken up again.
"""

import argparse
import datetime
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from helpers import devices
from tests.ptxemu.hardware import accesses, fixtures
from warplab import profiling

METRICS = {
    # ncu works this one out in software, from the addresses. The others are hardware counters.
    "shared_wavefronts": profiling.SHARED_WAVEFRONTS,
    "load_wavefronts": "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum",
    "store_wavefronts": "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum",
    "load_sectors": profiling.LOAD_SECTORS,
    "store_sectors": profiling.STORE_SECTORS,
    "load_requests": "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum",
    "store_requests": "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum",
}
_UNDER_NCU = f"""
import sys
sys.path[:0] = {sys.path!r}
from tests.ptxemu.hardware.record import launch_until
launch_until(float(sys.argv[1]), sys.argv[2:])
"""


def record_outputs(group, folder, again):
    """Returns the failures. After a fault on the GPU, every later case of this process fails."""
    records = {} if again else fixtures.current(group, folder)
    failures = []
    for name, case in fixtures.cases(group).items():
        try:
            if name not in records:
                records[name] = _record(case)
        except Exception as error:
            failures.append(f"{group}: {name}: {error}")
    fixtures.write(group, records, folder)
    print(f"{group}: {len(records)} of {len(fixtures.cases(group))} outputs", flush=True)
    return failures


def _record(case):
    return {
        "fingerprint": case.fingerprint(),
        "card": devices.card_name(),
        "date": datetime.date.today().isoformat(),
        "outputs": fixtures.packed(case.run(devices.device)),
    }


def record_sass(group, folder):
    """Apart from the outputs, so that a missing disassembler does not lose them."""
    records = fixtures.current(group, folder)
    for name, record in records.items():
        case = fixtures.cases(group)[name]
        if case.counted and "sass" not in record:
            record["sass"] = accesses.in_sass(case.kernel().sass)
    fixtures.write(group, records, folder)


def launch_until(deadline, words):
    """What ncu runs: one launch for each of the words, which are "GROUP:CASE"."""
    for word in words:
        if time.time() > deadline:
            return
        group, name = word.split(":", 1)
        fixtures.cases(group)[name].run(devices.device)


def record_counts(groups, folder, seconds):
    """Returns the failures. One ncu process serves all kernels, since it is slow to start."""
    records = {group: fixtures.current(group, folder) for group in groups}
    wanted = [
        (group, name)
        for group in groups
        for name, record in records[group].items()
        if fixtures.cases(group)[name].counted and record.get("counts", {}).keys() != METRICS.keys()
    ]
    if not wanted:
        return []
    arguments = [str(time.time() + seconds), *map(":".join, wanted)]
    # Tensors are only copied to and from the GPU, so the only kernels that run are the cases'.
    launches = profiling.profile(_UNDER_NCU, arguments, ".", list(METRICS.values()))
    if len(launches) > len(wanted):
        return [f"ncu saw {len(launches)} launches, and there are {len(wanted)} cases."]
    for (group, name), launch in zip(wanted, launches, strict=False):
        records[group][name]["counts"] = {key: launch[metric] for key, metric in METRICS.items()}
    for group in groups:
        fixtures.write(group, records[group], folder)
    print(f"counted {len(launches)} of {len(wanted)} kernels")
    return [f"{group}: {name}: no time left to count" for group, name in wanted[len(launches) :]]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("only", nargs="?", choices=["outputs", "counts"])
    parser.add_argument("--groups", nargs="+", choices=fixtures.GROUPS, default=[*fixtures.GROUPS])
    parser.add_argument("--again", action="store_true", help="record current cases anew too")
    parser.add_argument("--folder", type=Path, default=fixtures.FOLDER)
    parser.add_argument("--seconds", type=float, default=600, help="start no count after this")
    options = parser.parse_args()
    devices.require_gpu("Recording")
    failures = []
    if options.only != "counts":
        spawn = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(4, spawn) as pool:
            work = partial(record_outputs, folder=options.folder, again=options.again)
            failures += [line for lines in pool.map(work, options.groups) for line in lines]
            list(pool.map(partial(record_sass, folder=options.folder), options.groups))
    if options.only != "outputs":
        failures += record_counts(options.groups, options.folder, options.seconds)
    return "\n".join(failures[:60]) or 0


if __name__ == "__main__":
    sys.exit(main())
