"""Launch shapes, launches that are too large, and loops that do not end."""

import _thread
import itertools
import signal
import threading
from types import SimpleNamespace

import numpy as np
import pytest

import ptxemu
from ptxemu import KernelError, limits
from ptxemu.machine import watchdog
from tests.ptxemu.harness import fault_of, module, run_cuda, run_ptx


def test_three_dimensions_over_several_batches():
    names = ["ctaid.z", "ctaid.y", "ctaid.x", "tid.z", "tid.y", "tid.x"]
    body = "mov.u32 %r0, 0;" + "".join(
        f"mov.u32 %r1, %n{name}; mov.u32 %r2, %{name}; mad.lo.u32 %r0, %r0, %r1, %r2;"
        for name in names
    )
    body += "mov.u32 %r1, %laneid; mad.wide.u32 %a, %r0, 4, %out; red.global.add.u32 [%a], %r1;"
    out = np.ones((7 * 9 * 11, 5 * 3 * 7), np.uint32)
    run_ptx(body, (7, 9, 11), (5, 3, 7), out=out)
    assert (out == 1 + np.arange(105) % 32).all()


@pytest.mark.parametrize(
    ("grid", "block"), [(0, 1), (1, 1025), (1, (32, 33)), ((1, 65536), 1), ((1,) * 4, 1)]
)
def test_an_impossible_shape(grid, block):
    with pytest.raises(KernelError) as caught:
        run_ptx("ret;", grid, block)
    assert caught.value.kind == "launch"


@pytest.mark.parametrize("arguments", [[], [("p", bytes(4))]])
def test_arguments_that_do_not_match(arguments):
    with pytest.raises(KernelError, match="takes"):
        ptxemu.launch(module("ret;", ["p"]), "k", 1, 1, arguments)


def test_too_many_threads_are_refused_with_a_way_out(monkeypatch):
    with pytest.raises(KernelError, match=r"16,777,216.*65,536 such blocks.*EMULATOR_THREADS"):
        run_ptx("ret;", 2**31 - 1, 256)
    monkeypatch.setenv(limits.THREADS.variable, "2e7")
    run_ptx("ret;", 70_000, 256)


@pytest.mark.parametrize("value", ["many", "0", "nan"])
def test_a_limit_that_is_no_number(monkeypatch, value):
    monkeypatch.setenv(limits.SECONDS.variable, value)
    with pytest.raises(KernelError, match="positive number"):
        run_ptx("ret;")


@pytest.fixture
def fast_clock(monkeypatch):
    """Each turn of a loop takes 10 ms, whatever the machine."""
    now = [0.0]

    def tick():
        now[0] += 0.01
        return now[0]

    monkeypatch.setattr(
        watchdog, "time", SimpleNamespace(monotonic=tick, thread_time=lambda: now[0])
    )
    return now


ENDLESS = [
    "while (true) {}",
    "while (!v[0]) {}",
    "for (unsigned n = 5; n >= v[0]; --n) v[1] = n;",
    "for (v[1] = 0; v[1] != 7;) v[1] += 2;",
    "for (int n = v[0]; n < 10; n += v[0]) v[1] = n;",
    "while (!v[0]) for (int n = 0; n < v[0] + 300; ++n) v[1] = n;",
    "while (t == 5 && !v[0]) v[1] += 1; __syncthreads();",
    "while (!v[0]) { __syncthreads(); v[1] = 1; }",
]


@pytest.mark.parametrize("loop", ENDLESS)
def test_an_endless_loop_is_stopped_within_20_seconds(fast_clock, loop):
    error = fault_of("timeout", f"volatile int* v = out + 2 * i;\n{loop}  // here", 2, 64, size=256)
    assert fast_clock[0] < 20 and "WARPLAB_EMULATOR_" in str(error)


LONG = [
    "for (int n = 0; n < end; ++n) ++sum;",
    "for (int n = end; n--;) ++sum;",
    """for (int n = 0; n < end / 2000; ++n)
    #pragma unroll 1
    for (int m = 0; m < end / 3; ++m) { asm volatile(""); ++sum; }""",
    "while (atomicAdd(out + 1, 1) < end) ++sum;",
]


@pytest.mark.parametrize("loop", LONG)
def test_a_long_loop_goes_on(fast_clock, loop):
    body = (
        f"int end = out[0] + 6000; volatile int sum = 0;\n#pragma unroll 1\n{loop}\nout[0] = sum;"
    )
    assert run_cuda(body, 1, 1, size=2)[0] == 6000
    assert fast_clock[0] > 5 * limits.PATIENCE.default


def test_a_launch_that_would_take_too_long_is_refused_early(fast_clock):
    body = "#pragma unroll 1\nfor (int n = 0; n < out[0] + 2000; ++n) ((volatile int*)out)[1] = 7;"
    error = fault_of("launch", "\n" + body, 3200, 1024, size=2)
    assert (
        fast_clock[0] < 2 and "blocks fit" in str(error) and limits.SECONDS.variable in str(error)
    )


def test_progress_is_reported_within_a_batch(fast_clock):
    ptx = module("mov.u32 %r0, 0; L: add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 500; @%p0 bra L;")
    fractions = []
    ptxemu.Launch.prepare(ptx, "k", 1, 32, []).run(progress=fractions.append)
    assert fractions[-1] == 1 and any(0.4 < fraction < 0.6 for fraction in fractions)
    assert all(a <= b for a, b in itertools.pairwise(fractions))


def test_interrupt_stops_a_run_and_the_next_one_works(request):
    # A shell starts a background job with the signal ignored.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))
    timer = threading.Timer(0.1, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        run_ptx("L: bra L;")
    out = np.zeros(1, np.int32)
    run_ptx("st.global.u32 [%out], 1;", out=out)
    assert out == 1
