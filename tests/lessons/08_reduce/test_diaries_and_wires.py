"""The pictures follow the kernel, through the edits that the lesson invites."""

import pytest
import torch

from helpers import LimitError, load
from tests.generations.cards import cell_with
from warplab.lessons.reduce import few_at_a_time, plots, timelines, wires


def cell(name, old="", new=""):
    text = cell_with(8, f"%%cuda {name}\n").partition("\n")[2]
    assert old in text
    return load(text.replace(old, new))


def add_up(library, at_once, blocks=6):
    total = torch.zeros(1)
    with few_at_a_time(at_once, "total") as diary:
        library.add_up[blocks, 1](total, torch.ones(100 * blocks))
    return total.item(), diary


@pytest.mark.parametrize(("at_once", "total"), [(1, 600), (2, 300), (4, 200), (6, 100)])
def test_the_writes_drawn_as_lost_are_what_the_total_lacks(at_once, total):
    found, diary = add_up(cell("careless"), at_once)
    assert found == total == 600 - 100 * len(timelines.lost_writes(diary.steps))
    assert diary.steps[-1].after == {"total": [total]}
    assert "The emulator warns" in " ".join(plots.timeline(diary, "").captions)


def test_an_atomic_loses_nothing():
    found, diary = add_up(cell("careless", "*total += sum", "atomicAdd(total, sum)"), 3)
    assert found == 600 and not diary.warnings and not timelines.lost_writes(diary.steps)


@pytest.mark.parametrize(("blocks", "stuck", "unstarted"), [(4, 0, []), (6, 4, [4, 5])])
def test_a_barrier_for_the_grid_hangs_once_the_grid_does_not_fit(blocks, stuck, unstarted):
    x, arrived = torch.ones(64 * blocks), torch.zeros(1, dtype=torch.int32)
    with few_at_a_time(4, "total", "arrived") as diary:
        cell("waiting").shares[blocks, 64](torch.empty_like(x), torch.zeros(1), arrived, x)
    assert (diary.stuck, diary.unstarted, diary.warnings) == (range(stuck), unstarted, [])


def test_a_long_run_of_reads_is_no_wait():
    total, kernel = torch.zeros(1), cell("careless", "100", "300").add_up
    with few_at_a_time(1, "total", "x") as diary:
        kernel[1, 1](total, torch.ones(300))
    assert total == 300 and not diary.stuck


def test_a_diary_forgets_the_warnings_of_an_earlier_launch():
    kernel = cell("careless").add_up
    with few_at_a_time(2, "total") as diary:
        for blocks in (2, 1):
            kernel[blocks, 1](torch.zeros(1), torch.ones(200))
            assert bool(diary.warnings) == (blocks == 2)


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize("fence", ["__threadfence();  ", ""])
def test_the_last_block_needs_its_fence(fence, backwards):
    total, tickets = torch.zeros(1), torch.zeros(1, dtype=torch.int32)
    kernel = cell("ticketed", "__threadfence();  ", fence).add_up
    with few_at_a_time(2, "total", backwards=backwards) as diary:
        kernel[5, 64](total, torch.zeros(5), tickets, torch.ones(320))
    assert total == 320 and bool(diary.warnings) == (not fence)
    assert diary.steps[-1].deeds[0].block == (1 if backwards else 4)


@pytest.mark.parametrize("tile", ["atomicAdd(tickets, 1)", "blockIdx.x"])
def test_only_tickets_survive_blocks_that_start_backwards(tile):
    kernel, out = cell("one_pass", "atomicAdd(tickets, 1)", tile).scan, torch.zeros(192)
    board, tickets = torch.zeros(6, dtype=torch.int64), torch.zeros(1, dtype=torch.int32)
    with few_at_a_time(2, "board", backwards=True) as diary:
        kernel[6, 32](out, torch.ones(192), board, tickets, 192)
    assert bool(diary.stuck) == (tile == "blockIdx.x") == (out[-1] != 192)
    assert not diary.warnings and plots.timeline(diary, "").png()


def test_what_cannot_be_drawn_is_refused():
    with pytest.raises(LimitError, match="Launch fewer blocks"):
        plots.timeline(add_up(cell("careless"), 1, blocks=20)[1], "")
    with pytest.raises(LimitError, match=r"no `total` to watch\. It has: out, x"):
        add_up(cell("careless", "total", "out"), 1)
    with pytest.raises(LimitError, match="at least one block"):
        add_up(cell("careless"), 0)


def test_wires_are_those_of_the_kernel():
    steps, lanes = cell("steps"), torch.arange(32)
    assert (
        wires.wiring(steps.crosswise, 4) == (torch.eye(32) + torch.eye(32)[lanes ^ 4]).numpy()
    ).all()
    for step, words in [
        (steps.crosswise, "0 to 31 of the first row, each"),
        (steps.down, "more than"),
    ]:
        assert words in plots.wires(step, [16, 8, 4, 2, 1], torch.ones(32), 5).captions[0]


@pytest.mark.parametrize("combine", ["x[i] * OTHER", "fmaxf(x[i], OTHER)", "fminf(x[i], OTHER)"])
def test_wires_are_found_where_the_step_is_no_sum(combine):
    other = "__shfl_xor_sync(ALL, x[i], distance)"
    step = cell("steps", f"x[i] + {other}", combine.replace("OTHER", other)).crosswise
    expected = torch.eye(32) + torch.eye(32)[torch.arange(32) ^ 4]
    assert ((wires.wiring(step, 4) > 0) == expected.numpy()).all()
    caption = plots.wires(step, [2, 1], torch.arange(32.0), 5).captions[0]
    assert "depends on lanes 4 to 7 of the first row, but is not their sum" in caption


@pytest.mark.parametrize("fence", ["__threadfence();", ""])
def test_the_last_block_needs_a_fence_before_it_reads(fence):
    kernel = cell("ticketed", "__threadfence();\n    }", f"{fence}\n    }}").add_up
    with few_at_a_time(2, "sums") as diary:
        kernel[5, 64](torch.zeros(1), torch.zeros(5), torch.zeros(1).int(), torch.ones(320))
    picture = plots.timeline(diary, "It ends")
    assert picture.axes[0].get_title("left").endswith("with a race") == (not fence)
    assert ("reads `sums`" in picture.captions[-1]) == (not fence)


@pytest.mark.parametrize("fence", ["__threadfence();", ""])
def test_the_home_made_barrier_needs_a_fence_after_its_wait(fence):
    kernel = cell("waiting", "__threadfence();\n    }", f"{fence}\n    }}").shares
    with few_at_a_time(4, "total", "arrived") as diary:
        kernel[4, 64](torch.zeros(256), torch.zeros(1), torch.zeros(1).int(), torch.ones(256))
    assert ["reads `total`" in one.message for one in diary.warnings] == [True] * (not fence)


def test_a_mean_is_not_said_to_take_a_lane_twice():
    mean = "(x[i] + __shfl_xor_sync(ALL, x[i], distance)) / 2"
    step = cell("steps", "x[i] + __shfl_xor_sync(ALL, x[i], distance)", mean).crosswise
    assert "with weights" in plots.wires(step, [2, 1], torch.arange(32.0), 5).captions[0]
