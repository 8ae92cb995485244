"""`warplab exec` on Python. The files in inside/ hold tests that are run under the command."""

import ast
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import torch

from helpers import devices
from warplab.cli import main

INSIDE = Path(__file__).parent / "inside"
ROOT = Path(__file__).parents[2]


def execute(*words, folder, device="cpu"):
    path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT)]))
    # -P keeps the working folder off the path, as the installed command does.
    command = [sys.executable, "-P", "-m", "warplab.cli", "exec", *map(str, words)]
    environment = os.environ | {"WARPLAB_DEVICE": device, "PYTHONPATH": path}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def passed(names, folder, device):
    """Run these files' tests, and give the names of those that passed, and the output."""
    options = "-c", os.devnull, "--rootdir", INSIDE, "--noconftest", "-p", "no:cacheprovider"
    files = [INSIDE / name for name in names]
    done = execute(
        "-m", "pytest", *options, "--junitxml=r.xml", *files, folder=folder, device=device
    )
    assert done.returncode == 0, done.stdout + done.stderr
    cases = ElementTree.parse(folder / "r.xml").iter("testcase")
    return {c.get("name").partition("[")[0] for c in cases if c.find("skipped") is None}, done


def named_in(name):
    functions = (n for n in ast.parse((INSIDE / name).read_text()).body if hasattr(n, "name"))
    return {function.name for function in functions if function.name.startswith("test_")}


@pytest.mark.heavy
def test_tests_for_a_gpu_run_without_one(tmp_path):
    names, done = passed(["anywhere.py", "pretended.py"], tmp_path, "cpu")
    assert names > named_in("anywhere.py")
    assert done.stderr.count("Running with no GPU") == 1


@pytest.mark.gpu
def test_a_real_gpu_agrees_and_nothing_is_pretended(tmp_path):
    names, done = passed(["anywhere.py"], tmp_path, "cuda")
    assert names == named_in("anywhere.py") and "warplab:" not in done.stdout + done.stderr


def test_a_script_is_run_as_python_would(tmp_path):
    (tmp_path / "helpers").mkdir()  # its own, under the name of ours
    (tmp_path / "helpers" / "__init__.py").write_text("")
    (tmp_path / "helpers" / "timing.py").write_text("from . import paths\nWORD = paths.WORD")
    (tmp_path / "helpers" / "paths.py").write_text("WORD = '词'", encoding="utf-8")
    (tmp_path / "我的 script.py").write_text(
        "import sys, torch, helpers.timing\n"
        "print(__name__, sys.argv, helpers.timing.WORD, torch.ones(1).cuda().device)\n"
        "sys.exit(3)"
    )
    done = execute("我的 script.py", "-m", "--help", "a b", folder=tmp_path)
    assert done.stdout == "__main__ ['我的 script.py', '-m', '--help', 'a b'] 词 cuda:0\n"
    assert done.returncode == 3 and done.stderr.startswith("warplab: Running with no GPU")
    assert done.stderr.count("\n") == 1


@pytest.mark.heavy
def test_the_pretended_card_can_be_a_hopper(tmp_path, monkeypatch):
    monkeypatch.setenv("WARPLAB_EMULATOR_ARCH", "sm_90a")
    (tmp_path / "card.py").write_text("import torch\nprint(torch.cuda.get_device_capability())")
    assert execute("card.py", folder=tmp_path).stdout.strip() == "(9, 0)"


@pytest.mark.heavy
def test_an_error_of_ours_shows_only_the_scripts_lines(tmp_path):
    (tmp_path / "big.py").write_text("import torch\ntorch.ones(1 << 50, device='cuda')")
    done = execute("big.py", folder=tmp_path)
    assert done.returncode == 1 and done.stderr.count("File ") == 1
    assert 'big.py", line 2' in done.stderr and "Use a smaller size" in done.stderr


def test_nothing_is_pretended_outside_the_command():
    import warplab.scripts  # noqa: F401

    assert torch.ones(1).device.type == "cpu" and "device" not in vars(torch.Tensor)
    assert torch.cuda.is_available() or not devices.has_gpu()


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ([], "Say what to run"),
        (["-m"], "Say what"),
        (["no.py"], "no file no.py"),
        (["-D", "N=4", __file__], "are for a CUDA program"),
    ],
)
def test_bad_words_are_named(words, reason, capsys, monkeypatch):
    monkeypatch.delattr(os, "execve")  # which would end the tests
    assert main(["exec", *words]) == 1 and reason in capsys.readouterr().err
