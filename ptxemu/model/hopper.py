"""What a calibration does not hold of Hopper. Every card of that generation is the same chip.

Times are in cycles. Those with no other source were measured on an H200, each by a loop that does
nothing else.
"""

import re

from ptxemu.model.card import Card

# NVIDIA's data sheet gives an SM 4,096 FLOP a cycle in 16 bits. A wgmma of 64 rows is 32 bytes
# deep in every type, so each column takes half a cycle.
COLUMN = 0.5
DEPTH = 32  # bytes
WGMMA_LATENCY = 70.0  # from the last one's end until the warps go on
WGMMA_SLOWDOWN = 0.29  # how much longer cycles are while wgmma keeps all tensor cores full

BULK_LATENCY = 250.0  # beyond that of a load
BULK_ISSUE = 40.0
MBARRIER_LATENCY = 40.0  # from the last arrival until a warp that polls has seen it
MERGED = 0.7  # L2's work for a bulk load that other blocks make too, against one of a block's own

CLUSTER_BARRIER = 200.0
REMOTE_LATENCY = 200.0  # of another block's shared memory
REMOTE_BYTES = 32.0  # in a cycle
# A cluster lies within one of the chip's groups of SMs, and what a group has left over is idle.
GROUPS = (18, 18, 18, 18, 18, 16, 16, 10)


def columns(opcode: str) -> int:
    """A wgmma's N."""
    found = re.search(r"\.m64n(\d+)k", opcode)
    return int(found[1]) if found else 0


def sms_reached(card: Card, cluster: int, resident: int) -> float:
    """How many SMs' worth of blocks run at once, where an SM has room for `resident`."""
    held = sum(sms * resident // cluster * cluster for sms in GROUPS if sms >= cluster / resident)
    return card.sms * held / (resident * sum(GROUPS))
