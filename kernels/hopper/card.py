"""How many blocks run at once: on the Hopper card at hand, and elsewhere on an H200."""

from functools import cache
from typing import Any

import torch

from helpers import devices, hardware

# The SMs of an H200 that clusters of each size reach, as its driver reports them.
H200_SMS = {1: 132, 2: 132, 3: 117, 4: 120, 5: 110, 6: 102, 7: 105, 8: 120}


def _is_hopper(place: torch.device) -> bool:
    return place.type == "cuda" and devices.sm_of(place) == 90


@cache
def sms(place: torch.device) -> int:
    if _is_hopper(place):
        return torch.cuda.get_device_properties(place).multi_processor_count
    return H200_SMS[1]


def reach(cluster: int, sms: int) -> int:
    """About how many of a card's SMs get a block, in clusters of this size. A cluster must lie
    within one of the chip's groups of SMs.
    """
    return H200_SMS.get(cluster, 0) * sms // H200_SMS[1]


def fewest_blocks(tiles: int, room: int, cluster: int) -> int:
    """The fewest persistent blocks that need no more waves than `room` do. An idle SM leaves its
    power to the others.
    """
    waves = -(-tiles // max(room - room % cluster, cluster))
    return -(-tiles // (waves * cluster)) * cluster


@cache
def resident(kernel: Any, plan: Any, place: torch.device) -> int:
    """The blocks of `kernel` that the card holds, with a plan's threads, memory and cluster."""
    if _is_hopper(place):
        with torch.cuda.device(place):
            return plan.cluster * kernel.resident_clusters(plan.threads, plan.shared_bytes)
    each = hardware.occupancy(90, plan.threads, kernel.registers, plan.shared_bytes).blocks
    return each * H200_SMS[plan.cluster]
