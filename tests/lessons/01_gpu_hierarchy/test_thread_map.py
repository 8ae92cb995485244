"""The thread map shows the threads that really touched each element, for any launch."""

import numpy as np
import pytest
import torch

from helpers import LimitError, load, trace
from helpers.pictures.sectors import sector_picture
from helpers.pictures.style import Picture
from helpers.pictures.threads import draw_thread_map, read_sheet, thread_map

KERNELS = """
template <class T>
__global__ void copy(T* y, const T* x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[n - 1 - i];
}

// Each element gets the number of its thread, so the result is a map to compare with.
__global__ void sign(int* out) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    int z = blockIdx.z * blockDim.z + threadIdx.z;
    int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    out[(z * gridDim.y * blockDim.y + y) * gridDim.x * blockDim.x + x] = 1024 * block + thread;
}

__global__ void count(int* bins) { atomicAdd(&bins[threadIdx.x % 4], 1); }

__global__ void far(float* y, int start) { y[start + threadIdx.x] = 1; }
"""


@pytest.fixture(scope="module")
def lib():
    return load(KERNELS)


def copied(lib, n=100, threads=48, vector="float", dtype=torch.float32, size=None):
    y, x = torch.zeros(2, size or n, dtype=dtype)
    with trace() as t:
        lib[f"copy<{vector}>"][-(-n // threads), threads](y.clone(), x.clone(), n)
    return t


def test_a_three_dimensional_launch_matches_what_the_threads_signed(lib):
    out = torch.zeros(4, 9, 10, dtype=torch.int32)
    with trace() as t:
        lib.sign[(2, 3, 1), (5, 3, 4)](out)
    block, thread = np.divmod(out.numpy().reshape(36, 10), 1024)
    expected = {"block": block, "thread": thread, "warp": thread // 32, "lane": thread % 32}
    for by, numbers in expected.items():
        assert np.array_equal(read_sheet(t, by=by).number, numbers)
    assert "2 × 3 blocks of 5 × 3 × 4 threads ran." in read_sheet(t).remarks


def test_a_partial_warp_ends_with_its_block_and_a_line_is_wrapped(lib):
    lanes = read_sheet(copied(lib), by="lane").number
    assert lanes.shape == (4, 32)
    assert lanes.ravel()[:100].tolist() == [i % 48 % 32 for i in range(100)]
    assert (lanes.ravel()[100:] == -2).all()


def test_loads_are_drawn_for_a_tensor_that_is_only_read(lib):
    sheet = read_sheet(copied(lib), "x", by="thread")
    assert sheet.number[0, 0] == 99 % 48
    assert "read each element of x" in sheet.title


@pytest.mark.parametrize(
    ("vector", "dtype", "each"),
    [("double", torch.float64, 1), ("char", torch.int8, 1), ("float4", torch.float32, 4)],
)
def test_elements_of_any_size(lib, vector, dtype, each):
    t = copied(lib, 32, 32, vector, dtype, size=32 * each)
    assert np.array_equal(read_sheet(t, by="lane").number.ravel(), np.arange(32).repeat(each))


def test_untouched_and_repeated_elements_are_pointed_out(lib):
    with trace() as t:
        lib.count[1, 32](torch.zeros(10, dtype=torch.int32))
    caption = " ".join(thread_map(t).captions)
    assert "6 of 10 elements" in caption
    assert "up to 8 times" in caption


def test_a_large_tensor_is_cropped_to_where_the_work_is(lib):
    with trace() as t:
        lib.far[1, 64](torch.zeros(1024, 1024), 700 * 1024 + 300)
    sheet = read_sheet(t, by="thread")
    assert sheet.number.shape == (64, 128)
    assert sheet.number[sheet.rows.index(700), sheet.columns.index(305)] == 5
    assert "a part of 1,024 × 1,024" in " ".join(thread_map(t).captions)
    assert read_sheet(t, by="block").rows == range(0, 1024, 16)
    assert read_sheet(t, by="lane", window=np.s_[700:701, 331:333]).number.tolist() == [[31, 0]]


def test_the_last_launch_is_drawn_unless_another_is_named(lib):
    with trace() as t:
        for threads in (8, 16):
            lib["copy<float>"][16 // threads, threads](torch.zeros(16), torch.zeros(16), 16)
    assert read_sheet(t, by="block").number.max() == 0
    assert read_sheet(t, by="block", launch=0).number.max() == 1


def test_the_image_gives_each_warp_its_own_colour(lib):
    picture = Picture()
    axes = picture.subplots()
    caption = draw_thread_map(axes, copied(lib, 96, 96), shape=(3, 32))
    colours = axes.images[0].get_array()
    assert (colours == colours[:, :1]).all()
    assert len(np.unique(colours[:, 0], axis=0)) == 3
    assert "warps" in caption
    assert picture.png().startswith(b"\x89PNG")


def test_cells_too_small_for_numbers_get_one_for_each_patch(lib):
    with trace() as t:
        lib.sign[(2, 4), (64, 16)](torch.zeros(64, 128, dtype=torch.int32))
    numbers = thread_map(t, by="block").axes[0].collections[-1].get_paths()
    centres = [path.get_extents().get_points().mean(axis=0) for path in numbers]
    expected = [(64 * x + 31.5, 16 * y + 7.5) for y in range(4) for x in range(2)]
    assert np.allclose(centres, expected, atol=0.3)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"array": "z"}, "no array `z`. It has: `y`, `x`"),
        ({"array": "x", "kind": "store"}, "no store of `x`. The trace holds stores of y"),
        ({"kind": "read"}, "kind is one of"),
        ({"by": "core"}, "by is one of"),
        ({"launch": 3}, "no launch 3"),
        ({"shape": (7, 7)}, "with 100 elements"),
        ({"window": np.s_[9:, :]}, "holds none"),
        ({"window": np.s_[:4]}, "two slices"),
    ],
)
def test_a_bad_choice_says_what_is_wrong(lib, options, words):
    with pytest.raises(ValueError, match=words):
        thread_map(copied(lib), **options)


def test_an_empty_trace_says_so():
    with trace() as t:
        pass
    with pytest.raises(LimitError, match="empty"):
        thread_map(t)


def test_a_triton_kernel_in_half_precision():
    a, b = torch.randn(2, 64, 64).half()
    with trace() as t:
        load("nt_gemm/ninetoothed_gemm.py").nt_gemm(a, b)
    sheet = read_sheet(t)
    assert sheet.count.shape == (64, 64)
    assert (sheet.count == 1).all()
    assert np.unique(sheet.number).tolist() == list(range(t.launches[0].block[0] // 32))
    assert "100% used" in sector_picture(t, kind="store").axes[0].get_title("left")
