"""The card that the emulator says it is: one GPU, of the generation that is compiled for."""

from cuda.bindings import runtime

from helpers import hardware
from helpers.programs.emulated.calls import Int32, answers
from helpers.programs.mistakes import Code, Refusal
from helpers.programs.process import Process
from ptxemu import limits
from ptxemu.model.card import Card

NAME = "Warplab emulator"
PITCH = 512  # what a row of cudaMallocPitch is a multiple of
REGISTERS = hardware.SCHEDULERS * hardware.REGISTERS_PER_SCHEDULER

_ABILITIES = (
    *("GpuOverlap", "CanMapHostMemory", "ConcurrentKernels", "UnifiedAddressing", "ManagedMemory"),
    *("ConcurrentManagedAccess", "HostRegisterSupported", "StreamPrioritiesSupported"),
    *("GlobalL1CacheSupported", "LocalL1CacheSupported", "MemoryPoolsSupported"),
)


def _attributes(sm: int, card: Card) -> dict[int, int]:
    """Those that are left out are 0. What bears on speed is that of the card that times are
    estimated for, so that a program's "share of the peak" means something."""
    generation = hardware.generation(sm)
    values = {
        **dict.fromkeys(_ABILITIES, 1),
        **{f"MaxBlockDim{axis}": n for axis, n in zip("XYZ", hardware.MAX_BLOCK, strict=True)},
        **{f"MaxGridDim{axis}": n for axis, n in zip("XYZ", hardware.MAX_GRID, strict=True)},
        "ComputeCapabilityMajor": sm // 10,
        "ComputeCapabilityMinor": sm % 10,
        "WarpSize": hardware.WARP,
        "MaxThreadsPerBlock": hardware.MAX_THREADS,
        "MaxThreadsPerMultiProcessor": generation.warps * hardware.WARP,
        "MaxBlocksPerMultiprocessor": generation.blocks,
        "MaxSharedMemoryPerBlock": hardware.SHARED_WITHOUT_OPT_IN,
        "MaxSharedMemoryPerBlockOptin": generation.shared_per_block,
        "MaxSharedMemoryPerMultiprocessor": generation.shared,
        "ReservedSharedMemoryPerBlock": generation.shared_reserved,
        "MaxRegistersPerBlock": REGISTERS,
        "MaxRegistersPerMultiprocessor": REGISTERS,
        "TotalConstantMemory": 64 * hardware.KIB,
        "MaxPitch": 2**31 - 1,
        "TextureAlignment": PITCH,
        "AsyncEngineCount": 2,
        "MultiProcessorCount": card.sms,
        "ClockRate": round(card.mhz) * 1000,
        # As an H200 reports them.
        "MemoryClockRate": 3_201_000,
        "GlobalMemoryBusWidth": 6016,
        "L2CacheSize": 60 << 20,
    }
    return {
        int(getattr(runtime.cudaDeviceAttr, f"cudaDevAttr{name}")): n for name, n in values.items()
    }


def check_number(device: int) -> None:
    if device != 0:
        message = f"There is no device {device}: the emulator is one GPU, whose number is 0."
        raise Refusal(message, Code.cudaErrorInvalidDevice)


class Device:
    def __init__(self, process: Process, sm: int, card: Card) -> None:
        self._process, self._attributes = process, _attributes(sm, card)
        self._limits = {0: 1024, 1: limits.PRINTED_CHARACTERS, 2: 8 << 20}  # stack, printf, heap

    @answers("cudaGetDeviceCount")
    def count(self, result: int) -> None:
        self._process.put(result, "i", 1)

    @answers("cudaGetDevice", "cudaChooseDevice", "cudaGetDeviceFlags", "cudaDeviceCanAccessPeer")
    def zero(self, result: int) -> None:
        self._process.put(result, "i", 0)

    @answers("cudaSetDevice", "cudaInitDevice")
    def choose(self, device: Int32) -> None:
        check_number(device)

    @answers("deviceFacts")
    def facts(self, name: int, memory: int, device: Int32) -> None:
        check_number(device)
        self._process.put(name, "256s", NAME.encode())
        self._process.put(memory, "Q", int(limits.MEMORY.value))

    @answers("attribute")
    def attribute(self, which: Int32) -> int:
        return self._attributes.get(which, 0)

    @answers("cudaDeviceGetAttribute")
    def get_attribute(self, result: int, which: Int32, device: Int32) -> None:
        check_number(device)
        self._process.put(result, "i", self.attribute(which))

    @answers("cudaDeviceSetLimit")
    def set_limit(self, which: Int32, value: int) -> None:
        self._limits[which] = value

    @answers("cudaDeviceGetLimit")
    def get_limit(self, result: int, which: Int32) -> None:
        self._process.put(result, "Q", self._limits.get(which, 0))

    @answers(
        *("cudaSetDeviceFlags", "cudaDeviceSetCacheConfig", "cudaDeviceSetSharedMemConfig"),
        *("cudaFuncSetCacheConfig", "cudaFuncSetSharedMemConfig", "cudaCtxResetPersistingL2Cache"),
        *("cudaMemPrefetchAsync", "cudaMemAdvise", "cudaStreamAttachMemAsync"),
        *("cudaStreamSetAttribute", "cudaProfilerStart", "cudaProfilerStop"),
    )
    def take_hint(self) -> None:
        """These change how fast a GPU is, and never a result."""

    @answers("errorText")
    def error_text(self, result: int, number: Int32, as_name: Int32) -> None:
        text = b"unrecognized error code"
        if number in map(int, Code.__members__.values()):
            text = (runtime.cudaGetErrorName if as_name else runtime.cudaGetErrorString)(
                Code(number)
            )[1]
        self._process.put(result, "255s", text)
