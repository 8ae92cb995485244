import pytest
import torch

from helpers import CompileError, NeedsGPU, devices, diff, gpu_only, load_extension
from helpers.cuda import extension, host, toolkit
from helpers.cuda.extension import build_error
from tests.tools import fake_program

FILES = [f"ablation/extension/{name}" for name in ("bindings.cpp", "ladder.cu", "cublas.cu")]


def test_without_a_gpu_it_says_what_it_needs(monkeypatch):
    monkeypatch.setattr(devices, "device", torch.device("cpu"))
    with pytest.raises(NeedsGPU, match=r"nvcc.*GPU"):
        load_extension(FILES)


def test_the_nvcc_is_a_toolkits_and_never_the_wheels(monkeypatch, tmp_path):
    for variable in ("CUDA_HOME", "CUDA_PATH", "PATH"):
        monkeypatch.setenv(variable, "")
    toolkit.nvrtc_version()  # before its wheel is hidden
    monkeypatch.setattr("sys.executable", str(tmp_path / "python"))
    monkeypatch.setattr(toolkit, "_system_roots", lambda: [tmp_path / "cuda"])
    monkeypatch.setattr(toolkit, "_wheels", lambda _: [tmp_path / "wheel"])
    fake_program(tmp_path / "wheel/bin/nvcc", "")
    assert host.find_nvcc() is None
    systems = fake_program(tmp_path / "cuda/bin/nvcc", "")
    assert host.find_nvcc() == systems


@pytest.mark.parametrize("place", ["/k/ladder.cu(12)", "/k/ladder.cu:12:5"])
def test_a_build_error_names_the_line(place):
    error = build_error(f"[1/3] nvcc ...\n{place}: error: no such thing\nninja: build stopped")
    assert (error.line, str(error)) == (12, "ladder.cu, line 12: no such thing")


@pytest.fixture
def build(course, monkeypatch):
    """Builds mine.cu as on a GPU, with tools that fail with `log`, or else write junk."""
    mine = course / "kernels/mine.cu"
    mine.write_text('#include <cublas_v2.h>\n#include "typo.h"\nint x = y;\n')
    monkeypatch.setenv("WARPLAB_CACHE", str(course))
    monkeypatch.setenv("CUDA_HOME", str(course))
    monkeypatch.setattr(devices, "has_gpu", lambda: True)
    monkeypatch.setattr(devices, "sm_of", lambda _: 90)
    monkeypatch.setattr(devices, "driver_version", lambda: 13000)
    monkeypatch.setattr(host, "cpp_problem", lambda: None)

    def run(log, nvcc=None):
        nvcc = nvcc or toolkit.nvrtc_version()[0]
        fake_program(course / "bin/nvcc", f"echo 'release {nvcc}.0,' sm_90")
        said = f"import sys; sys.exit({log.replace('MINE', str(mine))!r})"
        junk = "import json, sys; s = json.loads(sys.argv[1]); "
        junk += "open(f'{s[\"build_directory\"]}/{s[\"name\"]}.so', 'w').write('junk')"
        monkeypatch.setattr(extension, "_BUILDER", said if log else junk)
        load_extension("mine.cu")

    return run


@pytest.mark.parametrize(
    ("log", "options", "words"),
    [
        ("nvcc fatal : Unsupported gpu architecture" + "\nnoise" * 20, {}, "Unsupported gpu"),
        ("/cuda/host_config.h:143:2: error: unsupported GNU version", {}, "unsupported GNU"),
        ("MINE:1:10: fatal error: cublas_v2.h: No such file or directory", {}, "cublas_v2.h"),
        ("/usr/bin/ld: cannot find -lcublas", {}, "cannot find -lcublas"),
        ("MINE(3): error: too new for me", {"nvcc": 11}, "is from CUDA 11.0"),
        ("", {"nvcc": 14}, "is from CUDA 14.0"),
        ("", {}, "does not load"),
    ],
)
def test_a_build_that_the_tools_fail_is_a_note(build, capsys, log, options, words):
    with gpu_only():
        build(log, **options)
    assert words in capsys.readouterr().out


@pytest.mark.parametrize(
    "log",
    [
        'MINE(3): error: "y" is undefined',
        "MINE:2:10: fatal error: typo.h: No such file or directory",
    ],
)
def test_a_mistake_in_the_learners_file_is_still_an_error(build, log):
    with pytest.raises(CompileError, match=r"^mine\.cu, line"), gpu_only():
        build(log)


@pytest.mark.gpu
def test_the_ladder_builds_as_one_module():
    try:
        module = load_extension(FILES, link=["-lcublas"])
    except NeedsGPU as lacking:
        pytest.skip(str(lacking))
    a, b = torch.randn(131, 72, device="cuda").half(), torch.randn(72, 200, device="cuda").half()
    names = [name for name in dir(module) if name.startswith(("abl_", "hgemm_"))]
    assert "hgemm_cublas" in names and len(names) == 7
    for name in names:
        c = torch.full((131, 200), torch.nan, device="cuda").half()
        getattr(module, name)(a, b.T.contiguous() if name.endswith("_bt") else b, c)
        assert diff(c, a.float() @ b.float()), name
    with pytest.raises(ValueError, match="float16"):
        module.hgemm_cublas(a.float(), b, c)
