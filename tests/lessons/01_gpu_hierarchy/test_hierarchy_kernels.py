"""Lesson 1's probes do the work that their timings are divided by."""

import pytest
import torch

from helpers import diff, load
from warplab.lessons.hierarchy import gpu


@pytest.mark.parametrize("loads", gpu.LOADS)
@pytest.mark.parametrize("n", [1, 1000, 1537])
def test_add_up_adds_each_element_once(device, loads, n):
    x = torch.randint(1, 100, [n], device=device).float()
    totals = torch.full([96], torch.nan, device=device)
    load("hierarchy/add_up.cu")[f"add_up<{loads}>"][3, 32](totals, x, n)
    assert torch.equal(totals, torch.stack([x[thread::96].sum() for thread in range(96)]))


def test_the_ring_visits_every_cache_line_once(device):
    table, at, visited = gpu.ring(6 * 1024, device).tolist(), 0, []
    for _ in range(48):
        visited.append(at := table[at])
    assert sorted(visited) == list(range(0, 48 * 32, 32)) != visited
    assert at == 0


@pytest.mark.gpu  # only a GPU has the clock that they read
def test_both_chases_follow_the_ring():
    device = torch.device("cuda")
    lib, table = load("hierarchy/chase.cu"), gpu.ring(4096, device)
    results = torch.zeros(2, 2, dtype=torch.int64, device=device)
    lib.chase[1, 1](table, results[0], 5, 8)
    lib.chase_shared[1, 1](table, results[1], len(table), 13)
    at = 0
    for _ in range(13):
        at = int(table[at])
    assert results[:, 1].tolist() == [at, at]


@pytest.mark.gpu
def test_the_arithmetic_is_all_done():
    device = torch.device("cuda")
    lib, steps = load("hierarchy/arithmetic.cu"), 3
    out, cycles = torch.zeros(32, device=device), torch.zeros(1, dtype=torch.int64, device=device)
    start = torch.arange(32.0)

    def after(value):  # halving and adding 1 halves the distance from 2
        return 2 + (value - 2) / 2**steps

    lib.chain[1, 32](out, cycles, steps)
    assert diff(out, after(start))
    lib.keep_busy[1, 32](out, cycles, steps)
    assert diff(out, sum(after(start + k) for k in range(8)))


def test_copy_one_copies(device):
    x, y = torch.randn(96, device=device), torch.zeros(96, device=device)
    load("hierarchy/copy.cu").copy_one[3, 32](y, x)
    assert torch.equal(x, y)


@pytest.mark.gpu
def test_one_block_too_many_waits_for_a_second_wave():
    log = gpu.waves(1, 1).value
    assert len(log["sm"]) == log["sms"] + 1
    assert max(log["start"]) >= min(log["end"])
