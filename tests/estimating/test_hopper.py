"""Estimates of kernels with bulk copies, wgmma and clusters."""

from dataclasses import replace

import pytest
import torch

from helpers import KernelError, estimate, load
from helpers.estimating import cards
from ptxemu.model import hopper, sampling
from warplab.benches import _recorded
from warplab.benches.estimates import recorded_trials, score

# One thread passes pieces through a ring of STAGES, and `order` says which pieces.
RELAY = """#include "common/mbarrier.cuh"
constexpr int PIECE = 4096;
__device__ void fetch(void* to, const void* from, int bytes, Barrier& arrived) {
    arrived.arrive_and_expect(bytes);
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%0], [%1], %2, [%3];"
        :: "r"(shared_address(to)), "l"(from), "r"(bytes), "r"(shared_address(&arrived)));
}
__global__ void relay(char* y, const char* x, int pieces, int stages, int promised) {
    __shared__ __align__(128) char ring[8][PIECE];
    __shared__ Barrier full[8];
    for (int s = 0; s < stages; ++s) full[s].init(promised);
    size_t first = size_t(blockIdx.x) * pieces * PIECE;
    for (int i = -stages; i < pieces; ++i) {
        int s = (i + stages) % stages;
        if (i >= 0) {
            full[s].wait(i / stages);
            asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;"
                "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;"
                :: "l"(y + first + i * PIECE), "r"(shared_address(ring[s])), "r"(PIECE));
        }
        if (i + stages < pieces) fetch(ring[s], x + first + (i + stages) * PIECE, PIECE, full[s]);
    }
}
__global__ void told(float* y, const int* count) {
    __shared__ __align__(16) int turns[4];
    __shared__ Barrier full;
    full.init(1);
    fetch(turns, count, 16, full);
    full.wait(0);
    for (int i = 0; i < *(volatile int*)turns; ++i) y[0] = y[0] * y[1] + 1;
}"""
PIECES = 64


@pytest.fixture(scope="module")
def lib():
    return load(RELAY, arch="sm_90a")


def relay(lib, stages, blocks=132, promised=1):
    y, x = torch.zeros(2, blocks * PIECES * 4096, dtype=torch.int8)
    x.fill_(1)
    found = estimate({"it": lambda: lib.relay[blocks, 1](y, x, PIECES, stages, promised)})
    assert not y.any()
    return found


def test_the_ladder_is_near_its_recording_and_in_order():
    found = recorded_trials(_recorded.hopper_ladder())
    result = score(found)
    assert result.median_error <= 0.2 and result.within == 1
    assert result.in_order == result.pairs > 5
    assert not any(trial.sign for trial in found) and found[-1].limit == "tensor cores"


def test_advice_names_what_keeps_the_tensor_cores_idle():
    gemms, matrices = load("hopper/hgemm.py"), torch.zeros(3, 2048, 2048, dtype=torch.half)
    found = estimate({n: lambda n=n: gemms.LADDER[n](*matrices) for n in ("wgmma", "wide")})
    assert "more stages" in found.advice("wgmma")
    assert "while results are written" in found.advice("wide")


def test_advice_fits_a_gemm_that_dram_bounds_or_that_already_stores_by_tma():
    fitted = load("hopper/fitted.py")

    def gemm(m, n, k, fit):
        matrices = [torch.zeros(shape, dtype=torch.half) for shape in ((m, k), (k, n), (m, n))]
        return estimate({"it": lambda: fitted.hgemm(*matrices, fit)}, card="H200")

    thin = gemm(16, 4096, 4096, fitted.Fit(16, 64, split=2, stages=8))
    assert thin.limit("it") == "DRAM" and "wait for loads" in thin.advice("it")
    advice = gemm(1536, 1536, 1536, fitted.Fit(96, 192, down=2, stages=5)).advice("it")
    assert "while results are written" in advice and "by TMA" not in advice


@pytest.mark.heavy
def test_advice_for_a_dsl_is_about_what_its_author_can_change():
    kernel = load("nt_gemm/ninetoothed_gemm.py").make_kernel()
    matrices = torch.zeros(3, 2048, 2048, dtype=torch.half)
    advice = estimate({"it": lambda: kernel(*matrices)}).advice("it")
    assert "tiles" in advice.lower() and not {"wgmma", "TMA", "multicast"} & set(advice.split())


def test_stages_hide_a_copys_latency_until_dram_is_full(lib):
    one, eight, crowded = relay(lib, 1), relay(lib, 8), relay(lib, 8, blocks=528)
    assert one.ms("it") > 1.5 * eight.ms("it")
    assert one.limit("it") == "latency" and "more stages" in one.advice("it")
    assert crowded.limit("it") == "DRAM"
    traffic = crowded.longest("it").prediction.traffic
    assert (traffic.read, traffic.written) == pytest.approx([528 * PIECES * 4096] * 2, rel=0.02)


def test_turns_that_are_skipped_cost_what_those_that_are_played_do(lib, monkeypatch):
    whole = relay(lib, 2).ms("it")
    monkeypatch.setattr(sampling, "EFFORT_IN_STEP", 2000)
    assert relay(lib, 2).ms("it") == pytest.approx(whole, rel=0.05)


def test_what_a_copy_brings_can_steer_the_kernel(lib):
    y, few, many = torch.zeros(2), *(torch.full([4], n, dtype=torch.int32) for n in (1, 1000))
    found = estimate(
        {"few": lambda: lib.told[1, 1](y, few), "many": lambda: lib.told[1, 1](y, many)}
    )
    assert found.ms("many") > 3 * found.ms("few")


def test_a_wait_that_never_ends_is_an_error_and_not_a_time(lib):
    with pytest.raises(KernelError, match="waits for ever"):
        relay(lib, 2, promised=2)


def test_clusters_reach_the_sms_that_the_driver_reports():
    card = cards.find("H100")
    reported = {2: [132, 264, 528], 4: [120, 248, 496], 8: [120, 240, 496], 16: [112, 224, 448]}
    for size, blocks in reported.items():
        assert [n * hopper.sms_reached(card, size, n) for n in (1, 2, 4)] == blocks


def test_a_softmax_in_clusters_is_bound_by_dram():
    softmax, x = load("hopper/softmax.py").softmax, torch.zeros(256, 32768)
    found = estimate({"it": lambda: softmax(x, 4)})
    assert (found.limit("it"), found.mark("it")) == ("DRAM", "")
    assert "Clusters of 4 reach 124 SMs" in found.longest("it").residency


def test_hopper_code_is_refused_for_another_card(lib, tmp_path, monkeypatch):
    (tmp_path / "cards").mkdir()
    (tmp_path / "cards/A100.json").write_text(
        replace(cards.find("H100"), name="A100", sm=80).to_json()
    )
    monkeypatch.chdir(tmp_path)
    y, count = torch.zeros(2), torch.zeros(4, dtype=torch.int32)
    with pytest.raises(ValueError, match=r"sm_90a, which the A100 \(sm_80\) cannot run"):
        estimate({"it": lambda: lib.told[1, 1](y, count)}, card="A100")
