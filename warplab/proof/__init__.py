"""Kernels as learners write them, with their times on real cards: the test of `estimate`.

The families, their split and the method are in docs/estimates.md.
"""

import pkgutil
from importlib import import_module

from warplab.proof.family import SPLITS, Family, halves

__all__ = ["SPLITS", "families"]


def families(split: str | None = None) -> list[Family]:
    """The families of one half, or of both, by name. A half that is not asked for is not read."""
    found = []
    for half in halves(split):
        package = import_module(f"{__name__}.{half}")
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            values = vars(import_module(module.name)).values()
            found += [value for value in values if isinstance(value, Family)]
    return sorted(found, key=lambda family: family.name)
