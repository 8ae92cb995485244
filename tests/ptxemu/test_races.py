import random

import numpy as np
import pytest

from ptxemu import KernelError
from tests.ptxemu.harness import fault_of, run_cuda, run_ptx

SHARED = "__shared__ volatile int s[128]; volatile char* bytes = (volatile char*)s;\n"
FILLED = SHARED + "s[t] = 1, s[t + 64] = 1; __syncthreads();\n"

RACES = {
    "read after write": "s[t] = t;\n out[i] = s[t ^ 32];",
    "within a warp": "s[t] = t;\n out[i] = s[t ^ 1];",
    "write after read": "out[i] = s[t ^ 32];\n s[t] = 1;",
    "write after a broadcast read": "out[i] = s[0];\n if (t == 63) s[0] = 2;",
    "different values at once": "s[t / 2] = t;",
    "different values in turn": "s[t] = 2;\n s[t ^ 1] = 3;",
    "one of many writers changes the value": "s[0] = 2;\n if (t == 63) s[0] = 3;",
    "one byte of a word": "bytes[4 * t + 3] = 1;\n out[i] = s[t ^ 1];",
    "__syncwarp between warps": "s[t] = t; __syncwarp();\n out[i] = s[t ^ 32];",
    "__syncwarp of half a warp": "s[t] = t; __syncwarp(0xffff << (t & 16));\n out[i] = s[t ^ 16];",
    "a shuffle is no fence": "s[t] = t; out[i] = __shfl_sync(~0u, t, 0);\n out[i] += s[t ^ 1];",
    "a fence is no barrier": "s[t] = t; __threadfence_block();\n out[i] = s[63 - t];",
    "an atomic after a plain store": "s[t] = 0;\n atomicAdd((int*)s + (t ^ 32), 1);",
    "a read after atomics": "atomicAdd((int*)s, 1);\n out[i] = s[0];",
    "in one block only": "s[t] = t;\n out[i] = s[t ^ (blockIdx.x == 2)];",
    "in values of one block only": "s[0] = blockIdx.x == 2 ? t : 0;",
    "a search is no wait": "s[t] = t;\n int n = 63 - t; while (n && s[n] > 9) --n; out[i] = n;",
    "nor is a chase": "s[t] = t / 2;\n int n = t ^ 32; while (n) n = s[n]; out[i] = n;",
    "a wait for something else": """__shared__ volatile int go; go = 1; __syncthreads();
        s[t] = t; while (!go);
        out[i] = s[t ^ 32];""",
    "after a long run of reads": """for (int n = 0; n < 600; ++n) out[i] += bytes[n % 500];
        if (t == 0) s[0] = 2;""",
}
SAFE = {
    "own element": "s[t] = t; s[t] += 1; out[i] = s[t];",
    "neighbouring bytes": "bytes[t] = t; out[i] = bytes[t] + bytes[t + 64];",
    "equal values": "s[0] = 7;",
    "all write one value and read it": "s[0] = 7; out[i] = s[0]; s[0] = 7; out[i] += s[0];",
    "equal values from two branches": """if (t % 2) { s[0] = 7; out[i] = s[0]; }
        else { s[1] = 1; s[0] = 7; atomicAdd(out + i - t, s[0]); }""",
    "each warp's leader writes one value": "if (lane == 0) s[0] = 7; __syncwarp(); out[i] = s[0];",
    "__syncwarp": "s[t] = t; __syncwarp(); out[i] = s[t ^ 1]; __syncwarp(); s[t] = 0;",
    "half warps": "s[t] = t; __syncwarp(0xffff << (t & 16)); out[i] = s[t ^ 8];",
    "a chain of __syncwarps": """s[t] = t; __syncwarp(3u << (lane & 30));
        __syncwarp(0x55555555u << (t & 1)); out[i] = s[t ^ 3];""",
    "a result that a shuffle gathered": """int v = __shfl_xor_sync(~0u, s[warp], 1);
        if (lane == 0) s[warp] = v + 1;""",
    "a flag": """if (t == 40) { s[1] = 5; s[64] = 2; }
        if (t == 0) { while (s[64] != 2); out[i] = s[1]; }""",
    "flags that are waited for in turn": """if (t >= 32) s[t + 32] = 2;
        else for (int n = 64; n < 96;) n += s[n] == 2;""",
    "a compare-and-swap loop": """int* p = (int*)s; int old = *p, seen;
        do { seen = old; old = atomicCAS(p, seen, seen + 1); } while (old != seen);""",
    "atomics": "atomicAdd((int*)s + t % 3, 1); atomicMax((int*)s, t);",
    "a reduction with __syncwarp": """if (t < 32) for (int n = 32; n; n /= 2) {
        int v = s[t] + s[t + n]; __syncwarp(); s[t] = v; __syncwarp(); }""",
}


@pytest.mark.parametrize("name", RACES)
def test_a_race_is_blamed_on_the_later_access(name):
    assert fault_of("race", FILLED + RACES[name] + "  // here", 3, 64).array == "s"


