"""Files as they are published: each kind of host code around a kernel that must store 7."""

import subprocess
import sys

import pytest
import torch

from helpers import CompileError, KernelError, KernelWarning, load, show_source, trace
from helpers.course.fingerprints import fingerprint
from helpers.cuda import compiler
from helpers.cuda.library import source_of

PUT = "__global__ void put(int* out) { *out = 7; }\n"
MAIN = "int main() { int* p; cudaMalloc(&p, 4); put<<<1, 1>>>(p); std::cout << p; }\n"


def put(value):
    return PUT.replace("7", value)


def stored(kernel, device="cpu"):
    out = torch.zeros(1, dtype=torch.int32, device=device)
    kernel[1, 1](out)
    return out.item()


AROUND = {
    "headers": """
        #include <bits/stdc++.h>
        #include <cublas_v2.h>
        #include <thrust/device_vector.h>
        #include <cub/cub.cuh>
        #include "cuda_runtime.h"
        #include "../common/book.h"
        using namespace std; using std::vector; using namespace thrust;
        namespace fs = std::filesystem;""",
    "torch": """
        #include <torch/extension.h>
        #define BIND(f) m.def(#f, &f);
        #define WRAP(name) void name(torch::Tensor t) { put<<<1, 1>>>(t.data_ptr<int>()); }
        WRAP(one)
        WRAP(two);
        PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { BIND(one) }
        TORCH_LIBRARY(ops, m) { m.def("two"); }""",
    "variables": """
        int count; float *a, *b = nullptr; static cudaEvent_t start; std::vector<int> v{1, 2};
        const char* title = "x"; dim3 grid(1, 2); int table[] = {1, 2}; void (*callback)(int);
        struct { FILE* log; } state; auto twice = [](int x) { return 2 * x; };""",
    "namesakes": "const std::string out = name(); const int seed = rand(); void f() {}",
    "classes": """
        class Timer : public Base<int> { std::chrono::seconds s; public: Timer(); ~Timer() {} };
        Timer::Timer() : Base<int>{1}, s(0) { start(); }
        std::ostream& operator<<(std::ostream& o, const Timer&) { return o; }
        template <class T> auto run(T t) -> decltype(t()) try { return t(); } catch (...) { throw; }
        template <> void run<int>(int); template void run<float>(float);""",
    "scopes": """
        namespace a::b { void f() { puts("}"); } namespace { int g() { return '{'; } } }
        #ifdef __cplusplus
        extern "C" {
        #endif
        void h(void);
        #ifdef __cplusplus
        }
        #endif
        extern "C" void launch(cudaStream_t s) { int n = 1'000; /* it's } */ }""",
    "conditionals": """
        #if 0
        It's not { C++ here.
        #endif
        #ifdef _WIN32
        int WINAPI begin(HINSTANCE h) {
        #elif defined(__linux__)
        int begin(int argc) {
        #else
        #error Unsupported system
        #endif
        #pragma omp parallel for
            for (;;) {}
        }
        #if CUDART_VERSION < 11000 || CUDA_VERSION < 11000
        #error Too old
        #endif""",
    "strings": 'const char* text = R"x(__global__ void put() { " // \n #include <no>\n)x";',
    "functors": """
        struct Sum { __device__ int operator()(thrust::tuple<int, int> t) { return 0; } };
        void each() { thrust::for_each(a, b, [] __device__(int i) { return threadIdx.x; }); }""",
    "a CPU's twin": 'void twin(dim3 blockIdx) { dim3 blockDim(2); printf("%d", blockIdx.x); }',
    "unused, and for both": "__host__ __device__ int draw() { return rand(); } void f() {}",
    "unknown macros": '#include <gflags.h>\nDEFINE_int32(n, 1, "");\nMODULE(a)\nTEST(A, B) {}',
    "a wrapper of the same name": "void put(std::vector<int>& v);",
}

