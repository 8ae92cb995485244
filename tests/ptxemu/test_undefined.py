"""Where undefined values go. tests/mistakes/undefined.py has the mistakes that make them."""

import warnings

import numpy as np
import pytest

from ptxemu import KernelWarning
from tests.ptxemu.harness import fault_of, run_cuda, run_ptx

# %r1 is undefined, %r2 is the thread's index, and %r3 has the upper half of %r1 alone.
START = """.shared .align 16 .b8 s[1024];
ld.shared.u32 %r1, [s]; mov.u32 %r2, %t; mov.u32 %x, s;
mov.b32 {%h0, %h1}, %r1; cvt.u16.u32 %h2, %t; mov.b32 %r3, {%h2, %h1};
setp.lt.u32 %p1, %t, 16; setp.eq.u32 %p2, %r1, 5; mov.u32 %r0, 0;
"""
END = "mad.wide.u32 %a, %i, 4, %out; st.global.u32 [%a], %r0;"


def warnings_of(run, *arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        run(*arguments, **options)
    return [each.message for each in caught if isinstance(each.message, KernelWarning)]


def warnings_of_ptx(body):
    return warnings_of(run_ptx, START + body + END, out=np.zeros(128, np.uint32))


MMA = """setp.lt.u32 %p3, %t, $; mad.lo.u32 %r4, %t, 16, %x; bar.sync 0;
@%p3 st.shared.v4.u32 [%r4], {0, 0, 0, 0}; bar.sync 0;
ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r5, %r6}, [%r4];
mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32
    {%r10, %r11, %r12, %r13}, {%r5, %r6}, {%r2}, {%r0, %r0, %r0, %r0};
@%p1 mov.u32 %r0, %r12;"""

# In each, the first choice for $ uses an undefined value, and the second leaves it aside.
PAIRS = {
    "selp": ("selp.b32 %r0, %r2, %r1, %p1; @$ mov.u32 %r0, 0;", "%p1", "!%p1"),
    "an undefined choice": ("selp.b32 %r0, %r2, $, %p2;", "77", "%r2"),
    "an undefined guard": ("@%p2 mov.u32 $, 1;", "%r0", "%r4"),
    "a guarded store": (
        "selp.b32 %r4, %r2, %r1, %p1; setp.eq.u32 %p3, %t, $; @%p3 st.global.u32 [%out+256], %r4;",
        "16",
        "15",
    ),
    "a guarded load": (
        "mov.u32 %r0, %r1; setp.lt.u32 %p3, %t, $; @%p3 ld.global.u32 %r0, [%out+256];",
        "31",
        "32",
    ),
    "and": ("and.b32 %r0, %r3, $;", "0x10000", "0xffff"),
    "or": ("or.b32 %r0, %r3, $;", "0x7fff0000", "0xffff0000"),
    "predicates": ("setp.gt.u32 %p3, %t, $; and.pred %p4, %p3, %p2; @%p4 ret;", "30", "31"),
    "a shift": ("shl.b32 %r0, %r3, $;", "15", "16"),
    "a sign that spreads": ("shr.$32 %r4, %r3, 24; and.b32 %r0, %r4, 0x100;", "s", "u"),
    "an undefined distance": ("shl.b32 %r0, 1, $;", "%r1", "%r2"),
    "prmt": ("prmt.b32 %r0, %r3, %r1, $;", "0x1012", "0x1010"),
    "unpacking": ("mov.b32 {%h4, %h5}, %r3; cvt.u32.u16 %r0, $;", "%h5", "%h4"),
    "a narrow store": ("mad.wide.u32 %a, %t, 4, %out; st.global.u$ [%a+256], %r3;", "32", "16"),
    "a narrow conversion": ("cvt.rn.f32.u$ %r0, %r3;", "32", "16"),
    "a carry": ("shr.u32 %r4, %r1, 16; add.u32 %r5, %r4, $; shr.u32 %r0, %r5, 16;", "1", "65536"),
    "a product": ("mul.lo.u32 %r4, %r3, 3; and.b32 %r0, %r4, $;", "0x10000", "0xffff"),
    "a product with zero": ("mul.lo.u32 %r0, %r1, $;", "%r2", "%r0"),
    "a float product with zero": ("mul.f32 %r0, $, %r0;", "%r1", "%r2"),
    "an integer minimum": ("min.u32 %r0, $, 7;", "%r1", "%r2"),
    "equality": ("setp.eq.u32 %p3, %r3, $; @%p3 ret;", "31", "32"),
    "order": ("shr.u32 %r4, %r1, 24; setp.lt.s32 %p3, %r4, $; @%p3 ret;", "255", "256"),
    "half of a pair": ("add.f16x2 %r4, %r3, %r2; and.b32 %r0, %r4, $;", "0x10000", "0xffff"),
    "half of a comparison": ("setp.lt.f16x2 %p3|%p4, %r3, %r2; @$ ret;", "%p4", "%p3"),
    "half of a conversion": (
        "cvt.rn.f16x2.f32 %r4, $; and.b32 %r0, %r4, 1;",
        "%r2, %r1",
        "%r1, %r2",
    ),
    "one byte of four": (
        "vmax4.u32.u32.u32 %r4, %r3, %r2, %r0; and.b32 %r0, %r4, $;",
        "0x10000",
        "0xffff",
    ),
    "part of a vector": (
        "st.shared.u32 [s+20], 1; ld.shared.v2.u32 {%r4, %r5}, [s+16]; mov.u32 %r0, $;",
        "%r4",
        "%r5",
    ),
    "through shared memory": (
        "mad.lo.u32 %r4, %t, 4, %x; st.shared.u32 [%r4+128], %r3; ld.shared.u16 %r0, [%r4+$];",
        "130",
        "128",
    ),
    "written over": (
        "mad.lo.u32 %r4, %t, 4, %x; st.shared.u32 [%r4+128], 1; "
        "st.shared.u32 [%r4+128], %r1; st.shared.u32 [%r4+$], 1; "
        "ld.shared.u32 %r0, [%r4+128];",
        "256",
        "128",
    ),
    "a shuffle": (
        "selp.b32 %r4, %r2, %r1, %p1; shfl.sync.idx.b32 %r0, %r4, $, 31, -1;",
        "16",
        "15",
    ),
    "an undefined lane": ("shfl.sync.idx.b32 %r0, %r2, $, 31, -1;", "%r1", "%r2"),
    "a ballot": (
        "and.pred %p3, %p1, %p2; vote.sync.ballot.b32 %r4, %p3, -1; shr.u32 %r0, %r4, $;",
        "15",
        "16",
    ),
    "a vote": ("or.pred %p3, %p1, %p2; vote.sync.$.pred %p4, %p3, -1; @%p4 ret;", "all", "any"),
    "a block's vote": ("or.pred %p3, %p1, %p2; bar.red.$.pred %p4, 0, %p3; @%p4 ret;", "and", "or"),
    "redux": (
        "selp.b32 %r4, %r2, %r1, %p1; selp.b32 %r5, 0xffff, 0xffff0000, %p1; "
        "redux.sync.add.u32 %r6, %r4, %r5; @$ mov.u32 %r0, %r6;",
        "!%p1",
        "%p1",
    ),
    "a global atomic": ("red.global.add.u32 [%out+256], $;", "%r1", "%r2"),
    "a shared atomic": (
        "st.shared.u32 [s+4], 0; bar.sync 0; red.shared.add.u32 [s+4], $; "
        "bar.sync 0; ld.shared.u32 %r0, [s+4];",
        "%r1",
        "%r2",
    ),
    "an atomic that resets": (
        "atom.shared.$.b32 %r4, [s+4], 0; bar.sync 0; ld.shared.u32 %r0, [s+4];",
        "or",
        "and",
    ),
    "an exchange": (
        "atom.shared.exch.b32 $, [s+4], 0; bar.sync 0; ld.shared.u32 %r4, [s+4]; "
        "or.b32 %r0, %r0, %r4;",
        "%r0",
        "%r5",
    ),
    "a row of an mma": (MMA, "11", "12"),
    "a transposed matrix": (
        "setp.lt.u32 %p3, %t, $; mad.lo.u32 %r4, %t, 16, %x; bar.sync 0; "
        "@%p3 st.shared.v4.u32 [%r4], {0, 0, 0, 0}; bar.sync 0; "
        "ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%r5}, [%r4]; "
        "and.b32 %r6, %t, 3; setp.eq.u32 %p4, %r6, 0; @%p4 mov.u32 %r0, %r5;",
        "1",
        "2",
    ),
    "the address of a row": (
        "bar.sync 0; setp.lt.u32 %p3, %t, $; and.b32 %r4, %r1, 16; selp.b32 %r4, 0, %r4, %p3; "
        "add.u32 %r4, %r4, %x; ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r5}, [%r4];",
        "7",
        "8",
    ),
    "movmatrix": (
        "selp.b32 %r4, %r2, %r1, %p1; movmatrix.sync.aligned.m8n8.trans.b16 %r5, %r4; "
        "and.b32 %r6, %t, 3; setp.lt.u32 %p3, %r6, $; @%p3 mov.u32 %r0, %r5;",
        "3",
        "2",
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_only_a_value_that_is_used_is_reported(name):
    text, used, unused = PAIRS[name]
    assert len(warnings_of_ptx(text.replace("$", used))) == 1
    assert warnings_of_ptx(text.replace("$", unused)) == []


def test_an_honest_nan_is_silent():
    body = """__shared__ float s[32];
    s[t] = __int_as_float(0x7fff7fff) + out[t] / (float)out[t];
    __syncwarp();
    out[t] = __float_as_int(s[31 - t]);"""
    assert np.isnan(np.int32(run_cuda(body)).view(np.float32)).all()


def test_the_upper_lanes_of_a_reduction_may_hold_anything():
    body = """__shared__ int partial[32];
    if (t < 8) partial[t] = t;
    __syncthreads();
    int v = partial[lane];
    for (int d = 4; d; d /= 2) v += __shfl_down_sync(~0u, v, d);
    if (t == 0) out[0] = v;"""
    assert run_cuda(body, 1, 64)[0] == 28


def test_of_two_undefined_values_the_one_that_is_chosen_is_named():
    body = """__shared__ volatile int a[32], b[32];
    int first = a[t];
    int second = b[t];
    out[t] = out[t] == {} ? first : second;"""
    for value, name in enumerate("ab"):
        (warning,) = warnings_of(run_cuda, body.format(value))
        assert f"`{name}`" in str(warning)


def test_blocks_that_write_differently_are_told_apart():
    body = """__shared__ int s[64];
    if (i != {}) s[t] = 1;
    __syncthreads();
    out[i] = s[63 - t];"""
    (warning,) = warnings_of(run_cuda, body.format(64 * 599 + 3), 600, 64)
    assert str(warning).startswith("Thread 60 of block 599 reads the shared array `s` at byte 12,")


def test_a_value_passes_through_calls():
    before = "__device__ __noinline__ int2 turn(int a, int b) { return {b + 1, a + 1}; }"
    body = """__shared__ volatile int s[32];
    int kept = s[t];
    int2 pair = t % 2 ? turn(kept, t) : turn(kept, 2 * t);
    out[t] = {};"""
    for result, count in [("pair.x", 0), ("pair.y", 1), ("pair.x + kept", 1)]:
        found = warnings_of(run_cuda, body.format(result), before=before)
        assert [warning.line for warning in found] == [5] * count


def test_a_function_does_not_inherit_its_last_call_s_array():
    before = """__device__ __noinline__ int pick(int written, int read) {
        volatile int own[8];
        own[written] = 1;
        return own[read];
    }"""
    assert run_cuda("out[t] = pick(t % 8, t % 8);", before=before) == [1] * 32
    body = "out[t] = pick(t % 8, t % 8); out[t] += pick(~t & 7, t % 8);"
    (warning,) = warnings_of(run_cuda, body, before=before)
    assert warning.line == 4


def test_what_printf_returns_is_defined():
    assert run_cuda('if (t == 0) out[t] = printf("%d", t);')[0] == 1


@pytest.mark.parametrize("layout", ["row_major", "col_major"])
def test_wmma_spoils_only_the_rows_that_were_not_loaded(layout):
    before = "#include <mma.h>\nusing namespace nvcuda::wmma;"
    row = "j / 16" if layout == "row_major" else "j % 16"
    body = f"""__shared__ __align__(32) half a[256], b[256];
    __shared__ __align__(32) float c[256];
    for (int j = t; j < 256; j += 32) {{ b[j] = 1; if ({row} < 5) a[j] = 1; }}
    __syncwarp();
    fragment<matrix_a, 16, 16, 16, half, {layout}> x;
    fragment<matrix_b, 16, 16, 16, half, row_major> y;
    fragment<accumulator, 16, 16, 16, float> z;
    fill_fragment(z, 0);
    load_matrix_sync(x, a, 16);
    load_matrix_sync(y, b, 16);
    mma_sync(z, x, y, z);
    store_matrix_sync(c, z, 16, mem_row_major);
    __syncwarp();
    for (int j = t; j < 16 * blockIdx.x + 80; j += 32) out[96 * blockIdx.x + j] = c[j];"""
    assert run_cuda(body, before=before, size=80) == [16] * 80
    (warning,) = warnings_of(run_cuda, body, 2, before=before, size=192)
    assert "of block 1 reads the shared array `a`" in str(warning)


def test_a_wild_index_is_both_a_fault_and_traced():
    body = """__shared__ volatile int s[32];
    int index = s[t];
    out[index] = 1;  // here"""
    with pytest.warns(KernelWarning, match="address at line 6") as caught:
        assert "never written" in str(fault_of("out-of-bounds", body))
    assert caught[0].message.line == 5


def test_a_read_that_races_is_reported_as_the_race_alone():
    body = "__shared__ volatile int s[64]; out[t] = s[63 - t]; s[t] = t;"
    assert warnings_of(fault_of, "race", body, 1, 64) == []
