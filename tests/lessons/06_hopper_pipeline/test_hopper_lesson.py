"""The lesson's own kernels: what its pictures of them show, and what its prose says of them."""

import shutil
import tarfile
from functools import cache, partial
from pathlib import Path

import pytest
import torch

from helpers import KernelError, LimitError, TensorMap, diff, load, paths, trace
from helpers.course.solutions import solution
from helpers.cuda import kernel
from helpers.timing.measurement import Measurement
from helpers.tracing import tracing
from ptxemu.observers import events
from tests.generations.cards import cell_with
from tests.lessons.answers import attempts
from warplab.lessons.hopper import checks, layouts, ring_picture, traffic, with_edit
from warplab.lessons.hopper.moves import Ring

gemm = load("hopper/hgemm.py")


def compiled(cell):
    return load(cell[cell.index("\n") :], arch="sm_90a")


@cache
def lesson():
    """What the lesson's cells define, less what they show."""
    names = {"torch": torch, "diff": diff, "TensorMap": TensorMap, "partial": partial, "gemm": gemm}
    for words in ("def check(", "def launcher(", "MISTAKES = "):
        exec(cell_with(6, words).partition("\nexperiment(")[0], names)
    for name in ("boxes", "plain"):
        names[name] = compiled(cell_with(6, f"%%cuda {name} "))
    return names


def plain_run(stages, steps, mistake=None):
    library = lesson()["plain"]
    if mistake:
        library = with_edit(library, *lesson()["MISTAKES"][mistake])
    return partial(lesson()["check"], lesson()["launcher"](library, stages), 72, 72, 64 * steps)


def texts_of(picture):
    return [text.get_text() for axes in picture.axes for text in axes.texts]


