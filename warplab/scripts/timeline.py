"""What the script has asked of the GPU since an event was recorded."""

from collections import Counter
from collections.abc import Callable, Hashable
from weakref import WeakSet

from warplab.scripts import clocks

KEPT_LAUNCHES = 64  # of different kinds. Each keeps its tensors alive.

listeners: WeakSet[object] = WeakSet()  # the events that have been recorded
counts: Counter[Hashable] = Counter()  # a kind of launch, or a torch operation's name
examples: dict[Hashable, Callable[[], object]] = {}  # the latest launch of each kind


def note_torch(name: str) -> None:
    clocks.note_activity()
    if listeners:
        counts[name.strip("_")] += 1


def note_launch(kind: Hashable, again: Callable[[], object]) -> None:
    clocks.note_activity()
    clocks.look_for_datetime()
    if not listeners:
        counts.clear()
        examples.clear()
        return
    counts[kind] += 1
    examples.pop(kind, None)
    examples[kind] = again
    if len(examples) > KEPT_LAUNCHES:
        del examples[next(iter(examples))]
