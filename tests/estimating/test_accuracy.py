"""The model against the stored timings. These are errors of a model, and not speeds."""

import pytest

from helpers.estimating import results
from warplab.benches.estimates import Trial, score, trials


def test_the_score_counts_only_clear_rivals_and_a_refusal_as_a_miss():
    times = {"a": (1, 1.1), "b": (1.2, 0.96), "c": (2, 1), "d": (9, 0)}
    result = score([Trial("H100", "f", name, *pair, "", "", 0) for name, pair in times.items()])
    assert (result.in_order, result.pairs, result.within) == (1, 5, 0.5)
    assert result.median_error == pytest.approx(0.35)


@pytest.mark.heavy
@pytest.mark.parametrize("split", ["tuning", "held_out"])
def test_the_targets_are_met_and_the_label_tells_the_truth(split):
    found = trials(split)
    for card in results.TESTED_ON:
        result = score([trial for trial in found if trial.card == card])
        assert result.median_error <= 0.15 and result.within >= 0.85
        assert result.in_order >= 0.95 * result.pairs
    if split == "held_out":
        assert score(found).median_error == pytest.approx(results.MEDIAN_ERROR, abs=0.01)
        assert score(found).within == pytest.approx(results.WITHIN_HALF_AGAIN, abs=0.015)
