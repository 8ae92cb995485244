"""A running program: its own process, its output, and its end of native/channel.cpp."""

import codecs
import ctypes
import mmap
import os
import re
import selectors
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Self, TextIO

import numpy as np

from ptxemu.datatypes import Array
from ptxemu.limits import PRINTED_CHARACTERS

PASSAGE = 1 << 22  # bytes at the start of the shared file, through which copies pass
PAUSE = 0.1  # seconds: output waits no longer than this, and is shown no more often

_REQUEST = struct.Struct("64s2Q12Q48Q")
_ORDER = struct.Struct("4Q")
_RESULT = struct.Struct("q")
_VARIANT = re.compile(r"^__|(_v\d|_pt[sd][sz])+$")  # what the headers add to a function's name


class Order(IntEnum):
    RETURN, READ, WRITE, MAP, UNMAP, PROTECT, PRINT, BLOCK_SIZE = range(8)


@dataclass(frozen=True)
class Request:
    """A call that the program waits in."""

    name: str
    thread: int
    busy_ms: float  # of CPU time, since that thread's last call
    words: tuple[int, ...]
    frames: tuple[int, ...]  # return addresses, the innermost first


class Ended(Exception):
    """The program is gone."""


class BadPointer(Exception):
    """Only the first `good` bytes at `address` are the program's to use."""

    def __init__(self, address: int, good: int) -> None:
        self.address, self.good = address, good


class _Output:
    """Passes on one of the program's streams, up to a limit."""

    def __init__(self, stream: TextIO) -> None:
        self.stream, self.room = stream, PRINTED_CHARACTERS
        self.decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def write(self, data: bytes) -> None:
        if self.room >= 0 and (text := self.decoder.decode(data)):
            self.stream.write(text[: self.room])
            self.room -= len(text)
            if self.room < 0:
                cut = (
                    f"[Output stops after {PRINTED_CHARACTERS:,} characters. The program runs on.]"
                )
                self.stream.write(f"\n{cut}\n")


class Process:
    """With `attached` it has this process's own stdin, stdout and stderr. Otherwise it reads
    `stdin`, and its output goes to Python's streams, which a notebook shows."""

    def __init__(
        self,
        path: Path,
        arguments: Sequence[str],
        stdin: str,
        attached: bool,
        environment: dict[str, str],
    ) -> None:
        with ExitStack() as stack, ExitStack() as theirs:
            self.file = ctypes.CDLL(None).memfd_create(b"warplab", 1)  # os has it in some builds
            stack.callback(os.close, self.file)
            os.ftruncate(self.file, PASSAGE)
            self._passage = np.frombuffer(mmap.mmap(self.file, PASSAGE), np.uint8)
            self._socket, other = socket.socketpair(type=socket.SOCK_SEQPACKET)
            stack.enter_context(self._socket)
            files = theirs.enter_context(other).fileno(), self.file
            typed = theirs.enter_context(tempfile.TemporaryFile())
            typed.write(stdin.encode())
            typed.seek(0)
            self._flush()
            self._child = stack.enter_context(
                subprocess.Popen(
                    arguments,
                    executable=path,
                    stdin=None if attached else typed,
                    stdout=None if attached else subprocess.PIPE,
                    stderr=None if attached else subprocess.PIPE,
                    pass_fds=files,
                    env=os.environ | environment | {"WARPLAB_CHANNEL": f"{files[0]},{files[1]}"},
                    start_new_session=True,  # so that Interrupt reaches us alone
                )
            )
            stack.callback(self._kill)
            self._selector = stack.enter_context(selectors.DefaultSelector())
            self._selector.register(self._socket, selectors.EVENT_READ)
            self._outputs = _Output(sys.stdout), _Output(sys.stderr)
            pipes = self._child.stdout, self._child.stderr
            for pipe, output in zip(pipes, self._outputs, strict=True):
                if pipe:
                    self._selector.register(pipe, selectors.EVENT_READ, output)
            self._cleanup = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._cleanup:
            self._kill()
            for key, _events in self._selector.select(0):
                if key.data:
                    key.data.write(os.read(key.fd, 1 << 20))
            self._flush()

    def _kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._child.pid, signal.SIGKILL)

    def _flush(self) -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        self._flushed = time.monotonic()

    @property
    def status(self) -> int:
        """Once it has ended: its exit status, or minus the signal that ended it."""
        return self._child.wait()

    def _receive(self) -> bytes:
        """The program's next message. What it printed before that is passed on first."""
        while True:
            ready = [key for key, _ in self._selector.select(PAUSE)]
            for key in (key for key in ready if key.data):
                if data := os.read(key.fd, 1 << 20):
                    key.data.write(data)
                else:
                    self._selector.unregister(key.fileobj)
            if time.monotonic() > self._flushed + PAUSE:
                self._flush()
            if any(key.data is None for key in ready):
                with suppress(ConnectionError):
                    if message := self._socket.recv(_REQUEST.size):
                        return message
                self._selector.unregister(self._socket)
                with suppress(subprocess.TimeoutExpired):
                    self._child.wait(PAUSE)
            if self._child.poll() is not None:
                raise Ended

    def next_request(self) -> Request:
        name, thread, busy_ns, *rest = _REQUEST.unpack(self._receive())
        frames = tuple(filter(None, rest[12:]))
        name = _VARIANT.sub("", name.rstrip(b"\0").decode())
        return Request(name, thread, busy_ns / 1e6, tuple(rest[:12]), frames)

    def show_output(self) -> None:
        """Before work that takes a while."""
        if time.monotonic() > self._flushed + PAUSE / 10:
            self._flush()

    def _send(self, order: Order, address: int, size: int = 0, offset: int = 0) -> None:
        with suppress(ConnectionError):  # the next `_receive` finds that it has ended
            self._socket.send(_ORDER.pack(order, address % 2**64, size, offset))

    def answer(self, value: int) -> None:
        self._send(Order.RETURN, value)

    def order(self, order: Order, address: int, size: int = 0, offset: int = 0) -> int:
        self._send(order, address, size, offset)
        return int(_RESULT.unpack(self._receive())[0])

    def read(self, address: int, size: int) -> Array:
        pieces = [np.empty(0, np.uint8)]
        for done in range(0, size, PASSAGE):
            length = min(PASSAGE, size - done)
            if (got := self.order(Order.READ, address + done, length)) != length:
                raise BadPointer(address, done + max(got, 0))
            pieces.append(self._passage[:length].copy())
        return np.concatenate(pieces)

    def write(self, address: int, data: Array) -> None:
        for done in range(0, data.size, PASSAGE):
            length = min(PASSAGE, data.size - done)
            self._passage[:length] = data[done : done + length]
            if (put := self.order(Order.WRITE, address + done, length)) != length:
                raise BadPointer(address, done + max(put, 0))

    def put(self, address: int, layout: str, *values: object) -> None:
        """Store values as `struct` packs them."""
        self.write(address, np.frombuffer(struct.pack(layout, *values), np.uint8))

    def string(self, address: int) -> str:
        text = b""
        while b"\0" not in text:
            start = address + len(text)
            text += self.read(start, mmap.PAGESIZE - start % mmap.PAGESIZE).tobytes()
        return text.partition(b"\0")[0].decode(errors="replace")

    def print(self, text: str) -> None:
        """Through the program's own stdout, and so in order with all else that it prints."""
        data = np.frombuffer(text.encode(), np.uint8)
        for done in range(0, data.size, PASSAGE):
            piece = data[done : done + PASSAGE]
            self._passage[: piece.size] = piece
            self.order(Order.PRINT, 0, piece.size)
