"""WARPLAB_LIMITS. Imposing limits changes a process for good, so each GPU test starts its own."""

import subprocess
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import torch

from helpers import LimitError, devices, limits, load
from helpers.cuda import driver
from helpers.dsl import limited
from warplab.cli import main

KIB = 1024
CUDA = torch.device("cuda")


def card(name, sm, shared_kib, gigabytes):
    return SimpleNamespace(
        name=name,
        major=sm // 10,
        minor=sm % 10,
        total_memory=gigabytes * 10**9,
        shared_memory_per_multiprocessor=shared_kib * KIB,
        max_threads_per_multi_processor=2048,
        multi_processor_count=132,
    )


@pytest.fixture
def impose(monkeypatch):
    """Imposes limits on a mock of a GPU, and gives the share of its memory that torch may take."""

    def on(real, name):
        shares = []
        monkeypatch.setenv("WARPLAB_LIMITS", name)
        monkeypatch.setattr("torch.cuda.get_device_properties", lambda device=None: real)
        monkeypatch.setattr(
            "torch.cuda.set_per_process_memory_fraction", lambda share, _: shares.append(share)
        )
        limits.impose(CUDA)
        return shares

    return on


@pytest.mark.parametrize("name", ["RTX-4060", "rtx4060", " RTX 4060 "])
def test_torch_gives_the_smaller_cards_answers(impose, name):
    assert impose(card("H100", 90, 228, 80), name) == [0.1]
    seen = torch.cuda.get_device_properties(CUDA)
    assert (seen.shared_memory_per_block_optin, seen.total_memory) == (99 * KIB, 8 * 10**9)
    assert (seen.max_threads_per_multi_processor, seen.multi_processor_count) == (1536, 132)
    assert devices.sm_of(CUDA) == 89
    assert devices.card_name() == "H100 with the RTX 4060's limits imposed"


def test_nothing_changes_without_the_variable(impose):
    real = card("H100", 90, 228, 80)
    assert impose(real, " ") == []
    assert torch.cuda.get_device_properties(CUDA) is real


@pytest.mark.parametrize(("name", "carve_outs"), [("T4", [28]), ("", [])])
def test_the_driver_gets_ptx_and_an_sms_room_only_under_limits(
    impose, monkeypatch, name, carve_outs
):
    impose(card("H100", 90, 228, 80), name)
    loaded, attributes, fine = [], [], driver.cuda.CUresult.CUDA_SUCCESS
    mock = SimpleNamespace(
        CUfunction_attribute=driver.cuda.CUfunction_attribute,
        cuModuleGetFunction=lambda *_: (fine, 1),
        cuFuncGetAttribute=lambda *_: (fine, 0),
        cuFuncSetAttribute=lambda _, key, value: attributes.append((key.name, value)) or (fine,),
        cuOccupancyMaxActiveBlocksPerMultiprocessor=lambda *_: (fine, 1),
    )
    monkeypatch.setattr(driver, "cuda", mock)
    monkeypatch.setattr(driver, "on_device", lambda _: nullcontext())
    monkeypatch.setattr(driver, "_module", lambda code, _: loaded.append(code))
    monkeypatch.setattr(driver, "function", driver.Function)  # so that the mock's is not kept
    load("__global__ void k() {}").k._function(0).resident_blocks(32, 1024)
    (code,) = loaded
    assert code.startswith(b"//" if name else b"\x7fELF")
    assert not name or (b".target sm_75" in code and code.endswith(b"\0"))
    assert [value for key, value in attributes if "CARVEOUT" in key] == carve_outs


def test_tilelang_is_refused_a_block_that_only_the_real_card_holds(monkeypatch):
    programs = {"sm_75": SimpleNamespace(lowered=SimpleNamespace(launches=[{"shared": 65537}]))}
    limited.require_fit(programs.get)
    monkeypatch.setenv("WARPLAB_LIMITS", "T4")
    with pytest.raises(LimitError, match="65,537 bytes of shared memory, and the limit on sm_75"):
        limited.require_fit(programs.get)


def test_memory_is_never_added(impose):
    assert impose(card("RTX 4060", 89, 100, 8), "T4") == [1]


