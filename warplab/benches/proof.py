"""Checks and times the proof set. `python -m warplab.benches.proof FILE` stores the timings."""

import argparse
import datetime
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from helpers import benchmark, devices, limits, load
from helpers.errors import NeedsGPU
from helpers.tables import Table
from warplab import proof
from warplab.proof import timings
from warplab.proof.family import Family
from warplab.proof.timings import Timing

NEEDS_GPU = True


def race(family: Family) -> Iterator[Timing]:
    """Check each version at full size, then time them against each other."""
    job = family.job(devices.device)
    for version in job.launches:
        job.check(version)
    result = benchmark(job.launches)
    for version in job.launches:
        ms, spread = round(result.ms(version), 6), round(result.spread(version), 4)
        yield Timing(family.split, family.name, version, family.fingerprint, ms, spread)


def measure() -> list[Timing]:
    families = proof.families()
    with ThreadPoolExecutor() as pool:  # compile first, on every core
        list(pool.map(load, [family.path for family in families if family.language == "CUDA"]))
    return [timing for family in families for timing in race(family)]


def run() -> Iterator[Table]:
    measured = measure()
    for split in proof.SPLITS:
        yield Table(
            ["family", "version", "ms", "spread"],
            [[t.family, t.version, t.ms, f"±{t.spread:.1%}"] for t in measured if t.split == split],
            note=f"{devices.card_name()}, with a cold L2. The half named {split}.",
        )


def store(path: Path) -> None:
    limits.refuse("Storing timings")
    version = devices.driver_version()
    driver = f"CUDA {version // 1000}.{version % 1000 // 10}"
    date = datetime.date.today().isoformat()
    timings.write(path, measure(), card=devices.card_name(), driver=driver, date=date)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Time the proof set, and store the timings.")
    parser.add_argument("file", type=Path, help="such as warplab/proof/timings/H100.json")
    file = parser.parse_args().file
    try:
        devices.require_gpu("Timing the proof set")
    except NeedsGPU as error:
        parser.error(str(error))
    store(file)
