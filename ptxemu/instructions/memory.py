"""Loads, stores, fences and prefetches."""

from ptxemu.datatypes import BITS, BYTES, INTEGERS, U64, UNITS, Type, join, split, stack, uniform
from ptxemu.instructions.move import SPACES
from ptxemu.machine.access import Port
from ptxemu.machine.group import Group
from ptxemu.program.decoder import Decoder
from ptxemu.program.instruction import Step
from ptxemu.program.table import opcode
from ptxemu.syntax.tree import Unsupported

SCOPES = ("cta", "cluster", "gpu", "sys")
_TYPES = (*BYTES, *BITS, *INTEGERS, "f32", "f64")
_EVICTION = ("evict_normal", "evict_unchanged", "evict_first", "evict_last", "no_allocate")
_L2_EVICTION = tuple(f"L2::{policy}" for policy in _EVICTION[:4])


def take_space(d: Decoder, *spaces: str) -> str | None:
    space = d.take(*(spaces or SPACES))
    return space and space.partition("::")[0]


def take_cache_hints(d: Decoder) -> None:
    """These change how long an access takes, and never its result or its requests."""
    d.take("ca", "cg", "cs", "lu", "cv", "wb", "wt")
    d.take(*(f"L1::{policy}" for policy in _EVICTION))
    d.take(*_L2_EVICTION)
    d.take("L2::64B", "L2::128B", "L2::256B")
    if d.flag("L2::cache_hint") and d.operands:
        d.operands.pop()


def take_vector(d: Decoder) -> int:
    return int((d.take("v2", "v4", "v8") or "v1")[1])


def _shape(d: Decoder, ordering: str) -> tuple[str | None, Type, int]:
    if semantics := d.take("volatile", "relaxed", ordering):
        d.instruction.strong = True
        d.instruction.polls = d.name == "ld" and semantics != "volatile"
        d.take(*SCOPES)
    d.take("weak")
    take_cache_hints(d)
    space, type, count = take_space(d), d.type(*_TYPES), take_vector(d)
    if type.size * count not in UNITS:
        raise Unsupported("a lane can move at most 16 bytes at once")
    return space, type, count


@opcode("ld", "ldu")
def load(d: Decoder) -> Step:
    d.take("nc")
    space, type, count = _shape(d, "acquire")
    writers = d.targets(type, count)
    port = Port(d.instruction, "load", space, type.size * count, *d.address())
    if count == 1:
        return lambda group: writers[0](group, port.load(group).view(type.dtype))

    def step(group: Group) -> None:
        items = split(port.load(group), type.dtype)
        for index, write in enumerate(writers):
            write(group, items[..., index])

    return step


@opcode("st")
def store(d: Decoder) -> Step:
    space, type, count = _shape(d, "release")
    port = Port(d.instruction, "store", space, type.size * count, *d.address())
    readers, unit = d.sources(type, count), UNITS[port.width]
    if count == 1:
        return lambda group: port.store(group, readers[0](group).view(unit))
    return lambda group: port.store(group, join(stack([read(group) for read in readers]), unit))


def do_nothing(group: Group) -> None:
    pass


@opcode("membar", "fence")
def fence(d: Decoder) -> Step:
    """Every store is visible at once here. The race checker knows that a GPU's are not."""
    d.take("sc", "acq_rel", "acquire", "release")
    if d.flag("proxy"):
        return _proxy_fence(d)
    d.take("sync_restrict::shared::cta", "sync_restrict::shared::cluster")
    only_barriers, scope = d.flag("mbarrier_init"), d.need(*SCOPES, "gl")
    if only_barriers:
        return do_nothing

    def step(group: Group) -> None:
        for observer in group.batch.observers:
            observer.on_fence(group.mask, scope)

    return step


def _proxy_fence(d: Decoder) -> Step:
    kind = d.need("async", "async::generic", "alias", "tensormap::generic")
    covers_shared = kind.startswith("async") and not d.flag("global")
    d.take("shared::cta", "shared::cluster")
    d.take("sync_restrict::shared::cta", "sync_restrict::shared::cluster")
    d.take(*SCOPES)
    d.operands.clear()  # a tensor map's place

    def step(group: Group) -> None:
        for observer in group.batch.observers:
            observer.on_proxy_fence(group.mask)

    return step if covers_shared else do_nothing


@opcode("prefetch", "prefetchu")
def prefetch(d: Decoder) -> Step:
    take_space(d, "global", "local", "const", "param")
    d.need("L1", "L2", "tensormap", *_L2_EVICTION)
    d.next()
    return do_nothing


@opcode("createpolicy")
def create_policy(d: Decoder) -> Step:
    d.need("fractional")
    d.need("b64")
    d.need(*_L2_EVICTION)
    d.take(*_L2_EVICTION)
    write = d.target(U64)
    del d.operands[:1]  # the fraction
    return lambda group: write(group, uniform(0, U64.dtype))