NEEDED = {
    "constants": "const int A = 3; constexpr int B = A + 1; enum { C = B - 1 };" + put("B + C"),
    "constexpr": "template <int N> static constexpr int up() { return N + 1; }" + put("up<6>()"),
    "types": "typedef struct { int a; } P; using Q = P; union U { Q q; };" + put("U{{7}}.q.a"),
    "traits": """
        template <class T> struct Width { static constexpr int n = 1; };
        template <> struct Width<int> { static constexpr int n = 7; };"""
    + put("Width<int>::n"),
    "a class for both": """
        struct __align__(16) Pair {
            int a, b;
            Pair() = default;
            Pair(std::istream& in) { in >> a >> b; }
            __host__ __device__ Pair(int a, int b) : a(a), b{b} {}
            void print() const { std::cout << a; }
            friend std::ostream& operator<<(std::ostream&, const Pair&);
            constexpr int first() const { return a; }
            __device__ int sum() const { return first() + b; }
        } last;"""
    + put("Pair(3, 4).sum()"),
    "a class that the host makes": """
        struct AABB {
            int a;
            AABB() {}
            AABB(int a);
            AABB(const AABB& other) : a(other.a) {}
            template <class T> explicit AABB(std::vector<T> all) : a(all[0]) {}
            AABB& operator=(const AABB&) { return *this; }
            AABB& operator=(std::string) { return *this; }
            ~AABB() {}
        };
        AABB::AABB(int a) : a(a) {}
        __global__ void take(AABB box, int* out) { *out = box.a; }"""
    + put("0; __shared__ AABB box; box.a = 7; *out = box.a"),
    "marks in macros": """
        #ifdef __CUDACC__
        #define BOTH __host__ __device__ inline
        #else
        #define BOTH
        #endif
        #define KERNEL(n) extern "C" __global__ __launch_bounds__(n)
        BOTH int seven() { return 7; }
        KERNEL(32)
        void put(int* out) { *out = seven(); }""",
    "a macro that makes both": """
        #define MAKE(name, n) \\
            __global__ void name(int* out) { *out = n; } /* the kernel */ \\
            void run_##name(int* p) { \\
                name<<<1, 1>>>(p); \\
            }
        MAKE(put, 7)""",
    "a macro that makes a constant": """
        #define SIZE(name, n) constexpr int size_##name = n;
        #define GET(name) size_##name
        SIZE(a, 3)
        constexpr int size_b = 4;"""
    + put("size_a + GET(b)"),
    "a macro from a host function": "void f() {\n#define SEVEN 7\n}" + put("SEVEN"),
    "a host overload": "__device__ int f(int) { return 7; } int f(char*) { return 1; }"
    + put("f(0)"),
    "C's names": put("uint(7) + (INT_MAX < 0) + (FLT_MAX < M_PI) + (UINT32_MAX == 0)"),
    "C++'s names": put("std::max(std::min({7, 9}), int(std::sqrt(std::size_t(4) * 1.f)))"),
    "clamp and swap": put("1; int a = std::clamp(9, 0, 7); std::swap(a, *out)"),
    "using namespace std": "using namespace std;" + put("max(numeric_limits<char>::digits, 0)"),
    "register": "__global__ void put(int* out) { register int r = 7; *out = r; }",
    "half, by way of torch": "#include <torch/types.h>\n" + put("__half2int_rn(half(7.f))"),
    "torch's macros": "#include <ATen/ATen.h>\nC10_HOST_DEVICE int f() { return C10_WARP_SIZE; }"
    + put("f() - 25"),
    "a mark not repeated": """
        struct A { static int made; __device__ int f(); };
        int A::made = 0;
        int A::f() { return 7; }"""
    + put("A().f()"),
    "a constant like a function": "const int K = 7; const int N(K);" + put("N"),
    "min as a macro": "#define min(a, b) (a)\n#include <algorithm>\n" + put("min(7, 1)"),
    "offsetof": "struct P { char a[7], b; };" + put("offsetof(P, b)"),
    "no name": "namespace { " + PUT + "void f() {} }",
}


@pytest.mark.parametrize("kind", AROUND)
def test_host_code_is_left_out(kind):
    for text in (f"{AROUND[kind]}\n{PUT}{MAIN}", f"{PUT}{AROUND[kind]}\n"):
        assert stored(load(text).put) == 7


@pytest.mark.parametrize("kind", NEEDED)
def test_what_a_kernel_needs_stays(kind, device):
    assert stored(load(f"{NEEDED[kind]}\n{MAIN}").put, device) == 7


@pytest.mark.heavy
@pytest.mark.parametrize(
    "value",
    [
        "std::is_same_v<std::conditional_t<true, int, char>, int> * 7",
        "std::get<1>(std::make_tuple(1, std::array<int, 1>{7}))[0]",
        "std::plus<int>()(std::make_pair(3, 0).first, 4)",
        "7 * (sizeof(cub::BlockReduce<int, 64>::TempStorage) > 0)",
    ],
)
def test_the_slow_libraries(value):
    assert stored(load(f"#include <cub/cub.cuh>\n{put(value)}{MAIN}").put) == 7


