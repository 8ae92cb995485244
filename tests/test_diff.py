import numpy as np
import pytest
import torch

from helpers import diff


def gemm(dtype):
    a, b = torch.randn(2, 192, 2048, generator=torch.Generator().manual_seed(0)).to(dtype)
    return (a.float() @ b.float().T).to(dtype), a.double() @ b.double().T


def softmax(dtype):
    x = torch.randn(8, 65536, generator=torch.Generator().manual_seed(0))
    return x.softmax(1).to(dtype), x.double().softmax(1)


CASES = [
    pytest.param(make(dtype), id=f"{make.__name__}-{dtype}")
    for make in (gemm, softmax)
    for dtype in (torch.float32, torch.float16, torch.bfloat16)
]


def with_value(tensor, index, value):
    changed = tensor.clone()
    changed[index] = value
    return changed


MISTAKES = {
    "zeros": torch.zeros_like,
    "one NaN": lambda t: with_value(t, (3, 5), torch.nan),
    "one infinity": lambda t: with_value(t, (3, 5), torch.inf),
    "one wrong element": lambda t: with_value(t, (3, 5), t[3, 5] + t.abs().mean() / 4),
    "an unwritten column": lambda t: with_value(t, (slice(None), -1), 0),
    "3% too large": lambda t: t * 1.03,
    "a shape that would broadcast": lambda t: t[None],
}


@pytest.mark.parametrize("case", CASES)
def test_honest_rounding_passes_and_mistakes_fail(case):
    actual, expected = case
    assert diff(actual, expected).ok
    assert [name for name, spoil in MISTAKES.items() if diff(spoil(actual), expected).ok] == []


def test_it_says_and_draws_where():
    actual, expected = gemm(torch.float16)
    result = diff(with_value(actual, (slice(None), 7), 0), expected)
    assert result.worst_index[1] == 7 and "column 7" in result.summary
    assert set((result.errors > 1).nonzero()[:, 1].tolist()) == {7}
    assert "image/png" in result._repr_html_()
    assert "1.03 times" in diff(actual * 1.03, expected).summary


def test_a_common_factor_is_named_only_if_there_is_one():
    expected = torch.linspace(1e36, 1e37, 100)
    assert "times" not in diff(torch.randn(100), expected).summary
    assert "0.001 times" in diff(expected / 1000, expected).summary


def test_a_wrong_scalar_has_no_index():
    assert diff(160.0, 320.0).summary == "the result is 160, not 320."


def test_a_spike_does_not_excuse_its_neighbours():
    expected = torch.tensor([[1e9, 1.0, 1.0], [1.0, 1.0, 1.0], [1.0, 1.0, 1.0]])
    assert not diff(with_value(expected, (0, 1), 1.5), expected)


def test_integers_infinities_nans_and_odd_shapes():
    assert not diff(torch.tensor([2**60 + 1]), torch.tensor([2**60]))
    assert diff([1.0, -torch.inf], [1.0, -torch.inf])
    assert not diff([torch.inf], [-torch.inf])
    assert not diff([torch.nan], [torch.nan])
    assert diff([torch.nan], [torch.nan], equal_nan=True)
    assert diff(torch.empty(0, 3), torch.empty(0, 3))
    assert diff(1.0, 1.0) and not diff(1.0, 2.0)
    assert diff([1.0], [1.1], rtol=0.2) and diff([0.1], [0.0], atol=0.2)


def test_bad_input_is_named():
    with pytest.raises(TypeError, match="actual is NoneType"):
        diff(None, [1.0])
    with pytest.raises(ValueError, match="rtol"):
        diff([1.0], [1.0], rtol=-1)


RAMPS = {
    "float32": torch.arange(1 << 20).float(),
    "a matrix": torch.arange(1 << 16).float().view(256, 256),
    "transposed": torch.arange(1 << 16).float().view(256, 256).T,
    "around zero": torch.arange(-50_000, 50_000).float(),
    "shifted": torch.arange(100_000, 101_000).float(),
    "scaled": 0.3 * torch.arange(1 << 20),
    "fractions": torch.linspace(1, 2, 100_000),
    "float16": torch.arange(2048).half(),
    "float64": torch.arange(1 << 20).double() + 1e12,
}


@pytest.mark.parametrize("expected", RAMPS.values(), ids=RAMPS)
def test_an_index_that_is_off_fails_on_a_ramp_and_rounding_passes(expected):
    step = (expected[..., 1] - expected[..., 0]).flatten()[0].item()
    step = 1 if expected.ndim == 2 else step
    assert not diff(expected + step, expected)
    assert not diff(with_value(expected, (..., slice(32)), expected[..., :1].clone()), expected)
    assert diff(expected / 3 * 3, expected) and diff(expected * 0.7 / 0.7, expected.double())


@pytest.mark.parametrize(
    "expected",
    [
        torch.arange(1 << 22).float(),
        torch.arange(1024).half(),
        0.3 * torch.arange(1 << 16).view(256, 256).T,
        0.3 * torch.arange(1 << 16).view(-1, 4),
        with_value(0.5 * torch.arange(1 << 16), 100, 0),
    ],
)
def test_a_few_elements_that_read_their_neighbour_fail(expected):
    ordered = expected.flatten().sort().values
    assert not diff(expected.where(expected != ordered[-1], ordered[-2]), expected)


def test_sums_that_should_come_out_evenly_may_be_rounded():
    tenths = np.full(10_000, 0.1, np.float32)
    assert diff(tenths.cumsum(), tenths.astype(float).cumsum())
    rows = np.arange(512 * 1023, dtype=np.float32).reshape(512, 1023)
    assert diff(rows.cumsum(1)[:, -1] / 1023, rows.astype(float).mean(1))


def test_a_count_must_be_exact_and_a_large_sum_need_not_be():
    assert not diff(torch.tensor(199_999.0), torch.tensor(200_000.0))
    assert diff(torch.tensor(2_500_002.0), torch.tensor(2_500_000.0))  # whole only by chance
    ramp = torch.arange(100_000.0)
    assert diff(np.cumsum(ramp.numpy()), ramp.double().cumsum(0))
    a, b = torch.randint(-3000, 3000, (2, 64, 512)).float()
    assert diff(a @ b.T, a.double() @ b.double().T)


def test_a_large_comparison_finds_the_one_wrong_element(device):
    expected = torch.rand(3, 300_000, device=device)
    result = diff(with_value(expected, (2, 299_000), 5), expected)
    assert (result.wrong, result.worst_index) == (1, (2, 299_000))
    assert (result.errors > 1).nonzero().tolist() == [[2, 255]]


def test_any_numpy_view_is_taken():
    assert diff(torch.arange(4.0).flip(0), np.arange(4.0)[::-1])
    assert diff(torch.ones(2, 2), np.broadcast_to(np.float32(1), (2, 2)))
