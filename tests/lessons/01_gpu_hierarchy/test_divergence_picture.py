"""The picture of divergence follows the lanes, wherever the kernel's loads are."""

import pytest
import torch

from helpers import diff, load, pictures, trace
from helpers.pictures.style import Picture
from helpers.timing.measurement import Measurement
from warplab.lessons.hierarchy import gpu, plots
from warplab.lessons.hierarchy.passes import Pass, passes_of

KERNEL = """__global__ void fork(float* out, const float* a, int run, int steps) {
    float value = a[threadIdx.x];
    BODY
    out[threadIdx.x] = value;
}"""
HOISTED = """if (threadIdx.x / run % 2 == 0) {
        for (int k = 0; k < steps; ++k) value = value * 0.5f + 1.0f;
    } else {
        for (int k = 0; k < steps; ++k) value = value * 0.25f - 1.0f;
    }"""
UNEVEN = "#pragma unroll 1\nfor (int k = 0; k <= threadIdx.x; ++k) value = value * 0.5f + 1.0f;"


def traced(body, run=8, threads=64):
    with trace() as t:
        load(KERNEL.replace("BODY", body)).fork[1, threads](*torch.ones(2, threads), run, 4)
    return t


def drawn(t):
    picture = plots.divergence(t, Measurement(None, "No recording."), 8)
    return picture.axes[0].get_title("left"), " ".join(picture.captions)


def test_a_load_above_the_branch_does_not_hide_it():
    t = traced(HOISTED)
    passes = passes_of(t)
    assert sum(one.instructions for one in passes) == t.instructions
    lines = {one.lanes: one.lines for one in passes if one.warp == 1}
    assert set(lines) == {0xFFFFFFFF, 0x00FF00FF, 0xFF00FF00}
    assert 4 in lines[0x00FF00FF] and 6 in lines[0xFF00FF00] - lines[0x00FF00FF]


@pytest.mark.parametrize(
    ("body", "run", "threads", "title"),
    [
        (HOISTED, 8, 64, "2 of 2"),
        (HOISTED, 32, 64, "0 of 2"),
        (HOISTED, 48, 96, "1 of 3"),
        ("", 8, 48, "0 of 2"),  # a partial warp is no divergence
    ],
)
def test_the_title_counts_the_warps_that_split(body, run, threads, title):
    assert drawn(traced(body, run, threads))[0].startswith(f"{title} warps diverge")


def test_a_loop_that_each_lane_leaves_in_turn_is_cut_short():
    title, caption = drawn(traced(UNEVEN))
    assert title.startswith("2 of 2") and "first 26 rows of 64" in caption


def test_lines_are_given_as_spans():
    assert Pass(0, 1, lines={2, 3, 4, 9}).where == "lines 2–4, 9"
    assert Pass(0, 1, lines={7}).where == "line 7"


def test_a_picture_says_whether_its_kernels_were_right():
    right, wrong = diff(torch.ones(4), torch.ones(4)), diff(torch.zeros(4), torch.ones(4))
    passed = pictures.with_check(Picture(), gpu.check_streams())
    assert passed.captions == ["✓ Checked: all 5 results are right."] and not passed.get_suptitle()
    failed = pictures.with_check(Picture(), {"naive": right, "tiled": wrong, "wide": wrong})
    words = " ".join(failed.get_suptitle().split())
    assert words == f"✗ FAIL for tiled: {wrong.summary} Also wrong: wide." and not failed.captions
