"""The two NineToothed GEMMs, on awkward shapes, strides and values."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from helpers import diff, load, trace
from helpers.dsl import ninetoothed_adapter

gemm = load("nt_gemm/ninetoothed_gemm.py")
tuned = load("nt_gemm/tuned.py")

both = pytest.mark.parametrize("multiply", [gemm.nt_gemm, tuned.nt_gemm_tuned], ids=["64", "tuned"])
each_file = pytest.mark.parametrize(
    ("module", "name"), [(gemm, "nt_gemm"), (tuned, "nt_gemm_tuned")], ids=["64", "tuned"]
)


def matrices(m, n, k, device):
    return torch.randn(m, k, device=device).half(), torch.randn(k, n, device=device).half()


def assert_product(output, lhs, rhs):
    assert output.dtype == torch.float16 and output.is_contiguous()
    result = diff(output, lhs.double() @ rhs.double())
    assert result.ok, result.summary


@both
@pytest.mark.parametrize("sizes", [(512, 512, 512), (1, 1, 1), (65, 63, 129), (3, 200, 7)])
def test_products_are_right(multiply, sizes, device):
    lhs, rhs = matrices(*sizes, device)
    assert_product(multiply(lhs, rhs), lhs, rhs)


def in_nan(matrix, step):
    """The same values in a slice of a larger matrix, where a stray load would meet NaN."""
    rows, columns = (step * size for size in matrix.shape)
    around = matrix.new_full((rows + 70, columns + 70), torch.nan)
    return around[3 : 3 + rows : step, 5 : 5 + columns : step].copy_(matrix)


VIEWS = {
    "transposed": lambda x: x.T.contiguous().T,
    "sliced": lambda x: in_nan(x, 1),
    "stepped": lambda x: in_nan(x, 2),
    "misaligned": lambda x: x.new_empty(x.numel() + 1)[1:].view(x.shape).copy_(x),
    "broadcast": lambda x: x[:1].expand(x.shape),
}


@both
@pytest.mark.parametrize("view", VIEWS)
def test_views_are_read_in_place(multiply, view, device):
    lhs, rhs = map(VIEWS[view], matrices(80, 48, 96, device))
    assert_product(multiply(lhs, rhs), lhs, rhs)


@both
def test_sums_are_kept_in_float32(multiply, device):
    lhs, rhs = (torch.ones_like(x) for x in matrices(16, 16, 512, device))
    lhs[:, :16], lhs[:, -16:] = 60000, -60000  # on the way, the sum is far beyond float16
    assert (multiply(lhs, rhs) == 480).all()


@both
@pytest.mark.parametrize("sizes", [(0, 3, 2), (3, 0, 2), (3, 2, 0)])
def test_empty_products_are_torchs(multiply, sizes, device):
    lhs, rhs = matrices(*sizes, device)
    assert torch.equal(multiply(lhs, rhs), lhs @ rhs)


def meta(*shape):
    return torch.empty(shape, dtype=torch.float16, device="meta")


@both
@pytest.mark.parametrize(
    ("lhs", "rhs", "words"),
    [
        (meta(4, 64), meta(50, 4), r"\[4, 64\] and \[50, 4\]"),
        (meta(4), meta(4, 4), "shapes"),
        (meta(4, 4).float(), meta(4, 4).float(), "float16"),
        (meta(4, 4), meta(4, 4).bfloat16(), "bfloat16"),
        (meta(4, 4), torch.ones(4, 4).half(), "one device"),
        (meta(2**16, 8), meta(8, 2**15 + 1), "limit"),
        (meta(3, 2**30)[:, :8], meta(8, 8), "limit"),
    ],
)
def test_bad_inputs_are_refused(multiply, lhs, rhs, words):
    with pytest.raises(ValueError, match=words):
        multiply(lhs, rhs)


@pytest.mark.parametrize("side", [48, 8, 0])
def test_a_tile_that_triton_cannot_make_is_refused(side):
    with pytest.raises(ValueError, match="power of two"):
        gemm.make_kernel(block_k=side)


def test_default_tiles_are_64_and_the_environment_turns_on_autotuning(monkeypatch):
    lhs, rhs = matrices(128, 192, 64, "cpu")
    with trace() as default:
        gemm.nt_gemm(lhs, rhs)
    monkeypatch.setenv("NINETOOTHED_AUTOTUNE", "1")
    with trace() as autotuned:
        assert_product(gemm.nt_gemm(lhs, rhs), lhs, rhs)
    assert default.launches[0].grid == (6, 1, 1)
    # The first candidate's steps along K are half as long, and so are its stages.
    assert autotuned.launches[0].shared_bytes == default.launches[0].shared_bytes // 2


@pytest.mark.gpu
def test_autotuning_times_the_candidates():
    lhs, rhs = matrices(300, 200, 100, "cuda")
    output = lhs.new_empty(300, 200)
    trials = ninetoothed_adapter.autotune(gemm.make_autotuned_kernel(), lhs, rhs, output)
    assert_product(output, lhs, rhs)
    assert {trial["sizes"][2] for trial in trials} == {32, 64}
    assert all(trial["ms"] > 0 for trial in trials)


@pytest.mark.parametrize(
    ("sizes", "sms", "name", "programs"),
    [
        ((512, 512, 128), 4, "persistent_application", 4),
        ((384, 256, 64), 2, "application", 3),  # three tiles make no even turns
        ((500, 512, 64), 4, "application", 8),
        ((512, 512, 80), 4, "application", 8),
        ((128 * 18 - 7, 272, 16), 4, "application", 36),  # two bands of nine, ragged both ways
    ],
)
def test_each_path_for_large_products_covers_every_tile(sizes, sms, name, programs):
    lhs, rhs = matrices(*sizes, "cpu")
    output = lhs.new_full(sizes[:2], torch.nan)
    with trace() as t:
        tuned.choose_kernel(*sizes, tuned.H200._replace(sms=sms))(lhs, rhs, output)
    assert (t.launches[0].name, t.launches[0].grid[0]) == (name, programs)
    assert_product(output, lhs, rhs)


@pytest.mark.parametrize("view", ["sliced", "misaligned"])
def test_large_unaligned_products_are_padded_so_that_loads_are_vectors(view, monkeypatch):
    monkeypatch.setattr(tuned, "WORTH_PADDING", 1)
    lhs, rhs = map(VIEWS[view], matrices(32, 45, 64, "cpu"))
    with trace() as t:
        assert_product(tuned.nt_gemm_tuned(lhs, rhs), lhs, rhs)
    assert {site.width for site in t.where(space="global")} == {16}


@pytest.mark.parametrize("kib", [64, 99, 163, 227])
def test_settings_fit_each_card_and_grow_with_the_product(kib):
    card = tuned.Card(100, kib * 1024)
    chosen = [tuned.choose_setting(2**power, 2**power, card) for power in range(14)]
    areas = [setting.block_m * setting.block_n for setting in chosen]
    assert areas == sorted(areas)
    assert all(setting.shared_bytes <= card.shared_bytes for setting in chosen)


@pytest.mark.gpu
@pytest.mark.parametrize(
    "sizes", [(4096, 4096, 4096), (1823, 781, 1001), (4000, 4112, 528), (1024,) * 3, (1280,) * 3]
)
@pytest.mark.parametrize("view", ["transposed", "sliced"])
def test_large_tuned_products(sizes, view):
    lhs, rhs = matrices(*sizes, "cuda")
    for pair in [(lhs, rhs), (VIEWS[view](lhs), VIEWS[view](rhs))]:
        assert_product(tuned.nt_gemm_tuned(*pair), *pair)


@each_file
def test_each_file_imports_only_its_libraries(module, name):
    nodes = list(ast.walk(ast.parse(Path(module.__file__).read_text())))
    imported = [
        alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names
    ]
    imported += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    roots = {library.partition(".")[0] for library in imported}
    assert roots - sys.stdlib_module_names == {"ninetoothed", "torch"}


@pytest.mark.gpu
@each_file
def test_each_file_runs_alone(module, name, tmp_path):
    (tmp_path / "alone.py").write_text(Path(module.__file__).read_text())
    script = (
        "import sys, torch, alone; a = torch.randn(512, 512, device='cuda').half(); "
        f"assert torch.allclose(alone.{name}(a, a), a @ a, atol=0.1, rtol=0.01); "
        "assert 'helpers' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
