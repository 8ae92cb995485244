"""The mend for each of the compiler's errors that does not speak for itself."""

import re
import unicodedata
from collections.abc import Mapping

# In a hint, \1 stands for the first group of its pattern.
_FIRST = {
    r'"(__shfl(?:_up|_down|_xor)?)" is undefined': (
        r"\1 was retired. Write \1_sync(0xffffffff, ...): the first argument is the mask of "
        "the lanes that take part."
    ),
    r"'vote' without '\.sync'": (
        "__any, __all and __ballot were retired. Write __any_sync(0xffffffff, ...) and so on: the "
        "first argument is the mask of the lanes that take part."
    ),
    r'"(u?int2float|float2u?int)" is undefined': r"\1 was retired. Write __\1_rn, or __\1_rz.",
    r'"(u?mul24|u?mul(?:64)?hi|u?int_as_float|float_as_u?int|syncthreads)" is undefined': (
        r"\1 was retired. Write __\1."
    ),
    r'"saturate" is undefined': "saturate was retired. Write __saturatef.",
    r"(texture|surface) is not a template": (
        r"References to a \1 were retired in CUDA 12. Pass the data as a pointer instead, and "
        "index that."
    ),
    r'device-side kernel launch|"cuda(?:Malloc|Free|Mem|Stream|Event|Device|Get|Graph)\w*" is': (
        "A kernel that launches kernels or calls the CUDA runtime cannot be loaded. Do that from "
        "the host."
    ),
    r'cannot open source file "curand_kernel\.h"': (
        "cuRAND's header comes with: pip install nvidia-curand"
    ),
    r'"(?:std::)?(?:cout|cerr|endl)"': "Kernels have no streams. To print, use printf.",
    r"requires \.target sm_90|'(wgmma|setmaxnreg)\S*' not supported on|__cluster_dims__ is not": (
        'This is for Hopper: load it with arch="sm_90a", or in a cell, -arch=sm_90a.'
    ),
    r'"(s?rand)" is undefined': r"Only the host has \1. Pass the kernel a tensor from torch.rand.",
    r'"(exit|abort)" is undefined': r"Only the host has \1. To stop a kernel, use assert.",
}
_OTHERS = {
    r'"(__)?half2?" is undefined|"__\w*half\w*" is undefined': "Add #include <cuda_fp16.h>.",
    r'"\w*bfloat16\w*" is undefined': "Add #include <cuda_bf16.h>.",
    r'"M_[A-Z0-9_]+" is undefined': "Add #include <math.h>.",
    r'"(FLT|DBL)_[A-Z]+" is undefined': "Add #include <float.h>.",
    r'cannot open source file "\w+"': "Kernels have no C++ library. To print, use printf.",
    r'cannot open source file "[^"]*\.\w+"': (
        'Put it beside this file, or give its folder: options=["-IFOLDER"]. If only host code '
        "needs it, delete the line."
    ),
    r'namespace "std" has no member "(\w+)"': r"Kernels cannot use std::\1.",
    r"host functions are not allowed|__host__ function is not": (
        "Mark a kernel __global__, and a function that a kernel calls __device__."
    ),
    r"host variables are not allowed": (
        "Pass it to the kernel as an argument, or make it constexpr or __device__."
    ),
    r"lambda closure class members": "Write it as a constexpr or __device__ function.",
    r'expected a ";"': "The ; may be missing at the end of the line before.",
    r"uses too much shared data": (
        "Arrays declared __shared__ may hold 48 KiB. For more, declare one extern __shared__ "
        "array and give its size at the launch: kernel[grid, block, nbytes]."
    ),
}
# By what the line holds, since the compiler says only that some name is no class or namespace.
_LIBRARIES = {
    r"\b(?:torch|at|c10)::(\w+)": (
        r"Kernels are compiled without PyTorch's headers, and so without \1. Use a pointer and "
        "sizes for a tensor, and half or __nv_bfloat16 for its 16-bit types."
    ),
    r"\bthrust::(\w+)": r"Kernels cannot use thrust::\1 here. Look for it in cuda::std.",
}


def hints_for(message: str, code: str, own: Mapping[str, str]) -> list[str]:
    """`code` is the line at fault, less comments. `own` are hints for this one source."""
    code = re.sub(r'"[^"]*"', "", code)
    return (
        _lookalikes(code)
        or _fitting(_FIRST, message)
        or _fitting(_LIBRARIES, code if re.search("namespace|undefined", message) else "")
        or [hint for pattern, hint in own.items() if re.search(pattern, message)][:1]
        or _fitting(_OTHERS, message)
    )


def _fitting(hints: Mapping[str, str], text: str) -> list[str]:
    return [found.expand(hint) for key, hint in hints.items() if (found := re.search(key, text))]


def _lookalikes(code: str) -> list[str]:
    """A hint for each character that an input method or a web page put in place of ASCII."""
    hints = []
    for character in dict.fromkeys(code):
        plain = unicodedata.normalize("NFKC", character).translate(
            str.maketrans("“”‘’−", "\"\"''-")
        )
        if not character.isascii() and plain.isascii():
            name = unicodedata.name(character).lower()
            hints.append(f"The line has {character!r}, a {name}. Type {plain!r} instead.")
    return hints
