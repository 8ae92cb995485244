"""What a program allocates: device, managed and pinned memory, and whose a pointer is."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import partial

import numpy as np

from helpers.programs.emulated.calls import answers
from helpers.programs.emulated.device import PITCH
from helpers.programs.emulated.sharing import SharedPages
from helpers.programs.mistakes import Code, Refusal
from helpers.programs.places import Places
from helpers.programs.process import BadPointer, Process, Request
from ptxemu import limits
from ptxemu.heap import Allocation, Heap
from ptxemu.machine.regions import round_up

_TARGET = re.compile(r"cuda(?:Malloc|HostAlloc)\w*\s*\([^&,]*&\s*\(?([\w.\[\]]+(?:->[\w.\[\]]+)*)")


class Kind(IntEnum):
    """Numbered as cudaMemoryType."""

    HOST, PINNED, DEVICE, MANAGED = range(4)


@dataclass(eq=False)
class Block(Allocation):
    kind: Kind = Kind.DEVICE
    made: tuple[int, ...] = ()  # the stack that allocated it; none for a module's variable
    freed: tuple[int, ...] = ()
    mirrors: int | None = None  # the address of the registered host memory that it stands for


class Allocations:
    def __init__(self, process: Process, places: Places, current: Callable[[], Request]) -> None:
        self._process, self._places, self._current = process, places, current
        self.heap, self.pages = Heap(), SharedPages(process)
        self.registered: dict[int, Block] = {}
        self.shares = False  # whether the host has ever had memory that a kernel can write
        self._used = 0
        self._stacks: dict[tuple[int, ...], None] = {}  # that have allocated, in order

    def block_at(self, address: int, exactly: bool = True) -> Block | None:
        block = self.heap.holding(address) if exactly else self.heap.near(address)
        return block if isinstance(block, Block) else None

    def title(self, block: Block) -> str:
        """Such as "`d_a`, from line 12"."""
        place = self._places.find(block.made) if block.made else None
        name = block.name()
        return f"`{name}`" + (f" (allocated at {place})" if place and " " not in name else "")

    def gone(self, block: Block) -> str:
        place = self._places.find(block.freed)
        return f"{self.title(block)}, which was freed" + (f" at {place}" if place else "")

    def _name(self, frames: tuple[int, ...]) -> str:
        place = self._places.find(frames)
        names = _TARGET.findall(place.code) if place else []
        if len(names) > 1:  # several calls on one line, which are taken to run in their order
            calls = [stack for stack in self._stacks if self._places.find(stack) == place]
            names = [names[calls.index(frames)]] if len(calls) == len(names) else []
        return names[0] if names else f"memory from {place or 'a library'}"

    def add(self, kind: Kind, size: int, variable: str | None = None) -> Block:
        if self._used + size > (limit := limits.MEMORY.value):
            raise Refusal(
                f"The program asks for {size:,} bytes and has {self._used:,} already, and the "
                f"emulator's limit is {int(limit):,}. Use a smaller size, or raise the limit: "
                f"{limits.MEMORY.advice(2 * (self._used + size))}.",
                Code.cudaErrorMemoryAllocation,
            )
        if kind is Kind.DEVICE:
            address, data = self.heap.fresh_address(), np.zeros(size, np.uint8)
        elif shared := self.pages.take(size):
            (address, data), self.shares = shared, True
        else:
            raise Refusal("The system maps no more memory.", Code.cudaErrorMemoryAllocation)
        made = () if variable else self._current().frames
        self._stacks[made] = None
        name = partial(str, variable) if variable else partial(self._name, made)
        self.heap.add(block := Block(address, size, data, name, kind=kind, made=made))
        if kind is not Kind.DEVICE and not self.pages.lies_apart(address):
            block.reach = 0
        self._used += size
        return block

    def _allocate(self, kind: Kind, result: int, size: int) -> None:
        try:
            self._process.put(result, "Q", 0)
        except BadPointer:
            raise Refusal(
                f"{self._current().name} stores the new pointer where its first argument points, "
                "and that is nowhere on the host. Pass the pointer's address, as in &d_x."
            ) from None
        if size:
            self._process.put(result, "Q", self.add(kind, size).address)

    @answers("cudaMalloc", "cudaMallocAsync")
    def device(self, result: int, size: int) -> None:
        self._allocate(Kind.DEVICE, result, size)

    @answers("cudaMallocManaged")
    def managed(self, result: int, size: int) -> None:
        self._allocate(Kind.MANAGED, result, size)

    @answers("cudaMallocHost", "cudaHostAlloc")
    def pinned(self, result: int, size: int) -> None:
        self._allocate(Kind.PINNED, result, size)

    @answers("cudaMallocPitch")
    def pitched(self, result: int, pitch: int, width: int, height: int) -> None:
        self._allocate(Kind.DEVICE, result, round_up(width, PITCH) * height)
        self._process.put(pitch, "Q", round_up(width, PITCH))

    @answers("cudaFree", "cudaFreeAsync")
    def free(self, address: int) -> None:
        self._free(address, Kind.DEVICE, Kind.MANAGED)

    @answers("cudaFreeHost")
    def free_pinned(self, address: int) -> None:
        self._free(address, Kind.PINNED)

    def _free(self, address: int, *kinds: Kind) -> None:
        if not address:
            return
        function, block = self._current().name, self.block_at(address, exactly=False)
        if block is None or not block.made:
            raise Refusal(
                f"{function} was given a pointer that CUDA did not allocate. Memory from malloc "
                "goes back with free, that from new with delete, and an array by itself."
            )
        if block.data is None:
            raise Refusal(f"{function} was given {self.gone(block)}. Free it only once.")
        if address != block.address:
            raise Refusal(
                f"{function} was given a pointer {address - block.address:,} bytes into "
                f"{self.title(block)}. Give it the pointer as it was allocated."
            )
        if block.kind not in kinds:
            right = "cudaFreeHost" if block.kind is Kind.PINNED else "cudaFree"
            raise Refusal(f"{function} cannot free {self.title(block)}. Use {right}.")
        self._release(block)

    def _release(self, block: Block) -> None:
        if block.kind is not Kind.DEVICE:
            self.pages.give_back(block.address, block.size)
        block.data, block.freed = None, self._current().frames
        self._used -= block.size

    def free_all(self) -> None:
        for block in list(self.heap.live()):
            if isinstance(block, Block) and block.made:
                self._release(block)
        self.registered.clear()

    @answers("cudaMemGetInfo")
    def room(self, free: int, total: int) -> None:
        self._process.put(free, "Q", int(limits.MEMORY.value) - self._used)
        self._process.put(total, "Q", int(limits.MEMORY.value))

    @answers("cudaHostRegister")
    def register(self, address: int, size: int) -> None:
        """A kernel gets a copy of it, which `mirror` keeps in step."""
        if self.on_device(address) != address:
            code = Code.cudaErrorHostMemoryAlreadyRegistered
            raise Refusal("This memory is registered already.", code)
        self._process.read(address + size - 1, 1)
        self.registered[address] = self.add(Kind.DEVICE, size)
        self.registered[address].mirrors, self.shares = address, True

    @answers("cudaHostUnregister")
    def unregister(self, address: int) -> None:
        if address not in self.registered:
            code = Code.cudaErrorHostMemoryNotRegistered
            raise Refusal("cudaHostRegister was not called with this pointer.", code)
        self._release(self.registered.pop(address))

    def on_device(self, address: int) -> int:
        """The address by which a kernel reaches registered host memory; any other as it is."""
        for start, block in self.registered.items():
            if start <= address < start + block.size:
                return block.address + address - start
        return address

    def mirror(self) -> None:
        for start, block in self.registered.items():
            assert block.data is not None
            block.data[:] = self._process.read(start, block.size)

    @answers("cudaHostGetDevicePointer")
    def device_pointer(self, result: int, address: int) -> None:
        if self.kind_of(address) not in (Kind.PINNED, Kind.MANAGED):
            raise Refusal("A kernel can reach host memory only if cudaHostAlloc gave it.")
        self._process.put(result, "Q", self.on_device(address))

    def kind_of(self, address: int) -> Kind:
        block = self.block_at(self.on_device(address))
        if block is None or block.data is None:
            return Kind.HOST
        return Kind.PINNED if block.mirrors else block.kind

    @answers("pointerType")
    def pointer_type(self, result: int, address: int) -> None:
        self._process.put(result, "i", self.kind_of(address))

    def misuse_by_host(self, address: int) -> str | None:
        """Ends the sentence "The host code ...", for an address that it crashed at."""
        if (block := self.block_at(address, exactly=False)) is None:
            return None
        if block.data is None:
            return f"used {self.gone(block)}."
        if block.kind is not Kind.DEVICE:
            offset, title = address - block.address, self.title(block)
            return f"used byte {offset:,} of {title}, which has {block.size:,} bytes."
        return (
            f"used {self.title(block)}, which is in device memory. Only kernels can read and write "
            "that. Copy it with cudaMemcpy, or allocate it with cudaMallocManaged; and free it "
            "with cudaFree."
        )
