import ctypes

import numpy as np
import pytest
import torch

from helpers import estimate, load, trace
from helpers.errors import ArgumentError, KernelWarning

CODE = """
#include <cuda_bf16.h>
__constant__ float taps[2][3];
static __constant__ int turns;
__device__ unsigned launches = 5;
__device__ float4 corners[2];
__device__ __nv_bfloat16 small[2];
struct Rule { int first; float step; };
__constant__ Rule rule = {1, 0.5f};
namespace a { __device__ int twin = 1; }
namespace b { __device__ int twin = 2; }

__global__ void weigh(float* y) { y[threadIdx.x] = taps[threadIdx.x / 3][threadIdx.x % 3]; }
__global__ void count(float* y) { *y = ++launches; }
__global__ void follow(float* y) { *y = rule.first + rule.step; }
__global__ void spin(float* y) { for (int i = 0; i < turns; ++i) y[threadIdx.x] = sinf(y[threadIdx.x]); }
template <int N> __global__ void scaled(float* y) { *y = N * taps[1][2] + launches++; }
"""  # noqa: E501


@pytest.fixture
def lib(monkeypatch):
    from helpers.cuda import variables

    variables._kept.cache_clear()
    return load(CODE)


def test_a_kernel_reads_what_was_written(lib, device):
    y = torch.zeros(6, device=device)
    for values in (torch.arange(6.0, device=device), np.ones((2, 3)), [[6, 5, 4], [3, 2, 1]]):
        lib.taps.write(values)
        lib.weigh[1, 6](y)
        assert y.tolist() == torch.as_tensor(values).flatten().tolist()
    lib.taps.write([9])
    lib.weigh[1, 6](y)
    assert y.tolist() == [9, 5, 4, 3, 2, 1] == lib.taps.read().flatten().tolist()


def test_one_value_follows_launches_traces_and_template_instances(lib, device):
    y = torch.zeros(1, device=device)
    lib.taps.write([0, 0, 0, 0, 0, 100])
    lib.count[1, 1](y)
    with trace():
        lib.count[1, 1](y)
    lib["scaled<2>"][1, 1](y)
    assert y.item() == 207
    lib.count[1, 1](y.cpu())
    assert lib.launches.read().item() == 9
    lib.launches.write(0)
    lib.count[1, 1](y)
    assert y.item() == 1 == lib.launches.read().item()


def test_each_has_its_declared_type(lib):
    names = ("taps", "launches", "corners", "small", "rule")
    found = [(value.dtype, value.shape) for value in (lib[name].read() for name in names)]
    assert found == [
        (torch.float32, (2, 3)),
        (torch.uint32, ()),
        (torch.float32, (2, 4)),
        (torch.bfloat16, (2,)),
        (torch.uint8, (8,)),
    ]
    assert repr(lib.taps) == "float taps[2][3]" and "taps" in dir(lib)
    assert lib["b::twin"].read() == 2
    with pytest.raises(KeyError, match=r'lib\["a::twin"\] or'):
        lib.twin.read()


def test_a_struct_takes_its_bytes(lib, device):
    class Rule(ctypes.Structure):
        _fields_ = (("first", ctypes.c_int), ("step", ctypes.c_float))

    y = torch.zeros(1, device=device)
    lib.follow[1, 1](y)
    assert y.item() == 1.5
    lib.rule.write(Rule(4, 0.25))
    lib.follow[1, 1](y)
    assert y.item() == 4.25


@pytest.mark.parametrize(
    ("name", "values", "words"),
    [
        ("taps", range(7), "holds 6 values, and was given 7"),
        ("turns", 1.5, "it holds torch.int32"),
        ("turns", 2**40, "does not fit"),
        ("taps", "text", "cannot take these values"),
        ("rule", [1, 2], "ctypes.Structure"),
    ],
)
def test_values_that_do_not_fit_change_nothing(lib, name, values, words):
    before = lib[name].read()
    with pytest.raises(ArgumentError, match=words):
        lib[name].write(values)
    assert torch.equal(lib[name].read(), before)


def test_a_constant_that_nothing_filled_is_named(lib, device):
    with pytest.warns(KernelWarning, match=r"(?s)line 3: weigh reads .*`taps`.*taps\.write"):
        lib.weigh[1, 6](torch.zeros(6, device=device))


def test_estimate_sees_the_values_and_leaves_them(lib):
    y, times = torch.zeros(32), []
    for turns in (1, 400):
        lib.turns.write(turns)
        times.append(estimate({"spin": lambda: lib.spin[1, 32](y)}).ms("spin"))
    estimate({"count": lambda: lib.count[1, 1](y)})
    assert times[1] > 3 * times[0] and lib.launches.read().item() == 5


def test_only_the_files_own_variables_are_offered():
    lib = load("""
        #include <cuda/std/atomic>
        constexpr int TILE = 4, ROWS = 2; const float SCALE = 2;
        __constant__ const int fixed[2] = {1, 2};
        namespace counts { __device__ int fill; }
        __global__ void fill(float* y) { *y = TILE * ROWS * SCALE * fixed[threadIdx.x]; }""")
    assert repr(lib).endswith("fill. Variables: counts::fill, fixed.")
    lib.fill[1, 1](y := torch.zeros(1))
    assert y == 16 and lib["counts::fill"].read() == 0
    with pytest.raises(ArgumentError, match="is const"):
        lib.fixed.write([3, 4])
