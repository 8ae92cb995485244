import numpy as np
import pytest

from tests.ptxemu.harness import run_cuda, run_ptx

OPERATIONS = {
    "add.u32": (np.uint32, lambda old, v: old + v),
    "add.f32": (np.float32, lambda old, v: old + v),
    "add.f64": (np.float64, lambda old, v: old + v),
    "add.noftz.f16": (np.float16, lambda old, v: old + v),
    "min.s32": (np.int32, min),
    "max.u64": (np.uint64, max),
    "xor.b32": (np.uint32, lambda old, v: old ^ v),
    "exch.b32": (np.uint32, lambda old, v: v),
    "inc.u32": (np.uint32, lambda old, v: 0 if old >= v else old + 1),
    "dec.u32": (np.uint32, lambda old, v: v if old == 0 or old > v else old - 1),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_threads_take_turns_in_order(name):
    dtype, function = OPERATIONS[name]
    rng, size = np.random.default_rng(1), np.dtype(dtype).itemsize
    bins = np.minimum(rng.geometric(0.2, 1000), 30).astype(np.uint32)  # long queues and short ones
    values, cells = (rng.uniform(0, 50, n).astype(dtype) for n in (1000, 31))
    wanted_cells, wanted_found = cells.copy(), []
    for place, value in zip(bins, values, strict=True):
        wanted_found.append(wanted_cells[place])
        wanted_cells[place] = function(wanted_cells[place], value)
    register = {2: "%h0", 4: "%r0", 8: "%d0"}[size]
    body = f"""mad.wide.u32 %a, %i, 4, %bins; ld.global.u32 %r1, [%a];
    mad.wide.u32 %o, %r1, {size}, %cells;
    mad.wide.u32 %a, %i, {size}, %values; ld.global.b{8 * size} {register}, [%a];
    atom.global.{name} {register}, [%o], {register}; st.global.b{8 * size} [%a], {register};"""
    run_ptx(body, 10, 100, bins=bins, values=values, cells=cells)
    np.testing.assert_array_equal(cells, wanted_cells)
    np.testing.assert_array_equal(values, wanted_found)


def test_each_block_has_its_own_shared_counter():
    body = """__shared__ int n;
    if (t == 0) n = 0;
    __syncthreads();
    if (t <= blockIdx.x) atomicAdd(&n, 1);
    __syncthreads();
    out[i] = n;"""
    assert run_cuda(body, 4, 32)[::32] == [1, 2, 3, 4]


@pytest.mark.parametrize("places", [1, 3])
def test_compare_and_swap_sees_the_swaps_before_it(places):
    body = f"out[3 + t] = atomicCAS(out + t % {places}, t / 4, t / 4 + 1);"
    cells, found = [0, 0, 0], []
    for t in range(32):
        found.append(cells[t % places])
        cells[t % places] += found[-1] == t // 4
    assert run_cuda(body, size=35) == cells + found


def test_a_retry_loop_around_compare_and_swap():
    body = """int old = *out, seen;
    do { seen = old; old = atomicCAS(out, seen, seen + 3); } while (old != seen);"""
    assert run_cuda(body, 5, 100, size=1) == [1500]


@pytest.mark.parametrize(
    ("form", "dtype", "count"), [("v4.f32", np.float32, 4), ("noftz.v2.f16x2", np.float16, 2)]
)
def test_hopper_adds_a_vector_element_by_element(form, dtype, count):
    values = np.random.default_rng(2).integers(9, size=(32, 4)).astype(dtype)
    cells, sums = np.ones((2, 4), dtype), 1 + values.reshape(16, 2, 4).cumsum(0)
    vector = "{" + ", ".join(f"%r{n}" for n in range(count)) + "}"
    body = f"""mad.wide.u32 %a, %i, {4 * count}, %values; ld.global.v{count}.b32 {vector}, [%a];
    and.b32 %r5, %i, 1; mad.wide.u32 %o, %r5, {4 * count}, %cells;
    atom.global.add.{form} {vector}, [%o], {vector}; st.global.v{count}.b32 [%a], {vector};"""
    run_ptx(body, 1, 32, values=values, cells=cells)
    np.testing.assert_array_equal(cells, sums[-1])
    np.testing.assert_array_equal(values[2:], sums[:-1].reshape(30, 4))
