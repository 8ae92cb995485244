import random
import tracemalloc

import numpy as np
import pytest
import torch

from helpers import KernelError, KernelWarning, load, trace
from helpers.course.exercises import exercise
from ptxemu import launching
from ptxemu.observers import history, spans
from tests.ptxemu.harness import run_ptx

BLOCKS, THREADS = 4, 64
N = BLOCKS * THREADS
PRELUDE = """__device__ int variable;
__device__ int acquire(int* p) {
    int v; asm volatile("ld.acquire.gpu.b32 %0, [%1];" : "=r"(v) : "l"(p) : "memory"); return v; }
__device__ void release(int* p, int v) {
    asm volatile("st.release.gpu.b32 [%0], %1;" :: "l"(p), "r"(v) : "memory"); }
#define V(p) ((volatile int*)(p))
#define START int t = threadIdx.x, b = blockIdx.x, i = b * 64 + t, last = gridDim.x - 1
"""
LOCK = "if (t == 0) {{ while (atomicCAS({0}, 0, 1)); *x += b + 1; {1}; atomicExch({0}, 0); }}"
LAST_BLOCK = """__shared__ bool done; x[i] = 1; {}; __syncthreads();
    if (t == 0) done = atomicAdd(f, 1) == last;
    __syncthreads(); if ({}) {{ y[t] = x[t] + x[last * 64 - t]; if (t == 0 && done) *f = 0; }}"""
FLAG = """if (t == 0) {{ x[b] = 5; {}; V(f)[b] = 1; }}
    if (t == 40 && b) {{ while (!V(f)[{}]); y[b] = x[b - 1]; }}"""
HASH = """int key = i % 50 + 1, h = key % 8;
    for (;; h = (h + 1) % 64) {{ int seen = {}[h]; if (!seen) seen = atomicCAS(y + h, 0, key);
        if (!seen || seen == key) break; }}"""
SHARED_TOP = """__shared__ int s; if (!t) s = 0; __syncthreads();
    if (t > {}) atomicMax(&s, t); __syncthreads(); y[b] = s;"""
FIRST_LOOK = """__shared__ int s[2], other; if (t < 2) s[t] = other = 0; __syncthreads();
    if (t == 0) x[b] = 1, V({0})[0] = V({1})[0] = 5;
    if (t == 40) {{ int n = *V({0}); while (n == 0) __nanosleep(9), n = *V({1});
        y[b] = n * x[b]; }}"""
LOOK = "Drop the read", "volatile", 'races="warn"'

