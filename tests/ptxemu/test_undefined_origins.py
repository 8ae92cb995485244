import tracemalloc

import numpy as np

from ptxemu.undefined.origin_pages import OriginPages
from tests.ptxemu.harness import run_ptx


def test_origins_behave_as_a_whole_array_does():
    rng, origins, whole = np.random.default_rng(0), OriginPages(6, 80), np.zeros((6, 80), np.int64)
    everywhere = np.arange(whole.size).reshape(whole.shape)
    for _ in range(100):
        places, values = rng.choice(whole.size, (3, 4), replace=False), rng.integers(0, 3, (3, 4))
        origins.put(places, values << 40)
        whole.put(places, values << 40)
        rows, size = rng.choice(6, 2, replace=False), rng.integers(81)
        origins.clear(rows, size)
        whole[rows, :size] = 0
        assert (origins.take(everywhere) == whole).all()


def test_one_undefined_word_does_not_cost_as_much_as_the_array():
    def peak(value):
        body = f".local .align 4 .b8 l[8192]; ld.local.u32 %r0, [l]; st.local.u32 [l+64], {value};"
        tracemalloc.start()
        run_ptx(body, 4, 256)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak("%r0") - peak("%t") < 4 * 256 * 8192