@pytest.mark.parametrize("name", SAFE)
def test_no_false_alarm(name):
    assert run_cuda(FILLED + SAFE[name] + "__syncthreads(); out[i] = 1;", 3, 64) == [1] * 192


def test_the_message_names_both_threads_and_lines():
    error = fault_of("race", SHARED + "s[t] = t;\n if (t == 5) out[i] = s[40];", 1, 64)
    assert "Thread 5 of block 0 reads bytes 160 to 163 of the shared array `s`" in str(error)
    assert f"thread 40 wrote at line {error.line - 1}" in str(error)


@pytest.mark.parametrize(
    ("body", "advice", "not_advice"),
    [
        ("s[0] += t;", "atomicAdd", "__syncthreads"),
        ("s[0] = t;", "only one thread", "__syncthreads"),
        ("s[t] += s[t ^ 1];", "__syncwarp", "atomic"),
        ("if (t < 32) { s[t] += s[t + 1]; __syncwarp(); }", "one statement", "Put __sync"),
        ("s[t] = 0; atomicAdd((int*)s + (t ^ 32), 1);", "__syncthreads", "__syncwarp"),
    ],
)
def test_the_advice_fits_the_race(body, advice, not_advice):
    message = str(fault_of("race", FILLED + body, 1, 64)).partition("\nIn k")[0]
    assert advice in message and not_advice not in message


THREADS, BLOCKS, SIZE = 64, 2, 1024


def random_steps(rng, syncs):
    """Each step is a synchronisation, or (kind, width, each thread's offset or -1)."""
    steps = []
    for _ in range(rng.randint(3, 7)):
        if rng.random() < 0.3:
            steps.append(rng.choice(syncs))
            continue
        width, offsets = rng.choice([1, 2, 4, 8]), np.full((BLOCKS, THREADS), -1)
        for block in range(BLOCKS):
            for thread in rng.sample(range(THREADS), rng.choice([1, 3, THREADS])):
                stray = rng.random() < 0.05
                owner = thread ^ rng.choice([1, 16, 32]) * stray
                offsets[block, thread] = 8 * owner + rng.randrange(0, 8, width)
        if rng.random() < 0.5:
            offsets[1] = offsets[0]
        steps.append((rng.choice(["ld", "ld", "st"]), width, offsets))
    return steps


def has_race(steps):
    """By comparing every pair of accesses. Each store writes bytes that no other does."""
    for block in range(BLOCKS):
        earlier = []  # kind, bytes, and the threads that are ordered after it
        for step in steps:
            if isinstance(step, int):
                for *_, after in earlier:
                    after |= {
                        t for known in after for t in range(THREADS) if t // step == known // step
                    }
                continue
            kind, width, offsets = step
            for thread, offset in enumerate(offsets[block].tolist()):
                touched = set(range(offset, offset + width)) if offset >= 0 else set()
                for other_kind, other_bytes, after in earlier:
                    if "st" in (kind, other_kind) and thread not in after and touched & other_bytes:
                        return True
                earlier += [(kind, touched, {thread})] if touched else []
    return False


def emulator_finds_race(steps):
    syncs = {
        64: "bar.sync 0;",
        32: "bar.warp.sync -1;",
        16: "and.b32 %r1, %t, 16; shl.b32 %r1, 0xffff, %r1; bar.warp.sync %r1;",
    }
    body = f".shared .align 8 .b8 s[{SIZE}]; mov.u32 %r9, s; mad.wide.u32 %a, %i, 4, %table;"
    table = np.zeros((len(steps), BLOCKS, THREADS), np.int32)
    for n, step in enumerate(steps):
        if isinstance(step, int):
            body += syncs[step]
            continue
        kind, width, table[n] = step
        # Threads that can meet differ in bits 0, 4 and 5 alone, which leaves room for the step.
        body += f"""ld.global.s32 %r0, [%a+{n * table[0].nbytes}]; setp.ge.s32 %p0, %r0, 0;
        add.u32 %r0, %r0, %r9; and.b32 %r1, %t, 49; add.u32 %r1, %r1, {2 * n};
        cvt.u64.u32 %d0, %r1; mul.lo.u64 %d0, %d0, 0x0101010101010101;"""
        body += f"@%p0 {kind}.shared.b{8 * width} " + (
            "%d1, [%r0];" if kind == "ld" else "[%r0], %d0;"
        )
    try:
        run_ptx(body, BLOCKS, THREADS, table=table)
    except KernelError as error:
        assert error.kind == "race"
        return True
    return False


@pytest.mark.parametrize("syncs", [[64], [64, 32], [64, 32, 16]], ids=["block", "warp", "half"])
def test_random_programs_against_a_comparison_of_every_pair(syncs):
    programs = [random_steps(random.Random(seed), syncs) for seed in range(200)]
    verdicts = [has_race(steps) for steps in programs]
    assert 40 < sum(verdicts) < 160
    assert [emulator_finds_race(steps) for steps in programs] == verdicts
