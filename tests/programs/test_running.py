"""One program, built once, makes a different mistake for each argument."""

import os
import resource
import signal
import sys
from pathlib import Path

import pytest

from helpers import estimate, load, trace
from helpers.errors import KernelError, KernelWarning

PROGRAM = Path(__file__).parent / "mistakes.cu"
LINES = PROGRAM.read_text().split("\n")


def line_of(mark):
    return next(n for n, line in enumerate(LINES, 1) if line.endswith(f"// {mark}"))


def case_line(case):
    return next(n for n, line in enumerate(LINES, 1) if f'CASE("{case}")' in line)


@pytest.fixture(scope="module")
def lib():
    return load(PROGRAM)


@pytest.fixture
def emulated(lib, monkeypatch):
    monkeypatch.setattr("helpers.dispatch.gpu_for", lambda: None)
    return lib


def failure(lib, case):
    with pytest.raises(KernelError) as caught:
        lib.main(case)
    return caught.value


def test_a_right_program_prints_and_is_not_corrected(lib, capsys):
    assert lib.main("right") == 0
    printed, said = capsys.readouterr()
    assert printed == "started\nended\n" and "line" not in said


@pytest.mark.heavy
def test_a_program_can_be_emulated_with_hoppers_instructions(capsys):
    program = load(
        """#include <cstdio>
__global__ void one() {
    int chosen;
    asm("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p; }" : "=r"(chosen));
    if (chosen) printf("%d\\n", int(threadIdx.x));
}
int main() { one<<<1, 32>>>(); return cudaDeviceSynchronize(); }""",
        arch="sm_90a",
    )
    with trace():
        assert program.main() == 0
    assert capsys.readouterr().out == "0\n"


def test_status_arguments_and_input(lib, capsys):
    assert lib.main("status") == 7
    lib.main("words", 100, "two words", "$HOME; é", Path("a/b"))
    assert capsys.readouterr().err == "[100][two words][$HOME; é][a/b]"
    lib.main("echo", stdin="typed\n")
    assert "typed\nended" in capsys.readouterr().out
    with pytest.raises(TypeError, match="words of a command line"):
        lib.main(["echo"])


@pytest.mark.parametrize(
    ("case", "kind", "kernel", "words"),
    [
        ("host pointer", "out-of-bounds", "twice", "`x`, which is a host pointer"),
        ("host pointer in a struct", "out-of-bounds", "shift", "each pointer inside a struct"),
        ("variable as argument", "out-of-bounds", "twice", "stand-in for `table`"),
        ("null argument", "out-of-bounds", "twice", "`x`, which is a null pointer"),
        ("past the end", "out-of-bounds", "twice", "element 64, past the end of `x`"),
        ("past the end of managed", "out-of-bounds", "twice", "element 64, past the end of `x`"),
        ("kernel after free", "out-of-bounds", "twice", f"freed at line {line_of('freed')} of"),
        ("race", "race", "total", "atomicAdd"),
        ("race through a struct", "race", "shift", "`in`"),
    ],
)
def test_a_kernels_fault_names_its_line_and_its_launch(emulated, case, kind, kernel, words):
    error = failure(emulated, case)
    assert (error.kind, error.line) == (kind, line_of(kernel))
    assert words in str(error) and f"Launched at line {case_line(case)} of" in str(error)


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("long upload", f"`d_x` (allocated at line {line_of('allocated')} of mistakes.cu), which"),
        ("long download", "host memory of 256 bytes, and the copy needs 512"),
        ("wrong direction", "Write cudaMemcpyDeviceToHost"),
        ("plain copy to a symbol", "Use cudaMemcpyToSymbol"),
        ("no ampersand", "as in &d_x"),
        ("failed launch", "Call cudaGetLastError() after each launch"),
        ("copy after free", f"freed at line {line_of('freed')} of"),
        ("free twice", "only once"),
        ("cudaFree for free", "CUDA did not allocate"),
        ("host reads device", "`d_x`"),
        ("free for cudaFree", "free it with cudaFree"),
        ("host after free", "`managed`"),
        ("null on the host", "null pointer"),
        ("assert on the host", "was aborted"),
        ("exception", "was aborted"),
        ("graph", "does not support CUDA graphs"),
        ("much memory", "WARPLAB_EMULATOR_MEMORY"),
        ("in vain", "stopped after 1,000 failed calls"),
    ],
)
def test_a_host_mistake_is_named_at_its_line(emulated, case, words, capsys):
    error = failure(emulated, case)
    assert words in str(error) and error.line == case_line(case)
    assert capsys.readouterr().out.startswith("started\n")


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("failed launch", "The launch failed"),
        ("wrong direction", "cudaMemcpy failed"),
        ("free twice", "cudaFree failed"),
        ("host reads device", "Is it a device pointer?"),
    ],
)
def test_on_a_gpu_the_line_is_named_and_a_trace_gives_the_cause(lib, case, words):
    error = failure(lib, case)
    assert words in str(error) and "with trace():" in str(error) and error.line == case_line(case)
    with trace():
        assert "with trace():" not in str(failure(lib, case))


