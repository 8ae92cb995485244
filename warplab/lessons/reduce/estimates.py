"""What stands in for lesson 8's timings once a kernel is edited: their launches, estimated."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch

from helpers import load
from helpers.cuda.library import source_of
from helpers.estimating.results import Estimate
from warplab.unedited import estimate_edit, from_cell

# The cell that defines each rung's kernel.
_CELLS = {"one_by_one": "atomics", "by_tree": "tree", "by_shuffles": "shuffled"}


def _rung(kernel: Any) -> Any:
    """A rung that the learner has added stands for itself."""
    cell = _CELLS.get(kernel.name.partition("<")[0])
    return from_cell(kernel, f"{cell}.{kernel.name}") if cell else kernel


def sums(rungs: Mapping[str, tuple[Any, int]], add_up: Callable[..., None], n: int) -> Estimate:
    """`add_up(total, x, kernel, each)` launches one of the `rungs`."""
    total, x = torch.zeros(1), torch.empty(n)
    return estimate_edit(
        lambda: {
            name: partial(add_up, total, x, _rung(kernel), each)
            for name, (kernel, each) in rungs.items()
        },
        nbytes=x.nbytes,
    )


def spread(library: Any, n: int, ways: int, apart: int) -> Estimate:
    sums, x = torch.zeros(ways * apart), torch.empty(n)

    def launches() -> dict[str, Any]:
        launch = from_cell(library, "spread").add_to[n // 256, 256]
        return {
            "one sum": partial(launch, sums, x, 1, 1),
            "these sums": partial(launch, sums, x, ways, apart),
        }

    return estimate_edit(launches, nbytes=x.nbytes)


def histograms(library: Any, x: torch.Tensor, blocks: int) -> Estimate:
    counts = torch.zeros(256, dtype=torch.int32)
    return estimate_edit(
        lambda: {
            name: partial(from_cell(library, "histograms")[name][blocks, 256], counts, x, len(x))
            for name in ("direct", "privatised")
        },
        nbytes=x.nbytes,
    )


def finished_total(n: int) -> Estimate:
    x = torch.empty(n)
    return estimate_edit(
        lambda: {"total": partial(load("reduce/reduce.py").total, x)}, nbytes=x.nbytes
    )


def scans(library: Any, three_steps: Callable[..., Any], n: int) -> Estimate:
    """Only the scan in three steps: the model has no time for blocks that wait for each other."""
    x = torch.empty(n)

    def launches() -> dict[str, Any]:
        # Loaded anew, so that the unedited cell gets the unedited header too.
        kernels = load(source_of(from_cell(library, "scans")).text)
        return {"three steps": partial(three_steps, x, kernels)}

    return estimate_edit(launches, nbytes=2 * x.nbytes)
