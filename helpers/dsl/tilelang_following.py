"""Makes a TileLang kernel follow the globals, closures and macros that it reads.

TileLang keys its caches by a call's arguments alone. A `@tilelang.jit` function forgets its builds
when something else has changed. A kernel that is already built keeps what it was built with.
"""

import functools
import hashlib
import json
import threading
from collections.abc import Callable
from typing import Any

from tilelang.autotuner.tuner import AutoTuneImpl, AutoTuner
from tilelang.jit import JITImpl
from tilelang.language.eager import builder
from tilelang.language.eager.utils import get_func_nonlocals

from helpers import edits
from helpers.dsl.surroundings import Surroundings

_following = threading.RLock()


def install() -> None:
    JITImpl.__call__ = _up_to_date(JITImpl.__call__)
    JITImpl.get_tir = _up_to_date(_noting_build(JITImpl.get_tir))
    AutoTuneImpl.__call__ = _tuning_again(AutoTuneImpl.__call__)
    AutoTuner.generate_cache_key = _keyed_by_surroundings(AutoTuner.generate_cache_key)
    builder.mutate = _noting_definition(builder.mutate)


def built_with(kernel: Any) -> Surroundings | None:
    """The surroundings of a PrimFunc or a compiled kernel, from when its IR was built."""
    if isinstance(kernel, JITImpl | AutoTuneImpl):
        return None
    fields = vars(kernel)
    return fields.get("_built_with") or getattr(fields.get("orig_func"), "_defined_with", None)


def _follow(jit: Any) -> None:
    with _following:
        old = vars(jit).get("_seen")
        if old and not old.changed():
            return
        seen = Surroundings(jit.func.orig_func)
        for wrapper in seen.wrappers:
            if isinstance(wrapper, builder.Macro):  # taken out of a file that has been edited
                edits.require_current(wrapper.orig_func)
        jit._seen = seen
        for cache in (jit.func.p1_cache, jit._kernel_cache, jit._call_form_cache, jit._tuner_cache):
            cache.clear()
        for wrapper in (jit.func, *jit._seen.wrappers, *(old.wrappers if old else ())):
            if isinstance(wrapper, builder.JITFunc | builder.Macro):
                _refill_closure(wrapper)


def _refill_closure(wrapper: Any) -> None:
    """TileLang runs a rewritten copy of the function, with a copy of its closure."""
    values, copy = get_func_nonlocals(wrapper.orig_func), wrapper.ir_gen.gen
    for name, cell in zip(copy.__code__.co_freevars, copy.__closure__ or (), strict=True):
        if name in values:
            cell.cell_contents = values[name]


def _up_to_date(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def up_to_date(jit: Any, /, *args: Any, **kwargs: Any) -> Any:
        _follow(jit)
        return method(jit, *args, **kwargs)

    return up_to_date


def _noting_build(get_tir: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(get_tir)
    def noting(jit: Any, /, *args: Any, **kwargs: Any) -> Any:
        func = get_tir(jit, *args, **kwargs)
        with _following:
            # A macro or function that is passed in reads globals too. And a helper may keep a
            # count or a memo, which must not cause a build at every launch.
            jit._seen.look_again(*filter(callable, (*args, *kwargs.values())))
        func._built_with = jit._seen
        return func

    return noting


def _noting_definition(mutate: Callable[..., Any]) -> Callable[..., Any]:
    """`@T.prim_func` builds its IR at once. A loop may go on to change its closure, harmlessly."""

    @functools.wraps(mutate)
    def noting(function: Any) -> Any:
        function._defined_with = Surroundings(function, closures=False)
        return mutate(function)

    return noting


def _tuning_again(call: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(call)
    def tuning(tuned: Any, /, *args: Any, **kwargs: Any) -> Any:
        _follow(tuned.jit_impl)
        if vars(tuned).get("_seen") is not tuned.jit_impl._seen:
            tuned._seen = tuned.jit_impl._seen
            tuned._tuner_cache.clear()
        return call(tuned, *args, **kwargs)

    return tuning


def _keyed_by_surroundings(generate: Callable[..., str | None]) -> Callable[..., str | None]:
    """The autotuner stores the winning kernel on disk, under its function's text."""

    @functools.wraps(generate)
    def keyed(tuner: Any, /, *args: Any, **kwargs: Any) -> str | None:
        key = generate(tuner, *args, **kwargs)
        values = Surroundings(getattr(tuner.fn, "orig_func", tuner.fn)).values
        return key and hashlib.sha256(json.dumps([key, values]).encode()).hexdigest()

    return keyed