@pytest.mark.parametrize(
    ("real", "name", "words"),
    [
        (card("H100", 90, 228, 80), "T5", "'T5'. Unset it, or set it to one of T4, RTX-2060"),
        (card("A100", 80, 164, 40), "RTX-4060", "A100 is sm_80, and cannot run sm_89 code"),
        (card("RTX 4090", 89, 100, 24), "A100", "RTX 4090 has less shared memory"),
    ],
)
def test_impossible_limits_are_refused(impose, real, name, words):
    with pytest.raises(limits.CannotImpose, match=words):
        impose(real, name)


def test_limits_need_a_gpu(monkeypatch):
    monkeypatch.setenv("WARPLAB_LIMITS", "T4")
    with pytest.raises(limits.CannotImpose, match=r'none is in use.*arch="sm_75"'):
        limits.impose(torch.device("cpu"))


@pytest.mark.parametrize("mode", ["record", "rerecord"])
def test_a_lesson_never_records_under_limits(impose, monkeypatch, mode):
    monkeypatch.setenv("WARPLAB_MODE", mode)
    with pytest.raises(limits.CannotImpose, match="Recording needs the GPU as it is"):
        impose(card("H100", 90, 228, 80), "T4")


@pytest.mark.parametrize("command", [["record", "1"], ["calibrate", "--name", "mine"]])
def test_commands_store_nothing_under_limits(monkeypatch, capsys, tmp_path, command):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WARPLAB_LIMITS", "T4")
    monkeypatch.setattr(devices, "require_gpu", lambda what: None)
    assert main(command) == 1
    assert "WARPLAB_LIMITS imposes the T4's limits" in capsys.readouterr().err
    assert not [*tmp_path.iterdir()]


START = """
import pytest, torch
from helpers import LimitError, NeedsGPU, benchmark, device, diff, limits, load, measure
card = limits.imposed()
a, b = torch.randn(2, 256, 256, device=device).half()
"""
PROGRAMS = {
    "cuda": """
kernel = load("__global__ void arch(int* out) { *out = __CUDA_ARCH__; }").arch
out, room = torch.zeros(1, dtype=torch.int32, device=device), card.generation.shared_per_block
kernel[1, 1, room](out)
assert int(out) == 10 * card.sm
assert kernel.resident_blocks(32, room) == 1
with pytest.raises(LimitError, match=f"limit on sm_{card.sm}"):
    kernel[1, 1, room + 1](out)
library = load("__constant__ int c; __global__ void tell(int* out) { *out = c; }")
library.c.write([7])
library.tell[1, 1](out)
assert int(out) == 7
with pytest.raises(NeedsGPU, match="Hopper"):
    load("hopper/softmax.py").softmax(a.float())
with pytest.raises(torch.OutOfMemoryError):
    torch.empty(card.gigabytes * 10**9 + 1, dtype=torch.uint8, device=device)
timing = measure("any", [], {}, lambda: benchmark({"mm": lambda: a @ b}, rounds=1))
assert f"the {card.name}'s limits imposed" in timing.value.card in timing.label
""",
    "triton": """
gemm = load("nt_gemm/ninetoothed_gemm.py")
from helpers.dsl.triton_adapter import compiled_by
c = torch.full_like(a, torch.nan)
assert compiled_by(lambda: gemm.make_kernel()(a, b, c)).sm == card.sm
assert diff(c, a.float() @ b.float())
if card.sm >= 80:
    with pytest.raises(LimitError, match="the limit is 101,376"):
        gemm.make_kernel(128, 256, 64, 8, 4)(a, b, c)
""",
    "tilelang": """
x = torch.randn(4, 131072, device=device)
assert diff(load("softmax/tuned.py").softmax(x), x.softmax(1))
with pytest.raises(LimitError, match=f"limit on sm_{card.sm}"):
    load("nt_gemm/tilelang_gemm.py").tilelang_gemm(a, b)
""",
    "tilelang without nvcc": """
kernel = load("softmax/solution.py").tl_softmax
kernel.execution_backend = "nvrtc"
assert diff(kernel(a.float()), a.float().softmax(1))
""",
}


@pytest.mark.gpu
@pytest.mark.parametrize("language", PROGRAMS)
@pytest.mark.parametrize("name", ["T4", "RTX-4060"])
def test_a_real_gpu_runs_the_smaller_cards_code_and_no_more(name, language, monkeypatch):
    monkeypatch.setenv("WARPLAB_LIMITS", name)
    if limits.imposed().sm > devices.sm_of(devices.device):
        pytest.skip(f"this GPU is older than the {name}")
    command = [sys.executable, "-c", START + PROGRAMS[language]]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2500:]
