import subprocess
import sys

import pytest
import torch

from helpers import devices
from helpers.cuda.toolkit import find_program

# One thread is fastest for the small tensors of these tests, and leaves the other cores to xdist.
torch.set_num_threads(1)


def pytest_addoption(parser):
    parser.addoption("--heavy", action="store_true", help="also run the tests marked heavy")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--heavy"):
        heavy = [item for item in items if item.get_closest_marker("heavy")]
        config.hook.pytest_deselected(items=heavy)
        items[:] = [item for item in items if item not in heavy]
    if not devices.has_gpu():
        reason = f"needs a GPU: {devices.gpu_problem() or 'WARPLAB_DEVICE is cpu'}"
        for item in items:
            if item.get_closest_marker("gpu"):
                item.add_marker(pytest.mark.skip(reason=reason))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def outside_any_cell(monkeypatch):
    """Or a test that ran cells would leave later ones in its last, where a warning comes once."""
    monkeypatch.setattr("helpers.doubts._told", None)
    monkeypatch.setattr("helpers.edits._in_cell", None)
    monkeypatch.setattr("helpers.course.failures._left_behind", {})


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return torch.device(request.param)


@pytest.fixture
def course(tmp_path, monkeypatch):
    """An empty course folder of a learner's, as the working folder."""
    for name in ("kernels", "notebooks"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(params=["memcheck", "racecheck"])
def sanitize(request, monkeypatch):
    """Runs Python text under a tool of compute-sanitizer, and returns the report."""
    sanitizer = find_program("compute-sanitizer") or pytest.skip("needs compute-sanitizer")
    monkeypatch.setenv("PYTORCH_NO_CUDA_MEMORY_CACHING", "1")  # so that each tensor has bounds

    def run(program):
        command = [sanitizer, "--tool", request.param, "--error-exitcode", "1"]
        command += ["--report-api-errors", "no"]  # NVIDIA's bindings probe for newer functions
        command += [sys.executable, "-c", f"{program}\ntorch.cuda.synchronize()"]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[:5000] + done.stderr
        return done.stdout.replace("(", " ")

    return run
