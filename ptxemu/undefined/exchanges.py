"""How undefined bits pass between the lanes of a warp."""

from collections.abc import Callable, Sequence

import numpy as np

from ptxemu.datatypes import LANES, UNITS, WARP, Array, across_lanes, join, split
from ptxemu.undefined.marks import Mark


def among(mark: Mark, voters: Array) -> Array:
    """For each lane, an origin from the lanes that are bits of `voters`, if they have any."""
    origin = across_lanes(mark.origin)[:, :, None, :]
    return (origin * (voters[..., None] >> LANES & 1)).max(axis=3)


def rearranged(marked: Array, move: Callable[[list[Array]], Sequence[Array]], width: int) -> Array:
    """The marks of a warp's bytes, after `move` has rearranged them as items of `width` bytes."""
    count = marked.shape[3]
    places = np.arange(WARP * count).reshape(1, 1, WARP, -1, width)

    def moved(digits: Array) -> Array:
        items = join(digits.astype(np.uint8), UNITS[width])
        results = move([items[..., index] for index in range(count // width)])
        return np.concatenate([split(item, np.uint8)[0, 0] for item in results], axis=1)

    sources = moved(places >> 8).astype(np.intp) << 8 | moved(places)
    return across_lanes(marked).reshape(*marked.shape[:2], -1).take(sources, axis=2)
