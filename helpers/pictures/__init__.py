"""Figures that any lesson can use, in one visual language (see `style`)."""

from importlib import import_module
from typing import Any

# Imported on first use, since `diff` and the handouts need only a part of this package.
_HOMES = {
    "bank_picture": "banks",
    "bar_chart": "timings",
    "sector_picture": "sectors",
    "source_counts": "source",
    "thread_map": "threads",
    "with_check": "checked",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"helpers.pictures has no {name!r}. It has: {', '.join(_HOMES)}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(_HOMES)
