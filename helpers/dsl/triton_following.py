"""Makes a Triton kernel follow the globals, closures and jit functions that it reads.

Triton itself refuses a changed constant, with no mend, and misses a redefined helper.
"""

import functools
import hashlib
import json
import threading
from collections.abc import Callable
from typing import Any

from triton.runtime.jit import JITCallable, JITFunction

from helpers.dsl.surroundings import Surroundings

_following = threading.Lock()


def following(run: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(run)
    def up_to_date(kernel: Any, /, *arguments: Any, **options: Any) -> Any:
        for value in (*arguments, *options.values(), kernel):
            if isinstance(value, JITFunction):  # a helper may be passed as an argument
                seen = vars(value).get("_seen")
                if seen is None or seen.changed():
                    _start_again(value)
        return run(kernel, *arguments, **options)

    return up_to_date


def _start_again(kernel: Any) -> None:
    with _following:
        seen = Surroundings(kernel.fn)
        for function in (kernel, *seen.wrappers):
            if isinstance(function, JITCallable):
                function.hash, function.used_global_vals = None, {}
                vars(function).pop("_seen", None)
        if seen.values:  # the key of Triton's disk cache lacks all but the plain constants
            key = json.dumps([kernel.cache_key, seen.values])
            kernel.hash = hashlib.sha256(key.encode()).hexdigest()
        for compiled, *_ in kernel.device_caches.values():
            compiled.clear()
        kernel._seen = seen
