"""What a calibration does not hold of Hopper, all of whose cards have the same chip.

Times are in cycles. docs/estimates.md says where each number comes from.
"""

import re

from ptxemu.model.card import Card

# An SM does 4,096 FLOP a cycle in 16 bits. A wgmma has 64 rows and is 32 bytes deep in every type,
# so each of its columns takes half a cycle.
ROWS, DEPTH, COLUMN = 64, 32, 0.5
WGMMA_LATENCY = 70.0  # from the last one's end until the warps go on
WGMMA_SLOWDOWN = 0.29  # how much longer cycles are while wgmma keeps all tensor cores full

MBARRIER_LATENCY = 60.0  # from the last arrival until a warp that polls has seen it
MERGED = 0.7  # L2's work for a copy that other blocks make too, against one of a block's own

# Warps in a block -> the time of a cluster's barrier, and of publishing their stores before it.
CLUSTER_BARRIER = [[1.0, 70.0], [32.0, 133.0]]
CLUSTER_RELEASE = [[1.0, 700.0], [32.0, 1200.0]]
REMOTE_LATENCY = 200.0  # of another block's shared memory
REMOTE_BYTES = 32.0  # in a cycle
# A cluster lies within one of the chip's groups of SMs, and what a group has left over is idle.
GROUPS = (18, 18, 16, 16, 16, 16, 16, 8, 2, 2, 2, 2)


def columns(opcode: str) -> int:
    """A wgmma's N."""
    found = re.search(r"\.m64n(\d+)k", opcode)
    return int(found[1]) if found else 0


def sms_reached(card: Card, cluster: int, resident: int) -> float:
    """How many SMs' worth of blocks run at once, where an SM has room for `resident`."""
    held = sum(sms * resident // cluster * cluster for sms in GROUPS if sms >= cluster)
    return card.sms * held / (resident * sum(GROUPS))
