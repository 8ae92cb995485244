"""The shape of an access: how far each lane's address is from the lowest.

Loops and later blocks repeat a few shapes at different places. So each shape is kept, with its
bounds, its indices and whatever observers have worked out about it.
"""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from ptxemu.datatypes import Array
from ptxemu.machine.masks import Mask
from ptxemu.machine.regions import Region

T = TypeVar("T")

KEPT_LANES = 1 << 21  # over all patterns
KEPT_REGISTERS = 16
SAMPLES = 61


class Pattern:
    def __init__(
        self, distances: Array, span: int, mask: Mask, owners: Array | None = None
    ) -> None:
        self.distances = distances  # an idle lane's is some active lane's
        self.span = span
        self.mask = mask
        self.owners = owners  # the block whose shared memory each lane means, if not its own
        self._memo: dict[Hashable, Any] = {}

    @cached_property
    def low_bits(self) -> int:
        return int(np.bitwise_or.reduce(self.distances, axis=None))

    @property
    def same_in_every_block(self) -> bool:
        return self.distances.shape[0] == 1 == self.mask.bits.shape[0] and self.owners is None

    def memo(self, key: Hashable, compute: Callable[..., T], *arguments: Any) -> T:
        if key not in self._memo:
            self._memo[key] = compute(self, *arguments)
        return self._memo[key]

    def indices(self, region: Region, width: int) -> Array:
        """Where each lane's item is in the region's data, in items from the lowest address."""
        return self.memo(("indices", region.space, region.stride, width), _indices, region, width)

    def active_indices(self, region: Region, width: int) -> Array:
        key = ("active", region.space, region.stride, width)
        return self.memo(key, lambda _: self.mask.pick(self.indices(region, width)))


def _indices(pattern: Pattern, region: Region, width: int) -> Array:
    indices, shape = pattern.distances >> (width.bit_length() - 1), pattern.mask.shape
    if region.space == "shared":
        own = np.arange(shape[0]).reshape(-1, 1, 1)
        return indices + (own if pattern.owners is None else pattern.owners) * (
            region.stride // width
        )
    if region.space == "local":
        return indices + np.arange(pattern.mask.table.size).reshape(shape) * (
            region.stride // width
        )
    return indices


class Patterns:
    def __init__(self) -> None:
        self._by_content: dict[Hashable, Pattern] = {}
        self._by_register: dict[int, tuple[Array, Mask, Pattern, int]] = {}
        self._lanes = 0

    def find(self, register: Array, mask: Mask) -> tuple[Pattern, int]:
        """The pattern of the addresses in a register, and the lowest of them."""
        known = self._by_register.get(id(register))
        if known and known[1] is mask:
            return known[2], known[3]
        addresses = as_addresses(register)
        if not mask.full and addresses.size > 1:
            addresses = _without_idle_lanes(addresses, mask)
        lowest = int(addresses.min())
        pattern = self._intern(addresses, lowest, mask)
        if len(self._by_register) >= KEPT_REGISTERS:
            del self._by_register[next(iter(self._by_register))]
        self._by_register[id(register)] = register, mask, pattern, lowest  # keeps the id in use
        return pattern, lowest

    def _intern(self, addresses: Array, lowest: int, mask: Mask) -> Pattern:
        distances = addresses - lowest
        step = distances.size // SAMPLES | 1
        key = mask.shape, mask.key, distances.shape, distances.reshape(-1)[::step].tobytes()
        pattern = self._by_content.get(key)
        if pattern and (step == 1 or (pattern.distances == distances).all()):
            return pattern
        self._lanes += mask.table.size + 256
        if self._lanes > KEPT_LANES:
            self._by_content.clear()
            self._lanes = 0
        pattern = self._by_content[key] = Pattern(distances, int(addresses.max()) - lowest, mask)
        return pattern


def as_addresses(register: Array) -> Array:
    if register.itemsize == 8:
        return register.view(np.int64)
    return register.view(f"u{register.itemsize}").astype(np.int64)


def _without_idle_lanes(addresses: Array, mask: Mask) -> Array:
    used = mask.bits
    if axes := tuple(a for a in range(3) if addresses.shape[a] == 1 < used.shape[a]):
        used = np.logical_or.reduce(used, axis=axes, keepdims=True)
    if used.size == 1:
        return addresses
    first = np.unravel_index(used.argmax(), used.shape)
    return np.where(used, addresses, addresses[first])
