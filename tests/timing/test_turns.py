"""Taking turns at a GPU. The queue needs no card, so most of this runs anywhere."""

import multiprocessing
import os
import signal
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from helpers import benchmark, devices, progress
from helpers.timing import runner, turns
from helpers.timing.turns import turn_on

pytestmark = [
    pytest.mark.timeout(120),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]
FORK = multiprocessing.get_context("fork")
NEVER = 10_000.0


@pytest.fixture(autouse=True)
def queue(monkeypatch):
    """Like /dev/shm. Nothing lapses unless a test asks, so no test passes by waiting."""
    for name in ("WAITING_LAPSE", "TIMING_LAPSE", "LONGEST_TURN"):
        monkeypatch.setattr(turns, name, NEVER)
    monkeypatch.setattr(turns, "POLL_SECONDS", 0.005)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o1777)
        monkeypatch.setenv("WARPLAB_TURNS", folder)
        yield Path(folder)


class Learner:
    """A process that takes a turn, and leaves when told to. It says what it is doing."""

    def __init__(self, card="card", user=None, inside=lambda: None):
        self._pipe, theirs = FORK.Pipe()
        self.process = FORK.Process(target=self._live, args=(theirs, card, user, inside))
        self.process.start()

    @staticmethod
    def _live(pipe, card, user, inside):
        os.umask(0o777)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if user is not None:
            os.setuid(user)
        try:
            with progress.progress_to(pipe.send), turn_on(card) as keep:
                inside()
                pipe.send("timing")
                while pipe.recv() == "keep":
                    keep()
                    pipe.send("timing")
        except KeyboardInterrupt:
            pipe.send("interrupted")
            pipe.recv()

    def says(self):
        assert self._pipe.poll(60)
        return self._pipe.recv()

    def until(self, words):
        while words not in (said := self.says()):
            assert "Waiting" in said
        return said

    def waits(self):
        return "Waiting for the GPU" in self.says()

    def gets_the_turn(self):
        while (said := self.says()) != "timing":
            assert "Waiting" in said

    def tell(self, word):
        self._pipe.send(word)

    def signal(self, number):
        os.kill(self.process.pid, number)


@pytest.fixture
def learner():
    started = []

    def start(**options):
        started.append(Learner(**options))
        return started[-1]

    yield start
    for one in started:
        one.process.kill()
        one.process.join()


def test_learners_are_served_in_their_order_of_arrival(learner, queue):
    (first := learner()).gets_the_turn()
    second = learner()
    assert "of yours is timing (1 ahead of you)" in second.says()
    third = learner()
    assert "2 ahead" in third.says()
    first.tell("leave")
    second.gets_the_turn()
    third.until("1 ahead")
    second.tell("leave")
    third.gets_the_turn()
    third.tell("leave")
    third.process.join()
    assert not list(queue.iterdir())


def test_no_two_ever_hold_the_turn(queue):
    count = FORK.RawValue("i", 0)

    def add():
        for _ in range(10):
            with turn_on("card"):
                seen = count.value
                time.sleep(0.001)
                count.value = seen + 1

    def two_threads():
        (thread := threading.Thread(target=add)).start()
        add()
        thread.join()

    processes = [FORK.Process(target=two_threads) for _ in range(3)]
    for step in ("start", "join"):
        for process in processes:
            getattr(process, step)()
    assert count.value == 60


def test_each_card_has_its_own_turn(learner):
    learner(card="one").gets_the_turn()
    assert learner(card="another").says() == "timing"


def test_a_turn_inside_a_turn_is_the_same_one(learner):
    with turn_on("card"):
        with turn_on("card") as keep:
            keep()
        # Forked outside this context, which a child would take for its own turn.
        started = []
        (thread := threading.Thread(target=lambda: started.append(learner()))).start()
        thread.join()
        assert started[0].waits()
    started[0].gets_the_turn()


