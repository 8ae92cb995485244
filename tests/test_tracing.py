import gc
import weakref

import numpy as np
import pytest
import torch

from helpers import KernelError, load, trace
from helpers.emulation import emulate
from helpers.tracing import replay, tracing

SOURCE = """__global__ void transpose(float* out, const float* in, int n) {
    __shared__ volatile float tile[32][32];
    int x = blockIdx.x * 32, y = blockIdx.y * 32, t = threadIdx.x;
    #pragma unroll 1
    for (int r = threadIdx.y; r < 32; r += 8) tile[r][t] = in[(y + r) * n + x + t];
    __syncthreads();
    #pragma unroll 1
    for (int r = threadIdx.y; r < 32; r += 8) out[(x + r) * n + y + t] = tile[t][r];  // <b>
}
__global__ void chase(int* next, int steps) {
    int at = blockIdx.x * blockDim.x + threadIdx.x, start = at;
    #pragma unroll 1
    for (int n = 0; n < steps; ++n) at = next[at];
    __syncthreads();
    next[start] = at;
}
__global__ void tickets(int* counter, int* out) {
    if (threadIdx.x < 8) out[atomicAdd(counter, 1)] = blockIdx.x;
}
extern "C" __global__ void copy(void* to, const void* from, int stride) {
    ((char*)to)[threadIdx.x * stride] = ((const char*)from)[threadIdx.x * stride];
}"""


@pytest.fixture(scope="module")
def lib():
    return load(SOURCE)


@pytest.fixture
def transposed(lib, device):
    a = torch.randn(64, 64, device=device)
    out = torch.zeros_like(a)
    with trace() as t:
        lib.transpose[(2, 2), (32, 8)](out, a, 64)
    assert torch.equal(out, a.T)
    return t


def test_totals(transposed):
    t = transposed
    assert (t.global_requests, t.global_sectors, t.ideal_global_sectors) == (256, 1024, 1024)
    assert (t.shared_requests, t.shared_wavefronts, t.ideal_shared_wavefronts) == (
        256,
        33 * 128,
        256,
    )
    assert (t.loads.shared_wavefronts, t.stores.shared_wavefronts) == (32 * 128, 128)
    assert t.where(array="in").global_sectors == 512
    assert {line: s.shared_wavefronts for (_, line), s in t.by_line().items()} == {5: 128, 8: 4096}
    (launch,) = t.launches
    assert (launch.name, launch.threads, launch.shared_bytes) == ("transpose", 1024, 4096)


def test_instruction_counts(transposed):
    t = transposed
    assert (t.count("bar"), t.count("ld.shared"), t.count("ld.shared", line=5)) == (32, 128, 0)
    assert t.opcodes["st.global.f32"] == 128 and t.opcodes.total() == t.instructions
    assert t.active_lanes == 32 and "__syncthreads();" in repr(t.instruction_table())


def test_the_lanes_of_any_request(transposed):
    site = transposed.where(array="in")[0]
    request = site.request(block=(1, 1), warp=3, occurrence=2)
    assert request.elements.tolist() == list(range(51 * 64 + 32, 52 * 64))
    assert request.threads[5].tolist() == [5, 3, 0] and request.cost == 4
    assert ((request.addresses - request.offsets) % 512 == 0).all()
    assert sum(r.cost for block in range(4) for r in site.requests_of(block)) == site.cost
    worst = transposed.worst()
    assert (worst.array, worst.line, worst.cost, worst.ideal) == ("tile", 8, 32, 1)


@pytest.mark.parametrize(
    "choice", [{"block": 4}, {"block": (0, 2)}, {"warp": 8}, {"occurrence": 4}]
)
def test_a_request_that_was_not_made(transposed, choice):
    with pytest.raises(IndexError, match=r"[Tt]here is no"):
        transposed.sites[0].request(**choice)


def test_who_touched_each_element(transposed):
    touched = transposed.touched("out", "store")
    assert (touched.count == 1).all()
    assert (touched.block[40, 3], touched.warp[43, 3], touched.lane[40, 3]) == (1, 3, 3)
    assert (transposed.touched("out", "load").thread == -1).all()
    assert (transposed.touched("tile", block=2).count == 2).all()
    with pytest.raises(LookupError, match="out, in, tile"):
        transposed.touched("tlie")


def test_the_table_is_by_line_and_source_stays_text(transposed):
    text, html = repr(transposed), transposed._repr_html_()
    assert "4,096" in text and "32.0×" in text and "ptxas may merge" in text
    assert "r &lt; 32" in html and "r < 32" not in html


