"""Runs each call of a torch function on the CPU, and notes where its result seems to be."""

import functools
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
import torch.utils._device as defaults
from torch import Tensor
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack

from warplab.scripts import callers, places, products, timeline
from warplab.scripts.places import CPU, CUDA, Place

_UNWRITTEN = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}
_Call = tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]


def install() -> None:
    for name, answer in ("device", CUDA), ("is_cuda", True), ("is_cpu", False):
        setattr(Tensor, name, places.on_gpu_it_is(name, answer))
    Tensor.record_stream = lambda *_: None  # type: ignore[method-assign]
    _Pretence().__enter__()
    # torch sets the mode aside while it works, so it must come back for the script's callbacks.
    torch.autograd._engine_run_backward = pretending(torch.autograd._engine_run_backward)
    threading.Thread.start = _in_new_threads(threading.Thread.start)  # type: ignore[method-assign]


def pretending(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        with _again():
            return function(*arguments, **options)

    return call


def _again() -> AbstractContextManager[object]:
    active = any(isinstance(mode, _Pretence) for mode in _get_current_function_mode_stack())
    return nullcontext() if active else _Pretence()


def _in_new_threads(start: Callable[[threading.Thread], None]) -> Any:
    @functools.wraps(start)
    def starting(thread: threading.Thread) -> None:
        thread.run = pretending(thread.run)  # type: ignore[method-assign]
        start(thread)

    return starting


class _Pretence(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        __tracebackhide__ = True  # for pytest
        kwargs, caller = dict(kwargs or {}), sys._getframe(1)
        while callers.module_of(caller) == defaults.__name__ and caller.f_back:  # a default device
            caller = caller.f_back
        if callers.module_of(caller).startswith(("helpers.", "warplab.")):
            return _ours(func, args, kwargs)
        if func is torch.device or func is torch._C._nn._parse_to:  # a bare number is a GPU's
            numbered = args and type(args[0]) is int
            return func(*((f"cuda:{args[0]}", *args[1:]) if numbered else args), **kwargs)
        name = getattr(func, "__name__", "")
        believes = not callers.sees_truth(caller)
        if (
            believes
            and name in _ANSWERS
            and (answer := _ANSWERS[name](*args, **kwargs)) is not None
        ):
            return answer[0]
        by_default = func in defaults._device_constructors() and kwargs.get("device") is None
        wanted, (func, args, kwargs) = _on_cpu(name, func, args, kwargs)
        # torch may have taken that "cpu" from a tensor that the script has on the GPU.
        if wanted is Place.HOST and not (believes or by_default):
            return func(*args, **kwargs)
        return _placed(name, wanted, (func, args, kwargs))


def _ours(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Work that a GPU would not need, so an estimate must not count it."""
    if func in defaults._device_constructors() and places.named(kwargs.get("device") or CPU):
        kwargs["device"] = CPU  # whatever the script's default is
    with torch._C._DisableTorchDispatch():
        return func(*args, **kwargs)


def _type(tensor: Tensor, dtype: Any = None, *_: Any, **__: Any) -> tuple[Any] | None:
    """`x.type()` names the device, and `x.type(torch.cuda.FloatTensor)` moves to it."""
    if dtype is None:
        return (tensor.type().replace(".", ".cuda.", 1),) if places.seems_on_gpu(tensor) else None
    if not getattr(dtype, "is_cuda", False):
        return None
    return (_placed("to", Place.GPU, (Tensor.to, (tensor, dtype.dtype), {})),)


def _numpy(tensor: Tensor, *_: Any, **__: Any) -> None:
    if places.place_of(tensor) is Place.GPU:
        callers.note("On a GPU, NumPy could not read this tensor. Call .cpu() on it first.")


# Methods that may answer for themselves, in a tuple of one.
_ANSWERS: dict[str, Callable[..., tuple[Any] | None]] = {
    "get_device": lambda tensor: (0 if places.seems_on_gpu(tensor) else -1,),
    "is_pinned": lambda tensor, *_, **__: (places.place_of(tensor) is Place.PINNED,),
    "type": _type,
    "numpy": _numpy,
}


def _on_cpu(name: str, func: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Place | None, _Call]:
    """The place that a call asks for, if it does, and the same call for the CPU."""
    if name in ("cuda", "cpu", "pin_memory") and args and isinstance(args[0], Tensor):
        if name == "cuda":
            places.named(args[1] if len(args) > 1 else kwargs.get("device"))
        wanted = {"cuda": Place.GPU, "cpu": Place.HOST, "pin_memory": Place.PINNED}[name]
        layout = {key: kwargs[key] for key in kwargs.keys() & {"memory_format"}}
        return wanted, (Tensor.to, (args[0], CPU), layout)
    if name in ("to", "type_as") and len(args) > 1:
        if isinstance(args[1], Tensor) and not args[1].is_meta:
            return Place.GPU if places.seems_on_gpu(args[1]) else Place.HOST, (func, args, kwargs)
        if place := places.named(args[1]):
            return place, (func, (args[0], CPU, *args[2:]), kwargs)
    device = kwargs.get("device")
    if device is None and func in defaults._device_constructors():
        device = defaults.CURRENT_DEVICE or (None if _tensors_in(args) else CPU)
    if place := places.named(device):
        kwargs["device"] = CPU
    if kwargs.get("pin_memory"):
        place, kwargs["pin_memory"] = Place.PINNED, False
    return place, (func, args, kwargs)


def _placed(name: str, wanted: Place | None, call: _Call) -> Any:
    __tracebackhide__ = True
    func, args, kwargs = call
    inputs = _tensors_in((*args, *kwargs.values()))
    place = wanted or _inherited(name, inputs)
    if wanted and not inputs:
        products.check_room(name, args, kwargs)
    if place is not Place.HOST and name in products.NAMES:
        result = products.compute(name, func, args, kwargs, inputs)
    else:
        result = func(*args, **kwargs)
    if wanted and isinstance(result, Tensor) and _must_copy(result, wanted, call, inputs):
        result = result.clone()
    outputs = _tensors_in((result,))
    if place is not Place.HOST and name in _UNWRITTEN:
        _poison(result)
    elif outputs and place is not Place.HOST:
        written = name.endswith("_") and not name.startswith(("__", "requires_grad"))
        if written or "out" in kwargs or not places.shares_memory(outputs[0], inputs):
            timeline.note_torch(name)
    if place:
        for output in outputs:
            places.put(output, place)
    return result


def _inherited(name: str, inputs: list[Tensor]) -> Place | None:
    if name.startswith("new") or name.endswith(("_like", "_as")):
        inputs = inputs[:1]
    found = {places.place_of(tensor) for tensor in inputs}
    if Place.GPU in found:
        return Place.GPU
    return Place.HOST if found and None not in found else None


def _must_copy(result: Tensor, wanted: Place, call: _Call, inputs: list[Tensor]) -> bool:
    """A move between devices is a copy, but torch has seen none, and may have returned the same."""
    if places.shares_memory(result, inputs[:1]):
        return (places.place_of(result) or Place.GPU) is not wanted and not (
            wanted is Place.HOST and places.place_of(result) is Place.PINNED
        )
    borrows = call[0] in (torch.as_tensor, torch.asarray) and not inputs  # an array's memory
    return borrows and wanted is Place.GPU


def _poison(tensor: Tensor) -> None:
    """So that an element which no kernel writes is seen, and every run is alike."""
    with torch._C._DisableTorchDispatch(), torch.no_grad():
        if tensor.layout is torch.strided and tensor.is_cpu and not tensor.is_quantized:
            whole = torch.empty(0, dtype=torch.uint8, device=CPU).set_(tensor.untyped_storage())
            whole.fill_(255 if tensor.is_floating_point() else 0)  # NaN in every float type


def _tensors_in(values: tuple[Any, ...]) -> list[Tensor]:
    groups = (value if isinstance(value, tuple | list) else [value] for value in values)
    return [each for group in groups for each in group if isinstance(each, Tensor)]
