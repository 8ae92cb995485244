"""What the emulator cannot run is refused by name, before anything runs."""

import numpy as np
import pytest

import ptxemu
from ptxemu import KernelError
from ptxemu.syntax.names import source_name
from tests.ptxemu.harness import evaluate, fault_of, module, run_cuda, run_ptx


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("tcgen05.fence::before_thread_sync;", "tcgen05"),
        ("wgmma.mma_async.sync.aligned.m64n8k32.f32.e4m3.e4m3 %r0, %d0, %d0, 1;", "dense"),
        ("mov.u64 %d0, %clock64;", "%clock64"),
        ("mov.u32 %r0, %smid;", "%smid"),
        ("mov.u64 %d0, %globaltimer;", "%globaltimer"),
        ("mov.u32 %r0, %envreg2;", "cooperative launch"),
        ("add.frobnicate.s32 %r0, %t, 1;", ".frobnicate"),
        ("add.sat.u32 %r0, %t, 1;", ".sat"),
        ("add.rn.rz.f32 %r0, %t, %t;", ".rz"),
        ("max.f32 %r0, %t, %t, %i;", "operand %i"),
        ("add.s32 %r0, %t;", "missing"),
        ("add.s64 %r0, %t, 1;", "cannot hold"),
        ("cvt.rn.satfinite.e4m3x2.f32 %h0, %t, %t;", "e4m3x2"),
        ("bra NOWHERE;", "NOWHERE"),
        (".reg .v4 .f32 %v;", ".v4"),
    ],
)
def test_an_unknown_form_is_named(statement, words):
    out = np.zeros(1, np.int32)
    with pytest.raises(KernelError) as caught:
        run_ptx(f"st.global.u32 [%out], 1; {statement}", out=out)
    assert caught.value.kind == "unsupported" and words in str(caught.value)
    assert not out.any()


@pytest.mark.parametrize("call", ["clock()", "(size_t)malloc(4)"])
def test_the_refusal_has_the_learners_line(call):
    assert call in str(fault_of("unsupported", f"out[t] = {call};  // here"))


def test_only_the_launched_kernel_and_its_callees_count():
    before = "__global__ void other(long long* out) { *out = clock64(); }"
    assert run_cuda("out[t] = 1;", before=before) == [1] * 32


@pytest.mark.parametrize("text", ["", "hello", ".entry k() { ret;", ".entry () {}", "\0\1\2"])
def test_text_that_is_not_ptx(text):
    with pytest.raises(KernelError):
        ptxemu.launch(text, "k", 1, 1, [])


def test_inner_scopes_hide_names_and_repeat_labels():
    block = """{ .reg .b32 %r0; mov.u32 %r0, 3;
    L: add.u32 $1, $1, 1; sub.u32 %r0, %r0, 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra L; }"""
    text = f"mov.u32 %r0, 010; /* ; */ {block} {block} // }}\n add.u32 $0, $1, %r0;"
    assert evaluate(text, np.int32, np.int32([100])) == 114


LOCATED = """.loc 1 10 1
.loc 2 20 1, function_name f, inlined_at 1 10 1
.loc 3 30 1, function_name g, inlined_at 2 20 1
trap;"""
FILES = '.file 1 "/a//main.cu"\n.file 2 "/a/caf\\303\\251.cuh"\n.file 3 "/toolkit/main.cu"'


@pytest.mark.parametrize(
    ("sources", "place"),
    [
        (["/a//main.cu"], ("/a//main.cu", 10)),
        (["/a//main.cu", "café.cuh"], ("café.cuh", 20)),
        (["other.cu"], (None, None)),
    ],
)
def test_a_line_is_the_innermost_place_in_the_learners_files(sources, place):
    with pytest.raises(KernelError) as caught:
        ptxemu.launch(module(LOCATED) + FILES, "k", 1, 1, [], sources=dict.fromkeys(sources, ""))
    assert (caught.value.file, caught.value.line) == place


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_ZZ9transposePfE4tile", "tile"),
        ("_ZZ1kILi32EEvPf1PiP6__halfE6tile_2", "tile_2"),
        ("_ZZ1kE3a1b_0", "a1b"),
        ("_ZN1n3topE", "top"),
        ("global_smem", "global_smem"),
    ],
)
def test_mangled_names(symbol, name):
    assert source_name(symbol) == name


@pytest.mark.parametrize("symbol", ["_Z3sumP6float4", "_ZN2ns3sumILi3EEEvPf", "_ZL3sumv", "sum"])
def test_a_fault_gives_the_kernel_its_name_in_the_source(symbol):
    ptx = module("trap;").replace(".entry k(", f".entry {symbol}(")
    with pytest.raises(KernelError, match=r"\nIn sum\.$"):
        ptxemu.launch(ptx, symbol, 1, 32, [])
