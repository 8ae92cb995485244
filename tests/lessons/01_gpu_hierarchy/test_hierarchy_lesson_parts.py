"""The listings, the model and the tables of lesson 1."""

import pytest

from helpers import LimitError, load
from helpers.timing.measurement import Measurement
from warplab.lessons.hierarchy import cards, compiled, memory_plots, plots
from warplab.running import find_lesson, read_notebook

TWO_KERNELS = """__global__ void other(double* y) { *y = 1; }
__global__ void scale(float* y, const float* x, float factor) {
    float value = x[threadIdx.x];  // a remark
    y[threadIdx.x] = factor * value;
}
"""
NOTHING = Measurement(None, "No recording for this setting.")


def line_above(listing, instruction):
    """The last line of source before the first such instruction."""
    before = listing.text[: listing.text.index(instruction)].splitlines()
    return [line for line in before if line.startswith("//")][-1]


@pytest.mark.parametrize(
    ("annotate", "load_word", "store_word"),
    [(compiled.ptx_by_line, "ld.global", "st.global"), (compiled.sass_by_line, "LDG", "STG")],
)
def test_instructions_stand_under_their_own_line(annotate, load_word, store_word):
    listing = annotate(load(TWO_KERNELS).scale)
    assert line_above(listing, load_word) == "// line 3: float value = x[threadIdx.x];"
    assert line_above(listing, store_word).startswith("// line 4:")
    assert listing.text.count(store_word) == 1
    assert "_Z5scale" not in listing.text and "BRA" not in listing.text


@pytest.mark.parametrize("arch", ["sm_75", "sm_80", "sm_90", "sm_120"])
def test_only_the_unknown_index_needs_local_memory(arch):
    # The assembler is clever enough to keep many such arrays in registers.
    (cell,) = [c for c in read_notebook(find_lesson("01")).cells if c.id == "local-kernels"]
    lib = load(cell.source.partition("\n")[2], arch=arch)
    assert (lib.known_index.local_bytes, lib.unknown_index.local_bytes) == (0, 256)


@pytest.mark.parametrize("warps", [1, 3, 12, 13])
def test_the_model_scheduler_obeys_littles_law(warps):
    # A warp issues two instructions, and then waits until a latency after the first.
    expected = min(1, 2 * warps / (memory_plots.TOY_LATENCY + 1))
    assert memory_plots.toy_busy(warps, 1) == pytest.approx(expected, abs=0.005)


def test_the_model_never_adds_a_value_before_it_arrives():
    issued = memory_plots.toy_schedule(3, 4, 300)
    for warp in range(3):
        loads, adds = ([c for c, w, op in issued if (w, op) == (warp, o)] for o in ("load", "add"))
        assert len(adds) > 8
        assert all(a - b >= memory_plots.TOY_LATENCY for a, b in zip(adds, loads, strict=False))


def test_a_block_that_cannot_fit_says_which_limit_it_breaks():
    with pytest.raises(LimitError, match="at most 64 KiB"):
        plots.occupancy("T4", 128, 32, 96 * 1024)
    with pytest.raises(LimitError, match="65 registers"):
        plots.occupancy("H100", 1024, 65, 0)


@pytest.mark.parametrize("plot", [plots.waves, plots.schedulers, plots.latency, plots.block_sizes])
def test_a_plot_without_a_measurement_says_why(plot):
    (axes,) = plot(NOTHING).axes
    assert "No recording" in axes.texts[0].get_text()


@pytest.mark.parametrize(("middle", "disturbed"), [(290, False), (1500, True)])
def test_a_staircase_that_goes_down_is_blamed_on_a_busy_gpu(middle, disturbed):
    walk = {"bytes": [2**14, 2**22, 2**28], "cycles": [40, middle, 660], "crowded": [40]}
    walk |= {"claimed": 2**16, "shared": 30, "arithmetic": 4, "l2": 2**26, "ghz": 2}
    captions = plots.latency(Measurement(walk, "A label.")).captions
    assert any("Another program" in caption for caption in captions) == disturbed


def test_a_card_of_an_unlisted_generation_shows_only_what_it_reports():
    reported = {"name": "Next", "sm": 130, "sms": 7, "warps": 48, "registers": 65536}
    reported |= {"shared": 2**17, "l2": 2**25, "dram": 2**34, "gbps": 500.2}
    rows = {row[0]: row[1] for row in cards.card_table(Measurement(reported, "")).rows}
    assert (rows["SMs"], rows["L2 cache, MiB"], rows["FP32 units in an SM"]) == ("7", "32", "–")
    assert "this card" not in cards.card_table(NOTHING).header
