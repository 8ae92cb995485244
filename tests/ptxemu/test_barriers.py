import pytest

from tests.ptxemu.harness import fault_of, run_cuda

NAMED = """
__device__ void sync(int id, int n) {
    asm volatile("bar.sync %0, %1;" :: "r"(id), "r"(n) : "memory");
}
__device__ void arrive(int id, int n) {
    asm volatile("bar.arrive %0, %1;" :: "r"(id), "r"(n) : "memory");
}
"""


def test_a_barrier_does_not_wait_for_threads_that_have_exited():
    body = """__shared__ int s[96];
    s[t] = t;
    if (t >= 40) return;
    __syncthreads();
    out[i] = s[95 - t];"""
    assert run_cuda(body, 2, 96) == ([95 - t for t in range(40)] + [0] * 56) * 2


def test_blocks_may_pass_different_numbers_of_barriers():
    body = """__shared__ int s[64];
    int v = t;
    for (int n = 0; n < blockIdx.x; ++n) {
        s[t] = v; __syncthreads();
        v = s[(t + 1) % 64]; __syncthreads();
    }
    out[i] = v;"""
    assert run_cuda(body, 5, 64) == [(t + b) % 64 for b in range(5) for t in range(64)]


def test_votes_at_a_barrier_cover_one_block():
    body = """out[i] = __syncthreads_count(i < 70) + 100 * !!__syncthreads_and(i < 70)
        + 1000 * !!__syncthreads_or(i == 99);"""
    assert run_cuda(body, 2, 50) == [150] * 50 + [1020] * 50


@pytest.mark.parametrize("condition", ["t < 16", "t < 32"])
def test_two_different_barriers_are_a_fault(condition):
    body = f"""if ({condition}) {{ out[t] = 1; __syncthreads(); out[t + 64] = 1; }}  // here
    else {{ atomicAdd(out + t, 1); __syncthreads(); atomicAdd(out + t, 1); }}  // here"""
    assert "waits elsewhere, at line" in str(fault_of("barrier", body, 1, 64, size=128))


def test_pairs_of_warps_meet_at_their_own_barriers():
    body = """__shared__ int s[128];
    s[t] = i;
    sync(1 + t / 64, 64);
    out[i] = s[t ^ 32];"""
    assert run_cuda(body, 3, 128, NAMED) == [i ^ 32 for i in range(384)]
    fault_of("race", body.replace("t ^ 32", "t ^ 64"), 3, 128, before=NAMED)


PIPELINE = """__shared__ int s[32];
    for (int n = 0; n < 5; ++n)
        if (warp == 0) { if (n) WAIT; s[lane] = n * lane; arrive(1, 64); }
        else { sync(1, 64); out[i] += s[31 - lane]; if (n < 4) FREE; }"""


def test_a_producer_and_a_consumer():
    body = PIPELINE.replace("WAIT", "sync(2, 64)").replace("FREE", "arrive(2, 64)")
    assert run_cuda(body, 2, 64, NAMED) == ([0] * 32 + [10 * (31 - n) for n in range(32)]) * 2


def test_a_producer_that_does_not_wait_races():
    fault_of("race", PIPELINE.replace("WAIT", "").replace("FREE", ""), 2, 64, before=NAMED)


def test_the_barrier_inside_a_branch_is_the_one_at_fault():
    body = """if (t < 32) { out[t] = 1; __syncthreads(); out[t + 1] = 2; }  // here
    __syncthreads();"""
    fault_of("barrier", body, 1, 64)


def test_a_barrier_for_more_threads_than_come():
    assert "needs 96 threads" in str(fault_of("barrier", "sync(1, 96);", 1, 64, before=NAMED))


@pytest.mark.parametrize(
    ("call", "words"),
    [("sync(warp + 16, 32);", "0 to 15"), ("sync(1, t / 64 + 40);", "multiple of 32")],
)
def test_a_barrier_that_no_gpu_has(call, words):
    assert words in str(fault_of("barrier", call, 1, 64, before=NAMED))


# NVRTC merges the store before each of these returns with the one at the end.
@pytest.mark.parametrize(
    "body",
    [
        """if (t >= 40) {
            out[i] = 7;
            return;
        }
        __syncthreads();
        out[i] = 7;""",
        """int v = 7;
        if (t >= 40) { if (v > out[i]) out[i] = v; return; }
        __syncthreads();
        if (v > out[i]) out[i] = v;""",
        """_Pragma("unroll 1") for (int g = blockDim.x / 2; g; g /= 2) {
            __syncthreads();
            if (t >= g) {
                out[i] = 7;
                return;
            }
        }
        out[i] = 7;""",
    ],
)
def test_threads_that_return_early_have_not_gone_round_a_barrier(body):
    assert run_cuda(body, 2, 64) == [7] * 128


def test_threads_with_nothing_left_to_do_have_not_gone_round_a_barrier():
    assert run_cuda("if (t < 40) { __syncthreads(); out[t] = 1; }", 1, 64) == [1] * 40 + [0] * 24


def test_a_whole_block_may_go_round_a_barrier():
    body = "if (blockIdx.x % 2) { out[i] = 1; __syncthreads(); } atomicAdd(out + i, 1);"
    assert run_cuda(body, 4, 64) == ([1] * 64 + [2] * 64) * 2


def test_a_return_in_a_comment_excuses_nothing():
    body = """if (t < 40) {  // the others have nothing to return
        __syncthreads();  // here
    }
    out[t] = 1;"""
    assert "thread 40 goes round" in str(fault_of("barrier", body, 1, 64))


TREE = "for (int g = 32; g > t; g /= 2) {\n    __syncthreads();  // here\n}\n"


@pytest.mark.parametrize(
    ("before", "body"),
    [
        ("", TREE + "out[t] = 1;\nreturn;"),
        (f"__device__ int tree(int t) {{\n{TREE}return t * t;\n}}", "out[t] = tree(t);"),
    ],
)
def test_a_return_that_leaves_nothing_out_excuses_nothing(before, body):
    assert "goes round" in str(fault_of("barrier", body, 1, 64, before=before))


def test_a_return_in_a_macro_is_a_return():
    before = "#define GUARD(c) \\\n    if (c) { out[i] = 7; return; }"
    body = "GUARD(t >= 40)\n__syncthreads();\nout[i] = 7;"
    assert run_cuda(body, 2, 64, before=before) == [7] * 128
