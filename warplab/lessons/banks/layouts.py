"""A tile's layout in shared memory, and what reading it costs, counted in a traced kernel."""

from functools import cache, cached_property
from typing import Any

import numpy as np
import torch

from helpers.errors import LimitError
from helpers.hardware import SHARED_WITHOUT_OPT_IN, WARP
from helpers.loading import load
from helpers.tracing import Request, trace

CHUNK = 16
READS = ("row", "column", "ldmatrix")
MOST_ELEMENTS = 4096

Element = tuple[int, int]


@cache
def _readers() -> Any:
    return load("banks/readers.cu")


def worst_load(places: np.ndarray, size: int, kernel: str | None = None) -> Request:
    """Trace loads of `size` bytes from these places, 32 to a request, and return the worst."""
    chunks = -(-(int(places.max()) + 1) * size // CHUNK)
    out = torch.empty(len(places), CHUNK, dtype=torch.uint8)
    # The first of equal requests is the one reported, and row or column 0 would show no swizzle.
    places = np.roll(places, -WARP * (len(places) // WARP // 3))
    launch = _readers()[kernel or f"read_{size}"][1, min(len(places), 1024), chunks * CHUNK]
    with trace() as t:
        launch(out, torch.tensor(places, dtype=torch.int32), len(places), chunks)
    request = t.where(space="shared", kind="load").worst()
    assert request is not None, "The kernel of banks/readers.cu made no load from shared memory."
    return request


class Layout:
    """`position[row, col]` says where an element is kept, in elements from the tile's start."""

    def __init__(self, position: torch.Tensor, element_bytes: int) -> None:
        self.position = position.cpu().numpy().astype(np.int64)
        self.element_bytes = element_bytes
        if element_bytes not in (2, 4, 8, 16):
            raise LimitError(f"An element has 2, 4, 8 or 16 bytes, not {element_bytes}.")
        if position.ndim != 2 or any(side % 8 for side in position.shape):
            raise LimitError(f"A tile has two sides, multiples of 8; not {tuple(position.shape)}.")
        if not 0 < position.numel() <= MOST_ELEMENTS:
            raise LimitError(f"A tile has 64 to {MOST_ELEMENTS:,} elements here.")
        self.rows, self.cols = position.shape
        last = SHARED_WITHOUT_OPT_IN // element_bytes - 1
        for row, col in np.argwhere((self.position < 0) | (self.position > last))[:1]:
            raise LimitError(
                f"Row {row}, col {col} would go to position {self.position[row, col]:,}. "
                f"Positions run from 0 to {last:,}, which is the end of 48 KiB."
            )

    @property
    def bytes(self) -> int:
        """The shared memory that the tile takes, gaps included."""
        return (int(self.position.max()) + 1) * self.element_bytes

    @property
    def unused_bytes(self) -> int:
        return self.bytes - len(np.unique(self.position)) * self.element_bytes

    @cached_property
    def crowded(self) -> np.ndarray:
        """Which elements share their position with another."""
        return np.bincount(self.position.ravel())[self.position] > 1

    @cached_property
    def collision(self) -> tuple[Element, Element] | None:
        """The first two elements with one position."""
        if not self.crowded.any():
            return None
        first, second = np.argwhere(self.position == self.position[self.crowded][0])[:2].tolist()
        return tuple(first), tuple(second)

    @property
    def is_bijection(self) -> bool:
        return self.collision is None and self.unused_bytes == 0

    @property
    def furthest_outside(self) -> Element | None:
        """The last element in memory, if it lies past the end of an array of rows x cols."""
        if self.position.max() < self.position.size:
            return None
        return divmod(int(self.position.argmax()), self.cols)

    def element_at(self, offset: int) -> Element:
        """The element that starts `offset` bytes into the tile."""
        row, col = np.argwhere(self.position == offset // self.element_bytes)[0].tolist()
        return row, col

    def obstacle(self, read: str) -> str | None:
        """Why the tile cannot be read that way, or None if it can."""
        if read not in READS:
            raise LimitError(f"read is one of {READS}, not {read!r}.")
        if self.collision:
            return "elements are lost"
        if read == "ldmatrix":
            chunks = self.position.reshape(self.rows, -1, CHUNK // self.element_bytes)
            if (np.diff(chunks) != 1).any():
                return "a chunk is out of order"
            if (chunks[..., 0] * self.element_bytes % CHUNK).any():
                return "a chunk is misaligned"
        return None

    def worst(self, read: str) -> Request:
        """Trace a kernel that reads the whole tile that way, and return its worst request.

        A "row" request is 32 elements in reading order, and a "column" request 32 going down;
        either runs on into the next row or column. "ldmatrix" takes four matrices of 8 rows by
        16 bytes, going down and then across.
        """
        if reason := self.obstacle(read):
            raise LimitError(f"This layout cannot be read by {read}: {reason}.")
        if read == "ldmatrix":
            per_chunk = CHUNK // self.element_bytes
            starts = self.position[:, ::per_chunk].T.ravel() // per_chunk
            whole_requests = np.resize(starts, -(-len(starts) // WARP) * WARP)
            return worst_load(whole_requests, CHUNK, "read_matrices")
        order = self.position if read == "row" else self.position.T
        return worst_load(order.ravel(), self.element_bytes)
