"""Lesson 2's plots, under one name for the notebook."""

from warplab.lessons.banks.cycles import banks_and_cycles, rules_chart, stride_chart
from warplab.lessons.banks.layout_picture import layout_picture
from warplab.lessons.banks.transposes import banks_and_speed, bottleneck_chart, ladder_chart

__all__ = [
    "banks_and_cycles",
    "banks_and_speed",
    "bottleneck_chart",
    "ladder_chart",
    "layout_picture",
    "rules_chart",
    "stride_chart",
]
