"""Which headers of libraries a kernel can use, and which it needs without having said so."""

import re
from collections.abc import Iterator
from functools import cache

from helpers.cuda import toolkit

# A list, and not whatever is installed: cublas_v2.h is there with some builds of torch only.
_FOR_DEVICE = re.compile(
    r"(cuda|nv|cooperative_groups|cub/(block|warp|thread))/.*|cub/util_(type|ptx)\.cuh"
    r"|thrust/(pair|tuple|functional|swap)\.h|cuda_(fp\d+|bf16|pipeline\w*|awbarrier\w*)\.h(pp)?"
    r"|(cooperative_groups|mma|math_constants|cuComplex|cuda_runtime|vector_(types|functions))\.h"
)
_WELL_KNOWN = re.compile(
    r"(torch|ATen|c10|pybind11|thrust|cub|GL|sys)/.*|[a-z_]+"
    r"|(helper_\w+|cuda\w*|cu(blas|dnn|fft|rand|solver|sparse)\w*|device_\w+|time|unistd|omp)\.h"
)
_STD = ("cmath", "cstddef", "cstdint", "cstdio", "cstdlib", "cstring")
# These are slow to read, or break under a macro such as min: they are read first, and if needed.
_ON_DEMAND = ("algorithm", "limits", "type_traits", "utility", "array", "tuple", "functional")

# What nvcc's own headers declare, with no #include.
_ALWAYS = {
    "sys/types.h": r"ushort|uint|ulong|u_char|u_int(\d+_t)?|ssize_t",
    "limits.h": r"(U?(CHAR|SHRT|INT|LONG|LLONG)|SCHAR)_(MIN|MAX)|CHAR_BIT",
    "stddef.h": "offsetof",
    "stdlib.h": "RAND_MAX",
    "warplab_register.h": "register",
}
# What the headers of host code bring along.
_WITH_HOST_CODE = {
    "math.h": r"M_[A-Z0-9_]+|MAXFLOAT",
    "float.h": r"(FLT|DBL)_[A-Z_]+",
    "stdint.h": r"U?INT\d+_(MIN|MAX|C)|SIZE_MAX|u?int_(fast|least)\d+_t",
    "cuda.h": "CU(tensorMap|deviceptr|texObject|surfObject)|CUDA_VERSION",
}
_WITH_LIBRARIES = {
    "cuda_fp16.h": r"half2?|__\w*half\w*",
    "cuda_bf16.h": r"(__\w*|nv_)bfloat16\w*",
    "cuda_fp8.h": r"__nv_fp8\w*",
    "cuComplex.h": r"(make_)?cu(Float|Double)?Complex",
    "math_constants.h": r"CUDART_\w+_F|CUDART_(INF|NAN|PI)",
    "cufft.h": r"cufft(Double)?(Real|Complex)",
    "curand_kernel.h": r"curand(State\w*|_\w+)",
    "warplab_torch.h": r"C10_\w+|CUDA_KERNEL_(LOOP|ASSERT)|gpuAtomicAdd",
}


def is_for_device(name: str) -> bool:
    """Whether an #include stays."""
    is_ours = (toolkit.TEXTBOOK_HEADERS / name).is_file() and name not in _ON_DEMAND
    return is_ours or bool(_FOR_DEVICE.fullmatch(name))


def is_well_known(name: str) -> bool:
    """Whether a header that was named in quotes is a library's, and not the learner's own."""
    return bool(_WELL_KNOWN.fullmatch(name))


def needed(
    code: str, free: set[str], *, had_host_code: bool, lost_libraries: bool
) -> Iterator[str]:
    """The headers for device `code`, in which the names `free` are used and not declared."""
    table = _ALWAYS | (_WITH_HOST_CODE if had_host_code else {})
    for header, names in (table | (_WITH_LIBRARIES if lost_libraries else {})).items():
        if any(map(re.compile(names).fullmatch, free)):
            yield header
    from_std = _members("std", code, free)
    yield from (header for header in (*_STD, *_ON_DEMAND) if from_std & _offered_by(header))
    for name in sorted(_members("cub", code, free)):
        words = [word.lower() for word in re.findall(r"[A-Z][a-z]+", name)] or [""]
        header = f"cub/{words[0]}/{'_'.join(words)}.cuh"
        if is_for_device(header) and any((f / header).is_file() for f in toolkit.include_folders()):
            yield header


def _members(namespace: str, code: str, free: set[str]) -> set[str]:
    named = set(re.findall(rf"(?<!cuda::)\b{namespace}\s*::\s*(\w+)", code))
    return named | free if re.search(rf"\busing\s+namespace\s+{namespace}\b", code) else named


@cache
def _offered_by(header: str) -> set[str]:
    text = (toolkit.TEXTBOOK_HEADERS / header).read_text()
    return set(re.findall(r"(?:::|constexpr [\w &]+ )(\w+)(?=[,;(])", text))
