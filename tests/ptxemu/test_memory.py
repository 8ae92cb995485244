"""Address spaces, bounds and alignment."""

import numpy as np
import pytest

from ptxemu import KernelError, KernelWarning
from tests.ptxemu.harness import fault_of, run_cuda, run_ptx

COPY = """mad.wide.s32 %a, %t, 4, %source; ld.global.u32 %r0, [%a+{}];
mad.wide.s32 %a, %t, 4, %to; st.global.u32 [%a], %r0;"""


@pytest.mark.parametrize(
    ("shift", "thread", "words"),
    [(4, 31, "element 32, past the end"), (-4, 0, "element -1, before the start")],
)
def test_a_view_is_bounded_by_its_own_extent(shift, thread, words):
    memory = np.zeros(96, np.int32)
    with pytest.raises(KernelError, match=words) as caught:
        run_ptx(COPY.format(shift), source=memory[32:64], to=memory[64:])
    error = caught.value
    assert (error.kind, error.array, error.thread) == ("out-of-bounds", "source", (thread, 0, 0))


def test_overlapping_arguments_are_one_memory():
    memory = np.arange(40, dtype=np.int32)
    body = """sub.s64 %a, %second, %first; st.global.u32 [%first+32], %a;
    ld.global.u32 %r0, [%second]; st.global.u32 [%first], %r0;"""
    run_ptx(body, block=1, first=memory[:16], second=memory[8:])
    assert memory[0] == 32


def test_an_empty_tensor_has_no_element():
    with pytest.raises(KernelError, match="has 0 elements"):
        run_ptx(COPY.format(0), source=np.zeros(0, np.int32), to=np.zeros(32, np.int32))


def test_a_view_keeps_its_alignment():
    memory = np.zeros(64, np.float32)
    load = "ld.global.v4.f32 {%r0, %r1, %r2, %r3}, [%data];"
    run_ptx(load, data=memory[4:])
    with pytest.raises(KernelError, match="starts 4 bytes past") as caught:
        run_ptx(load, data=memory[1:])
    assert caught.value.kind == "misaligned"


def test_a_read_only_array_is_not_written():
    with pytest.raises(KernelError, match="read-only"):
        run_ptx("st.global.u32 [%data], 1;", data=np.frombuffer(bytes(4), np.int32))


def test_idle_lanes_may_hold_any_address():
    body = """int* p = t % 2 ? out + t : (int*)(size_t)(t * 12345);
    if (out[0] + t % 2) *(volatile int*)p = 1;"""
    assert run_cuda(body) == [0, 1] * 16


def test_one_generic_load_reaches_every_space():
    before = "__device__ int in_global = 3; __constant__ int in_constant[2] = {0, 4};"
    body = """__shared__ int first[32], second[32]; int local[2] = {0, 5 + t};
    first[t] = 1, second[t] = 2;
    const int* volatile places[] = {first + t, second + t, &in_global, in_constant + 1, local + 1};
    out[i] = *places[t % 5];"""
    assert run_cuda(body, 2, 32, before) == [t % 5 + 1 + t * (t % 5 == 4) for t in range(32)] * 2


def test_a_device_variable_keeps_its_value_between_launches():
    before = "__device__ int launches = 10;"
    first, second = (run_cuda("out[0] = launches++;", 1, 1, before)[0] for _ in range(2))
    assert first >= 10 and second == first + 1


def test_unwritten_shared_memory_is_nan_in_every_type():
    out = np.zeros(1, np.uint64)
    body = ".shared .align 8 .b8 s[8]; ld.shared.u64 %d0, [s]; st.global.u64 [%out], %d0;"
    with pytest.warns(KernelWarning, match="no thread has written"):
        run_ptx(body, out=out)
    assert all(np.isnan(out.view(dtype)).all() for dtype in (np.float16, np.float32, np.float64))


def test_each_block_starts_with_fresh_shared_memory():
    body = "__shared__ volatile int s[1024]; out[i] = s[t] == 5; s[t] = 5;"
    with pytest.warns(KernelWarning):
        assert not any(run_cuda(body, 70, 1024))


def test_all_extern_arrays_are_the_same_dynamic_memory():
    body = """extern __shared__ int words[]; extern __shared__ short halves[];
    __shared__ volatile char other[3];
    other[0] = 1, words[t] = t << 16;
    __syncthreads();
    out[t] = halves[2 * t + 1];"""
    assert run_cuda(body, shared_bytes=128) == list(range(32))


@pytest.mark.parametrize(
    ("before", "body", "array"),
    [
        ("__constant__ int table[31] = {1};", "out[t] = table[t];", "table"),
        ("namespace n { __device__ int cells[31]; }", "n::cells[t] = 1;", "cells"),
        ("", "volatile int mine[8]; mine[t] = 1;", "a local array"),
        ("", "__shared__ volatile int a1[32], b22[32]; a1[t] = 1; b22[t * 9999] = 1;", "b22"),
        ("", "__shared__ volatile int s[32]; s[t + 5000000] = 1;", "s"),
        ("", "out[t * 100000000LL] = 1;", "out"),
        ("", "__shared__ volatile int s[32]; int* volatile p = (int*)s; p[t + 1] = 1;", "s"),
    ],
)
def test_a_stray_index_names_its_array(before, body, array):
    assert fault_of("out-of-bounds", body + "  // here", before=before).array == array


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("volatile unsigned n = t - 1; out[n] = 1;", "below zero"),
        ("*(int*)(0x5600'0000'0000 + out[t]) = 1;", "none of the kernel's tensors"),
    ],
)
def test_a_strange_index_is_explained(body, words):
    assert words in str(fault_of("out-of-bounds", body))


def test_static_arrays_follow_one_another_as_they_were_declared():
    body = """.shared .align 4 .b8 flag[4]; .shared .align 4 .b8 tile[64];
    st.shared.v2.u32 [tile], {1, 2}; st.shared.u32 [flag], 1;"""
    with pytest.raises(KernelError, match="__align__"):
        run_ptx(body)


def test_a_fault_names_its_block_and_thread():
    body = "if (blockIdx.x == 37 && t == 900) out[-1] = 1;  // here"
    error = fault_of("out-of-bounds", body, 40, 1024)
    assert (error.block, error.thread) == ((37, 0, 0), (900, 0, 0))
    assert "out[-1] = 1;" in str(error)


def test_narrow_loads_extend_by_their_sign():
    out, data = np.zeros(2, np.int32), np.int8([-3])
    body = (
        "ld.global.s8 %r0, [%data]; ld.global.u8 %r1, [%data]; st.global.v2.u32 [%out], {%r0, %r1};"
    )
    run_ptx(body, out=out, data=data)
    assert out.tolist() == [-3, 253]


def test_an_expanded_tensor_is_named_as_the_cause_of_a_stray_read():
    with pytest.raises(KernelError, match="is expanded"):
        run_ptx("ld.global.u32 %r0, [%given + 4];", given=np.broadcast_to(np.ones(1, np.int32), 32))
