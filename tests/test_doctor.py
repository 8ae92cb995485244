"""`warplab doctor`, here and on mocks of other machines."""

import os
import platform
import subprocess
import sys
import sysconfig

import pytest
import torch

from helpers import devices
from helpers.cuda import host, toolkit
from tests.tools import fake_program
from warplab import diagnosis
from warplab.cli import main
from warplab.diagnosis import probes

LANGUAGES = ["triton", "tilelang", "ninetoothed"]


def test_doctor_passes_here_and_names_a_missing_wheel(monkeypatch, capsys):
    quick = diagnosis.findings
    monkeypatch.setattr(diagnosis, "findings", lambda thorough: quick())
    assert main(["doctor"]) == 0
    some = {file: at for file, at in toolkit.header_folders().items() if file != "crt/mma.h"}
    monkeypatch.setattr(toolkit, "header_folders", lambda: some)
    assert main(["doctor"]) == 1
    assert "lacks some headers" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("place", "words"),
    [
        pytest.param("cpu", "the emulator", marks=pytest.mark.heavy),
        pytest.param("cuda", "the GPU", marks=pytest.mark.gpu),
    ],
)
@pytest.mark.parametrize("package", LANGUAGES)
def test_each_language_runs_on_the_device_in_use(monkeypatch, package, place, words):
    monkeypatch.setenv("WARPLAB_DEVICE", place)
    monkeypatch.setattr(devices, "device", torch.device(place))
    works, detail, _ = probes.language(package, thorough=True)
    assert works and detail.endswith(f"ran a test kernel on {words}."), detail


@pytest.mark.gpu
def test_triton_with_no_compiler_fails_on_the_gpu_and_is_given_the_mend(monkeypatch, tmp_path):
    monkeypatch.setenv("CC", str(tmp_path / "absent"))
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    works, _, mend = probes.language("triton", thorough=True)
    assert not works and "build-essential" in mend


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("raise OSError('libx.so\\nis gone')", "OSError: libx.so is gone"),
        ("import os; os.kill(os.getpid(), 9)", "crashed, with signal 9"),
    ],
)
def test_a_language_that_breaks_is_reported(monkeypatch, tmp_path, text, words):
    (tmp_path / "torch.py").write_text(text)
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{os.environ.get('PYTHONPATH', '')}")
    works, detail, _ = probes.language("triton", thorough=True)
    assert not works and words in detail


@pytest.mark.parametrize("on_gpu", [False, True])
def test_without_pythons_headers_only_a_gpu_is_in_trouble(monkeypatch, tmp_path, on_gpu):
    monkeypatch.setattr(sysconfig, "get_path", lambda *_: str(tmp_path))
    monkeypatch.setattr(probes, "gpu_in_use", lambda: on_gpu)
    found = diagnosis.findings()
    [compiler] = [finding for finding in found if finding.part == "C compiler"]
    assert not compiler.works and "Python.h is missing" in compiler.mend
    assert ("C compiler" in diagnosis.verdict(found)) == on_gpu


@pytest.mark.parametrize(
    ("machine", "driver", "torch_for", "words"),
    [
        ("x86_64", 12020, "13.0", "WARPLAB_TORCH=cuda12 ./run doctor"),
        ("x86_64", 13000, None, "WARPLAB_TORCH=cuda13 ./run doctor"),
        ("aarch64", 12060, "13.0", "whl/cu128"),
        ("x86_64", 11040, "12.8", "release 525"),
        ("wsl", 0, "13.0", "in Windows, and none inside Linux"),
        ("colab", 0, None, "Change runtime type"),
        ("colab", 12040, "13.0", "keeps that torch"),
    ],
)
def test_the_advice_suits_the_machine(monkeypatch, machine, driver, torch_for, words):
    monkeypatch.setattr(devices, "device", torch.device("cpu"))
    monkeypatch.setattr(devices, "driver_version", lambda: driver)
    monkeypatch.setattr(torch.version, "cuda", torch_for)
    monkeypatch.setattr(platform, "machine", lambda: machine)
    release = "6.6.87.2-microsoft-standard-WSL2" if machine == "wsl" else "6.8.0"
    monkeypatch.setattr(platform, "release", lambda: release)
    if machine == "colab":
        monkeypatch.setenv("COLAB_RELEASE_TAG", "release")
    [mend] = [mend for works, _, mend in (probes.gpu(), probes.driver()) if mend and not works]
    assert words in mend


@pytest.mark.parametrize(
    ("release", "cards", "words"),
    [("11.5", "sm_86", "from CUDA 11.5, and"), ("{}.0", "sm_90", "older than this sm_120 card")],
)
def test_an_old_nvcc_is_named(monkeypatch, tmp_path, release, cards, words):
    release = release.format(toolkit.nvrtc_version()[0])
    fake_program(tmp_path / "bin/nvcc", f"echo 'release {release},'; echo {cards}")
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    monkeypatch.setattr(devices, "has_gpu", lambda: True)
    monkeypatch.setattr(devices, "sm_of", lambda _: 120)
    works, _, mend = probes.nvcc()
    assert not works and words in mend and host.find_nvcc() in mend


def test_a_cache_that_cannot_be_written_or_that_all_can_write_is_named(monkeypatch, tmp_path):
    (tmp_path / "file").touch()  # not even root can make a folder in it
    monkeypatch.setenv("WARPLAB_CACHE", str(tmp_path / "file/cache"))
    assert "cannot be written" in probes.cache()[1]
    monkeypatch.setenv("WARPLAB_CACHE", str(tmp_path))
    assert probes.cache()[0]
    tmp_path.chmod(0o777)
    assert "Any user can write" in probes.cache()[1]


@pytest.mark.heavy
def test_a_setting_that_cannot_hold_is_the_only_finding():
    environment = os.environ | {"WARPLAB_LIMITS": "T4", "WARPLAB_DEVICE": "cpu"}
    command = [sys.executable, "-m", "warplab.cli", "doctor"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 1 and done.stdout.count("Unset it") == 1
    assert "again" not in done.stdout


def test_a_driver_that_does_not_load_is_quoted(monkeypatch, tmp_path):
    fake_program(tmp_path / "nvidia-smi", "echo 'Driver/library version mismatch'; exit 1")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(devices, "driver_version", lambda: 0)
    assert "version mismatch" in probes.driver()[1]
