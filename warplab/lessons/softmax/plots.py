"""Lesson 4's plots, under one name for the notebook."""

from warplab.lessons.softmax.pictures import butterfly, masked_result, online_step, overflow, tiling
from warplab.lessons.softmax.speed_pictures import bandwidth, tile_costs, trips

__all__ = [
    "bandwidth",
    "butterfly",
    "masked_result",
    "online_step",
    "overflow",
    "tile_costs",
    "tiling",
    "trips",
]