@pytest.mark.heavy
def test_cuda_h_goes_with_the_barrier():
    kernel = "__global__ void f(const __grid_constant__ CUtensorMap map) {}"
    lib = load(f"#include <cuda.h>\n#include <cuda/barrier>\n{kernel}", arch="sm_90a")
    assert lib.f.parameters[0].ctype == "CUtensorMap"


def test_a_template_takes_the_files_own_types_and_constants(device):
    lib = load(f"""
        constexpr int K = 3; struct Four {{ static const int n = 4; }};
        template <class T, int N> __global__ void __launch_bounds__(32) put(int* out) {{
            *out = T::n + N; }}
        {MAIN}""")
    assert stored(lib["put<Four, K>"], device) == 7
    assert "put<...>" in repr(lib)
    with pytest.raises(AttributeError, match="template of <class T, int N>"):
        lib.put  # noqa: B018


def test_a_kernel_in_no_namespace_has_one_symbol_for_every_card():
    symbols = {load(f"namespace {{ {PUT} }}", arch=a).put.symbol for a in ("sm_75", "sm_80")}
    assert len(symbols) == 1


def test_a_program_with_no_kernel_loads():
    text = "#include <iostream>\nint main(void) { cudaDeviceProp p; std::cout << p.name; }"
    source = source_of(load(text))
    assert source.has_main and source.text == text
    assert not source_of(load(f"// int main() {{}}\nint main();\n{PUT}")).has_main


MISTAKES = [
    ("__global__ void put(int* out) {\n*out = z; }", 2, '"z" is undefined'),
    ("__global__ void put(int* out) { int a = 1\n*out = a; }", 2, "expression must"),
    ("__global__ void put(int* out) { int a = 1\nint b; }", 2, 'expected a ";"'),
    ("__global__ void put(int* out) {\nif (out) { *out = 1;\n}", 1, "never closed"),
    ("__global__ void put(int* out) { if (out) *out = 1; }\nint a = 2; }", 2, "closes nothing"),
    ("__global__ void put(int* out) { *out = 1; }\nout[1] = 2;", 2, "line 2"),
    ("void f() {\n" + PUT, 1, "never closed"),
    ("\nvoid put(int* out) { *out = 1; }", 2, "Mark a kernel __global__"),
    ("\nvoid other(int* out) { out[threadIdx.x] = 1; }", 2, "Mark a kernel __global__"),
    ("\n_global_ void other(int* out) { *out = 1; }", 2, "_global_"),
    ("\n__global__ other(int* out) { *out = 1; }", 2, "line 2"),
    ("\n__global__ void put(itn* out) {}", 2, '"itn" is undefined'),
    ("\n__device__ int unused() { return z; }" + PUT, 2, '"z" is undefined'),
    ("\n__host__ __device__ int f() { return z; }" + put("f()"), 2, '"z" is undefined'),
    ("int f() { return 7; }\n" + put("f()"), 2, r"f \(line 1\) is a host function"),
    ("int n = 7;\n" + put("n"), 2, r"n \(line 1\) is a variable of the host"),
    ("const int n = rand();\n" + put("n"), 1, "Only the host has rand"),
    ("\nstruct P { flaot a; };\n" + put("P().a"), 2, '"flaot" is undefined'),
    ("\nconstexpr int f() { return z; }\n" + put("f()"), 2, '"z" is undefined'),
    ("struct P { int get() { return 7; } };\n" + put("P().get()"), 2, "is a host function"),
    ("struct P { int a; P() { a = 7; } };\n" + put("P().a"), 2, "is a host function"),
    ("struct P { int a; P() { a = 7; } };\n" + put("P{}.a"), 2, "is a host function"),
    ("struct P { int a; explicit P(void) : a(7) {} };\n" + put("P().a"), 2, "is a host function"),
    ("struct P { int a; P(); }; P::P() { a = 7; }\n" + put("P().a"), 2, "is a host function"),
    ("struct P { int a; P(int x = 7) : a(x) {} };\n" + put("P().a"), 2, "is a host function"),
    (
        "struct P { int a, b; P(int x, int y) : a(y), b(x) {} };\n" + put("P{1, 7}.a"),
        2,
        "is a host",
    ),
    ("struct P { int2 a; P(int2 x) : a{7} {} };\n" + put("P{int2{}}.a.x"), 2, "is a host function"),
    (
        "struct P { int a; P() = default; P(const P&) : a(7) {} };\n" + put("0; P p, q(p)"),
        2,
        "is a host function",
    ),
    ("struct P { int a; void operator=(P) { a = 7; } };\n" + put("0; P p; p = P()"), 2, "host"),
    (
        "struct P { __device__ int f(int) { return 1; } int f(float) { return 7; } };\n"
        + put("P().f(.5f)"),
        2,
        "is a host function",
    ),
    ("__device__ int f(int) { return 1; } int f(float) { return 7; }\n" + put("f(.5f)"), 2, "host"),
    (
        "template <class T> struct W { enum { n = 1 }; };\n"
        "template <> struct W<int> { enum { n = z }; };\n" + put("W<int>::n"),
        2,
        '"z" is undefined',
    ),
    ('const int N = 3;\nstatic_assert(N % 2 == 0, "odd");' + PUT, 2, "odd"),
    ('#include "mine.h"\n' + put("TILE"), 2, "mine.h was not found"),
    ('\n#include "kernels.cuh"', 2, "cannot open source file"),
    ("\n" + put("0; std::cout << 1"), 2, "use printf"),
    ("\n" + put("std::stoi(0)"), 2, "cannot use std::stoi"),
    ("\n__global__ void put(torch::PackedTensorAccessor32<float, 2> a) {}", 2, "Use a pointer"),
    ("\n" + put("__shfl_down(1, 1)"), 2, r"__shfl_down_sync\(0xffffffff"),
    ("\n" + put("at::Half(1)"), 2, "half or __nv_bfloat16"),
    ("\n" + put("__ballot(1)"), 2, "_sync"),
    ("\n" + put("float_as_int(1.f)"), 2, "Write __float_as_int"),
    ("texture<int, 1> t;\n" + put("tex1Dfetch(t, 0)"), 1, "retired in CUDA 12"),
    ("\n" + put("0; put<<<1, 1>>>(out)"), 2, "launches kernels"),
]