def box(swizzle, matrix, row=0, col=0, height=8):
    out = torch.full((height * swizzle // 2,), -1, dtype=torch.int16)
    described = TensorMap(matrix, (height, swizzle // 2), swizzle)
    lesson()["boxes"].one_box[1, 32](described, out, len(out), row, col)
    return out


def test_the_box_picture_shows_where_each_chunk_came_from():
    matrix = torch.arange(1, 12 * 96 + 1, dtype=torch.int16).view(12, 96)
    cells = texts_of(layouts.landing_picture(matrix, box(128, matrix, 6, 48)))
    assert cells[8:16] == [*(f"row 7: {chunk}" for chunk in (7, 6, 9, 8, 11, 10)), *["zeros"] * 2]
    assert cells[48:] == ["zeros"] * 16
    assert set(texts_of(layouts.landing_picture(matrix, torch.full((512,), -1)))) == {"?"}


@pytest.mark.parametrize("stages", [1, 3])
def test_each_stage_is_filled_multiplied_and_released_in_turn(stages):
    with trace() as t:
        assert plain_run(stages, 2 * stages)()
    ring = Ring(t.events)
    assert ring.lead == stages
    for stage in range(stages):
        moves = [(m.verb, m.gate and m.gate.name, m.phase) for m in ring.moves if m.stage == stage]
        full, empty = f"full[{stage}]", f"empty[{stage}]"
        assert moves == [
            move
            for lap in (0, 1)
            for move in [
                ("pass", empty, lap - 1),
                ("fill", full, lap),
                ("pass", full, lap),
                ("multiply", None, None),
                ("release", empty, lap),
            ]
        ]
    assert all(len(ends) == 2 for ends in ring.completed.values())
    assert all(stall.end is not None for stall in ring.stalls)


@pytest.mark.parametrize(
    ("mistake", "marked", "said"),
    [
        ("count the producer too", "waits for phase 0\nof empty[0]", "lacks 1 of its 5 arrivals"),
        ("forget B", "waits for phase 0\nof full[0]", "lacks 8,192 bytes"),
        ("wait for this lap", "waits for phase 0\nof empty[0]", "Nobody has begun"),
        ("always phase 0", "race at", "used a tile before it was filled"),
        ("release early", "race at", "may still be reading"),
    ],
)
def test_a_broken_ring_is_drawn_up_to_its_fault(mistake, marked, said):
    picture = ring_picture(plain_run(2, 5, mistake))
    assert any(text.startswith(marked) for text in texts_of(picture))
    assert said in picture.captions[-1] and "✓" not in " ".join(picture.captions)


def test_a_ring_with_a_wrong_result_says_so():
    wrong = with_edit(lesson()["plain"], "step > 0", "false")
    picture = ring_picture(partial(lesson()["check"], lesson()["launcher"](wrong, 2), 64, 64, 128))
    assert "FAIL" in picture.get_suptitle()


def test_an_edit_of_text_that_has_gone_is_refused():
    with pytest.raises(LimitError, match="there 0 times"):
        with_edit(lesson()["plain"], "no such text", "")


def test_the_other_block_of_a_cluster_fills_and_releases_too():
    run = partial(lesson()["check"], lesson()["small"]("multicast"), 256, 256, 128)
    with trace() as t:
        assert run()
    ring = Ring(t.events)
    assert {m.verb for m in ring.moves if any(a.block for a in m.actors)} == {"fill", "release"}
    assert {m.gate.name for m in ring.moves if m.verb == "release"} == {"empty[0]", "empty[1]"}
    alone = partial(lesson()["check"], lesson()["small"]("persistent"), 256, 256, 128)
    table = traffic.counts_table({"alone": alone, "together": run})
    assert [row[-1] for row in table.rows] == ["48", "32"]


def test_a_trace_keeps_only_the_first_events_of_its_latest_launch(monkeypatch):
    monkeypatch.setattr(events, "KEPT_EVENTS", 40)
    with trace() as t:
        plain_run(2, 7)()
        assert 40 <= len(t.events) < 50
        with pytest.raises(KernelError, match="for ever"):
            plain_run(2, 5, "wait for this lap")()
    assert {event.kind for event in t.events} == {"init", "stall"}


@pytest.mark.parametrize("name", ["window", "descriptor", "deadlock", "store", "exchange"])
def test_no_check_sends_an_answer_to_a_card(name, monkeypatch):
    traced = []
    monkeypatch.setattr(kernel, "gpu_for", lambda _: traced.append(tracing()))
    assert getattr(checks, name)(compiled(solution(f"{checks.LESSON}/{name}").code))
    assert traced and all(traced)


def recorded_box(swizzle):
    matrix = torch.arange(16 * 64, dtype=torch.int16).view(16, 64)
    return Measurement(box(swizzle, matrix, height=16).tolist(), "Emulated.")


@pytest.mark.parametrize("name", ["swizzle", "phases"])
def test_a_retired_exercise_is_still_judged(name, course):
    with tarfile.open(Path(__file__).parents[2] / "release/0.1.0/course.tar.xz") as archive:
        archive.extract(f"solutions/{checks.LESSON}/{name}.md", course, filter="data")
    for code, status, words in attempts(checks.LESSON, name):
        answer = {}
        exec(code, answer)
        if name == "swizzle":
            verdict = checks.swizzle(answer["byte_of"], recorded_box)
        else:
            verdict = checks.phases(answer["producer"], answer["consumer"])
        assert verdict.status == status and words in verdict.message, code


@pytest.mark.parametrize("group", [2, 16, 32, 64])
def test_the_names_of_the_waves_do_not_overlap(group):
    row, col = torch.meshgrid(torch.arange(64), torch.arange(32), indexing="ij")
    waves = (row // group * group * 32 + col * group + row % group) // 128
    picture = layouts.order_picture(waves, 128, 256, k=8192)
    picture.draw_without_rendering()
    boxes = [text.get_window_extent().padded(-1) for text in picture.axes[0].texts]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * 16


def test_a_producer_in_a_cluster_must_await_the_last_releases(course):
    shutil.copytree(paths.installed_course() / "kernels", course / "kernels", dirs_exist_ok=True)
    file = course / "kernels/hopper/pipeline.cuh"
    file.write_text(file.read_text().replace("pipe.wait_empty(t++)", ""))
    with pytest.raises(KernelError, match=r"can leave before.*a wait in that block"):
        load("hopper/hgemm.py").LADDER["multicast"](*torch.zeros(3, 64, 64).half())
