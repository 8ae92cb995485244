"""Kernels as learners write them, with their times on real cards: the test of `estimate`.

The families, their split and the method are in docs/estimates.md.
"""

import pkgutil
from importlib import import_module

from warplab.proof.family import Family

SPLITS = ("tuning", "held_out")


def families(split: str | None = None) -> list[Family]:
    """The families of one half, or of both, by name. A half that is not asked for is not read."""
    if split is None:
        found = [family for half in SPLITS for family in families(half)]
    elif split in SPLITS:
        package = import_module(f"{__name__}.{split}")
        listed = pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
        values = (value for module in listed for value in vars(import_module(module.name)).values())
        found = [value for value in values if isinstance(value, Family)]
    else:
        raise ValueError(f"The split is {' or '.join(map(repr, SPLITS))}, not {split!r}.")
    return sorted(found, key=lambda family: family.name)
