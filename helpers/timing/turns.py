"""Processes that share a GPU take turns at timing on it, whichever users they belong to.

Each writes a ticket of its own into a folder that all can write, and only reads the others'. So
there is no shared file whose owner or mode could shut anyone out. A ticket is a file:

    its name            the card, and the time of arrival, which orders the queue
    a lock on it        its process is alive; the system drops the lock when the process dies
    its time of change  lies ahead, and says until when it counts; a stopped process lets it lapse
    its size            1 while it claims the turn
"""

import fcntl
import os
import pwd
import time
import uuid
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

import torch

from helpers import devices
from helpers.progress import Progress

POLL_SECONDS = 0.1
WAITING_LAPSE = 3.0  # seconds without a sign of life, after which the queue passes a process by
TIMING_LAPSE = 20.0  # the same for the one whose turn it is
LONGEST_TURN = 60.0  # then it goes to the back of the queue, and carries on from there

_held: ContextVar[dict[str, "_Turn"]] = ContextVar("held")
_ours: set[str] = set()  # closing any descriptor of one of these would drop this process's lock


def queue_folder() -> Path:
    return Path(os.environ.get("WARPLAB_TURNS") or "/dev/shm")


def card_in_use() -> str:
    """Not its number, which depends on each user's CUDA_VISIBLE_DEVICES."""
    return str(torch.cuda.get_device_properties(devices.device).uuid)


def is_timing() -> bool:
    """Whether the caller is inside a turn."""
    return bool(_held.get({}))


@contextmanager
def turn_on(card: str) -> Iterator[Callable[[], None]]:
    """Wait for the turn, and hold it. Call what this yields between steps, to keep the turn.

    Inside a turn on the same card, it is that turn.
    """
    held = _held.get({})
    if card in held:
        yield held[card].keep
        return
    turn = _Turn(card)
    token = _held.set(held | {card: turn})
    try:
        turn.take()
        yield turn.keep
    finally:
        turn.leave()
        _held.reset(token)


@dataclass(frozen=True)
class _Rival:
    name: str
    user: int
    claims: bool


class _Turn:
    def __init__(self, card: str) -> None:
        self._prefix = f"warplab-turn-v1.{card}."
        self._ticket: Path | None = None
        self._file = -1
        self._until = self._since = 0.0

    def take(self) -> None:
        try:
            self._join()
            self._wait()
        except OSError as error:
            self.leave()
            warnings.warn(
                f"Timing without taking turns, since {queue_folder()} cannot be used: "
                f"{error.strerror}. If others share this GPU, their work may slow yours.",
                stacklevel=1,
            )
        self._since = time.monotonic()

    def keep(self) -> None:
        if self._ticket is None:
            return
        unbroken = self._extend(TIMING_LAPSE) and self._ticket.exists()
        if not unbroken or time.monotonic() - self._since > LONGEST_TURN:
            self.leave()
            self.take()

    def leave(self) -> None:
        ticket, self._ticket = self._ticket, None
        file, self._file = self._file, -1
        if file >= 0:
            os.close(file)
        if ticket is not None:
            with suppress(OSError):
                ticket.unlink()
            _ours.discard(ticket.name)

    def _join(self) -> None:
        name = f"{self._prefix}{time.time_ns():020}.{uuid.uuid4().hex}"
        _ours.add(name)
        # Nobody may see the ticket before it is locked, or it would be taken for a dead one.
        self._ticket = queue_folder() / f".{name}"
        self._file = os.open(self._ticket, os.O_RDWR | os.O_CREAT | os.O_EXCL)
        os.fchmod(self._file, 0o644)  # whatever the umask
        fcntl.lockf(self._file, fcntl.LOCK_EX)  # unlike flock, not kept alive by a forked child
        self._extend(WAITING_LAPSE)
        self._ticket = self._ticket.rename(queue_folder() / name)

    def _extend(self, seconds: float) -> bool:
        """Whether the ticket has counted without a break."""
        old, self._until = self._until, time.time() + seconds
        os.utime(self._file, (self._until, self._until))
        return time.time() < old

    def _wait(self) -> None:
        with Progress("", total=1) as sign:
            while True:
                self._extend(WAITING_LAPSE)
                assert self._ticket is not None
                if not self._ticket.exists():  # the folder was tidied
                    self.leave()
                    self._join()
                mine = self._ticket.name
                ahead = [rival for rival in self._rivals() if rival.claims or rival.name < mine]
                if not ahead and self._claim():
                    return
                sign.title, sign.total = _waiting_for(ahead), max(sign.total, len(ahead) + 1)
                sign.update(sign.total - len(ahead))
                time.sleep(POLL_SECONDS)

    def _claim(self) -> bool:
        """Claim first and look second: of two that claim at once, at least one sees the other."""
        os.ftruncate(self._file, 1)
        self._extend(TIMING_LAPSE)
        if any(rival.claims for rival in self._rivals()):
            os.ftruncate(self._file, 0)
            return False
        return True

    def _rivals(self) -> Iterator[_Rival]:
        for path in queue_folder().iterdir():
            if path.name.startswith(self._prefix) and path != self._ticket:
                with suppress(OSError):  # it has just left, or is no ticket
                    now, ticket = time.time(), path.lstat()
                    if _is_alive(path) and now < ticket.st_mtime:
                        yield _Rival(path.name, ticket.st_uid, ticket.st_size > 0)


def _is_alive(ticket: Path) -> bool:
    """Also removes a dead ticket, if it is this user's."""
    if ticket.name in _ours:
        return True
    file = os.open(ticket, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return True
    finally:
        os.close(file)
    with suppress(OSError):
        ticket.unlink()
    return False


def _waiting_for(ahead: list[_Rival]) -> str:
    timing = "".join(f": {_who(rival.user)} is timing" for rival in ahead if rival.claims)
    return f"Waiting for the GPU{timing} ({len(ahead)} ahead of you)"


def _who(user: int) -> str:
    if user == os.geteuid():
        return "another notebook or program of yours"
    try:
        return pwd.getpwuid(user).pw_name
    except KeyError:  # as in another container
        return f"user {user}"