def test_a_replay_sees_the_inputs_as_they_were_and_changes_nothing(lib):
    links = torch.arange(1, 65, dtype=torch.int32) % 64
    links[33] = 5
    with trace() as t:
        lib.chase[1, 64](links, 3)
    links.fill_(7)
    site = t.loads[0]
    assert site.request(warp=1, occurrence=2).elements[:2].tolist() == [5, 6]
    assert (links == 7).all()
    assert site.worst.cost - site.worst.ideal == max(r.cost - r.ideal for r in site.requests_of())
    again = site.requests_of(warp=site.worst.warp)[site.worst.occurrence]
    np.testing.assert_array_equal(again.addresses, site.worst.addresses)


def test_atomics_are_apart_and_a_replay_sees_other_blocks(lib):
    counter, out = torch.zeros(1, dtype=torch.int32), torch.zeros(24, dtype=torch.int32)
    with trace() as t:
        lib.tickets[3, 32](counter, out)
    assert (t.global_sectors, t.atomics.global_sectors) == (3, 3) and "≥ 3" in repr(t)
    request = t.stores[0].request(block=2)
    assert request.elements[request.active].tolist() == list(range(16, 24))
    assert t.stores[0].active_lanes == 8 and t.active_lanes < 32


def test_old_inputs_are_let_go_but_their_counts_stay(lib, monkeypatch):
    monkeypatch.setattr(replay, "SAVED_BYTES", 600)
    with trace() as t:
        for _ in range(3):
            lib.chase[1, 64](torch.zeros(64, dtype=torch.int32), 2)
    assert t.launches[2].loads[0].request(warp=1).active.all()
    assert t.launches[0].loads[0].worst.active.all()
    with pytest.raises(LookupError, match="latest launches"):
        t.launches[0].loads[0].request(warp=1)


def test_a_trace_does_not_keep_the_tensors_alive(lib):
    links = torch.zeros(64, dtype=torch.int32)
    storage = weakref.ref(links.untyped_storage())
    with trace() as t:
        lib.chase[1, 64](links, 2)
    del links
    gc.collect()
    assert storage() is None and t.global_requests


def test_traces_nest_and_survive_a_fault(lib):
    links = torch.zeros(32, dtype=torch.int32)
    with trace() as outer:
        with pytest.raises(KernelError), trace() as failed:
            lib.chase[2, 32](links, 1)
        with trace() as inner:
            lib.chase[1, 32](links, 1)
        lib.chase[1, 32](links, 1)
    assert [len(t.launches) for t in (failed, inner, outer)] == [0, 1, 2]
    assert not tracing() and "No kernel" in repr(failed)


@pytest.mark.parametrize(
    "dtype", [torch.bool, torch.bfloat16, torch.float8_e4m3fn, torch.complex64]
)
def test_any_dtype_with_strides_and_an_offset(lib, device, dtype):
    size = dtype.itemsize
    raw = torch.zeros(2, 70 * size, dtype=torch.uint8, device=device)
    raw[1] = 1
    to, source = raw.view(dtype)[:, 3::2]
    arguments = [("to", to), ("from", source), ("stride", (2 * size).to_bytes(4, "little"))]
    with trace() as t:
        emulate(lib.copy.ptx, "copy", (1, 1, 1), (32, 1, 1), 0, arguments, name="copy", sources={})
    assert raw[0].nonzero().flatten().tolist() == [(3 + 2 * n) * size for n in range(32)]
    assert t.stores[0].first.addresses[0] % 512 == 3 * size
    assert t.touched("to").thread.tolist() == [*range(32), -1, -1]


def test_a_tensor_can_still_be_resized_and_may_require_grad(lib):
    to, source = torch.zeros(32), torch.ones(32, requires_grad=True)
    lib.copy[1, 128](to, source, 1)
    assert to.resize_(4096)[:32].tolist() == [1] * 32


def test_an_unknown_choice_is_refused(transposed):
    with pytest.raises(ValueError, match="global"):
        transposed.where(space="smem")


def test_a_debugger_can_show_the_frames_of_a_fault():
    """pytest and `%xmode verbose` print each frame's variables, the control-flow graph too."""
    branches = "".join(
        f"if (y[{i}] > 0) for (int j = 0; j < y[0]; ++j) y[j] += 1;" for i in range(4)
    )
    lib = load(f"__global__ void f(volatile int* y) {{ {branches} y[99] = 0; }}")
    with pytest.raises(KernelError) as caught:
        lib.f[1, 1](torch.zeros(8, dtype=torch.int32))
    shown = [repr(value) for entry in caught.traceback[1:] for value in entry.locals.values()]
    assert shown and not [text[:80] for text in shown if "Node(" in text]
