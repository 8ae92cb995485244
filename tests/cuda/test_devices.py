"""The choice of a GPU, on mocks of the machines that learners have."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from cuda import bindings
from cuda.bindings import driver as cuda

from helpers import NeedsGPU, benchmark, devices
from helpers.course.frames import Frame
from helpers.course.panels import Panel
from helpers.cuda import driver, toolkit

CU126 = "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90"
CU128 = "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120"


@pytest.mark.parametrize(
    ("driver_for", "torch_for", "nvrtc", "sm", "built", "words"),
    [
        (12000, "12.8", "12.9.7", 75, CU128, None),
        (12020, "12.6", "12.9.7", 89, CU126, None),
        (13000, "12.8", "12.9.7", 120, CU128, None),
        (13000, "13.0", "13.0.3", 121, CU128, None),
        (13000, "13.0", "13.0.3", 130, "sm_90 compute_120", None),
        (0, "13.0", "13.0.3", 90, CU128, "no NVIDIA driver"),
        (11080, "12.8", "12.9.7", 80, CU128, "only CUDA 11.8; install release 525"),
        (12040, "13.0", "13.0.3", 80, CU128, "torch is for CUDA 13.*for CUDA 12, or.*release 580"),
        (12040, "12.8", "13.0.3", 80, CU128, "cuda-bindings is for CUDA 13"),
        (12080, "12.6", "12.9.7", 120, CU126, "no code for an sm_120"),
        (12080, "12.6", "12.9.7", 70, CU126, "sm_70.*Turing"),
        (13000, None, "13.0.3", 90, "", "CPU build"),
    ],
)
def test_which_machines_have_a_usable_gpu(
    monkeypatch, driver_for, torch_for, nvrtc, sm, built, words
):
    monkeypatch.setattr(devices, "driver_version", lambda: driver_for)
    monkeypatch.setattr(devices, "sm_of", lambda _: sm)
    monkeypatch.setattr(torch.version, "cuda", torch_for)
    monkeypatch.setattr(bindings, "__version__", nvrtc)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_arch_list", built.split)
    problem = devices.gpu_problem()
    assert problem is None if words is None else re.search(words, problem)


def test_every_call_to_the_driver_is_in_cuda_12_0():
    """NVIDIA's header names each form of a call after the version that brought it."""
    header = (toolkit.header_folders()["cuda_fp16.h"] / "cudaTypedefs.h").read_text()
    forms = re.findall(r"\*PFN_(cu\w+?)_v(\d{4,})", header)
    old_enough = {name for name, version in forms if int(version) <= devices.OLDEST_DRIVER}
    sources = "".join(path.read_text() for path in Path(devices.__file__).parent.rglob("*.py"))
    calls = set(re.findall(r"\b(?:cuda|driver)\.(cu[A-Z]\w+)\(", sources))
    assert "cuLaunchKernel" in calls and "cuCtxFromGreenCtx" not in old_enough
    assert calls <= old_enough


def test_a_driver_that_is_too_old_for_a_kernel_lets_a_recording_stand_in():
    with pytest.raises(NeedsGPU, match="newer NVIDIA driver"):
        driver.ok((cuda.CUresult.CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER,))


def test_each_thread_is_put_on_the_chosen_gpu_once(monkeypatch):
    chosen, selected = torch.device("cuda:1"), []
    monkeypatch.setattr(devices, "device", chosen)
    monkeypatch.setattr(
        torch.cuda, "set_device", lambda to: selected.append((threading.get_ident(), to))
    )
    with ThreadPoolExecutor(1) as pool:
        list(pool.map(devices.require_gpu, ["A callback", "The next"]))
        assert selected == [(pool.submit(threading.get_ident).result(), chosen)]


def test_a_slider_draws_on_the_chosen_gpu_in_any_thread(monkeypatch):
    events = []
    monkeypatch.setattr(devices, "device", torch.device("cuda:1"))
    monkeypatch.setattr(torch.cuda, "set_device", lambda to: events.append(str(to)))
    panel = Panel({"n": [1, 2]}, {"n": 1}, lambda _: events.append("drawn") or Frame())
    with ThreadPoolExecutor(1) as pool:
        pool.submit(setattr, panel.controls["n"], "value", 2).result()
    panel.close()
    assert events == ["cuda:1", "drawn"]


@pytest.mark.gpu
def test_a_callback_in_another_thread_times_the_chosen_gpu(monkeypatch):
    last = torch.device("cuda", torch.cuda.device_count() - 1)
    monkeypatch.setattr(devices, "device", last)
    places = set()
    with ThreadPoolExecutor(1) as pool:
        call = {"f": lambda: places.add(torch.ones(8, device="cuda").device)}
        pool.submit(benchmark, call, rounds=2).result()
    assert places == {last}