@pytest.mark.gpu
def test_a_fault_on_the_gpu_leaves_this_process_its_own(lib):
    import torch

    assert failure(lib, "null argument").kind == "out-of-bounds"
    assert torch.ones(4, device="cuda").sum().item() == 4


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("recursion", "ran out of stack"),
        ("killed", "ended by signal 9"),
        ("many threads", "WARPLAB_EMULATOR_THREADS"),
        ("repeats", "This program is too long for the emulator"),
    ],
)
def test_other_ends(emulated, case, words, monkeypatch):
    monkeypatch.setenv("WARPLAB_EMULATOR_SECONDS", "0.05")
    assert words in str(failure(emulated, case))


@pytest.mark.parametrize(("case", "status"), [("checked", 1), ("checked launch", 2)])
def test_a_program_that_checks_gets_the_code_and_we_only_explain(lib, case, status, capsys):
    assert lib.main(case) == status
    assert "Warplab: The program was given cudaErrorInvalid" in capsys.readouterr().err


@pytest.mark.parametrize("case", ["early read", "early read of a copy"])
def test_a_host_that_does_not_wait_is_warned(emulated, case):
    with pytest.warns(KernelWarning, match="cudaDeviceSynchronize") as caught:
        assert emulated.main(case) == 0
    assert caught[0].message.line == line_of(case)


def test_a_call_over_several_lines_is_told_apart_by_whether_its_code_is_kept(emulated, capsys):
    error = failure(emulated, "long lines")
    assert error.line == line_of("long lines") and "cudaMemset" not in str(error)
    assert "use memset" in capsys.readouterr().err


def test_a_host_with_few_addresses_shares_memory_all_the_same(emulated, monkeypatch, capsys):
    monkeypatch.setattr("helpers.programs.emulated.sharing.WINDOWS", range(1 << 20, 1 << 21))
    assert emulated.main("mixed") == 0
    assert capsys.readouterr().out == "started\n9\nended\n"


def test_an_unfilled_constant_is_warned_of(emulated):
    with pytest.warns(KernelWarning, match=r"cudaMemcpyToSymbol\(taps"):
        emulated.main("unfilled")


def test_a_trace_has_the_launches_under_their_parameters_names(lib):
    with trace() as t:
        lib.main("right")
    assert [launch.name for launch in t.launches] == ["twice", "shift"]
    assert t.touched("x", "store").thread.tolist() == [*range(32)] * 2
    assert t.touched("in", "load").count.tolist() == [0] + [1] * 32 + [0] * 23
    assert [list(site.arrays) for site in t.launches[1].sites] == [["in"], ["big"]]
    assert t.touched("big", "store").count.sum() == 32  # reached through a struct


def test_event_times_are_estimates_and_say_so(emulated, capsys):
    import torch

    emulated.main("events")
    printed, said = capsys.readouterr()
    short, long, repeated = map(float, printed.split()[1:4])
    x = torch.zeros(32)
    alone = estimate({"it": lambda: emulated.grind[1, 32](x, 4000)}).ms("it")
    assert short < long == pytest.approx(alone, rel=0.1)
    assert repeated == pytest.approx(300 * long, rel=0.3)
    assert "estimated for an H200, not measured" in said


@pytest.mark.parametrize("case", ["host clock", "timed copy"])
def test_the_hosts_clock_is_not_taken_for_a_gpus(emulated, case, capsys):
    emulated.main(case)
    assert "nothing about the speed of a GPU" in capsys.readouterr().err


def test_a_copy_between_host_arrays_cannot_fill_this_process(emulated, monkeypatch):
    monkeypatch.setenv("WARPLAB_EMULATOR_MEMORY", str(1 << 20))
    assert "The copy spans 4,194,304 bytes" in str(failure(emulated, "copy on the host"))


def test_a_crash_leaves_no_core_file(emulated, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    usual = resource.getrlimit(resource.RLIMIT_CORE)
    resource.setrlimit(resource.RLIMIT_CORE, (usual[1], usual[1]))
    try:
        failure(emulated, "null on the host")
    finally:
        resource.setrlimit(resource.RLIMIT_CORE, usual)
    assert not any(tmp_path.iterdir())


def test_output_is_bounded(lib, capsys):
    assert lib.main("flood") == 0
    printed = capsys.readouterr().out
    assert len(printed) < 1.1e6 and printed.endswith("The program runs on.]\n")


def test_output_streams_and_an_interrupt_ends_the_program(lib, monkeypatch):
    class Watching:
        text = ""

        def write(self, text):
            self.text += text
            if self.text.count("\n") == 2 and text:
                signal.raise_signal(signal.SIGINT)

        def flush(self):
            pass

    monkeypatch.setattr(sys, "stdout", output := Watching())
    with pytest.raises(KeyboardInterrupt):
        lib.main("endless")
    with pytest.raises(ProcessLookupError):
        os.kill(int(output.text.split()[1]), 0)


def test_two_allocations_on_a_line_keep_their_names_and_an_early_time_is_told(capfd):
    program = load("""int main() {
        float *x, *y, ms, h[1024];
        cudaMalloc(&x, 4096); cudaMalloc(&y, 1024);
        cudaEvent_t a, b;
        cudaEventCreate(&a), cudaEventCreate(&b);
        cudaEventRecord(a), cudaMemsetAsync(x, 0, 4096), cudaEventRecord(b);
        cudaEventElapsedTime(&ms, a, b);
        cudaMemcpy(h, y, 4096, cudaMemcpyDeviceToHost);
    }""")
    with pytest.raises(KernelError, match=r"`y` .* has 1,024 bytes"), trace():
        program.main()
    assert "cudaErrorNotReady" in capfd.readouterr().err
