"""Lesson 1's plots, under one name for the notebook."""

from warplab.lessons.hierarchy.memory_plots import coalescing, hiding, latency, taking_turns
from warplab.lessons.hierarchy.warp_plots import (
    CARDS,
    block_sizes,
    divergence,
    occupancy,
    schedulers,
    waves,
)

__all__ = [
    "CARDS",
    "block_sizes",
    "coalescing",
    "divergence",
    "hiding",
    "latency",
    "occupancy",
    "schedulers",
    "taking_turns",
    "waves",
]
