"""What Triton's tutorials do beyond a plain launch."""

import pytest
import torch
import triton
import triton.language as tl

from helpers import KernelError, estimate, load


@triton.jit
def fill(y, value, TILE: tl.constexpr):
    tl.store(y + tl.program_id(0) * TILE + tl.arange(0, TILE), value)


@triton.jit
def peek(data, TILE: tl.constexpr):
    pid = tl.program_id(0)
    tile = tl.load(data + tl.arange(0, TILE))
    print(tile)
    print(f"TILE={TILE}, pid = {pid}", "twice", 2 * tile)
    for _ in range(2):
        print("100% 好")


def test_a_kernel_from_warmup_has_registers_and_launches(device):
    y = torch.zeros(64, device=device)
    compiled = load(fill).warmup(y, 2.5, TILE=32, grid=(1,))
    compiled._init_handles()
    assert 0 < compiled.n_regs < 32 and compiled.n_spills == 0 and y.sum() == 0
    compiled[(2, 1, 1)](y, 1.5, 32)
    assert y.tolist() == [1.5] * 64


def test_a_kernel_from_warmup_is_checked_like_any():
    compiled = load(fill).warmup(y := torch.zeros(64), 2.5, TILE=32, grid=(1,))
    with pytest.raises(KernelError, match=r"tl\.store"):
        compiled[(3, 1, 1)](y, 1.5, 32)
    with pytest.raises(TypeError, match="all 3 arguments, constants too"):
        compiled[(1, 1, 1)](y, 1.5)
    with pytest.raises(triton.OutOfResources, match="2048"):
        fill.warmup(y, 2.5, TILE=32, num_warps=64, grid=(1,))._init_handles()


def test_print_takes_anything_and_shows_each_element_once(capsys):
    load(peek)[(1,)](torch.tensor([5, 7], dtype=torch.int32), 2)
    assert capsys.readouterr().out.replace("pid (0, 0, 0) ", "").splitlines() == [
        "idx (0) tile: 5",
        "idx (1) tile: 7",
        "idx () TILE=2 , pid: 0",
        "idx (0) twice: 10",
        "idx (1) twice: 14",
        *[r"100% \u597d"] * 2,
    ]


@pytest.mark.parametrize("name", ["内核.py", "é \\n.py"])
def test_a_file_may_have_any_name(tmp_path, name, device):
    # The name is in the text too, or Triton's cache would hide the compiler's part.
    (path := tmp_path / name).write_text(
        "import triton, triton.language as tl\n@triton.jit\ndef seven(y):\n"
        f"    值 = 7.0  # {tmp_path.parent.name} {len(name)}\n"
        "    tl.store(y + tl.arange(0, 32), 值)\n",
        encoding="utf-8",
    )
    kernel, y = load(path).seven, torch.zeros(32, device=device)
    kernel[(1,)](y)
    assert y.sum() == 7 * 32 and estimate({"it": lambda: kernel[(1,)](y)}).ms("it") > 0
    with pytest.raises(KernelError, match=r"tl\.store") as fault:
        kernel[(1,)](torch.zeros(16))
    assert fault.value.file == str(path)


def test_the_autotuner_passes_over_a_grid_that_is_too_large(monkeypatch):
    monkeypatch.setenv("WARPLAB_EMULATOR_THREADS", "4096")
    configs = [triton.Config({"TILE": tile}) for tile in (1, 32, 64)]
    tuned, y = load(triton.autotune(configs, key=[])(fill)), torch.zeros(128)
    tuned[lambda meta: (128 // meta["TILE"],)](y, 1.0)
    assert tuned.best_config is configs[1] and y.sum() == 128
