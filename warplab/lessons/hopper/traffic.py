"""What a traced GEMM asks of its threads and of TMA."""

from collections.abc import Callable, Mapping

from helpers import Table, trace
from helpers.pictures.checked import Result
from warplab.lessons.hopper.moves import Ring

COLUMNS = ["warp instructions", "shared wavefronts", "sectors stored", "KiB ordered a step"]


def counts_table(runs: Mapping[str, Callable[[], Result]]) -> Table:
    """A row for each function that launches a kernel and checks it."""
    rows = []
    for name, run in runs.items():
        with trace() as t:
            result = run()
        ordered = sum(len(e.span) for e in t.events if e.kind == "fill" and e.block == 0)
        steps = sum(len(ends) for gate, ends in Ring(t.events).completed.items() if gate.is_full)
        counts = t.instructions, t.shared_wavefronts, t.stores.global_sectors
        rows.append(
            [name, "✓" if result.ok else "✗ FAIL", *counts, ordered // max(steps, 1) // 1024]
        )
    note = (
        "Counted on the emulator. Wavefronts and sectors are those of the threads' own accesses, "
        "not of TMA or wgmma. Instructions include the polling of barriers. The last column is "
        "what block 0 orders from TMA."
    )
    return Table(["rung", "right", *COLUMNS], rows, note)
