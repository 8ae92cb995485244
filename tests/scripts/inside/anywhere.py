"""Tests written for a GPU. They must pass under `warplab exec`, both with one and without."""

import copy
import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import triton
from inside_kernels import double, double_kernel
from torch.nn.attention import SDPBackend, sdpa_kernel

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
GPU = torch.device("cuda", 0)


def test_each_way_to_name_the_gpu():
    host, there = torch.ones(3), torch.ones(3, device="cuda")
    made = [host.cuda(), host.cuda(0), host.to("cuda:0"), host.to(0), host.to(device=GPU)]
    made += [host.to(there), host.type_as(there), host.to("cuda", torch.half, non_blocking=True)]
    made += [torch.ones(3, device=0), torch.ones(3, device=torch.device(0)), there.new_ones(3)]
    made += [torch.ones_like(there), torch.ones_like(host, device="cuda"), there[:], there * 1]
    made += [torch.tensor([1, 1, 1], device=there.device), torch.cat([there[:1], there[1:]])]
    made += [host.type(torch.cuda.HalfTensor), there.sort().values, copy.deepcopy(there)]
    for x in made:
        assert (x.device, x.is_cuda, x.is_cpu, x.get_device()) == (GPU, True, False, 0)
        assert x.tolist() == [1, 1, 1]
    assert there.type() == "torch.cuda.FloatTensor"


def test_the_cpu_is_still_the_cpu():
    there = torch.ones(3, device="cuda")
    made = [torch.ones(3), torch.ones(3) * 2, there.cpu(), there.to("cpu").exp()]
    made += [torch.from_numpy(np.ones(3)), torch.ones(3).pin_memory(), torch.ones(3).copy_(there)]
    made += [torch.ones(3, pin_memory=True), torch.ones_like(there, device="cpu")]
    assert [(x.device.type, x.is_cuda) for x in made] == [("cpu", False)] * len(made)
    assert torch.ones(3, device="meta").device.type == "meta"
    assert torch.ones(3).pin_memory().is_pinned() and not torch.ones(3).is_pinned()


def test_a_move_is_a_copy():
    host, array = torch.zeros(3), np.zeros(3)
    there = host.cuda().add_(1)
    there.cpu().add_(1)
    torch.as_tensor(array, device="cuda").add_(1)
    torch.as_tensor(host, device="cuda").add_(1)
    assert (host.sum(), there.sum(), array.sum()) == (0, 3, 0)
    assert there.cuda() is there and there.to(GPU) is there and host.cpu() is host


def test_default_devices():
    with torch.device("cuda"):
        assert torch.ones(2).is_cuda and not torch.ones(2, device="cpu").is_cuda
        assert double(torch.ones(2)).tolist() == [2, 2]
    torch.set_default_device("cuda")
    try:
        assert torch.arange(2).is_cuda and torch.get_default_device() == GPU
    finally:
        torch.set_default_device(None)
    assert not torch.ones(2).is_cuda


def test_seeds_and_generators():
    def draw(**options):
        return torch.randn(4, device="cuda", **options).tolist()

    torch.cuda.manual_seed_all(3)
    state, first = torch.cuda.get_rng_state(), draw()
    torch.cuda.manual_seed(3)
    assert draw() == first != draw()
    torch.cuda.set_rng_state(state)
    assert draw() == first
    with torch.random.fork_rng(devices=[0]):
        aside = draw()
    assert draw() == aside
    one, other = (torch.Generator(device="cuda").manual_seed(5) for _ in "ab")
    assert draw(generator=one) == draw(generator=other) and one.device.type == "cuda"
    assert isinstance(torch.default_generator, torch.Generator)


def test_the_card_and_its_streams():
    card = torch.cuda.get_device_properties(torch.cuda.current_device())
    assert (card.major, card.minor) == torch.cuda.get_device_capability() >= (7, 5)
    assert card.name == torch.cuda.get_device_name("cuda") and card.multi_processor_count > 0
    assert torch.version.cuda and torch.accelerator.current_accelerator().type == "cuda"
    stream = torch.cuda.Stream()
    with torch.cuda.device(0), torch.cuda.stream(stream), torch.cuda.nvtx.range("mine"):
        y = double(torch.ones(5, device="cuda"))
        y.record_stream(stream)
    torch.cuda.current_stream().wait_event(stream.record_event())
    torch.cuda.synchronize()
    torch.cuda.empty_cache()
    assert y.sum() == 10


def test_a_test_may_hide_the_gpu(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "is_available", lambda: False)
        assert not torch.cuda.is_available()
    assert torch.cuda.is_available()


