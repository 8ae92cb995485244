"""What an installer would take on other machines. Only the packages' metadata is downloaded."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from bootstrap.builds import CUDA12, read_pins
from bootstrap.environment import OLDEST_GLIBC
from bootstrap.installer import pip_settings, uv_options
from tests.install.colab import PACKAGES as COLAB

pytestmark = pytest.mark.heavy

ROOT = Path(__file__).parents[2]
PINS = read_pins(ROOT / "constraints.txt")


@pytest.fixture
def resolve(tmp_path):
    _, variables = uv_options(pip_settings(Path(sys.executable))) or ([], {})

    def resolve(wanted, pins, python="3.13", machine="x86_64"):
        (tmp_path / "wanted.txt").write_text("\n".join(wanted))
        (tmp_path / "pins.txt").write_text("\n".join(f"{n}=={v}" for n, v in pins.items()))
        system = f"{machine}-manylinux_2_{OLDEST_GLIBC[machine]}"
        command = [sys.executable, "-m", "uv", "pip", "compile", "wanted.txt", "-c", "pins.txt"]
        command += [f"--python-version={python}", f"--python-platform={system}"]
        command += ["--only-binary=:all:", "--no-binary=warplab", "--no-annotate", "--no-header"]
        command += ["--no-python-downloads"]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return dict(line.split("==") for line in done.stdout.splitlines() if "==" in line)

    return resolve


def project(extras=""):
    return f"warplab{extras} @ {ROOT.as_uri()}"


@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
@pytest.mark.parametrize("python", ["3.11", "3.14"])
def test_every_pin_has_a_wheel(resolve, python, machine):
    found = resolve([project("[dev]"), f"torch==={PINS['torch']}"], PINS, python, machine)
    assert found.keys() - PINS.keys() == set(), "constraints.txt lacks these"
    assert "nvidia-cublas" in found


def test_the_pins_for_cuda_12_fit_the_rest(resolve):
    found = resolve([project("[dev]"), f"torch==={CUDA12.pins['torch']}"], PINS | dict(CUDA12.pins))
    assert found["nvidia-cuda-nvrtc-cu12"].startswith("12.8.")


@pytest.mark.parametrize("torch", ["2.9.1", "2.10.0", "2.11.0", "2.14.1", "2.16.0"])
def test_a_torch_keeps_all_that_it_brought(resolve, torch):
    before = resolve([f"torch==={torch}"], {})
    after = resolve([project(), f"torch==={torch}"], before)
    assert any(name.startswith("nvidia") for name in before) and before.items() <= after.items()


def test_colabs_versions_fit(resolve):
    held = {name: version for name, version in COLAB.items() if name != "absl-py"}
    held.pop("cuda-bindings")  # Colab's torch takes any of 12.9, and the nearest on PyPI just one
    found = resolve([project(), f"torch==={CUDA12.pins['torch']}"], held)
    assert found["protobuf"] == COLAB["protobuf"]
