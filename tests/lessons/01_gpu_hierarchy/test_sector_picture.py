"""The sector picture wires each lane to the bytes that it asked for."""

import numpy as np
import pytest
import torch
from matplotlib.collections import LineCollection

from helpers import LimitError, load, trace
from helpers.pictures.sectors import draw_sectors, place_sectors, sector_picture
from helpers.pictures.style import Picture

GATHER = """#include <cuda_fp16.h>
template <class T>
__global__ void gather(T* out, const T* x, const int* where) {
    out[threadIdx.x] = x[where[threadIdx.x]];
}
"""
TYPES = {"float": (torch.float32, 1), "float4": (torch.float32, 4), "half": (torch.float16, 1)}


def gathered(where, vector="float"):
    dtype, each = TYPES[vector]
    where = torch.tensor(list(where), dtype=torch.int32)
    out, x = (torch.zeros(each * n, dtype=dtype) for n in (len(where), int(where.max()) + 1))
    with trace() as t:
        load(GATHER)[f"gather<{vector}>"][1, len(where)](out, x, where)
    return t


def drawn(t, **choice):
    """The title, the caption, and where each wire starts and ends."""
    axes = Picture().subplots()
    caption = draw_sectors(axes, t, **choice)
    (wires,) = [c for c in axes.collections if isinstance(c, LineCollection)]
    starts, ends = np.array(wires.get_segments())[:, :, 0].T
    return axes.get_title("left"), caption, starts, ends


@pytest.mark.parametrize(
    ("where", "vector", "title"),
    [
        (range(32), "float", "4 sectors, 100% used"),
        (range(1, 33), "float", "5 sectors, 80% used"),
        (range(0, 64, 2), "float", "8 sectors, 50% used"),
        (range(0, 32000, 1000), "float", "32 sectors, 12% used"),
        ([5] * 32, "float", "1 sector, 12% used"),
        (range(32), "float4", "16 sectors, 100% used"),
        (range(32), "half", "2 sectors, 100% used"),
    ],
)
def test_the_count_and_the_share_used(where, vector, title):
    assert drawn(gathered(where, vector), array="x")[0] == f"One load from x: {title}"


def test_wires_end_in_the_order_of_the_addresses():
    where = np.random.default_rng(0).permutation(5000)[:32]
    _, caption, starts, ends = drawn(gathered(where))
    assert np.array_equal(starts, np.arange(32) + 0.5)
    assert np.array_equal(np.argsort(ends), np.argsort(where))
    assert "Dots stand for" in caption


def test_a_partial_warp_has_wires_only_for_its_lanes():
    title, caption, starts, _ = drawn(gathered(range(40)), array="x", warp=1)
    assert len(starts) == 8
    assert "1 sector," in title
    assert "warp 1" in caption
    assert "Dots" not in caption


def test_the_worst_request_is_the_default():
    t = gathered([*range(32), *range(0, 256, 8)])
    title, caption, _, _ = drawn(t)
    assert "load from x: 32 sectors" in title
    assert "warp 1" in caption
    assert sector_picture(t).png().startswith(b"\x89PNG")


@pytest.mark.parametrize("touched", [[7], [0, 1, 2, 3], [0, 39], list(range(0, 3200, 100))])
def test_sectors_fit_the_page_and_do_not_overlap(touched):
    places, size = place_sectors(touched)
    lefts = np.array(list(places.values()))
    assert set(touched) <= set(places)
    assert lefts[0] > -1e-9 and lefts[-1] + size < 32 + 1e-9
    assert (np.diff(lefts) > size - 1e-9).all()


def test_an_empty_trace_and_a_wrong_line_say_so():
    with trace() as t:
        pass
    with pytest.raises(LimitError, match="empty"):
        sector_picture(t)
    with pytest.raises(LimitError, match="line 4"):
        sector_picture(gathered(range(32)), line=99)
