"""atom and red. Threads that share an address take their turns in the order of their indices."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ptxemu.datatypes import BF16, BITS, F32, FLOATS, Array, Type, join, split
from ptxemu.instructions.bits import LOGIC
from ptxemu.instructions.floating import rounded
from ptxemu.instructions.memory import SCOPES, take_cache_hints, take_space, take_vector
from ptxemu.machine.access import Part, Port
from ptxemu.machine.group import Group
from ptxemu.numerics.rounding import canonical, flush
from ptxemu.program.decoder import Decoder
from ptxemu.program.instruction import Step
from ptxemu.program.table import opcode

Function = Callable[..., Array]

UFUNCS: dict[str, Function] = {"add": np.add, "min": np.minimum, "max": np.maximum, **LOGIC}
# These have no array form that runs along a queue, so they take Python's integers one by one.
_SERIAL: dict[str, Callable[..., int]] = {
    "exch": lambda old, new: new,
    "cas": lambda old, expected, new: new if old == expected else old,
    "inc": lambda old, limit: 0 if old >= limit else old + 1,
    "dec": lambda old, limit: limit if old == 0 or old > limit else old - 1,
}
OPERATIONS = (*UFUNCS, "inc", "dec")  # those that need no result
LONG_QUEUE = 64


@opcode("atom", "red")
def atomic(d: Decoder) -> Step:
    d.instruction.strong = True
    d.instruction.polls = d.take("relaxed", "acquire", "release", "acq_rel") in (
        "acquire",
        "acq_rel",
    )
    d.take(*SCOPES)
    take_cache_hints(d)
    space = take_space(d, "global", "shared", "shared::cta", "shared::cluster")
    name = d.need(*UFUNCS, *_SERIAL)
    type = d.type(*BITS, "u32", "s32", "u64", "s64", *(FLOATS if name == "add" else ()))
    if type.element.bits == 16 and name == "add":
        d.need("noftz")
    if (count := take_vector(d)) > 1:
        return _vector(d, name, space, type, count)
    write = d.target(type) if d.name == "atom" else None
    port = Port(d.instruction, "atomic", space, type.size, *d.address())
    readers = [d.source(type) for _ in range(2 if name == "cas" else 1)]

    def step(group: Group) -> None:
        result = None
        for part in port.open(group):
            mask = part.pattern.mask
            old = update(part, name, type, [mask.pick(read(group)) for read in readers])
            if write:
                result = (
                    mask.spread(old)
                    if result is None
                    else np.where(mask.bits, mask.spread(old), result)
                )
        if write and result is not None:
            write(group, result)

    return step


def _vector(d: Decoder, name: str, space: str | None, type: Type, count: int) -> Step:
    """Hopper's form: one access, in which each element is atomic by itself."""
    writers = d.targets(type, count) if d.name == "atom" else []
    port = Port(d.instruction, "atomic", space, type.size * count, *d.address())
    readers = d.sources(type, count)

    def step(group: Group) -> None:
        values = [read(group) for read in readers]
        results = [np.zeros((), type.dtype)] * count
        for part in port.open(group):
            mask = part.pattern.mask
            for n, value in enumerate(values):
                element = replace(part, offset=part.offset + n * type.size)
                old = update(element, name, type, [mask.pick(value)])
                results[n] = np.where(mask.bits, mask.spread(old), results[n])
        for write, result in zip(writers, results, strict=False):
            write(group, result)

    return step


def update(part: Part, name: str, type: Type, operands: list[Array]) -> Array:
    """Apply the operation, and return what each thread found."""
    items = part.items(type.size).view(type.dtype)
    indices = part.pattern.active_indices(part.region, type.size)
    if name == "cas" and (old := _swap_once(items, indices, *operands)) is not None:
        return old
    if name in _SERIAL:
        return serially(_SERIAL[name], items, indices, operands)
    queues = part.pattern.memo(
        ("queues", part.region.stride, type.size), lambda _: _Queues(indices)
    )
    if type.name not in FLOATS:
        return queues.serve(items, operands[0], UFUNCS[name], UFUNCS[name])
    element = type.element
    if element is not type:
        halves = split(items, element.dtype), split(operands[0], element.dtype)
        found = [_add(queues, halves[0][:, i], halves[1][:, i], element, False) for i in (0, 1)]
        return join(np.stack(found, axis=-1), type.dtype)
    return _add(queues, items, operands[0], type, type is F32 and part.region.space == "global")


def _add(queues: "_Queues", items: Array, values: Array, type: Type, ftz: bool) -> Array:
    add = rounded("add", type, "rn")
    tidy: Function = partial(flush, type=type) if ftz else np.asarray

    def combine(old: Array, value: Array) -> Array:
        return canonical(tidy(add(tidy(old), value)), type)

    def as_rounded(sums: Array) -> bool:
        return not (ftz and np.count_nonzero(flush(sums, type) != sums)) and not np.isnan(sums[-1])

    return queues.serve(items, tidy(values), combine, None if type is BF16 else np.add, as_rounded)


def _swap_once(items: Array, indices: Array, expected: Array, new: Array) -> Array | None:
    """A turn of a retry loop: many threads at one place, of which one wins. None for any other."""
    place, old = indices[0], items[indices]
    winner = int((expected == old).argmax())
    if (
        expected[winner] != old[0]
        or (indices != place).any()
        or new[winner] in expected[winner + 1 :]
    ):
        return None
    items[place] = old[winner + 1 :] = new[winner]
    return old


def serially(
    function: Callable[..., int], items: Array, indices: Array, operands: list[Array]
) -> Array:
    places = indices.tolist()
    current = dict(zip(places, items[indices].tolist(), strict=True))
    found = []
    for place, *values in zip(places, *(operand.tolist() for operand in operands), strict=True):
        found.append(current[place])
        current[place] = function(found[-1], *values)
    items[list(current)] = np.array(list(current.values()), items.dtype)
    return np.array(found, items.dtype)


class _Queues:
    """The threads of an access, queued by address."""

    def __init__(self, indices: Array) -> None:
        self.order = np.argsort(indices, kind="stable")
        in_order = indices[self.order]
        self.starts = np.flatnonzero(np.r_[True, in_order[1:] != in_order[:-1]])
        self.places = in_order[self.starts]
        self.lengths = np.diff(self.starts, append=len(indices))

    def serve(
        self,
        items: Array,
        values: Array,
        combine: Function,
        ufunc: Function | None,
        trusted: Callable[[Array], bool] = lambda sums: True,
    ) -> Array:
        """Run a long queue in one call of `ufunc`, and the others side by side, turn by turn."""
        found = np.empty_like(values)
        waiting = np.ones(len(self.places), bool)
        for queue in (
            np.flatnonzero(self.lengths > LONG_QUEUE) if isinstance(ufunc, np.ufunc) else ()
        ):
            start, place = self.starts[queue], self.places[queue]
            threads = self.order[start : start + self.lengths[queue]]
            terms = np.concatenate([items[place : place + 1], values[threads]])
            sums = ufunc.accumulate(terms, dtype=items.dtype)  # type: ignore[union-attr]
            if trusted(sums):
                found[threads], items[place], waiting[queue] = sums[:-1], sums[-1], False
        queues, turn = np.flatnonzero(waiting), 0
        while queues.size:
            threads, places = self.order[self.starts[queues] + turn], self.places[queues]
            found[threads] = old = items[places]
            items[places] = combine(old, values[threads])
            turn += 1
            queues = queues[self.lengths[queues] > turn]
        return found