@pytest.mark.parametrize(("text", "line", "words"), MISTAKES)
def test_a_mistake_in_device_code_is_reported(text, line, words):
    with pytest.raises(CompileError, match=words) as caught:
        load(f"{text}\n{MAIN}")
    assert caught.value.line == line


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (PUT + "some words;", "undefined"),
        (PUT + "struct Unused { flaot a; };", "flaot"),
        ('#include "confg.h"\n' + PUT, "cannot open source file"),
        ("void put(int* out) { *out = 7; }", "Mark a kernel __global__"),
    ],
)
def test_nothing_is_left_out_of_a_source_without_host_code(text, words):
    with pytest.raises(CompileError, match=words):
        load(text)


def test_device_code_alone_needs_no_parser(tmp_path):
    program = f"""import os, sys
os.environ["WARPLAB_CACHE"] = {str(tmp_path)!r}
from helpers.cuda.compiler import Source, compile_source
compile_source(Source.from_text({PUT!r}), "sm_80")
print("tree_sitter" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"


def test_a_whole_file_is_cached(monkeypatch):
    load(PUT + MAIN)
    monkeypatch.setattr(compiler, "_build", None)
    assert stored(load(PUT + MAIN).put) == 7


def test_headers_of_ones_own_keep_their_lines_and_are_followed(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/values.inc").write_text("3, 4")
    (tmp_path / "lib/util.h").write_text(
        "#pragma once\n#include <vector>\ninline void log() {\n  std::cerr << 1;\n}\n"
        'constexpr int values[] = {\n#include "values.inc"\n};\n'
        "__device__ void set(int* out, int i) { out[i] = values[0] + values[1]; }  // mine\n"
    )
    (file := tmp_path / "program.cu").write_text(
        '#include "lib/util.h"\n#include "lib/../lib/util.h"\nvoid before() {\n  log();\n}\n'
        "__global__ void put(int* out) { set(out, threadIdx.x); }\n" + MAIN
    )
    lib = load(file)
    assert stored(lib.put) == 7
    with pytest.raises(KernelError, match=r"line 9 of util\.h:\n.*// mine"):
        lib.put[1, 2](torch.zeros(1, dtype=torch.int32))
    (tmp_path / "lib/values.inc").write_text("3, 5")
    assert stored(lib.put) == 8


def test_a_trace_has_the_files_own_lines():
    with trace() as t:
        stored(load(f"void f() {{\n  g();\n}}\n/* two\nlines */\n{PUT}{MAIN}").put)
    assert t.where(line=6).global_requests == t.global_requests == 1


def test_a_missing_header_that_is_nearby_is_named(tmp_path):
    for folder in ("src", "Common"):
        (tmp_path / folder).mkdir()
    (tmp_path / "Common/sizes.h").write_text("#define TILE 7")
    (file := tmp_path / "src/a.cu").write_text(f"#include <sizes.h>\n{put('TILE')}{MAIN}")
    with pytest.raises(CompileError, match=f"-I{tmp_path}/Common"):
        load(file)
    assert stored(load(file, options=[f"-I{tmp_path}/Common"]).put) == 7


@pytest.mark.parametrize(
    "text",
    [
        "#ifndef N\n#define N 1\n#endif\n" + put("N"),
        "#if N > 1\nconst int M = 7;\n#else\nconst int M = 1;\n#endif\n" + put("M"),
        put("1\n#ifdef N\n+ 6\n#endif\n"),
    ],
)
def test_a_missing_header_that_may_decide_a_kernels_if_is_told_of(text):
    opening = '#include "config.h"\n'
    for _ in ("built", "cached"):
        with pytest.warns(KernelWarning, match=r"config\.h was not found, so if it defines N"):
            load(opening + text + MAIN)
    assert stored(load(opening + text + MAIN, {"N": 7}).put) == 7


def test_a_missing_header_is_not_told_of_for_other_ifs():
    host = "#ifdef VERBOSE\nvoid log() {}\n#endif\n"
    kernel = put("7\n#if defined(__CUDA_ARCH__)\n+ 0\n#endif\n")
    text = f'#include "config.h"\n#ifndef MINE_H\n#define MINE_H\n{kernel}#endif\n{host}{MAIN}'
    assert stored(load(text).put) == 7


@pytest.mark.parametrize("name", ["T", "x", "size"])
def test_any_name_can_be_defined(name):
    assert stored(load(put(f"std::max({name}, 0)"), {name: 7}).put) == 7
    assert stored(load(put(name), options=[f"-D{name}=7"]).put) == 7


@pytest.mark.parametrize("unseen", ["\u200b", "\u00a0", "\ufeff", "\u3000"])
def test_characters_that_cannot_be_seen_do_no_harm(unseen):
    size = put(f'{unseen}sizeof("{unseen}")')  # within quotes it is kept
    assert stored(load(f"\n{unseen}{size}").put) == len(unseen.encode()) + 1


def test_a_header_may_start_with_a_byte_order_mark(tmp_path):
    (tmp_path / "n.h").write_text("#define N 7\n", encoding="utf-8-sig")
    (tmp_path / "a.cu").write_text(f'#include "n.h"\n{put("N")}')
    assert stored(load(tmp_path / "a.cu").put) == 7
    (tmp_path / "n.h").write_text("#define N 7\n", encoding="utf-16")
    with pytest.raises(ValueError, match=r"n\.h holds NUL"):
        load(tmp_path / "a.cu")


def test_a_comment_that_swallows_a_line_is_told_of(tmp_path):
    text = "__global__ void put(int* out) {  // 成功\n  *out = 7;\n}"
    (file := tmp_path / "big5.cu").write_text(text, encoding="big5")
    with pytest.warns(KernelWarning, match="line 1: this comment ends in a backslash, so line 2"):
        load(file)
    with pytest.raises(CompileError, match="ends in a backslash"):
        load("// C:\\\nconst int N = 7;\n" + put("N"))
    assert stored(load("//  /\\\n// /__\\\n\n" + PUT).put) == 7


def test_a_path_may_start_in_the_working_folder(course, monkeypatch):
    (course / "kernels/mine.cu").write_text(put("1"))
    monkeypatch.chdir(course / "notebooks")
    for name in ("mine.cu", "MY FILE.CU"):
        (course / "notebooks" / name).write_text(PUT)
    assert [stored(load(path).put) for path in ("mine.cu", "./mine.cu", "MY FILE.CU")] == [1, 7, 7]
    assert PUT.strip() in show_source("./mine.cu").text
    assert fingerprint("./mine.cu") == fingerprint(load("./mine.cu")) != fingerprint("mine.cu")


def test_without_the_parser_a_mistake_in_a_kernel_is_still_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "helpers.cuda.whole.selection", None)
    with pytest.raises(CompileError, match='"nowhere" is undefined'):
        load("__global__ void f(int* y) { *y = nowhere; }")
    with pytest.raises(CompileError, match="pip install tree-sitter"):
        load("__global__ void unparsed() {} int main() {}")
