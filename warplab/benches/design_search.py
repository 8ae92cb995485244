"""CPU time of lesson 7's placement, grade and whole search."""

import time
from collections.abc import Callable, Iterator
from functools import partial

from chipmodel import Chip, Design, Ledger, Plan, grade, place
from chipmodel.study import best_design, run_study
from helpers.tables import Table

NEEDS_GPU = False


def run() -> Iterator[Table]:
    narrow = Plan(panel=16, resident=True)
    finest = Plan(panel=16, split_k=8)
    largest = Design(Chip(sms=32, groups=8, cache_kib=64), finest.but(split_m=4), finest)
    cases: dict[str, Callable[[], object]] = {
        "first placement, with the import of OR-Tools": partial(place, Chip(), narrow),
        "placement, 12 SMs and 16 columns": partial(place, Chip(), narrow.but(seed=1)),
        "grade of the best shipped design": partial(grade, best_design(Ledger.shipped())),
        "grade of the largest chip with the smallest jobs": partial(grade, largest),
        "the whole shipped search": run_study,
    }
    rows = []
    for name, call in cases.items():
        started = time.process_time()
        call()
        rows.append((name, f"{time.process_time() - started:.2f}"))
    yield Table(["work", "CPU seconds"], rows, "One run each, in one process.")