# Each has the words that its message must hold.
RACES = {
    "+= on one total": ("*x += i;", "atomicAdd"),
    "+= of equal values": ("*x += 1;", "atomicAdd"),
    "+= by one thread of each block": ("if (t == 0) *x += 1;", "atomicAdd"),
    "+= on a volatile": ("if (t == 0) *V(x) += 1;", "atomicAdd"),
    "+= on a variable": ("if (t == 0) variable += 1;", "bytes 0 to 3 of `variable`", "atomicAdd"),
    "a histogram": ("x[i % 7]++;", "atomicAdd"),
    "a maximum by if": ("if (i + 1 > *x) *x = i + 1;", "atomicMax"),
    "a maximum by max": ("if (!t) *x = max(*x, b + 1);", "atomicMax"),
    "a minimum by ?:": ("float* p = (float*)x; *p = *p > -i ? -i : *p;", "atomicMin"),
    "a maximum with its index": ("if (t || b < *x) return; *x = b + 1; y[b] = i;", "atomicMax"),
    "a slot taken if it is free": ("if (!x[i % 7] || y[i]) x[i % 7] = i + 1;", "atomicCAS"),
    "a maximum in shared memory": (
        """__shared__ int s; if (!t) s = 0; __syncthreads();
        if (t + 1 > s) s = t + 1; __syncthreads(); y[i] = s;""",
        "atomicMax",
    ),
    "+= of a maximum": ("*x += max(y[i], 1);", "atomicAdd"),
    "a stencil behind a test": ("if (x[i] < 9) x[i] = x[i ^ 64] + 1;", "a second "),
    "a plain look before atomicMax": ("if (i > *y) atomicMax(y, i);", *LOOK),
    "a plain look before atomicCAS": (HASH.format("y"), *LOOK),
    "a plain look in shared memory": (SHARED_TOP.format("s"), *LOOK),
    "a look whose value is kept": ("int v = *V(x); if (i > v) atomicMax(x, i); y[i] = v;",),
    "a look at another array": ("atomicAdd(x, 1); if (*V(x) > 9) atomicAdd(y, 1);",),
    "a look at what is stored": ("if (!i) *V(x) = 1; if (i > *V(x)) atomicMax(x + 1, i);",),
    "one statement of a warp": ("x[i / 2] = i;", "only one thread"),
    "no blockIdx": ("x[t] = b;", "blockIdx"),
    "two writes in a block": ("x[i] = 1; V(x)[i ^ 32] = 2;", "__syncthreads"),
    "a neighbour in the warp": ("x[i] = i; y[i] = x[i ^ 1];", "__syncwarp"),
    "a neighbour in the block": ("x[i] = i; __syncwarp(); y[i] = x[i ^ 32];", "Put __syncthreads"),
    "a swap in place": ("x[i] = x[i ^ 32] + 1;", "one statement", "second buffer"),
    "a stencil in place": ("int v = x[i + 1]; __syncthreads(); x[i] = v + 1;", "second buffer"),
    "a barrier for the grid": ("x[i] = i; __syncthreads(); y[i] = x[t];", "second launch"),
    "a counter read again": ("atomicAdd(x, 1); y[i] = *x;", "what atomicAdd returns"),
    "a block's own count": ("atomicAdd(x + b, 1); y[i] = x[b];", "Put __syncthreads()"),
    "a fence for the grid": (
        "if (!t) { atomicAdd(x, 1); __threadfence(); y[i] = *x; }",
        "waits for nobody",
    ),
    "zeroing before atomics": ("if (!i) *x = 0; __syncthreads(); atomicAdd(x, 1);", "before the"),
    "all zero, then add": ("if (!t) *x = 0; __syncthreads(); atomicAdd(x, 1);", "before the"),
    "one byte of a wide store": (
        "if (i < 8) ((int4*)x)[i] = {1, 2, 3, 4}; if (i == 200) *y = ((char*)x)[77];",
        "element 19 of `x`",
    ),
    "one of many writers changes the value": ("*V(x) = 2; if (i == 255) *V(x) = 3;",),
    "a reader that has not written": ("if (t == 3) *x = 1; y[i] = *x;",),
    "a middle reader": (
        """y[i] = *V(x + b); __syncthreads(); if (t == 5) y[i] += V(x)[b];
        if (t == 7) V(x)[b] += 1;""",
    ),
    "after many other reads": (
        """for (int n = 0; n < 40; ++n) y[i] += x[(i * (2 * n + 1)) % 256];
        if (i == 255) x[3] = 1;""",
    ),
    "through a pointer in memory": (
        "int* volatile p[2] = {x, y}; int v = x[i ^ 64]; p[t & 1][i] = v + 1;",
    ),
    "a lock with no fence": (LOCK.format("f", ""), "Put __threadfence()"),
    "a lock with a block's fence": (LOCK.format("f", "__threadfence_block()"), "Put __threadf"),
    "a lock for each block": (LOCK.format("f + b", "__threadfence()"),),
    "a plain unlock": ("if (!t) { while (atomicCAS(f, 0, 1)); __threadfence(); *f = 0; }", "Exch"),
    "a last block with no fence": (LAST_BLOCK.format("", "done"), "Put __threadfence()"),
    "every block acts as the last": (LAST_BLOCK.format("__threadfence()", "b < 9"),),
    "a compaction in place": ("int v = x[i] + i; if (v % 2) x[atomicAdd(f, 1)] = v;", "second buf"),
    "a ticket is no barrier": ("x[i] = 1; __threadfence(); y[atomicAdd(f, 1)] = x[i ^ 32];",),
    "a flag with no fence": (FLAG.format("", "b - 1"), "Put __threadfence()"),
    "the wrong flag": (FLAG.format("__threadfence()", "0"),),
    "a write after the fence": (FLAG.format("__threadfence(); V(x)[b] = 6", "b - 1"),),
    "a first look at another flag": (FIRST_LOOK.format("f + b + 8", "f + b"), "of `f`"),
    "a first look at another shared flag": (FIRST_LOOK.format("&other", "s"), "`other`"),
    "a flag before the block's barrier": (
        """x[i] = 1; __threadfence(); if (t == 0) V(f)[b] = 1;
        if (t == 0 && b) { while (!V(f)[b - 1]); y[b] = x[i - 1]; }""",
        "put __syncthreads() first",
    ),
}
# Each has the sum of `y`, to show that it ran as it was meant to.
SAFE = {
    "own element": ("for (int n = 0; n < 3; ++n) V(y)[i] += 1;", 3 * N),
    "neighbouring bytes": ("((char*)x)[i] = 1; y[i] = ((volatile char*)x)[i];", N),
    "a grid-stride loop": ("for (int n = i; n < 1000; n += 256) y[n] += 1;", 1000),
    "equal values": ("*y = 7;", 7),
    "all write one value and read it": ("*V(x) = 7; y[i] = *V(x); *V(x) = 7;", 7 * N),
    "each leader writes one value": ("if (t == 9) *x = 7; __syncthreads(); y[i] = *x;", 7 * N),
    "each block fills one table": (
        "for (int n = t; n < 1000; n += 10) if (t < 10) V(x)[n] = 1; __syncthreads(); y[i] = x[t];",
        N,
    ),
    "atomics": ("atomicAdd(y + t % 3, 1); atomicMax(y, 0);", N),
    "a barrier": ("x[i] = 1; __syncthreads(); y[i] = x[i ^ 63]; __syncthreads(); x[i] = 2;", N),
    "a barrier in some blocks, after a warp has left": (
        "x[i] = 1; if (t >= 32) return; if (b % 2) { __syncthreads(); y[i] = x[i + 32]; }",
        64,
    ),
    "__syncwarp": ("x[i] = 1; __syncwarp(); y[i] = x[i ^ 1]; __syncwarp(); x[i] = 2;", N),
    "a compare-and-swap loop": (
        """int old = y[1], seen;
        if (t < 3) do seen = old, old = atomicCAS(y + 1, old, old + 2); while (old != seen);""",
        24,
    ),
    "a look before atomicMax": ("if (i > *V(y)) atomicMax(y, i);", N - 1),
    "a look before atomicCAS": (HASH.format("V(y)"), sum(range(51))),
    "a look at a variable": ("if (i > *V(&variable)) atomicMax(&variable, i); *y = 1;", 1),
    "a look in shared memory": (SHARED_TOP.format("*V(&s)"), BLOCKS * (THREADS - 1)),
    "a slot from a ticket": ("y[atomicAdd(f, 1)] = 1;", N),
    "the last ticket resets the counter": ("if (atomicAdd(f, 1) == 255) *f = 0, *y = 1;", 1),
    "the last ticket overwrites what all have read": (
        "y[i] = *V(x) + 1; if (atomicAdd(f, 1) == 255) *x = 5;",
        N,
    ),
    "the last ticket of a block": (
        "x[i] = 1; __threadfence_block(); if (atomicAdd(f + b, 1) == 63) y[b] = V(x)[i - t];",
        4,
    ),
    "a lock": (LOCK.format("f", "*y = *x; __threadfence()"), 10),
    "a lock for a whole block": (
        """if (t == 0) while (atomicCAS(f, 0, 1)); __syncthreads(); y[63 - t] += 1;
        __syncthreads(); if (t == 0) { __threadfence(); *V(f) = 0; }""",
        N,
    ),
    "a ticket lock": (
        """if (t % 32 == 0) { int mine = atomicAdd(f, 1); while (acquire(f + 1) != mine);
        *y += 1; release(f + 1, mine + 1); }""",
        8,
    ),
    "the last block": (LAST_BLOCK.format("__threadfence()", "done"), 128),
    "a fenced flag": (FLAG.format("__threadfence()", "b - 1"), 15),
    "a first look at a flag": (FIRST_LOOK.format("f + b", "f + b"), 20),
    "a first look at a shared flag": (FIRST_LOOK.format("s + b % 2", "s + b % 2"), 20),
    "a flag that is read once": (
        """if (i == 0) { *x = 5; __threadfence(); *V(f) = 1; } __syncthreads();
        if (i == 255 && *V(f)) { __threadfence(); *y = *x; }""",
        5,
    ),
    "news passed along a chain": (
        """if (t == 0) { if (b) while (!acquire(f + b - 1)); else *x = 5;
        y[b] = *V(x); release(f + b, 1); }""",
        20,
    ),
    "decoupled look-back": (
        """if (t == 0) { x[b] = b + 1; __threadfence(); V(f)[b] = 1; int sum = 0, j = b - 1;
        while (j >= 0) { int state = V(f)[j]; if (!state) continue; __threadfence();
            sum += state == 2 ? y[j] : x[j]; j = state == 2 ? -1 : j - 1; }
        y[b] = sum + b + 1; __threadfence(); V(f)[b] = 2; }""",
        20,
    ),
    "the second of each pair takes both": (
        """x[i] = 1; __threadfence();
        if (atomicAdd(f + i % 128, 1)) y[i] = V(x)[i] + V(x)[i ^ 128];""",
        N,
    ),
}
CASES = {name: f"k{n}" for n, name in enumerate([*RACES, *SAFE])}


