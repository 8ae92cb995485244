"""What `warplab exec` does only where there is no GPU."""

import math
import re
import time
import timeit
from datetime import datetime

import pytest
import torch
import triton
from inside_kernels import double, double_kernel, product_kernel
from triton.testing import Benchmark, do_bench, perf_report

import helpers
from helpers import KernelError, LimitError, NeedsGPU
from ptxemu import Launch
from warplab.scripts import clocks, launches

ESTIMATED = "estimated for the H200, not measured"
INSTALLED = compile("time.time(), x + x, time.time()", "/site-packages/bench.py", "exec")


@pytest.fixture
def x():
    return torch.ones(1000, device="cuda")


def between_events(work):
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    work()
    end.record()
    return start.elapsed_time(end)


def test_warplab_itself_knows_better():
    assert helpers.device.type == "cpu"
    with pytest.raises(RuntimeError, match="one GPU"):
        torch.ones(1, device="cuda:1")
    with pytest.raises(NeedsGPU, match="CUDA graph"):
        torch.cuda.CUDAGraph()


def test_a_patched_setting_is_undone(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(torch.backends.cuda.matmul, "allow_fp16_reduced_precision_reduction", False)
    assert torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction


def test_torchs_half_product_has_the_bits_of_a_kernels():
    a, b = (torch.randn(*shape, device="cuda").half() for shape in [(64, 2048), (2048, 64)])
    product_kernel[(1,)](a, b, c := a.new_empty(64, 64), 2048)
    assert not torch.equal(c, (a.float() @ b.float()).half())
    assert torch.equal(c, a @ b) and torch.equal(c, torch.nn.functional.linear(a, b.T))
    (a.requires_grad_() @ b).sum().backward()
    assert torch.allclose(a.grad[0], b.sum(1), atol=0.01)


def test_faults_are_named_and_unwritten_elements_show(x):
    with pytest.raises(KernelError, match=r"tl\.load"):
        double_kernel[(8,)](x, torch.empty(1024, device="cuda"), 1024, 128)
    double_kernel[(7,)](x, y := torch.empty_like(x), 1000, 128)
    assert y.isnan().sum() == 1000 - 7 * 128


def test_a_forgotten_move_is_named(x, capsys):
    double(x).cpu().numpy()
    double_kernel[(8,)](x, torch.empty(1000).pin_memory(), 1000, 128)
    assert capsys.readouterr().err == ""
    double_kernel[(8,)](x, torch.empty(1000), 1000, 128)
    x.numpy()
    assert re.search(r"refuse `y`.*\n.*pretended.py, line \d+: .*NumPy", capsys.readouterr().err)


def test_do_bench_is_the_estimate_with_its_label(x, capsys):
    assert do_bench(lambda: double(x)) == helpers.estimate({"": lambda: double(x)}).ms("")
    assert re.search(rf"pretended.py, line \d+: [\d.]+ ms is {ESTIMATED}", capsys.readouterr().out)


def test_a_large_launch_is_estimated_and_not_run(capsys):
    x, y = torch.ones(1 << 25, device="cuda"), torch.zeros(1 << 25, device="cuda")
    assert do_bench(lambda: double_kernel[(1 << 15,)](x, y, 1 << 25, 1024)) > 0
    assert y[-1] == 0 and "outputs are not written" in capsys.readouterr().out


@pytest.mark.parametrize("timer", [do_bench, between_events])
def test_what_cannot_be_estimated_is_nan_with_the_reason(timer, x, capsys):
    for work, reason in [
        (lambda: x + x, "torch's own work"),
        (lambda: double(x[None] @ x[:, None]), "cover torch's m"),
        (lambda: None, "no kernel"),
    ]:
        assert math.isnan(timer(work))
        assert re.search(f"This time is nan.*{reason}", capsys.readouterr().out)


def test_events_add_up_the_launches_between_them(x, capsys):
    one = between_events(lambda: double(x))
    assert ESTIMATED in capsys.readouterr().out
    assert between_events(lambda: [double(x) for _ in range(7)]) == pytest.approx(7 * one)
    assert "sum of 7 launches" in capsys.readouterr().out
    assert between_events(lambda: double(x).exp()) == one
    assert re.search("≥.*left out: exp", capsys.readouterr().out)


def test_a_table_is_labelled_and_short(capsys, tmp_path):
    pytest.importorskip("pandas")  # which Triton's tables need
    sizes = [*range(100, 2000, 100), 1 << 50]

    @perf_report(Benchmark(["n"], sizes, "way", ["mine"], ["Mine"], "speed", {}, ylabel="ms"))
    def table(n, way):
        x = torch.ones(n, device="cuda")
        return do_bench(lambda: double(x))

    rows = table.run(save_path=tmp_path, return_df=True)
    assert rows.iloc[:, 1].isna().tolist() == [False] * 4 + [True]
    assert re.search(f"{ESTIMATED}. It has 5 of the 20.*\n.*GiB", capsys.readouterr().out)
    assert "estimated" in (tmp_path / "speed.csv").read_text()


@pytest.mark.parametrize(
    "timed",
    [
        lambda x: (time.time(), double(x), torch.cuda.synchronize(), time.time()),
        lambda x: (time.perf_counter_ns(), x + x, time.perf_counter_ns()),
        lambda x: (datetime.now(), double(x), torch.cuda.synchronize(), datetime.now()),
        lambda x: (datetime.now(), double(x).cpu(), datetime.now()),
        lambda x: (time.clock_gettime(0), double(x), time.clock_gettime(0)),
        lambda x: (time.thread_time(), double(x), time.thread_time()),
        lambda x: exec(INSTALLED, {"__name__": "__main__", "time": time, "x": x}),
        lambda x: timeit.timeit(lambda: double(x), number=1),
    ],
)
def test_wall_clocks_are_labelled(timed, x, capsys, monkeypatch):
    monkeypatch.setattr(clocks, "_at_last_reading", None)
    time.perf_counter(), torch.ones(3) + 1, time.perf_counter()
    assert capsys.readouterr().out == ""
    timed(x)
    assert "says nothing of a GPU's speed" in capsys.readouterr().out


def test_a_repeated_launch_is_not_emulated_again(x, monkeypatch):
    runs, run = [], Launch.run
    monkeypatch.setattr(Launch, "run", lambda *a, **k: runs.append(run(*a, **k)))
    monkeypatch.setattr(launches, "WORTH_KEEPING", -1)
    assert [double(x).sum() for _ in range(9)] == [2000] * 9 and len(runs) == 1
    assert double(x.add_(1)).sum() == 4000
    double_kernel[(8,)](x, x.clone(), 1000, 128)
    for _ in range(3):  # the same bytes as that launch at first, but now they are one tensor
        double_kernel[(8,)](x, x, 1000, 128)
    assert x.sum() == 16000
    eights = torch.full_like(x, 8)  # what x held before its last launch, but now they are two
    double_kernel[(8,)](eights, y := eights.clone(), 1000, 128)
    assert (eights.sum(), y.sum()) == (8000, 16000)


def test_what_would_take_hours_is_said_at_once(x, monkeypatch, capsys):
    with pytest.raises(torch.OutOfMemoryError, match="GiB"):
        torch.randn(1 << 20, 1 << 20, device="cuda")
    wide = x[:1, None].expand(1 << 12, 1 << 24)
    for product in lambda: wide @ wide.T, lambda: torch.einsum("ik, jk -> ij", wide, wide):
        with pytest.raises(LimitError, match="minutes"):
            product()
    with pytest.raises(LimitError, match="GiB"):
        wide.T @ wide
    with pytest.raises(KernelError, match="WARPLAB_EMULATOR_THREADS"):
        double_kernel[(1 << 30,)](x, x, 1000, 128)
    monkeypatch.setattr(launches, "LONG_LOOP", 0)
    for _ in range(4):
        double_kernel[(1,)](x, x, 77, 128)
    assert capsys.readouterr().err.count("again and again") == 1


def test_an_autotuner_takes_its_first_setting(x, capsys):
    configs = [triton.Config({"TILE": size}) for size in (128, 64)]
    tuned = triton.autotune(configs, key=["n"])(double_kernel)
    tuned[lambda meta: (triton.cdiv(1000, meta["TILE"]),)](x, x, 1000)
    assert x.sum() == 2000 and "first of its settings" in capsys.readouterr().err


def test_compile_and_the_profiler_say_what_they_do(x, capsys):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]):
        assert torch.compile(mode="max-autotune")(double)(x).sum() == 2000
    said = capsys.readouterr()
    assert "times are the CPU's" in said.out and "leaves its function" in said.err


def test_an_extension_points_to_load(tmp_path):
    from torch.utils.cpp_extension import load, load_inline

    (file := tmp_path / "mine.cu").write_text("__global__ void fill(float* y) { *y = 3; }")
    with pytest.raises(NeedsGPU, match=r"(?s)load\(cuda_source\).*lib.fill\["):
        load_inline("mine", "", cuda_sources=file.read_text())
    with pytest.raises(NeedsGPU) as refusal:
        load("mine", [file])
    advice = "\n".join(line.strip() for line in str(refusal.value).split("\n")[2:4])
    exec(advice, scope := {})
    scope["lib"].fill[1, 1](y := torch.zeros(1, device="cuda"))
    assert y == 3
