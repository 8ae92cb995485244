"""torch.cuda as the script sees it: one card, on which all work is done at once."""

import sys
from collections.abc import Callable, Mapping
from contextlib import ContextDecorator
from dataclasses import dataclass
from types import ModuleType, SimpleNamespace
from typing import Any, NoReturn, Self

import torch

from helpers import hardware, targets
from helpers.errors import NeedsGPU
from warplab.scripts import callers, clocks, places, products
from warplab.scripts.timing import Event

SM = targets.current_sm()
_LIMITS = hardware.GENERATIONS[SM]
_TYPES = {"Float": "float32", "Double": "float64", "Half": "float16", "BFloat16": "bfloat16"}
_TYPES |= {"Byte": "uint8", "Char": "int8", "Int": "int32", "Long": "int64", "Bool": "bool"}


@dataclass(frozen=True)
class Properties:
    """An A100's or an H100's, but for the name and the memory."""

    name: str = f"Warplab emulator (sm_{SM})"
    major: int = SM // 10
    minor: int = 0
    total_memory: int = products.MEMORY
    multi_processor_count: int = 132 if SM == 90 else 108
    max_threads_per_block: int = hardware.MAX_THREADS
    max_threads_per_multi_processor: int = _LIMITS.warps * hardware.WARP
    regs_per_multiprocessor: int = hardware.SCHEDULERS * hardware.REGISTERS_PER_SCHEDULER
    shared_memory_per_block: int = hardware.SHARED_WITHOUT_OPT_IN
    shared_memory_per_block_optin: int = _LIMITS.shared_per_block
    shared_memory_per_multiprocessor: int = _LIMITS.shared
    L2_cache_size: int = (50 if SM == 90 else 40) * 2**20
    warp_size: int = hardware.WARP
    is_integrated: int = 0
    is_multi_gpu_board: int = 0


class Block(ContextDecorator):
    """A `with` block that changes nothing: a device, a stream or a named range."""

    def __init__(self, *_: object, **__: object) -> None:
        pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass


class Stream(Block):
    device, device_index, cuda_stream, priority = places.CUDA, 0, 0, 0
    wait_stream = wait_event = staticmethod(lambda *_, **__: None)
    synchronize = staticmethod(clocks.synchronize)

    def query(self) -> bool:
        return True

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record()
        return event


class _TwoFaced:
    """An attribute of a module, which only the script finds replaced, until it sets its own."""

    def __init__(self, name: str, true: object, pretended: object) -> None:
        self.name, self.true, self.pretended = name, true, pretended

    def __get__(self, module: ModuleType | None, _: object = None) -> Any:
        if module is None:
            return self
        value = vars(module).get(self.name, self.true)
        return (
            value
            if value is not self.true or callers.sees_truth(sys._getframe(1))
            else self.pretended
        )

    def __set__(self, module: ModuleType, value: object) -> None:
        vars(module)[self.name] = self.true if value is self.pretended else value

    def __delete__(self, module: ModuleType) -> None:
        del vars(module)[self.name]


def _disguise(module: ModuleType, stand_ins: Mapping[str, object]) -> None:
    true = vars(module)
    faces = {
        name: _TwoFaced(name, true[name], it) for name, it in stand_ins.items() if name in true
    }
    module.__class__ = type("module", (type(module),), faces)


def _always(answer: object) -> Callable[..., Any]:
    return lambda *_, **__: answer


def _of_card(answer: object) -> Callable[..., Any]:
    def ask(device: object = None, **_: object) -> object:
        places.named(device)  # which refuses a second GPU
        return answer

    return ask


def _uncounted(answer: object) -> Callable[..., Any]:
    def count(*_: object, **__: object) -> object:
        callers.note("With no GPU, torch.cuda counts no memory: its figures are 0.")
        return answer

    return count


def _graphs(*_: object, **__: object) -> NoReturn:
    raise NeedsGPU("A CUDA graph needs a GPU. Call the code that it would capture instead.")


def _typed_tensor(dtype: torch.dtype) -> Callable[..., torch.Tensor]:
    """torch.cuda.FloatTensor and its like take values or sizes."""

    def make(*given: Any) -> torch.Tensor:
        sizes = all(type(value) is int for value in given)
        made = (torch.zeros(given or 0) if sizes else torch.tensor(given[0], dtype=dtype)).to(dtype)
        places.put(made, places.Place.GPU)
        return made

    vars(make).update(dtype=dtype, is_cuda=True)
    return make


def install() -> None:
    card, stream, nothing = Properties(), Stream(), _always(None)
    amounts = ("memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved")
    resets = ("empty_cache", "reset_peak_memory_stats", "reset_max_memory_allocated")
    shared: dict[str, object] = {
        "is_available": _always(True),
        "device_count": _always(1),
        "synchronize": clocks.synchronize,
        "current_stream": _of_card(stream),
        "mem_get_info": _of_card((card.total_memory, card.total_memory)),
        **dict.fromkeys(amounts, _uncounted(0)),
        **dict.fromkeys((*resets, "set_stream"), nothing),
    }
    cuda = {
        "is_initialized": _always(True),
        "is_bf16_supported": _always(True),
        "is_tf32_supported": _always(True),
        "is_current_stream_capturing": _always(False),
        "current_device": _always(0),
        "set_device": _of_card(None),
        "get_device_name": _of_card(card.name),
        "get_device_capability": _of_card((card.major, card.minor)),
        "get_device_properties": _of_card(card),
        "get_arch_list": _always([f"sm_{SM}"]),
        "default_stream": _of_card(stream),
        "memory_summary": _uncounted(""),
        "cudart": _always(SimpleNamespace(cudaProfilerStart=nothing, cudaProfilerStop=nothing)),
        "Event": Event,
        "Stream": Stream,
        # There is one generator, the CPU's.
        "default_generators": (torch.default_generator,),
        "initial_seed": torch.initial_seed,
        "get_rng_state": lambda device=None: torch.get_rng_state(),
        "set_rng_state": lambda state, device=None: torch.set_rng_state(state),
        **dict.fromkeys(("manual_seed", "manual_seed_all"), _seed),
        **dict.fromkeys(("device", "device_of", "_DeviceGuard", "stream"), Block),
        **dict.fromkeys(("init", "ipc_collect", "set_per_process_memory_fraction"), nothing),
        **dict.fromkeys(("CUDAGraph", "graph", "make_graphed_callables"), _graphs),
        **{f"{name}Tensor": _typed_tensor(getattr(torch, kind)) for name, kind in _TYPES.items()},
    }
    accelerator = {
        "current_accelerator": _always(torch.device("cuda")),
        "current_device_index": _always(0),
        "set_device_index": _of_card(None),
        "device_index": Block,
    }
    marks = ("range_push", "range_pop", "range_start", "range_end", "mark")
    _disguise(torch.cuda, shared | cuda)
    _disguise(torch.accelerator, shared | accelerator)
    _disguise(torch.cuda.nvtx, dict.fromkeys(marks, nothing) | {"range": Block})
    _disguise(torch.cuda.profiler, {"start": nothing, "stop": nothing, "profile": Block})
    _disguise(torch.backends.cuda, {"is_built": _always(True)})
    _disguise(torch.version, {"cuda": torch.version.cuda or "13.0"})


def _seed(seed: int) -> None:
    torch.default_generator.manual_seed(int(seed))