@pytest.fixture(scope="module")
def library():
    bodies = (body for body, *_ in (RACES | SAFE).values())
    kernels = (
        f"__global__ void {k}(int* x, int* y, int* f) {{ START;\n{body}\n}}\n"
        for k, body in zip(CASES.values(), bodies, strict=True)
    )
    return load(PRELUDE + "".join(kernels))


@pytest.fixture(params=["one batch", "a batch for each block"])
def run(request, library, monkeypatch):
    if request.param != "one batch":
        monkeypatch.setattr(launching, "BATCH_THREADS", THREADS)
        monkeypatch.setattr(launching, "BATCH_THREADS_WITH_CAS", THREADS)

    def run(name):
        x, y, f = torch.zeros(3, 1024, dtype=torch.int32)
        library[CASES[name]][BLOCKS, THREADS](x, y, f)
        return int(y.sum())

    return run


@pytest.mark.parametrize("name", RACES)
def test_a_race_is_named_with_its_mend(run, name):
    with pytest.raises(KernelError) as caught:
        run(name)
    assert caught.value.kind == "race"
    assert all(words in str(caught.value).partition("\nIn k")[0] for words in RACES[name][1:])


@pytest.mark.parametrize("name", SAFE)
def test_no_false_alarm(run, name):
    assert run(name) == SAFE[name][1]


