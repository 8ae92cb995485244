"""A mistake made on purpose, in a copy of a cell's kernel."""

from helpers import LimitError, load
from helpers.cuda.library import Library, source_of


def with_edit(library: Library, old: str, new: str) -> Library:
    """A `%%cuda` cell as it is now, compiled for Hopper with `new` in the place of `old`."""
    text = source_of(library).text
    if (found := text.count(old)) != 1:
        raise LimitError(
            f"This edit needs `{old}` once in the kernel, and it is there {found} times."
        )
    return load(text.replace(old, new), arch="sm_90a")
