"""Lesson 8's plots, under one name for the notebook."""

from warplab.lessons.reduce.results import scan_in_pieces, scatter_of_sums, survivors
from warplab.lessons.reduce.speeds import ladder_chart, queues
from warplab.lessons.reduce.timelines import timeline
from warplab.lessons.reduce.wires import wires

__all__ = [
    "ladder_chart",
    "queues",
    "scan_in_pieces",
    "scatter_of_sums",
    "survivors",
    "timeline",
    "wires",
]
