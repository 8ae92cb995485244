import itertools
import random

import pytest
import torch

from helpers import devices, diff, load
from tests.lessons.gemms import check

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(devices.has_gpu() and devices.sm_of(0) != 90, reason="needs Hopper"),
]
gemm = load("hopper/hgemm.py")
softmax = load("hopper/softmax.py").softmax
FUNCTIONS = gemm.LADDER | {"best": gemm.hgemm_best}


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_rung_on_ragged_shapes(name, dtype):
    shapes = [(1, 8, 8), (131, 136, 200), (5, 8, 0), (0, 8, 8), (4100, 4104, 8), (2900, 3080, 328)]
    for shape in [*shapes, (70_001, 8, 72), (3, 70_000, 136), (8, 8, 40_000)]:
        check(FUNCTIONS[name], *shape, "cuda", dtype)


@pytest.mark.parametrize(
    "plan",
    [*gemm.CATALOGUE, gemm.BEST.but(cluster=4, stages=1), gemm.BEST.but(bm=64, bn=64, stages=2)],
    ids=str,
)
def test_no_shape_hangs_a_plan(plan):
    rng = random.Random(0)
    for _ in range(60):
        shape = rng.randint(1, 5000), 8 * rng.randint(1, 500), 8 * rng.randint(1, 70)
        check(lambda *abc: gemm.hgemm(*abc, plan), *shape, "cuda")


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_same_bits_on_100_repeats(name):
    a, b, c = torch.randn(3, 3000, 3000, device="cuda").half()
    first = FUNCTIONS[name](a, b, c).clone()
    assert all(torch.equal(FUNCTIONS[name](a, b, c.zero_()), first) for _ in range(100))


def test_a_launch_can_be_captured():
    a, b, c = torch.randn(3, 256, 256, device="cuda").half()
    gemm.hgemm_best(a, b, c)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        gemm.hgemm_best(a, b, c)
    a.normal_()
    graph.replay()
    assert diff(c, a.float() @ b.float())


def hard_rows(width):
    ramp = torch.linspace(0, 1, width)
    rows = [torch.randn(width) * scale + offset for scale, offset in [(1, 0), (12, 0), (1, 1e6)]]
    rows += [-84 * ramp, 84 * ramp, *(torch.full((width,), v) for v in (-10, 1e10, -torch.inf))]
    for where, value in itertools.product((0, width - 1), (80, -89, torch.inf, torch.nan)):
        rows.append(torch.zeros(width).index_fill(0, torch.tensor(where), value))
    for visible in (ramp <= 0, ramp >= ramp[-1], ramp < 0.4):
        rows.append(torch.randn(width).masked_fill(~visible, -torch.inf))
    return torch.stack(rows).cuda()


@pytest.mark.parametrize("width", [1, 7, 513, 32772, 100_001, 131072, 300_000, 524288])
def test_softmax_on_hard_rows(width):
    x = hard_rows(width)
    assert diff(softmax(x), x.double().softmax(1), rtol=1e-5, atol=0, equal_nan=True)


def test_softmax_on_views_and_nothing():
    x = torch.randn(4 * 40000 + 1, device="cuda")
    for view in (x[1:].view(4, -1), x[1:].view(-1, 4).T, x[:0].view(0, 8), x[:0].view(8, 0)):
        assert diff(softmax(view), view.double().softmax(1), rtol=1e-5, atol=0)


def test_clean_under_compute_sanitizer(sanitize):
    report = sanitize("""
import torch
from helpers import load
gemm = load("hopper/hgemm.py")
a, b, c = (torch.randn(rows, 392).half().cuda() for rows in (300, 392, 300))
for rung in [*gemm.LADDER.values(), gemm.hgemm_best]:
    rung(a, b, c)
fitted = load("hopper/fitted.py")
for switches in ({"split": 3, "down": 2}, {"slices": 3}, {"persistent": True, "across": 2}):
    fitted.hgemm(a, b, c, fitted.Fit(72, **switches))
for width in (70_000, 70_001):
    load("hopper/softmax.py").softmax(torch.randn(3, width).cuda())
""")
    assert " 0 errors" in report, report
