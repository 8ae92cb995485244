import subprocess
import sys

import pytest
import torch

from helpers import CompileError, load
from helpers.cuda import compiler, library
from helpers.cuda.diagnostics import compiler_warnings
from helpers.cuda.source import Source

FILL = "__global__ void fill(int* out) { out[threadIdx.x] = VALUE; }"


def value_of(lib):
    out = torch.zeros(1, dtype=torch.int32)
    lib.fill[1, 1](out)
    return out.item()


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WARPLAB_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "nvrtc"


@pytest.fixture
def builds(cache, monkeypatch):
    """The runs of NVRTC, from an empty cache."""
    runs, real = [], compiler._run_nvrtc
    monkeypatch.setattr(compiler, "_run_nvrtc", lambda *args: runs.append(args) or real(*args))
    return runs


@pytest.mark.parametrize(
    "header",
    ["stdint.h", "math.h", "stdio.h", "cuda_runtime.h", "cuda.h", "float.h", "mma.h", "cstdint"],
)
def test_textbook_headers_and_constants(header):
    out = torch.zeros(2)
    source = f"""#include <{header}>
    __global__ void f(float* y) {{ constexpr float low = -INFINITY; uint8_t one = 1;
                                   y[0] = low; y[one] = NAN; }}"""
    load(source).f[1, 1](out)
    assert out[0] == -torch.inf and out[1].isnan()


def test_a_kernel_shows_what_it_compiled_to():
    kernel = load("""extern "C" __global__ void f(float* y, int i) {
        __shared__ float s[100]; float mine[64] = {};
        for (int j = 0; j < i; ++j) mine[int(y[j])] += 1;
        s[threadIdx.x] = mine[i]; __syncthreads(); y[0] = s[i]; }""").f
    assert ".entry f" in kernel.ptx and "BAR.SYNC" in kernel.sass
    assert (kernel.shared_bytes, kernel.local_bytes, kernel.spills) == (400, 256, 0)
    assert 8 <= kernel.registers <= 255
    assert "f(float* y, int i)" in repr(kernel)


def test_spills_are_reported():
    source = """__global__ void __launch_bounds__(1024, 2) f(volatile float* y) {
        float v[64];
        for (int i = 0; i < 64; ++i) v[i] = y[i];
        for (int i = 0; i < 64; ++i) y[i] = v[63 - i]; }"""
    assert load(source, arch="sm_80").f.spills > 0


def test_templates_overloads_and_namespaces(device):
    lib = load("""
        template <class T, int N> __global__ void put(T* y) { *y = N; }
        namespace mine { __global__ void inner(int* y) { *y = 3; } }
        __global__ void twice(int* y) {}
        __global__ void twice(float* y) {}""")
    y = torch.zeros(1, dtype=torch.int32, device=device)
    lib["put<int, 7>"][1, 1](y)
    assert y.item() == 7
    lib.inner[1, 1](y)
    assert y.item() == 3
    for name, words in [("put", "template"), ("twice", "Several"), ("nope", "inner, twice")]:
        with pytest.raises(AttributeError, match=words):
            getattr(lib, name)


@pytest.mark.parametrize(
    ("body", "line", "words"),
    [
        ("y[0] = 1;\ny[1] = z;", 3, '"z" is undefined'),
        ("y[0] = 1；", 2, "Type ';' instead"),
        ("y[0] = M_PI;", 2, "Add #include <math.h>"),
        ("#include <iostream>", 2, "use printf"),
        ("half h;", 2, "cuda_fp16.h"),
        ('y[0] = 1;\nasm volatile("cp.async.commit_group;");', 3, "sm_80"),
        ("__shared__ volatile float s[20000]; y[0] = s[int(y[1])];", None, "extern __shared__"),
    ],
)
def test_compile_errors_point_at_the_line(body, line, words):
    for _ in range(2):  # a failure is not cached as a success
        with pytest.raises(CompileError, match=words) as caught:
            load(f"__global__ void f(float* y) {{\n{body}\n}}", arch="sm_75")
        assert caught.value.line == line


def test_an_error_in_a_header_names_the_header(course):
    (course / "kernels/part.cuh").write_text("\n\nint broken(;\n")
    with pytest.raises(CompileError, match=r"part\.cuh, line 3"):
        load('#include "part.cuh"\n')


def test_cache_hits_only_for_the_same_source_headers_and_flags(course, builds):
    header = course / "kernels/value.h"
    header.write_text("#define VALUE (1 + EXTRA)")
    source = f'#include "value.h"\n{FILL}'
    assert [value_of(load(source, {"EXTRA": 0}, arch="sm_80")) for _ in range(2)] == [1, 1]
    assert len(builds) == 1
    assert value_of(load(source, {"EXTRA": 5})) == 6
    header.write_text("#define VALUE (2 + EXTRA)")
    assert value_of(load(source, {"EXTRA": 5})) == 7


def test_another_compiler_misses_the_cache(builds, monkeypatch):
    load(FILL, {"VALUE": 1})
    monkeypatch.setattr(compiler, "_compiler_identity", lambda: ["another"])
    load(FILL, {"VALUE": 1})
    assert len(builds) == 2


def test_a_torn_cache_entry_is_built_again(cache):
    load(FILL, {"VALUE": 4})
    for entry in cache.iterdir():
        entry.write_bytes(entry.read_bytes()[:100])
    assert value_of(load(FILL, {"VALUE": 4})) == 4


