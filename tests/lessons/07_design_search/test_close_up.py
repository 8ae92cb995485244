"""A small gain on the shipped ledger can be seen."""

from dataclasses import replace

import pytest

from chipmodel import Ledger
from warplab.lessons.design_search import Workbench
from warplab.lessons.design_search.curve import gains_of_imports


def bench_with(*changes):
    shipped, mine = Ledger.shipped(), Ledger()
    best = shipped.best()
    for factor, level in changes:
        mine.append(replace(best, score=best.score * factor, level=level, config={"x": factor}))
    return Workbench(shipped, mine)


def test_imported_scores_are_set_against_the_best_before_them():
    bench = bench_with((1.01, "grade"), (0.5, "grade"), (1.3, "estimate"))
    gains = gains_of_imports(bench.ledger, bench.starts)
    assert list(gains.values()) == pytest.approx([0.01, -0.5, 0.3])
    picture = bench.curve(bench.leader)
    picture.png()
    close_up = picture.axes[1]
    assert close_up.get_title("left") == "Best new: +1.00%"
    level, gain = close_up.transData.transform([(0, 0), (0, 1)])[:, 1]
    assert gain - level > 15  # pixels


def test_one_ledger_has_no_close_up():
    assert len(bench_with().curve().axes) == 1