SHIFT = """__global__ void shift(float* to, const float* from) {
    __shared__ float s;
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float v = from[i];
    to[i] = v;
    if (v < 0) s = v, to[i] = *(volatile float*)&s;
}"""


def test_overlapping_arguments_race_and_the_message_names_both_sides():
    shift, x = load(SHIFT).shift[2, 64], torch.arange(192.0)
    shift(x, x)
    with pytest.raises(KernelError) as caught:
        shift(x[64:], x[:128])
    assert (caught.value.line, caught.value.block, caught.value.thread) == (5, (0, 0, 0), (0, 0, 0))
    assert str(caught.value).startswith(
        "Thread 0 of block 0 writes element 0 of `to` (the same memory as `from`), which thread 0 "
        "of block 1 read at line 4"
    )
    assert str(caught.value).endswith("\nIn shift, line 5:\n    to[i] = v;")


def test_races_as_warnings(monkeypatch):
    shift, x = load(SHIFT).shift[2, 64], -torch.arange(192.0)
    with pytest.warns(KernelWarning) as heard, trace(races="warn") as t, trace():
        shift(x[64:], x[:128])
    assert [(w.message.kind, w.message.line) for w in heard] == [("race", 5), ("race", 6)]
    assert "shared array `s`" in str(heard[1].message) and t.instructions

    monkeypatch.setenv("WARPLAB_EMULATOR_RACES", "warn")
    with pytest.warns(KernelWarning):
        shift(x[64:], x[:128])
    with pytest.raises(KernelError, match="either may come first"), trace(races="raise"):
        shift(x[64:], x[:128])
    monkeypatch.setenv("WARPLAB_EMULATOR_RACES", "off")
    with pytest.raises(KernelError, match="WARPLAB_EMULATOR_RACES must be"):
        shift(x, x)
    with pytest.raises(ValueError, match='"raise" or "warn"'), trace(races="off"):
        pass


