"""The calls to the CUDA driver: load a cubin, launch it on torch's stream, notice a fault.

Every call here is in CUDA 12.0's driver, release 525. Its compiler refuses newer PTX, so it is
given cubins, unless an older `arch` or a smaller card's limits were asked for.
"""

import ctypes
import itertools
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from cuda.bindings import driver as cuda

from helpers import devices, limits
from helpers.errors import KernelError, NeedsGPU
from helpers.hardware import PORTABLE_CLUSTER, SHARED_WITHOUT_OPT_IN
from ptxemu.syntax.entries import Entry

Shape = tuple[int, int, int]

_SUCCESS = cuda.CUresult.CUDA_SUCCESS

# After these the process cannot use the GPU again: name -> (kind, what the kernel did).
_FAULTS = {
    "ILLEGAL_ADDRESS": ("out-of-bounds", "touched memory outside its tensors"),
    "MISALIGNED_ADDRESS": ("misaligned", "made a misaligned access"),
    "INVALID_ADDRESS_SPACE": ("out-of-bounds", "used a pointer to the wrong kind of memory"),
    "HARDWARE_STACK_ERROR": ("out-of-bounds", "overflowed its stack"),
    "ILLEGAL_INSTRUCTION": ("unsupported", "ran an illegal instruction"),
    "LAUNCH_TIMEOUT": ("timeout", "ran for longer than the display driver allows"),
    "ASSERT": ("launch", "failed an assert"),
    "LAUNCH_FAILED": ("launch", "crashed"),
}
# The kernel is sound, and this driver is too old for it.
_TOO_OLD = {"CALL_REQUIRES_NEWER_DRIVER", "INVALID_IMAGE", "UNSUPPORTED_PTX_VERSION"}


def ok(answer: tuple[Any, ...]) -> Any:
    status = answer[0]
    if status == _SUCCESS:
        return answer[-1]
    name = status.name.removeprefix("CUDA_ERROR_")
    if name in _TOO_OLD:
        raise NeedsGPU(f"This kernel needs a newer NVIDIA driver ({status.name}).")
    if fault := _FAULTS.get(name):
        raise KernelError(
            fault[0],
            f"A GPU kernel {fault[1]} ({status.name}). This process cannot use the GPU again, so "
            "restart the notebook's kernel: Kernel > Restart Kernel. Then, to find the line, put "
            "a small launch inside `with trace():`, where a fault is named and does no harm.",
        )
    raise KernelError("launch", f"The CUDA driver refused with {status.name}.")


def version() -> int:
    """`devices.driver_version`, under its released name."""
    return devices.driver_version()


@cache
def _context(index: int) -> Any:
    """The device's primary context, which is the one that torch uses."""
    torch.cuda.init()
    return ok(cuda.cuDevicePrimaryCtxRetain(ok(cuda.cuDeviceGet(index))))


@contextmanager
def on_device(index: int) -> Iterator[None]:
    ok(cuda.cuCtxPushCurrent(_context(index)))
    try:
        yield
    finally:
        cuda.cuCtxPopCurrent()


def check_for_fault() -> None:
    """Wait for the GPU, if it is in use, and raise KernelError if a kernel has faulted."""
    if torch.cuda.is_initialized():
        devices.select_in_this_thread()
        with on_device(torch.cuda.current_device()):
            ok(cuda.cuCtxSynchronize())


@cache
def _module(cubin: bytes, index: int) -> Any:
    """Loaded once and kept, since a CUDA graph may outlive the Library that it launches."""
    return ok(cuda.cuModuleLoadData(cubin))


class Function:
    """A kernel loaded on one GPU."""

    def __init__(self, cubin: bytes, entry: Entry, index: int) -> None:
        self._index = index
        self._cluster = entry.cluster
        symbol, sizes = entry.symbol, entry.parameter_sizes
        with on_device(index):
            self._handle = ok(cuda.cuModuleGetFunction(_module(cubin, index), symbol.encode()))
            if math.prod(entry.cluster) > PORTABLE_CLUSTER:
                large = (
                    cuda.CUfunction_attribute.CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED
                )
                ok(cuda.cuFuncSetAttribute(self._handle, large, 1))
        self._shared_allowed = 0
        self._values = ctypes.create_string_buffer(sum(sizes) + 1)
        starts = itertools.accumulate(sizes, initial=ctypes.addressof(self._values))
        self._pointers = (ctypes.c_void_p * (len(sizes) + 1))(*starts)
        self._lock = threading.Lock()  # for the two buffers above

    def _allow_shared(self, nbytes: int) -> None:
        """Opt in to dynamic shared memory that, with the static arrays, may pass 48 KiB."""
        if nbytes <= self._shared_allowed:
            return
        names = cuda.CUfunction_attribute
        static = ok(
            cuda.cuFuncGetAttribute(names.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, self._handle)
        )
        if static + nbytes > SHARED_WITHOUT_OPT_IN:
            attribute = names.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            ok(cuda.cuFuncSetAttribute(self._handle, attribute, nbytes))
        if card := limits.in_force(self._index):  # an SM then has only the smaller card's room
            attribute = names.CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT
            ok(cuda.cuFuncSetAttribute(self._handle, attribute, card.shared_percent))
        self._shared_allowed = nbytes

    def launch(self, grid: Shape, block: Shape, shared: int, values: bytes) -> None:
        """`values` is the bytes of each parameter, end to end."""
        stream = torch._C._cuda_getCurrentRawStream(self._index)
        call = (self._handle, *grid, *block, shared, stream, ctypes.addressof(self._pointers), 0)
        with self._lock:
            self._values.raw = values
            # Usually the right context is current already, and switching would double the cost.
            usual = shared <= self._shared_allowed and torch._C._cuda_getDevice() == self._index
            if usual and cuda.cuLaunchKernel(*call)[0] == _SUCCESS:
                return
            with on_device(self._index):
                self._allow_shared(shared)
                ok(cuda.cuLaunchKernel(*call))

    def resident_blocks(self, threads: int, shared: int) -> int:
        """The driver's own answer to how many blocks fit on an SM."""
        with on_device(self._index):
            self._allow_shared(shared)
            return ok(
                cuda.cuOccupancyMaxActiveBlocksPerMultiprocessor(self._handle, threads, shared)
            )

    def resident_clusters(self, threads: int, shared: int) -> int:
        """The driver's answer to how many clusters fit on the whole card."""
        launch = cuda.CUlaunchConfig()
        launch.gridDimX, launch.gridDimY, launch.gridDimZ = self._cluster
        launch.blockDimX, launch.blockDimY, launch.blockDimZ = threads, 1, 1
        launch.sharedMemBytes = shared
        with on_device(self._index):
            self._allow_shared(shared)
            return ok(cuda.cuOccupancyMaxActiveClusters(self._handle, launch))


@cache
def function(cubin: bytes, entry: Entry, index: int) -> Function:
    """One Function for each kernel, since its shared-memory opt-in is state in the driver."""
    return Function(cubin, entry, index)


def flush_printf() -> None:
    """Bring out what kernels have printed, which otherwise waits in two buffers."""
    if not torch.cuda.is_current_stream_capturing():
        check_for_fault()
        ctypes.CDLL(None).fflush(None)
