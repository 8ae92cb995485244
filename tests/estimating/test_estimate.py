"""What `estimate` promises: untouched tensors, honest labels, and clear refusals."""

from dataclasses import replace

import pytest
import torch

from helpers import KernelError, NeedsGPU, estimate, load, measure, trace
from helpers.estimating import runner
from helpers.estimating.steps import Trust
from ptxemu.model import sampling, skipping

N = 1 << 22
SHAPE = N // 256, 256
SOURCE = """
#include <assert.h>
#define I (blockIdx.x * blockDim.x + threadIdx.x)
__device__ int calls;
__global__ void bump(int* y) { y[I] += 1; atomicAdd(&calls, 1); printf("%s", ""); }
__global__ void how_many(int* y) { *y = calls; }
__global__ void scale(int* y, const int* x, int step) { y[I] = 2 * x[I * step % (1 << 22)]; }
__global__ void gather(int* y, const int* at) { y[I] = at[at[I]]; }
__global__ void beyond(int* y) { y[I] = 7; y[I + (1 << 22)] = 7; }
__global__ void lopsided(int* y) {
    for (int k = 0; k < (blockIdx.x == 0 ? 5000 : 5); k++) y[I] ^= y[I] * k;
}
__global__ void waits(volatile int* y) {
    if (blockIdx.x) while (!y[blockIdx.x - 1]) {}
    y[blockIdx.x] = 1;
}
__global__ void queue(int* y) { for (int k; (k = atomicAdd(y, 1)) < 100000;) y[k + 1] = k; }
__global__ void retries(int* y) {
    for (int old = *y, seen; (seen = atomicCAS(y, old, old + 1)) != old;) old = seen;
}
__global__ void endless(int* y) { for (float v = y[I]; v < 1; v *= 0.5f) y[I] = v; }
__global__ void sleeps(int* y) { __nanosleep(1000000); y[I] = 0; }
__global__ void prints(int* y) { printf("%d", y[I]); }
__global__ void fences(int* y) { y[I] = 1; __threadfence(); y[I + 32000] = 1; }
__global__ void asserts(int* y) { assert(y[I] == 0); y[I] = 1; }
__global__ void finds(int* y, int n) {
    int k = 0;
    while (k < n && y[k] != 7) k++;
    y[(1 << 21) + I] = k;
}
__global__ void timed(int* y) { y[I] = clock(); }
__global__ void differs(int* y) {
#if __CUDA_ARCH__ >= 900
    y[I] = clock();
#endif
}
"""


@pytest.fixture(scope="module")
def lib():
    return load(SOURCE)


@pytest.fixture
def x(device):
    return torch.zeros(N, dtype=torch.int32, device=device)


def test_tensors_and_variables_are_left_as_they_were(lib, x):
    x += 5
    estimate({"it": lambda: (x.mul_(3), lib.bump[SHAPE](x), x[:9].zero_(), lib.bump[SHAPE](x))})
    assert (x == 5).all()
    lib.how_many[1, 1](x)
    assert x[0] == 0


def test_a_fault_is_raised_and_nothing_is_left_changed(lib, x):
    with pytest.raises(KernelError, match="beyond"):
        estimate({"it": lambda: (x[:9].add_(1), lib.beyond[SHAPE](x))})
    assert not x.any()
    lib.bump[1, 32](x)  # launches run again
    assert x.sum() == 32


def test_a_trace_does_not_see_the_sample(lib, x):
    with trace() as t:
        estimate({"it": lambda: lib.bump[SHAPE](x)})
    assert not t.launches


