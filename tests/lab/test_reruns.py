"""Running a cell again leaks neither widgets nor memory."""

import gc

import pytest
import torch
from IPython.core.interactiveshell import InteractiveShell
from ipywidgets.widgets import widget
from traitlets.config import Config

from helpers.course.experiments import latest

SETUP = """%load_ext helpers
import torch
from helpers import diff, experiment, trace
from helpers.pictures.style import Picture
"""
CELLS = [
    "%%cuda lib\n__global__ void fill(float* y) { y[threadIdx.x] = 1; }",
    "y = torch.zeros(4099, device=place)\nlib.fill[1, 32](y)\ndiff(y, y + 1)",
    "y = torch.zeros(4099, device=place)\nwith trace() as t:\n    lib.fill[1, 32](y)\nt",
    """def leaky(n=32, layout="rows", rule="i"):
    y = torch.zeros(4099, device=place)
    lib.fill[1, n](y)
    return Picture(0.5)

experiment(leaky, n=[32, 64], layout=["rows", "columns"], rule="i")""",
]


@pytest.fixture
def shell(monkeypatch, tmp_path):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.delenv("WARPLAB_MODE", raising=False)
    made = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    yield made
    for name in [name for name in latest if name == "leaky"]:
        latest.pop(name).close()
    made.restore_sys_module_state()
    InteractiveShell.clear_instance()


def held(device):
    gc.collect()
    tensors = sum(type(one) is torch.Tensor and one.numel() == 4099 for one in gc.get_objects())
    on_gpu = torch.cuda.memory_allocated() if device.type == "cuda" else 0
    return len(widget._instances), tensors, on_gpu


def test_experiments_whose_functions_share_a_name_both_stay_alive(shell):
    shell.run_cell(SETUP).raise_error()
    for name in ("one", "two", "two"):
        cell = f"{name} = experiment(lambda n: Picture(0.5), n=[1, 2])\n{name}"
        shell.run_cell(cell, store_history=True, cell_id=name).raise_error()
        shell.user_ns.setdefault("panels", []).append(shell.user_ns[name].panel)
    assert [panel.image.comm is not None for panel in shell.user_ns["panels"]] == [
        True,
        False,
        True,
    ]


def test_reruns_hold_no_more_than_the_first_run(shell, device):
    def run_all():
        for cell in CELLS:
            shell.run_cell(cell, store_history=True).raise_error()
        latest["leaky"].panel.controls["n"].value = 64

    shell.user_ns["place"] = device
    shell.run_cell(SETUP).raise_error()
    run_all()
    first = held(device)
    for _ in range(3):
        run_all()
    assert first[0] and held(device) == first
