"""Launches CUDA kernels under imposed limits. They are compiled for the smaller card and checked
against it, as ever. The real card cannot load that cubin, so its driver assembles the PTX."""

from typing import Any

import torch
from cuda.bindings import driver as cuda

from helpers.cuda import driver
from helpers.cuda.binary import Image
from helpers.cuda.kernel import Kernel


def install() -> None:
    Kernel._code_for = _ptx_for  # type: ignore[method-assign, assignment]
    driver.Function = _Confined  # type: ignore[misc]


def _ptx_for(kernel: Kernel, index: int) -> tuple[bytes, Image]:
    image = kernel._image_for_gpu(index)
    oldest = min(image, kernel._image, key=lambda one: one.sm)  # an `arch` may have been asked for
    return oldest.build.ptx.encode() + b"\0", image


class _Confined(driver.Function):
    """An SM gives its blocks no more dynamic shared memory than the smaller card's SM has."""

    def _allow_shared(self, nbytes: int) -> None:
        super()._allow_shared(nbytes)
        if nbytes:
            card: Any = torch.cuda.get_device_properties(self._index)
            room, whole = (c.shared_memory_per_multiprocessor for c in (card, card.real))
            carve_out = cuda.CUfunction_attribute.CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT
            driver.ok(cuda.cuFuncSetAttribute(self._handle, carve_out, 100 * room // whole))
