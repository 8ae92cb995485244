"""Which CUDA is chosen, among folders that are laid out as the wheels would be."""

import sys

import pytest
from cuda import bindings

from helpers.cuda import toolkit
from tests.tools import fake_program

FILES = [
    "cu13/lib/libnvrtc.so.13",
    "cu13/include/cuda_fp16.h",
    "cu13/include/crt/mma.h",
    "cu13/include/cccl/cuda/std/type_traits",
    "cuda_nvrtc/lib/libnvrtc.so.12",
    "cuda_runtime/include/cuda_fp16.h",
    "cuda_cccl/include/cuda/std/type_traits",
]


@pytest.fixture
def nvidia(tmp_path, monkeypatch):
    for file in FILES:
        (path := tmp_path / "nvidia" / file).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    return tmp_path / "nvidia"


@pytest.mark.parametrize(
    ("torch_cuda", "binding", "major"),
    [("12.8", "13.1", 12), ("13.0", "12.9", 13), (None, "12.9", 12), (None, "13.1", 13)],
)
def test_nvrtc_follows_torch(nvidia, monkeypatch, torch_cuda, binding, major):
    (torch := nvidia.with_name("torch")).mkdir()
    (torch / "version.py").write_text(f"cuda = {torch_cuda!r}")
    monkeypatch.setattr(toolkit, "_package_folders", lambda name: [torch])
    monkeypatch.setattr(bindings, "__version__", binding)
    first = toolkit._nvrtc_places()[0]
    assert first.is_file() and first.name == f"libnvrtc.so.{major}"


@pytest.mark.parametrize(
    ("version", "wheels"),
    [((12, 8), ["cuda_runtime", "cu13", "cuda_cccl"]), ((13, 0), ["cu13"] * 3)],
)
def test_headers_follow_nvrtc(nvidia, monkeypatch, version, wheels):
    monkeypatch.setattr(toolkit, "nvrtc_version", lambda: version)
    folders = toolkit.header_folders.__wrapped__().values()
    assert [folder.relative_to(nvidia).parts[0] for folder in folders] == wheels


@pytest.mark.parametrize(("version", "count"), [((12, 6), 1), ((12, 8), 3), ((13, 0), 4)])
def test_an_older_nvrtc_is_given_no_flag_that_it_lacks(monkeypatch, version, count):
    monkeypatch.setattr(toolkit, "nvrtc_version", lambda: version)
    flags = ["-lineinfo", "-pch", "--pch-dir=/a", "--no-cache"]
    assert toolkit.known_flags(flags) == flags[:count]


def test_the_version_of_an_nvcc(tmp_path):
    (nvcc := tmp_path / "nvcc").write_text("#!/bin/sh\necho 'Cuda tools, release 11.5, V11.5.119'")
    nvcc.chmod(0o755)
    assert toolkit.nvcc_version(nvcc) == (11, 5)
    assert toolkit.nvcc_version(tmp_path / "absent") is None


@pytest.mark.parametrize(
    ("name", "script", "is_taken"),
    [
        ("nvdisasm", "echo release 11.5", False),
        ("cuobjdump", "echo release 11.5", False),
        ("ptxas", "echo release 11.5", False),
        ("nvdisasm", "exit 127", False),
        ("nvdisasm", "echo release 99.0", True),
        ("ncu", "echo release 11.5", True),
    ],
)
def test_a_system_program_reads_our_code_only_if_it_is_the_newest(
    tmp_path, monkeypatch, name, script, is_taken
):
    systems = fake_program(tmp_path / name, script)
    monkeypatch.setenv("PATH", str(tmp_path))
    found = toolkit.find_program(name)
    assert found and (found == systems) == is_taken