def test_a_check_fails_on_a_race_that_is_only_a_warning(monkeypatch):
    @exercise("00_none/shift")
    def check(lib):
        x = torch.zeros(192)
        lib.shift[2, 64](x[64:], x[:128])
        return "Right."

    monkeypatch.setenv("WARPLAB_EMULATOR_RACES", "warn")
    verdict = check(load(SHIFT))
    assert not verdict and "there is a warning. Thread 0" in str(verdict)


ATOMIC_REF = """#include <cuda/atomic>
__global__ void hand_over(int* x, int* flag, bool releases) {
    cuda::atomic_ref<int, cuda::thread_scope_device> turn(*flag);
    while (turn.load(cuda::memory_order_acquire) != blockIdx.x);
    *x += 1;
    if (releases) turn.store(blockIdx.x + 1, cuda::memory_order_release);
    else turn.store(blockIdx.x + 1, cuda::memory_order_relaxed);
}"""


def test_the_orders_of_cuda_atomic():
    hand_over, (x, flag) = load(ATOMIC_REF).hand_over[5, 1], torch.zeros(2, 1, dtype=torch.int32)
    hand_over(x, flag, True)
    assert x == 5
    with pytest.raises(KernelError, match="__threadfence"):
        hand_over(x, flag.zero_(), False)


TRITON = """import triton, triton.language as tl
@triton.jit
def weighted(x, y, total, ADD: tl.constexpr):
    i = tl.arange(0, 32)
    rows, columns = tl.load(x + i + 32 * tl.program_id(0)), tl.load(y + i)[None, :]
    tl.store(x + i + 32 * tl.program_id(0), tl.sum(tl.exp(rows[:, None] * columns) * columns, 1))
    tl.store(total + i + 32 * tl.program_id(0), tl.load(total + i + 32 * tl.program_id(0)) + 1)
    if ADD:
        tl.store(total + 64, tl.load(total + 64) + 1)
"""


def test_the_copies_that_triton_makes_do_not_race_but_its_programs_do(tmp_path):
    (tmp_path / "weighted.py").write_text(TRITON)
    weighted = load(tmp_path / "weighted.py").weighted[(2,)]
    x, y, total = torch.rand(64), torch.rand(32), torch.zeros(65)
    wanted = (x[:, None] * y).exp() @ y
    weighted(x, y, total, False)
    torch.testing.assert_close(x, wanted)
    with pytest.raises(KernelError, match=r"tl\.atomic_add"):
        weighted(x, y, total, True)


