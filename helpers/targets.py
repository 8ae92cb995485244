"""The architecture whose code the emulator runs: one choice, which every language obeys."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from helpers.errors import KernelError

AMPERE, HOPPER = "sm_80", "sm_90a"
VARIABLE = "WARPLAB_EMULATOR_ARCH"
HOW_TO_ASK = f'trace(arch="{HOPPER}"), or {VARIABLE}={HOPPER} in the environment'

_SPELLINGS = {AMPERE: AMPERE, HOPPER: HOPPER, "sm_90": HOPPER}
_chosen: ContextVar[str | None] = ContextVar("chosen", default=None)
_estimated: ContextVar[str | None] = ContextVar("estimated", default=None)


def current(default: str = AMPERE) -> str:
    """What was chosen, else what the environment says, else `default`."""
    if chosen := _chosen.get():
        return chosen
    arch = os.environ.get(VARIABLE, "").strip() or default
    if arch not in _SPELLINGS:
        raise KernelError("launch", _refusal(VARIABLE, arch))
    return _SPELLINGS[arch]


def for_dsl(needs_hopper: bool = False) -> str:
    """A compiler writes other code for Hopper, so an estimate takes that of its card."""
    return _estimated.get() or current(HOPPER if needs_hopper else AMPERE)


@contextmanager
def estimating_for(sm: int) -> Iterator[None]:
    token = _estimated.set(HOPPER if sm == 90 else AMPERE)
    try:
        yield
    finally:
        _estimated.reset(token)


def current_sm() -> int:
    return 90 if current() == HOPPER else 80


@contextmanager
def choosing(arch: str | None) -> Iterator[None]:
    """Inside, emulated launches run this architecture's code. None keeps the choice as it is."""
    if arch is not None and not (isinstance(arch, str) and arch in _SPELLINGS):
        raise ValueError(_refusal("arch", arch))
    token = _chosen.set(_SPELLINGS[arch] if arch else _chosen.get())
    try:
        yield
    finally:
        _chosen.reset(token)


def _refusal(setting: str, arch: object) -> str:
    return f'{setting} must be "{AMPERE}" or "{HOPPER}" (Hopper), not {arch!r}.'
