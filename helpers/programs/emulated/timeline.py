"""Streams and events. Work is done in the order of asking, and its times are estimates."""

import itertools
from dataclasses import dataclass

from helpers.programs.emulated.calls import Int32, answers
from helpers.programs.emulated.unfinished import Unfinished
from helpers.programs.mistakes import Code, Mistakes, Refusal
from helpers.programs.process import Process
from ptxemu.model.card import Card
from ptxemu.model.dram import Traffic

# Copies between host and device, as measured for docs/own-code.md.
COPY_START_MS = 0.0095
PINNED_RATE, PAGEABLE_RATE = 53e6, 6.6e6  # bytes a millisecond
HOST_PAUSE_MS = 1.0  # host code that runs for less between two calls is taken to cost nothing
NON_BLOCKING, DISABLE_TIMING = 1, 2
DEFAULT_STREAMS = (0, 1, 2)  # also cudaStreamLegacy and cudaStreamPerThread


@dataclass
class Stream:
    flags: int = 0
    priority: int = 0
    free_at: float = 0.0


@dataclass
class Event:
    flags: int
    at: float | None = None


class Timeline:
    """Kernels take turns on the card. One copy in each direction can run beside them."""

    def __init__(
        self, process: Process, mistakes: Mistakes, unfinished: Unfinished, card: Card
    ) -> None:
        self._process, self._mistakes, self._unfinished = process, mistakes, unfinished
        self.card = card
        self.timed = False  # whether an event has been recorded, so that times may be asked for
        self.after_kernel = False  # whether a launch now would come straight behind another
        self._now = 0.0  # on the host, in milliseconds
        self._engines: dict[object, float] = {}
        self._default = Stream()
        self._streams = dict.fromkeys(DEFAULT_STREAMS, self._default)
        self._events: dict[int, Event] = {}
        self._handles = itertools.count(0x1000, 0x10)

    @property
    def has_worked(self) -> bool:
        """Whether there has been a launch, a copy or a fill."""
        return bool(self._engines)

    def host_worked(self, ms: float) -> None:
        self._now += ms if ms > HOST_PAUSE_MS else 0.0

    def stream(self, handle: int) -> Stream:
        if handle not in self._streams:
            message = "This stream was never created, or has been destroyed."
            raise Refusal(message, Code.cudaErrorInvalidResourceHandle)
        return self._streams[handle]

    def _event(self, handle: int) -> Event:
        if handle not in self._events:
            message = "This event was never created, or has been destroyed. Call cudaEventCreate."
            raise Refusal(message, Code.cudaErrorInvalidResourceHandle)
        return self._events[handle]

    def _ready(self, stream: Stream) -> float:
        """The default stream waits for the others, and they for it."""
        others = [self._default] if stream is not self._default else self._streams.values()
        awaited = [s for s in others if not (s.flags | stream.flags) & NON_BLOCKING]
        return max(self._now, stream.free_at, *(other.free_at for other in awaited))

    def add(self, handle: int, engine: object, ms: float) -> None:
        stream = self.stream(handle)
        start = max(self._ready(stream), self._engines.get(engine, 0.0))
        stream.free_at = self._engines[engine] = start + ms
        self.after_kernel = engine == "SMs"

    def _in_dram(self, traffic: Traffic) -> float:
        return (traffic.cycles(self.card) + self.card.next_launch) / self.card.mhz / 1000

    def fill(self, stream: int, size: int) -> None:
        self.add(stream, "SMs", self._in_dram(Traffic(written=size)))

    def copy(
        self, stream: int | None, size: int, from_device: bool, to_device: bool, pageable: bool
    ) -> None:
        """With no stream, the host waits for it."""
        if from_device and to_device:
            self.add(stream or 0, "SMs", self._in_dram(Traffic(read=size, written=size)))
            return
        rate = PAGEABLE_RATE if pageable else PINNED_RATE
        self.add(stream or 0, ("bus", to_device), COPY_START_MS + size / rate)
        if stream is None or pageable:
            self._now = self.stream(stream or 0).free_at

    def _wait_until(self, time: float) -> None:
        self._now, self.after_kernel = max(self._now, time), False
        self._unfinished.wait()

    @answers("cudaDeviceSynchronize", "cudaThreadSynchronize")
    def wait_for_all(self) -> None:
        self._wait_until(max(stream.free_at for stream in self._streams.values()))

    @answers("cudaStreamSynchronize", "cudaStreamQuery")
    def wait_for_stream(self, handle: int) -> None:
        self._wait_until(self._ready(self.stream(handle)))

    @answers("cudaEventSynchronize", "cudaEventQuery")
    def wait_for_event(self, handle: int) -> None:
        self._wait_until(self._event(handle).at or 0.0)

    @answers("cudaStreamCreate")
    def create_stream(self, result: int) -> None:
        self.create_ranked_stream(result, 0, 0)

    @answers("cudaStreamCreateWithFlags")
    def create_flagged_stream(self, result: int, flags: Int32) -> None:
        self.create_ranked_stream(result, flags, 0)

    @answers("cudaStreamCreateWithPriority")
    def create_ranked_stream(self, result: int, flags: Int32, priority: Int32) -> None:
        self._streams[handle := next(self._handles)] = Stream(flags, priority)
        self._process.put(result, "Q", handle)

    @answers("cudaStreamGetFlags")
    def flags(self, handle: int, result: int) -> None:
        self._process.put(result, "i", self.stream(handle).flags)

    @answers("cudaStreamGetPriority")
    def priority(self, handle: int, result: int) -> None:
        self._process.put(result, "i", self.stream(handle).priority)

    @answers("cudaDeviceGetStreamPriorityRange")
    def priorities(self, least: int, greatest: int) -> None:
        for result, value in ((least, 0), (greatest, -5)):
            if result:
                self._process.put(result, "i", value)

    @answers("cudaStreamIsCapturing")
    def is_capturing(self, _: int, result: int) -> None:
        self._process.put(result, "i", 0)

    @answers("cudaStreamDestroy")
    def destroy_stream(self, handle: int) -> None:
        if (stream := self.stream(handle)) is self._default:
            message = "The default stream cannot be destroyed."
            raise Refusal(message, Code.cudaErrorInvalidResourceHandle)
        self._default.free_at = max(self._default.free_at, stream.free_at)
        del self._streams[handle]

    @answers("cudaStreamWaitEvent")
    def make_wait(self, handle: int, event: int) -> None:
        stream = self.stream(handle)
        stream.free_at = max(stream.free_at, self._event(event).at or 0.0)

    @answers("cudaEventCreate")
    def create_event(self, result: int) -> None:
        self.create_flagged_event(result, 0)

    @answers("cudaEventCreateWithFlags")
    def create_flagged_event(self, result: int, flags: Int32) -> None:
        self._events[handle := next(self._handles)] = Event(flags)
        self._process.put(result, "Q", handle)

    @answers("cudaEventDestroy")
    def destroy_event(self, handle: int) -> None:
        self._event(handle)
        del self._events[handle]

    @answers("cudaEventRecord", "cudaEventRecordWithFlags")
    def record(self, handle: int, on: int) -> None:
        event, stream = self._event(handle), self.stream(on)
        event.at = stream.free_at = self._ready(stream)
        self.timed |= not event.flags & DISABLE_TIMING
        self.after_kernel = False

    @answers("cudaEventElapsedTime")
    def elapsed(self, result: int, first: int, second: int) -> None:
        start, end = self._event(first), self._event(second)
        if start.at is None or end.at is None or (start.flags | end.flags) & DISABLE_TIMING:
            message = (
                "Both events must have been recorded, and made without cudaEventDisableTiming."
            )
            raise Refusal(message, Code.cudaErrorInvalidResourceHandle)
        self._process.put(result, "f", end.at - start.at)
        if end.at > self._now:
            self._mistakes.remark(
                "The program asks for an event's time without waiting for it. On a GPU that can "
                "fail with cudaErrorNotReady: call cudaEventSynchronize first."
            )
        self._mistakes.remark(
            f"This ran on the emulator. Times from CUDA events are estimated for an "
            f"{self.card.name}, not measured."
        )
