import pytest
import torch

from helpers import LimitError, load, trace
from helpers.pictures.banks import bank_picture, draw_banks
from helpers.pictures.choosing import choose_request
from helpers.pictures.source import source_counts, source_rows
from helpers.pictures.style import Picture

GATHER = """
template <class T>
__global__ void gather(T* out, const int* slot) {
    __shared__ T items[512];
    for (int i = threadIdx.x; i < 512; i += blockDim.x) items[i] = T{};
    __syncthreads();
    if (slot[threadIdx.x] >= 0) out[threadIdx.x] = items[slot[threadIdx.x]];  // $5 中文
}
"""
FILL, READ = 5, 7
LANES = range(32)


def gather(slots, ctype="float", count=1):
    with trace() as t:
        out, slot = torch.empty(len(slots), count), torch.tensor(slots, dtype=torch.int32)
        load(GATHER)[f"gather<{ctype}>"][1, len(slots)](out, slot)
    return t


def drawn(picture):
    """Each label inside the picture, as {(first bank, wavefront): text}, and the phases."""
    (axes,) = picture.axes
    labels = [(*text.get_position(), text.get_text()) for text in axes.texts]
    inside = [(x, y, text) for x, y, text in labels if 0 < x < 32 and y != 1.0]
    rows = sorted({y for _, y, _ in inside})
    phases = [label.get_text() for label in axes.get_yticklabels()]
    return {(x, rows.index(y)): text for x, y, text in inside}, phases


def test_lanes_are_drawn_in_their_banks_and_wavefronts():
    picture = bank_picture(gather([2 * lane for lane in LANES]))
    cells, phases = drawn(picture)
    assert cells == {(2 * lane % 32 + 0.5, lane // 16): str(lane) for lane in LANES}
    assert phases == ["lanes 0–31"]
    assert "2 wavefronts, where 1 would do" in picture.axes[0].get_title("left")


def test_wide_loads_are_drawn_by_phase():
    cells, phases = drawn(bank_picture(gather(list(LANES), "float4", 4), kind="load"))
    assert cells == {(4 * (lane % 8) + 2, lane // 8): str(lane) for lane in LANES}
    assert phases == ["lanes 0–7", "lanes 8–15", "lanes 16–23", "lanes 24–31"]


def test_merged_loads_and_broadcasts_share_a_box():
    cells, phases = drawn(bank_picture(gather([i // 2 for i in LANES], "float4", 4), line=READ))
    assert phases == ["lanes 0–15", "lanes 16–31"] and cells[2, 1] == "16,17"
    assert drawn(bank_picture(gather([3] * 32), line=READ))[0] == {(3.5, 0): "×32"}


def test_the_worst_request_is_the_default_and_keywords_narrow_it():
    t = gather([*LANES, 0, 32, -1, 64])  # the second warp is partial, and conflicts
    assert drawn(bank_picture(t))[0] == {(0.5, 0): "0", (0.5, 1): "1", (0.5, 2): "3"}
    assert choose_request(t, "shared", line=READ, warp=0).cost == 1
    second = choose_request(t, "shared", kind="store", warp=0, occurrence=1)
    assert (second.line, second.warp, second.occurrence) == (FILL, 0, 1)


def test_it_can_be_one_panel_of_a_figure():
    picture = Picture()
    sentence = draw_banks(picture.subplots(1, 2)[1], gather([16 * i for i in LANES]), title="Mine")
    assert "Hatched" in sentence and picture.png()


@pytest.mark.parametrize(
    ("choice", "words"),
    [
        ({"line": 2}, r"line=2. There are: line 5 \(store, items\), line 7 \(load, items\)"),
        ({"warp": 9}, "warp=9"),
        ({"block": 4}, "block=4"),
        ({"launch": 1}, "no launch 1"),
    ],
)
def test_a_choice_that_matches_nothing_says_what_there_is(choice, words):
    with pytest.raises(LimitError, match=words):
        bank_picture(gather(list(LANES)), **choice)


@pytest.mark.parametrize("picture", [bank_picture, source_counts])
def test_a_trace_with_nothing_to_draw_says_so(picture):
    with trace() as empty:
        pass
    with pytest.raises(LimitError, match="trace is empty"):
        picture(empty)
    with trace() as idle:
        load("__global__ void idle(float* x) {}").idle[1, 1](torch.empty(1))
    with pytest.raises(LimitError, match="Nothing in this trace touched"):
        picture(idle)
    with pytest.raises(TypeError, match="with trace"):
        picture(None)


@pytest.mark.filterwarnings("error")
def test_counts_stand_beside_their_lines():
    t = gather([2 * lane for lane in LANES])
    counted = {row.number: row.counts for row in source_rows(t) if row.counts}
    assert counted == {
        FILL: {"shared": (16, 16, 16, True)},
        READ: {"shared": (2, 1, 1, True), "global": (8, 8, 2, True)},
    }
    assert [list(row.counts) for row in source_rows(t, "global") if row.counts] == [["global"]]
    assert source_counts(t).png()


def test_long_sources_are_cut_down_and_each_file_is_named(tmp_path):
    filler = "".join(f"// comment {i}\n" for i in range(100))
    (tmp_path / "put.cuh").write_text(
        filler + "__device__ void put(float* x) { x[8 * threadIdx.x] = 1; }\n"
    )
    (tmp_path / "main.cu").write_text(
        '#include "put.cuh"\n__global__ void k(float* x, float* y) {\n    put(x);\n'
        + f"{filler}    y[threadIdx.x] = 2;\n}}\n\n__global__ void other() {{}}\n"
    )
    with trace() as t:
        load(tmp_path / "main.cu").k[1, 32](torch.empty(256), torch.empty(32))
    rows = source_rows(t)
    assert [row.text for row in rows if row.number is None] == ["put.cuh", "main.cu"]
    assert [row.number for row in rows if row.number] == [98, 99, 100, 101, 101, 102, 103, 104, 105]
    assert [row.text for row in source_rows(t, most_lines=1)][1:] == ["and 1 cheaper line"]