def test_a_clear_lead_wins_and_a_tie_does_not(lib, x):
    y = torch.empty_like(x)
    rivals = {
        "near": lambda: lib.scale[SHAPE](y, x, 1),
        "far <b>": lambda: lib.scale[SHAPE](y, x, 33),
    }
    e = estimate(rivals, card="h100", nbytes=2 * x.nbytes, flops={"near": N})
    assert e.winner == "near" and e.speedup("far <b>") < 0.5
    assert e.gbps("near") == pytest.approx(2 * x.nbytes / e.ms("near") / 1e6)
    for shown in (repr(e), e._repr_html_(), e.to_markdown(), " ".join(e.picture().captions)):
        assert "Estimated for the H100, not measured" in shown and "median error" in shown
    assert "<b>" not in e._repr_html_() and e.advice("far <b>") in repr(e)
    assert e.picture("far <b>").png().startswith(b"\x89PNG")
    tie = estimate({"a": rivals["near"], "b": lambda: lib.scale[N // 512, 512](y, x, 1)})
    assert tie.ms("a") != tie.ms("b")
    assert tie.winner is None and "No winner" in repr(tie)


def test_a_torch_operation_is_said_and_counted_and_cannot_win(lib, x):
    y = torch.empty_like(x)
    e = estimate(
        {
            "slow": lambda: lib.scale[SHAPE](y, x, 33),
            "views": lambda: lib.scale[SHAPE](torch.empty_like(x), x.view(2, -1)[:].flatten(), 33),
            "mixed": lambda: lib.scale[SHAPE](y, x + 1, 33),
            "torch": lambda: 2 * x,
        }
    )
    assert not e.doubts("views") and e.ms("views") == e.ms("slow")
    assert e.ms("mixed") > e.ms("slow") > 2 * e.ms("torch") > 0
    assert e.trust("mixed") is Trust.AT_LEAST and "torch's add" in repr(e) and "≥" in repr(e)
    assert e.limit("torch") == "torch operation" and not e.beats("torch", "slow")
    assert e.picture("torch").png()


def test_a_large_product_in_torch_is_not_worked_out():
    a, products = torch.ones(4096, 4096, dtype=torch.half), []
    e = estimate({"cuBLAS": lambda: products.append(a @ a)})
    assert products[0].shape == a.shape and not products[0].any()
    assert e.trust("cuBLAS") is Trust.AT_LEAST


def test_earlier_results_matter_only_if_they_steer(lib, x):
    y, z = torch.zeros_like(x), torch.zeros_like(x)
    e = estimate(
        {
            "values": lambda: (lib.scale[SHAPE](y, x, 1), lib.scale[SHAPE](z, y, 1)),
            "addresses": lambda: (lib.scale[SHAPE](y, x, 1), lib.gather[SHAPE](z, y)),
        }
    )
    assert not e.doubts("values") and len(e.steps["values"]) == 2
    assert e.trust("addresses") is Trust.ROUGH and "depend on `at`" in repr(e)
    y.fill_(-1)
    e = estimate({"it": lambda: (lib.scale[SHAPE](y, x, 1), lib.gather[SHAPE](z, y))})
    assert e.trust("it") is Trust.NONE and "results of an earlier step" in repr(e)


@pytest.mark.parametrize(
    ("kernel", "trust", "words"),
    [
        ("lopsided", Trust.ROUGH, "very unequal"),
        ("differs", Trust.ROUGH, "its sm_80 code"),
        ("retries", Trust.AT_LEAST, "repeats an atomic"),
        ("sleeps", Trust.AT_LEAST, "sleeps, and"),
        ("prints", Trust.AT_LEAST, "such as printf"),
        ("fences", Trust.AT_LEAST, "waits at a fence"),
        ("endless", Trust.AT_LEAST, "had not ended"),
        ("waits", Trust.NONE, "wait for each other"),
        ("queue", Trust.NONE, "share out the work"),
        ("timed", Trust.NONE, "cannot run the instruction"),
    ],
)
def test_what_cannot_be_modelled_is_said(lib, x, monkeypatch, kernel, trust, words):
    if kernel == "endless":
        monkeypatch.setattr(sampling, "SECONDS", 0.1)
    e = estimate({"it": lambda: lib[kernel][1000, 32](x), "slow": lambda: lib.bump[SHAPE](x)})
    assert e.trust("it") is trust and words in repr(e)
    assert not e.beats("it", "slow") and not x.any()
    assert e.winner or "not sure enough of it" in e.verdict()
    if kernel == "sleeps":  # which may take far longer than the launch that the model counts
        assert e.limit("it") == "unknown" and len(e.picture("it").axes) == 1
    if trust is Trust.NONE:
        with pytest.raises(NeedsGPU, match=words):
            e.ms("it")


def test_a_call_that_is_never_reached_casts_no_doubt(lib, x):
    assert not estimate({"it": lambda: lib.asserts[SHAPE](x)}).doubts("it")


def test_a_loop_that_data_ends_is_followed_a_while_and_then_marked(lib, x, monkeypatch):
    monkeypatch.setattr(skipping, "EFFORT_BEFORE_GUESSING", 10_000)

    def search(bound):
        return estimate({"it": lambda: lib.finds[1000, 32](x, bound)})

    assert search(1 << 20).mark("it") == "~"
    assert "running to its bound" in repr(search(1 << 20))
    x[200] = 7
    assert search(1 << 20).ms("it") == search(201).ms("it") and not search(1 << 20).mark("it")


def test_a_launch_that_python_makes_from_an_earlier_result_is_said(lib, x):
    def launches(extra):
        lib.how_many[1, 1](x)
        lib.gather[x[0].item() + extra, 256](torch.empty_like(x), other)

    other = torch.zeros_like(x)
    e = estimate(
        {"some": lambda: launches(9999), "none": lambda: launches(0), "tiny": lambda: x[:1].zero_()}
    )
    assert e.mark("some") == "≥~" and "Python reads the result" in " ".join(e.doubts("some"))
    assert e.speedup("tiny", "some") > 2 and not e.beats("tiny", "some")
    assert e.picture("some").get_suptitle().startswith("gather, one of the 3 steps of some: ~")
    assert not e.knows("none") and "x size is 0" in repr(e)


def test_a_lower_bound_counts_no_bytes_that_torch_may_leave_alone(x):
    few = torch.arange(9, device=x.device)
    e = estimate(
        {
            "all": lambda: x.clone(),
            "picks": lambda: x[few],
            "puts": lambda: x.index_fill_(0, few, 1),
            "like": lambda: torch.randint_like(x, 2),
        }
    )
    assert max(e.ms("picks"), e.ms("puts")) < e.ms("like") / 2 < e.ms("all") / 3


def test_shapes_are_left_as_they_were(device):
    x, out = torch.ones(2, 3, device=device), torch.empty(0, device=device)
    estimate({"it": lambda: (x.t_().mul_(2), torch.add(x, x, out=out))})
    assert (x.shape, x.stride(), x.sum(), out.shape) == ((2, 3), (3, 1), 6, (0,))


def test_an_edit_that_the_model_cannot_see_is_not_called_no_change(lib, x):
    before = estimate({"torch": lambda: x + 1, "it": lambda: lib.gather[SHAPE](x, x)})
    after = estimate({"torch": lambda: x // 3, "it": lambda: lib.timed[SHAPE](x)})
    said = replace(after, unedited=before).change()
    assert "but that is not all" in said and "not two times to compare for “it”" in said


def test_bad_input_is_refused(lib, x):
    with pytest.raises(KeyError, match=r"not one of \['it'"):
        estimate({"it": lambda: x + 1}).ms("other")
    with pytest.raises(TypeError, match="`estimated` must be a function"):
        measure("name", lib, {}, lambda: 1, estimate({"it": lambda: x + 1}))
    with pytest.raises(ValueError, match="launched no kernel"):
        estimate({"it": lambda: None})
    with pytest.raises(TypeError, match="names and functions"):
        estimate(lambda: None)
    with pytest.raises(ValueError, match="only for H100, H200"):
        estimate({"it": lambda: None}, card="T4")
    with pytest.raises(ValueError, match=f"more than {runner.MOST_STEPS}"):
        estimate({"it": lambda: [x[:1].add_(1) for _ in range(100)]})
    assert not x.any()


@pytest.mark.heavy
def test_the_three_languages():
    from warplab.lessons.nt_gemm import languages

    a = torch.zeros(2048, 2048, dtype=torch.half)
    e = estimate({n: lambda c=c: c.gemm(a, a) for n, c in languages.contenders().items()})
    for name in ("Triton", "TileLang", "NineToothed"):
        (step,) = e.steps[name]
        cuda = e.longest("CUDA (lesson 3)").prediction.busy["tensor cores"]
        assert step.prediction.busy["tensor cores"] == pytest.approx(cuda, rel=0.05)
        assert step.lines and not e.doubts(name)
