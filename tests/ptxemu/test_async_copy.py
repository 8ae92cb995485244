import pytest

from tests.ptxemu.harness import fault_of, run_cuda

BEFORE = """
__device__ __align__(16) int data[8] = {1, 2, 3, 4, 5, 6, 7, 8};
#define COPY(to, from, size) asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" :: \\
    "r"((unsigned)__cvta_generic_to_shared(to)), "l"(from), "r"(size) : "memory")
#define COMMIT asm volatile("cp.async.commit_group;" ::: "memory")
#define WAIT(n) asm volatile("cp.async.wait_group " #n ";" ::: "memory")
#define WAIT_ALL asm volatile("cp.async.wait_all;" ::: "memory")
__shared__ __align__(16) int s[2][256];"""
TWO_GROUPS = "COPY(&s[0][4 * t], data, 16); COMMIT; COPY(&s[1][4 * t], data + 4, 16); COMMIT;\n"


@pytest.mark.filterwarnings("ignore:.*pointer points outside")
def test_bytes_past_the_source_size_are_zeros_and_are_not_read():
    body = """int size = t % 5 * 4;
    COPY(&s[0][4 * t], size ? data + 4 : data + 4000, size); WAIT_ALL;
    out[t] = s[0][4 * t] + s[0][4 * t + 1] + s[0][4 * t + 2] + s[0][4 * t + 3];"""
    assert run_cuda(body, before=BEFORE) == [[0, 5, 11, 18, 26][t % 5] for t in range(32)]


@pytest.mark.parametrize(
    ("rest", "value"),
    [
        ("WAIT(1); out[i] = s[0][4 * t];", 1),
        ("WAIT(1); __syncthreads(); out[i] = s[0][4 * (t ^ 32)];", 1),
        ("WAIT(0); __syncwarp(); out[i] = s[1][4 * (t ^ 1)];", 5),
        ("COMMIT; WAIT(1); out[i] = s[1][4 * t];", 5),
        ("if (t % 2) COMMIT; WAIT(1); out[i] = s[t % 2][4 * t] + 4 * (1 - t % 2);", 5),
    ],
)
def test_a_copy_can_be_read_after_its_wait(rest, value):
    assert run_cuda(TWO_GROUPS + rest, 2, 64, BEFORE) == [value] * 128


@pytest.mark.parametrize(
    "rest",
    [
        "out[i] = s[0][4 * t];",
        "__syncthreads(); out[i] = s[0][4 * t];",
        "WAIT(1); __syncthreads(); out[i] = s[1][4 * t];",
        "WAIT(0); out[i] = s[0][4 * (t ^ 1)];",
        "__syncthreads(); WAIT(0); out[i] = s[0][4 * (t ^ 32)];",
        "if (t) WAIT(0); __syncthreads(); out[i] = s[0][0];",
        "s[0][4 * t] = 99;",
        "WAIT(0); __syncthreads(); out[i] = s[0][4 * (t ^ 32)]; COPY(&s[0][4 * t], data, 16);",
        "WAIT(0); COPY(&s[0][4 * t], data, 16); WAIT(0); out[i] = s[0][4 * t];",
    ],
)
def test_using_a_copy_too_early_is_a_race(rest):
    assert fault_of("race", f"{TWO_GROUPS}{rest}  // here", 2, 64, before=BEFORE).array == "s"


def test_a_copy_is_checked_on_both_sides():
    assert fault_of("out-of-bounds", "COPY(s[0], data + 8, 16);", before=BEFORE).array == "data"
    assert fault_of("misaligned", "COPY(s[0] + 2, data, 16);", before=BEFORE).array == "s"
