"""The parts of torch that name a device outside any call on a tensor."""

import functools
import itertools
import sys
import traceback
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._device import DeviceContext

from warplab.scripts import callers, places, tensors
from warplab.scripts.places import Place

_Generator = torch.Generator


def install() -> None:
    replacements = [
        (torch, "Generator", lambda _: Generator),
        (torch, "compile", _eager),
        (torch, "from_numpy", _on_host),
        (torch, "get_default_device", _as_set),
        (torch.random, "fork_rng", _forking_cpu),
        (torch.autocast, "__init__", _casting_on_cpu),
        (torch, "is_autocast_enabled", _asking_cpu),
        (torch, "get_autocast_dtype", _asking_cpu),
        (torch.amp, "custom_fwd", _asking_cpu),
        (torch.amp, "custom_bwd", _asking_cpu),
        (torch.library.Library, "impl", _registering_for_cpu),
        (torch.profiler.profile, "__init__", _profiling_cpu),
        (torch.autograd.profiler.profile, "__init__", _profiling_cpu),
    ]
    for owner, name, replace in replacements:
        setattr(owner, name, replace(getattr(owner, name)))
    _let_settings_be_undone(type(torch.backends.cuda.matmul))
    torch.serialization.register_package(0, lambda _: None, _restore)


def _let_settings_be_undone(kind: Any) -> None:
    """pytest undoes a patch of `allow_tf32` or its like by deleting it, which torch refuses."""
    earlier: dict[str, list[object]] = defaultdict(list)
    assign = kind.__setattr__

    def setting(settings: object, name: str, value: object) -> None:
        before = getattr(settings, name)
        assign(settings, name, value)
        earlier[name].append(before)

    kind.__setattr__ = setting
    kind.__delattr__ = lambda settings, name: assign(settings, name, earlier[name].pop())


class _AnyGenerator(type(_Generator)):  # type: ignore[misc]
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, _Generator)


class Generator(_Generator, metaclass=_AnyGenerator):
    _seems_on: torch.device

    def __new__(cls, device: Any = "cpu") -> "Generator":
        on_gpu = places.named(device) is Place.GPU
        generator = super().__new__(cls, places.CPU if on_gpu else device)  # type: ignore[call-arg]
        generator._seems_on = places.CUDA if on_gpu else torch.device(device)
        return generator

    def __init__(self, device: Any = "cpu") -> None:
        pass

    @property
    def device(self) -> torch.device:  # type: ignore[override]
        return places.CPU if callers.sees_truth(sys._getframe(1)) else self._seems_on


def _restore(storage: Any, location: str) -> Any:
    """For torch.load, of what a GPU saved or with map_location="cuda"."""
    if not location.startswith("cuda"):
        return None
    storage.believed_place = Place.GPU
    return storage


def _eager(compile_: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(compile_)
    def leaving(model: Any = None, **_: Any) -> Any:
        callers.note("With no GPU, torch.compile leaves its function as it is.")
        return (lambda function: function) if model is None else model

    return leaving


def _on_host(from_numpy: Callable[[Any], torch.Tensor]) -> Callable[[Any], torch.Tensor]:
    @functools.wraps(from_numpy)
    def placing(array: Any) -> torch.Tensor:
        places.put(tensor := from_numpy(array), Place.HOST)
        return tensor

    return placing


def _as_set(get_default_device: Callable[[], torch.device]) -> Callable[[], torch.device]:
    """torch makes a tensor to learn the GPU's number, and would find it on the CPU."""

    @functools.wraps(get_default_device)
    def getting() -> torch.device:
        modes = torch.overrides._get_current_function_mode_stack()
        chosen = [mode.device for mode in modes if isinstance(mode, DeviceContext)]
        return places.CUDA if chosen and chosen[-1].type == "cuda" else get_default_device()

    return getting


def _forking_cpu(fork_rng: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(fork_rng)
    def forking(devices: object = None, *rest: Any, **more: Any) -> Any:
        return fork_rng([], *rest, **more)  # the CPU's generator is the only one

    return forking


def _casting_on_cpu(start: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(start)
    def starting(cast: Any, device_type: str, dtype: Any = None, *rest: Any, **more: Any) -> None:
        if device_type == "cuda":
            device_type, dtype = "cpu", dtype or torch.float16
        start(cast, device_type, dtype, *rest, **more)

    return starting


def _asking_cpu(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that takes a device's type, alone or by keyword, and "cuda" by default."""

    @functools.wraps(function)
    def asking(*given: Any, **options: Any) -> Any:
        if options.get("device_type") == "cuda":
            options["device_type"] = "cpu"
        elif not options and given in ((), ("cuda",)):
            given = ("cpu",)
        return function(*given, **options)

    return asking


def _registering_for_cpu(impl: Callable[..., None]) -> Callable[..., None]:
    """The script's operator for CUDA is the one that its tensors must reach."""
    for_cuda: set[tuple[str, str]] = set()

    @functools.wraps(impl)
    def registering(
        library: Any, op_name: Any, fn: Any, dispatch_key: str = "", **more: Any
    ) -> None:
        key, operator = dispatch_key or library.dispatch_key, (library.ns, str(op_name))
        if _is_torchs_own() or fn is torch.library.fallthrough_kernel:
            return impl(library, op_name, fn, dispatch_key, **more)
        if key == "CUDA":
            for_cuda.add(operator)
            dispatch_key, more["allow_override"] = "CPU", True
        elif key == "CPU" and operator in for_cuda:
            return None
        return impl(library, op_name, tensors.pretending(fn), dispatch_key, **more)

    return registering


def _is_torchs_own() -> bool:
    """Whether torch is being imported, and is not at work for the script."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    inside = itertools.takewhile(callers.sees_truth, frames)
    return any(frame.f_code.co_name == "<module>" for frame in inside)


def _profiling_cpu(start: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(start)
    def starting(profiler: Any, *given: Any, **options: Any) -> None:
        if not callers.sees_truth(sys._getframe(1)):
            callers.label("This profile's times are the CPU's, and say nothing of a GPU's speed.")
        if options.get("activities"):
            options["activities"] = [torch.profiler.ProfilerActivity.CPU]
        for switch in options.keys() & {"use_cuda", "use_device"}:
            del options[switch]
        start(profiler, *given, **options)

    return starting