def test_an_unwritable_cache_only_costs_time(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("WARPLAB_CACHE", str(tmp_path / "file"))
    assert value_of(load(FILL, {"VALUE": 5})) == 5


def test_two_processes_share_the_cache(cache):
    program = f"""
from helpers.cuda.compiler import compile_source
from helpers.cuda.source import Source
for value in range(8):
    assert compile_source(Source.from_text({FILL!r}, {{"VALUE": value}}), "sm_80").cubin
"""
    both = [subprocess.Popen([sys.executable, "-c", program]) for _ in range(2)]
    assert [process.wait() for process in both] == [0, 0]
    assert len(list(cache.iterdir())) == 8


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk"])
def test_files_as_windows_saves_them(course, encoding):
    (course / "kernels/我的 kernel.cu").write_bytes(f"// 注释\r\n{FILL}\r\n".encode(encoding))
    assert value_of(load("我的 kernel.cu", {"VALUE": 2})) == 2


def test_the_learners_copy_comes_first_and_is_reloaded(course):
    assert hasattr(load("common/gemm_shapes.py"), "gemm_shape")
    (course / "kernels/common").mkdir()
    for answer in (1, 2):
        (course / "kernels/common/gemm_shapes.py").write_text(f"answer = {answer}")
        assert load("common/gemm_shapes.py").answer == answer
    with pytest.raises(FileNotFoundError, match=r"nothing\.cu"):
        load("nothing.cu")


def test_a_launcher_is_reloaded_when_its_kernel_changes(course):
    (course / "kernels/fill.cu").write_text(f'#include "value.h"\n{FILL}')
    (course / "kernels/launch.py").write_text('from helpers import load\nlib = load("fill.cu")')
    for value in (1, 2):
        (course / "kernels/value.h").write_text(f"#define VALUE {value}")
        assert value_of(load("launch.py").lib) == value
    assert load("launch.py") is load("launch.py")


def test_importing_helpers_is_light():
    heavy = "{'torch', 'triton', 'tilelang', 'ortools', 'typst', 'matplotlib'}"
    program = f"import sys, helpers; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_code_that_the_card_is_too_old_for_still_runs_on_the_emulator(monkeypatch):
    monkeypatch.setattr(library, "default_arch", lambda: "sm_75")
    body = '(int* out) { asm volatile("cp.async.commit_group;"); *out = 3; }'
    assert value_of(load(f'extern "C" __global__ void fill{body}')) == 3
    templates = load(f"template <int N> __global__ void fill{body}")
    assert (templates["fill<1>"].arch, load(FILL, {"VALUE": 1}).fill.arch) == ("sm_80", "sm_75")


def warnings_of(text):
    source = Source.from_text(text)
    return compiler_warnings(source, compiler.compile_source(source, "sm_80").log)


@pytest.mark.parametrize(
    ("line", "cause", "mend"),
    [
        ("float sum; *v = sum + 1;", '"sum" is used before', "where you declare it"),
        ("*v = [](float x) { if (x > 0) return x; }(*v);", "missing return", "on every path"),
        (r'printf("%d %d\n", *v, *v);', "format string", "%f for float"),
        (r'printf("%d %d\n", n);', "additional arguments", "one value for each"),
        ("if (n = 3) *v = 1;", '"==" may have been', "Write == to compare"),
        ("*v == 1;", "no effect", "single ="),
        ("*v = 65536 * 65536;", "out of range", "long long"),
    ],
)
def test_a_warning_names_its_line_and_mend(line, cause, mend):
    (warning,) = warnings_of(f"__global__ void k(float* v, int n) {{\n{line}\n}}")
    assert (warning.kind, warning.line) == ("compiler", 2)
    assert warning.message.startswith("line 2: ")
    assert all(part in warning.message for part in (cause, f"2 | {line}", mend))


def test_right_code_gives_no_warning():
    assert not warnings_of("""
        __global__ void k(float* v, int unused) {
            int never, set = 1; set = 2;
            int i{threadIdx.x};
            unsigned all = -1;
            if (threadIdx.x >= 0) v[i] = __shfl_sync(all, v[i], 0);
        }""")


def test_a_warning_in_a_header_names_it_and_one_in_a_library_is_left_out(tmp_path):
    (tmp_path / "mine.cuh").write_text(
        "template <class T> __device__ T f() {\nT y; return y + 1; }"
    )
    source = Source.from_text(
        '#include "mine.cuh"\n__global__ void k(float* v) { *v = f<int>() + f<float>(); }',
        options=[f"-I{tmp_path}"],
    )
    log = compiler.compile_source(source, "sm_80").log
    (warning,) = compiler_warnings(source, log)
    assert warning.message.startswith("mine.cuh, line 2: ")
    assert not compiler_warnings(source, log.replace(str(tmp_path), "/usr/include"))


def test_an_error_uses_the_names_that_the_learner_knows():
    with pytest.raises(CompileError) as caught:
        load("""__global__ void reverse(float* x) {
            __shared__ float s[12289];
            s[threadIdx.x] = *x; __syncthreads(); *x = s[(int)x[1]]; }""")
    assert "'reverse' uses too much shared data (49,156 bytes, 49,152 max)" in str(caught.value)


def test_the_advice_for_a_strided_output_keeps_the_result():
    fill, out = load(FILL, {"VALUE": 7}).fill, torch.zeros(2, 2, dtype=torch.int32).T
    with pytest.raises(TypeError, match=r"For an output.*tensor.copy_\(copy\)"):
        fill[1, 4](out)
    fill[1, 4](copy := out.contiguous())
    assert out.copy_(copy).eq(7).all()
