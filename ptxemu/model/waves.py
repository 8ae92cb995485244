"""Blocks that share an SM. While one waits another works, but they also queue for the same units.

This is mean value analysis (Reiser and Lavenberg, 1980): a block that arrives at a unit finds the
queue that there would be without it.
"""

from collections.abc import Sequence


def round_time(alone: float, demands: Sequence[float], blocks: int) -> float:
    """The time in which each of `blocks` finishes. `demands` are one block's, on separate units."""
    queues, time = [0.0] * len(demands), alone
    for present in range(1, blocks + 1):
        waits = [demand * queue for demand, queue in zip(demands, queues, strict=True)]
        time = max(alone + sum(waits), present * max(demands))
        queues = [present / time * (d + wait) for d, wait in zip(demands, waits, strict=True)]
    return time


def sm_time(alone: float, demands: Sequence[float], blocks: int, resident: int) -> float:
    """The time of an SM that runs `blocks`, `resident` at a time."""
    full, rest = divmod(blocks, resident)
    last = round_time(alone, demands, rest) if rest else 0.0
    return full * round_time(alone, demands, resident) + last
