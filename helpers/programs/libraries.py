"""NVIDIA's libraries, and the parts of its runtime, that only a GPU can run."""

import re
from collections.abc import Iterable
from pathlib import Path

# The start of its functions' and headers' names -> its title, its file, and its wheel.
LIBRARIES = {
    "cublasLt": ("cuBLASLt", "cublasLt", "nvidia-cublas"),
    "cublas": ("cuBLAS", "cublas", "nvidia-cublas"),
    "cudnn": ("cuDNN", "cudnn", "nvidia-cudnn-cu13"),
    "cufft": ("cuFFT", "cufft", "nvidia-cufft"),
    "curand": ("cuRAND", "curand", "nvidia-curand"),
    "cusolver": ("cuSOLVER", "cusolver", "nvidia-cusolver"),
    "cusparse": ("cuSPARSE", "cusparse", "nvidia-cusparse"),
    "nccl": ("NCCL", "nccl", "nvidia-nccl-cu13"),
    "nvrtc": ("NVRTC", "nvrtc", "nvidia-cuda-nvrtc"),
}
_DRIVER = re.compile(r"cu[A-Z]")
_FEATURES = {
    r"Graphics|GL|VDPAU": "graphics",
    r"Graph|Capture": "CUDA graphs",
    r"Texture|Surface|Array|ChannelDesc": "textures, surfaces and CUDA arrays",
    r"Ipc": "memory shared between processes",
    r"Peer": "several GPUs",
    r"Cluster": "clusters that the host sizes",
    r"Pool": "memory pools",
}


def library_of(name: str) -> tuple[str, str, str] | None:
    """Of a function or a header."""
    return next((about for start, about in LIBRARIES.items() if name.startswith(start)), None)


def is_nvidias(symbol: str) -> bool:
    return bool(re.match(r"(__)?cuda[A-Z]", symbol) or _DRIVER.match(symbol) or library_of(symbol))


def unsupported(function: str) -> str:
    """Says that the emulator lacks a function, and what that is a part of."""
    parts = (part for pattern, part in _FEATURES.items() if re.search(pattern, function))
    if library := library_of(function):
        return f"The emulator does not support {library[0]}, and the program calls {function}."
    if part := "CUDA's driver API" if _DRIVER.match(function) else next(parts, None):
        return f"The emulator does not support {part}, and the program calls {function}."
    return f"The emulator does not support {function}."


def link_flags(symbols: Iterable[str], folder: Path) -> list[str]:
    """For the libraries that have these symbols. A wheel has only the file with a version."""
    files = {library[1] for symbol in symbols if (library := library_of(symbol))}
    flags = ["-l:libcuda.so.1"] if any(map(_DRIVER.match, symbols)) else []
    for file in sorted(files):
        versioned = min(folder.glob(f"lib{file}.so.*"), default=None)
        flags.append(f"-l:{versioned.name}" if versioned else f"-l{file}")
    return flags