TRITON_LOCK = """import triton, triton.language as tl
@triton.jit
def add_rows(total, rows, lock, WAITS_FOR_ALL: tl.constexpr):
    columns = tl.arange(0, 256)
    row = tl.load(rows + 256 * tl.program_id(0) + columns)
    while tl.atomic_cas(lock, 0, 1) != 0:
        pass
    tl.store(total + columns, tl.load(total + columns) + row)
    if WAITS_FOR_ALL:
        tl.debug_barrier()
    tl.atomic_xchg(lock, 0)
"""


def test_a_triton_lock_needs_a_barrier_before_the_unlock(tmp_path):
    (tmp_path / "add_rows.py").write_text(TRITON_LOCK)
    add_rows = load(tmp_path / "add_rows.py").add_rows[(3,)]
    total, rows = torch.zeros(256), torch.arange(768.0).view(3, 256)
    lock = torch.zeros(1, dtype=torch.int32)
    add_rows(total, rows, lock, True)
    assert torch.equal(total, rows.sum(0)) and lock == 0
    with pytest.raises(KernelError, match=r"put tl\.debug_barrier\(\) first") as caught:
        add_rows(total, rows, lock, False)
    assert (caught.value.kind, caught.value.line) == ("race", 8)


def test_spans_cover_what_was_added_and_little_else(monkeypatch):
    rng, cover, added = random.Random(0), spans.Spans(), set()
    for n in range(200):
        start, size = rng.randrange(2000), rng.randint(1, 20)
        met = not added.isdisjoint(range(start, start + size))
        assert cover.overlap(start, start + size) == met or (n > 150 and not met)
        monkeypatch.setattr(spans, "MOST_SPANS", 1000 if n < 150 else 4)
        cover.add(start, start + size)
        added.update(range(start, start + size))


def test_memory_follows_what_is_touched():
    huge = np.zeros(1 << 28, np.uint8)
    body = """mad.wide.u32 %a, %t, 4000000, %huge; ld.global.b8 %h0, [%a]; bar.sync 0;
    xor.b32 %r0, %t, 1; mad.wide.u32 %a, %r0, 4000000, %huge; st.global.b8 [%a], 1;"""
    tracemalloc.start()
    run_ptx(body, 1, 64, huge=huge)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < huge.size / 32 and huge[::4000000].sum() == 64


STRETCHES = """__global__ void add(float* y, int apart, int length) {
    float* mine = y + (blockIdx.x * blockDim.x + threadIdx.x) * apart;
    for (int n = 0; n < length; ++n) mine[n] += 1;
}"""


def test_threads_in_their_own_stretches_need_no_history(run, monkeypatch):
    add, y = load(STRETCHES).add[BLOCKS, THREADS], torch.zeros(N * 11 + 1)
    with pytest.raises(KernelError, match="either may come first"):
        add(y, 11, 12)
    monkeypatch.delattr(history.History, "record")
    add(y.zero_(), 11, 11)
    assert (y[:-1] == 1).all()


GRID, SLOT = 3, 16


def random_steps(rng):
    """Each step is the threads that a barrier joins, or (kind, width, each offset or -1)."""
    steps = []
    for _ in range(rng.randint(3, 8)):
        if rng.random() < 0.3:
            steps.append(rng.choice([32, 64]))
        elif rng.random() < 0.2 and (earlier := [s for s in steps if isinstance(s, tuple)]):
            steps.append((rng.choice(["ld", "st"]), *rng.choice(earlier)[1:]))
        else:
            kind, offsets = rng.choice(["ld", "ld", "st", "red"]), np.full(GRID * THREADS, -1)
            width = rng.choice([4, 8] if kind == "red" else [1, 2, 4, 8])
            for thread in rng.sample(range(len(offsets)), rng.choice([1, 3, len(offsets)])):
                owner = thread ^ rng.choice([1, 1, 32, 32, 64]) * (rng.random() < 0.02)
                offsets[thread] = SLOT * owner + rng.randrange(0, SLOT, width)
            steps.append((kind, width, offsets))
    return steps