def test_a_killed_process_holds_nothing_even_if_its_child_lives(learner, queue):
    child = FORK.RawValue("i", 0)

    def fork():
        if pid := os.fork():
            child.value = pid
        else:
            time.sleep(200)
            os._exit(0)

    (first := learner(inside=fork)).gets_the_turn()
    try:
        second = learner()
        assert second.waits()
        first.signal(signal.SIGKILL)
        second.gets_the_turn()
        assert len(list(queue.iterdir())) == 1
    finally:
        os.kill(child.value, signal.SIGKILL)


def test_an_interrupted_wait_leaves_the_queue(learner, queue):
    learner().gets_the_turn()
    second = learner()
    assert second.waits()
    second.signal(signal.SIGINT)
    second.until("interrupted")
    assert len(list(queue.iterdir())) == 1


def test_a_stopped_holder_is_passed_by_and_then_waits_again(learner, monkeypatch):
    with monkeypatch.context() as hasty:
        hasty.setattr(turns, "TIMING_LAPSE", 0.3)
        (first := learner()).gets_the_turn()
    first.signal(signal.SIGSTOP)
    (second := learner()).gets_the_turn()
    first.signal(signal.SIGCONT)
    first.tell("keep")
    assert first.waits()
    second.tell("leave")
    first.gets_the_turn()


def test_a_stopped_waiter_is_passed_by(learner, monkeypatch):
    (first := learner()).gets_the_turn()
    monkeypatch.setattr(turns, "WAITING_LAPSE", 0.3)
    second = learner()
    assert second.waits()
    second.signal(signal.SIGSTOP)
    first.tell("leave")
    learner().gets_the_turn()


def test_a_long_benchmark_lets_the_others_in(learner, monkeypatch):
    monkeypatch.setattr(turns, "LONGEST_TURN", 0)
    (first := learner()).gets_the_turn()
    second = learner()
    assert second.waits()
    first.tell("keep")
    second.gets_the_turn()
    assert first.waits()


def test_a_ticket_that_was_tidied_away_is_written_again(learner, queue):
    (first := learner()).gets_the_turn()
    next(queue.iterdir()).unlink()
    first.tell("keep")
    first.gets_the_turn()
    assert learner().waits()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be two users")
def test_users_with_the_strictest_umask_share_a_queue(learner, queue):
    (first := learner(user=61001)).gets_the_turn()
    second = learner(user=61002)
    assert "user 61001 is timing" in second.says()
    first.signal(signal.SIGKILL)
    second.gets_the_turn()
    assert {path.stat().st_uid for path in queue.iterdir()} == {61001, 61002}  # not its to remove


def test_without_the_folder_timing_goes_on_with_a_warning(monkeypatch, queue):
    monkeypatch.setenv("WARPLAB_TURNS", str(queue / "absent"))
    with pytest.warns(UserWarning, match="without taking turns.*absent"), turn_on("card") as keep:
        keep()


def test_benchmark_compiles_before_its_turn_and_leaves_after_an_error(monkeypatch, queue):
    monkeypatch.setattr(devices, "require_gpu", lambda _: None)
    monkeypatch.setattr(turns, "card_in_use", lambda: "card")
    monkeypatch.setattr(runner, "_Stopwatch", lambda *_: SimpleNamespace(prepare=lambda f: f))
    tickets = []

    def contender():
        tickets.append(len(list(queue.iterdir())))
        return 1 / (3 - len(tickets))

    with pytest.raises(ZeroDivisionError):
        benchmark({"f": contender})
    assert tickets == [0, 1, 1] and not list(queue.iterdir())


@pytest.mark.gpu
def test_benchmark_waits_for_the_card_and_may_be_nested(learner):
    x, signs = torch.zeros(8, device=devices.device), []
    (other := learner(card=turns.card_in_use())).gets_the_turn()

    def on_sign(sign):
        signs.append((sign, x[0].item()))
        with suppress(OSError):
            other.tell("leave")

    def nested():
        benchmark({"inner": lambda: x.add_(1)}, rounds=1)

    with progress.progress_to(on_sign):
        benchmark({"f": lambda: x.add_(1)}, rounds=2)
    assert "Waiting for the GPU" in signs[0][0] and signs[0][1] == 1  # only the untimed call
    assert len(benchmark({"outer": nested}, rounds=1).samples["outer"]) == 1