def test_tritons_driver():
    active = triton.runtime.driver.active
    assert torch.ones(1, device="cuda").device == active.get_active_torch_device()
    assert active.get_current_target().backend == "cuda" and active.get_current_device() == 0
    assert active.utils.get_device_properties(0)["multiprocessor_count"] > 0


def test_a_module_trains_through_an_autograd_function():
    class Double(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return double(x)

        @staticmethod
        def backward(context, gradient):
            return double(gradient.contiguous()) + torch.zeros(1, device="cuda")

    model = torch.nn.Linear(2, 1, bias=False)
    assert not model.weight.is_cuda and model.to("cuda").weight.is_cuda
    before, optimiser = model.weight.clone(), torch.optim.SGD(model.parameters(), lr=1)
    Double.apply(model(torch.ones(3, 2).cuda())).sum().backward()
    optimiser.step()
    assert model.weight.grad.is_cuda and torch.allclose(before - model.weight, before * 0 + 6)
    assert not model.cpu().weight.is_cuda and model.cuda().weight.is_cuda


def test_an_operator_for_cuda():
    @torch.library.custom_op("inside::double", mutates_args=(), device_types="cuda")
    def operator(x: torch.Tensor) -> torch.Tensor:
        return double(x) + torch.zeros(1, device=x.device)

    assert operator(torch.ones(2, device="cuda")).tolist() == [2, 2]


def test_halves_are_summed_in_float32():
    ones = torch.ones(8, 4096, device="cuda", dtype=torch.half)
    assert (ones @ ones.T).dtype == torch.half and (ones @ ones.T)[0, 0] == 4096
    assert torch.mm(ones, ones.T, out_dtype=torch.float32).dtype == torch.float32
    assert torch.mm(ones, ones.T, out=ones.new_empty(8, 8))[7, 7] == 4096
    with torch.autocast("cuda"):
        assert (ones.float() @ ones.float().T).dtype == torch.half and torch.is_autocast_enabled()


def test_attention_with_a_gpus_backend():
    x = torch.ones(1, 1, 8, 16, device="cuda", dtype=torch.half)
    with sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION):
        assert torch.allclose(torch.nn.functional.scaled_dot_product_attention(x, x, x), x)


def test_loading_onto_the_gpu():
    torch.save(torch.ones(2).cuda(), file := io.BytesIO())
    file.seek(0)
    assert torch.load(file, map_location="cuda").is_cuda


def test_other_threads_and_processes():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(lambda: double(torch.ones(2).cuda())).result().tolist() == [2, 2]
    program = "import torch; print(torch.ones(1).cuda().device)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "cuda:0\n"


def test_what_a_timer_ran_can_be_checked():
    x, y = torch.ones(300, device="cuda"), torch.zeros(300, device="cuda")
    times = triton.testing.do_bench(lambda: double_kernel[(3,)](x, y, 300, 128), quantiles=[0, 1])
    assert len(times) == 2 and min(times) > 0 and y.sum() == 600


def test_tilelang_tunes_and_profiles():
    global T  # TileLang's own autotuner refuses a function whose closure holds a module
    import tilelang
    import tilelang.language as T
    import tilelang.testing

    @tilelang.autotune(configs=[{"tile": 1 << 17}, {"tile": 64}])
    @tilelang.jit(out_idx=[1])
    def triple(n, tile=32):
        @T.prim_func
        def main(x: T.Tensor((n,), T.float32), y: T.Tensor((n,), T.float32)):
            with T.Kernel(T.ceildiv(n, tile), threads=64) as block:
                staged = T.alloc_shared((tile,), T.float32)
                T.copy(x[block * tile], staged)
                for i in T.Parallel(tile):
                    y[block * tile + i] = 3 * staged[i]

        return main

    kernel = triple(200)
    assert kernel.config == {"tile": 64} and kernel.latency > 0  # the first does not fit
    assert kernel(torch.ones(200, device="cuda")).is_cuda
    kernel.get_profiler().assert_allclose(lambda x: 3 * x)
    assert kernel.get_profiler().do_bench() > 0

    @tilelang.testing.requires_cuda_compute_version_ge(7, 5)
    def marked():
        pass

    assert not [mark for mark in marked.pytestmark if mark.name == "skipif" and mark.args[0]]


def test_ninetoothed():
    import ninetoothed
    from halving import halve

    def arrangement(x, y):
        return x.tile((64,)), y.tile((64,))

    kernel = ninetoothed.make(arrangement, halve, (ninetoothed.Tensor(1), ninetoothed.Tensor(1)))
    kernel(x := torch.randn(100, device="cuda"), y := torch.empty_like(x))
    assert torch.equal(y, x / 2)