def random_walks(rng):
    """All threads move alike within their slots, and now and then into the next."""
    steps = []
    for _ in range(rng.randint(3, 8)):
        kind = rng.choice(["ld", "ld", "st", "red"])
        width = rng.choice([4, 8] if kind == "red" else [1, 2, 4, 8])
        start = rng.randrange(0, SLOT, width) + SLOT * (rng.random() < 0.3)
        step = kind, width, SLOT * np.arange(GRID * THREADS) + start
        steps.append(step if rng.random() < 0.9 else rng.choice([32, 64]))
    return steps


def has_race(steps):
    """By comparing every pair of accesses. Each store writes bytes that no other does."""
    earlier = {}  # for each byte: kinds, each with the threads that are ordered after it
    for step in steps:
        if isinstance(step, int):
            for _, after in (visit for visits in earlier.values() for visit in visits):
                after.update(*(range(t, t + step) for t in {t - t % step for t in after}))
            continue
        kind, width, offsets = step
        for thread, offset in enumerate(offsets.tolist()):
            for byte in range(offset, offset + width) if offset >= 0 else ():
                for other, after in earlier.setdefault(byte, []):
                    if thread not in after and (kind == "st" or kind != other):
                        return True
                earlier[byte].append((kind, {thread}))
    return False


def emulator_finds_race(steps):
    body, table = "mad.wide.u32 %a, %i, 4, %table;", np.zeros((len(steps), GRID * THREADS), "i4")
    for n, step in enumerate(steps):
        if isinstance(step, int):
            body += "bar.sync 0;" if step == 64 else "bar.warp.sync -1;"
            continue
        kind, width, table[n] = step
        # Threads that can meet differ in bits 0, 5 and 6 alone, which leaves room for the step.
        body += f"""ld.global.s32 %r0, [%a+{n * table[0].nbytes}]; setp.ge.s32 %p0, %r0, 0;
        mad.wide.s32 %o, %r0, 1, %data; and.b32 %r1, %i, 97; add.u32 %r1, %r1, {2 * n + 2};
        cvt.u64.u32 %d0, %r1; mul.lo.u64 %d0, %d0, 0x0101010101010101; @%p0 {kind}.global"""
        body += {
            "ld": f".b{8 * width} %d1, [%o];",
            "st": f".b{8 * width} [%o], %d0;",
            "red": f".add.u{8 * width} [%o], 1;",
        }[kind]
    try:
        run_ptx(body, GRID, THREADS, table=table, data=np.zeros(4 * THREADS * SLOT, np.uint8))
    except KernelError as error:
        assert error.kind == "race"
        return True
    return False


@pytest.mark.parametrize("batch", [THREADS, GRID * THREADS])
@pytest.mark.parametrize("draw, count", [(random_steps, 100), (random_walks, 40)])
def test_random_programs_against_a_comparison_of_every_pair(draw, count, batch, monkeypatch):
    monkeypatch.setattr(launching, "BATCH_THREADS", batch)
    programs = [draw(random.Random(batch + seed)) for seed in range(count)]
    verdicts = [has_race(steps) for steps in programs]
    assert 0.2 < sum(verdicts) / count < 0.8
    assert [emulator_finds_race(steps) for steps in programs] == verdicts


@pytest.mark.parametrize(("other", "mend"), [(1, "this_cluster().sync()"), (2, "second launch")])
def test_blocks_of_one_cluster_are_told_of_its_barrier(other, mend):
    source = """#include <cooperative_groups.h>
    __global__ void __cluster_dims__(2, 1, 1) swap(int* x, int* y, int other) {
        x[blockIdx.x] = 1; BARRIER; y[blockIdx.x] = x[blockIdx.x ^ other]; }"""

    def run(barrier):
        x, y = torch.zeros(2, 4, dtype=torch.int32)
        load(source.replace("BARRIER", barrier), arch="sm_90a").swap[4, 1](x, y, other)
        return y.tolist()

    with pytest.raises(KernelError) as caught:
        run("__syncthreads()")
    assert mend in str(caught.value)
    if other == 1:
        assert run(f"cooperative_groups::{mend}") == [1] * 4
