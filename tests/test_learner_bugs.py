"""Mistakes that learners make, each beside a near miss that is correct and must run.

The kernels are in tests/mistakes/. A fault must be blamed on a line marked `// here`.
"""

import pytest

from helpers import KernelError, KernelWarning
from tests.mistakes.addresses import MISALIGNED, OUT_OF_BOUNDS
from tests.mistakes.divergence import DIVERGENT
from tests.mistakes.template import Mistake, block_sums, blocks, neighbours, reversed_blocks
from tests.mistakes.timing import OTHERS, RACES
from tests.mistakes.undefined import UNDEFINED

MISTAKES = OUT_OF_BOUNDS | MISALIGNED | RACES | DIVERGENT | OTHERS


@pytest.mark.parametrize("name", MISTAKES)
def test_the_mistake_is_named_at_its_line(name, monkeypatch):
    if MISTAKES[name].kind == "timeout":
        monkeypatch.setenv("WARPLAB_EMULATOR_PATIENCE", "1")
    mistake = MISTAKES[name]
    with pytest.raises(KernelError) as caught:
        mistake.launch("wrong")
    error = caught.value
    assert error.kind == mistake.kind, error
    assert "// here" in mistake.source("wrong").splitlines()[error.line - 1], error
    assert [word for word in mistake.words if word not in str(error)] == [], error


@pytest.mark.parametrize("name", MISTAKES | UNDEFINED)
def test_the_near_miss_runs_and_is_right(name):
    mistake = (MISTAKES | UNDEFINED)[name]
    x, out = mistake.launch("right")
    assert out.tolist() == mistake.expected(x).tolist()


@pytest.mark.parametrize("name", UNDEFINED)
def test_an_undefined_value_is_traced_to_the_line_that_read_it(name):
    mistake = UNDEFINED[name]
    with pytest.warns(KernelWarning) as caught:
        mistake.launch("wrong")
    (warning,) = (each.message for each in caught)
    lines = mistake.source("wrong").splitlines()
    assert warning.kind == mistake.kind
    assert "// here" in lines[warning.line - 1], warning
    assert [word for word in mistake.words if word not in str(warning)] == [], warning
    for number in (n for n, line in enumerate(lines, 1) if "// used" in line):
        assert f"at line {number}" in str(warning)


# Correct kernels that a check could take for wrong ones.
UNUSUAL = {
    "pointers that start before their arrays": (
        """__shared__ float first[64], second[64];
        first[t] = in[i], second[t] = 1;
        __syncthreads();
        const float *from_one = in - 1, *ones = second - n / 128;
        out[i] = from_one[i + 1] * ones[64 - t] + first[63 - t];""",
        lambda x: x + reversed_blocks(x),
    ),
    "two buffers that change places": (
        """__shared__ float a[64], b[64];
        float *now = a, *next = b;
        now[t] = in[i];
        for (int s = 1; s < n / 2; s *= 2) {
            __syncthreads();
            next[t] = now[t] + (t >= s ? now[t - s] : 0);
            float* held = now;
            now = next, next = held;
        }
        out[i] = now[t];""",
        lambda x: blocks(x).cumsum(1).flatten(),
    ),
    "pointers kept in shared memory": (
        """__shared__ const float* places[64];
        places[t] = in + i;
        __syncthreads();
        out[i] = *places[63 - t];""",
        reversed_blocks,
    ),
    "a lock in shared memory": (
        """__shared__ int lock;
        volatile __shared__ float total;
        if (t == 0) lock = 0, total = 0;
        __syncthreads();
        while (atomicCAS(&lock, 0, 1)) {}
        __threadfence_block();
        total = total + in[i];
        __threadfence_block();
        atomicExch(&lock, 0);
        __syncthreads();
        out[i] = total;""",
        block_sums,
    ),
    "a __syncwarp in each branch": (
        """__shared__ float tile[64];
        if (t % 2) {
            tile[t] = in[i];
            __syncwarp();
            out[i] = tile[t - 1];
        } else {
            tile[t] = in[i] * in[0];
            __syncwarp();
            out[i] = tile[t + 1] / in[0];
        }""",
        neighbours,
    ),
}


@pytest.mark.parametrize("name", UNUSUAL)
def test_an_unusual_kernel_raises_no_false_alarm(name):
    body, expected = UNUSUAL[name]
    x, out = Mistake("none", body, expected).launch("right")
    assert out.tolist() == expected(x).tolist()
