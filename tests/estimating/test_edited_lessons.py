"""A learner with no GPU edits the kernels of a lesson, and every timing is an estimate."""

import shutil

import pytest

from helpers import paths
from helpers.modes import Mode
from helpers.timing.measurement import Measurement
from warplab.lessons.attention import estimates as attention
from warplab.lessons.nt_gemm import estimates, languages
from warplab.lessons.nt_gemm.counts import WrongProduct
from warplab.running import read_notebook, run_notebook

# For each lesson: its edits, as (a file of kernels/ or "cell", old, new); the cells that only set
# things up; and the cells that time, each with what it must say. Some of its text names a cell.
LESSONS = {
    "01_gpu_hierarchy": (
        [
            ("cell", "y[i] = factor * x[i];\n    }", "y[i] = x[i] * factor;\n    }"),
            (
                "cell",
                "k < steps; ++k) value = value * 0.25f",
                "k < steps; k++) value = value * 0.25f",
            ),
            ("cell", "out[i] = x[i * stride + offset]", "out[i] = x[offset + i * stride]"),
            ("hierarchy/add_up.cu", "#pragma unroll 1", "#pragma unroll 4"),
        ],
        ["%%cuda first", "%%cuda fork", "%%cuda strided", "walk = gpu.latency()", "N = 2**26"],
        {
            "def divergence(": "no difference",
            "gpu.latency_hiding()": "Your edit",
            "gpu.block_sizes()": "Your edit",
            "def coalescing(": "no difference",
            "def time_scale(": "no difference",
        },
    ),
    "02_smem_banks_swizzle": (
        [("transpose/tiled.cu", "tile[32][32 + PAD]", "tile[32][33 + PAD]")],
        ["def counted(", "def timed("],
        {
            'speeds("naive", "tiled")': "likely makes “tiled”",
            "def padding(": "Your edit",
            "plots.bottleneck_chart(": "likely makes “pad 32”",
            "plots.ladder_chart(": "likely makes “tiled”",
        },
    ),
    "03_hgemm_ablation": (
        [
            ("ablation/cuda_cores.cuh", "for (size_t i = 0; i < k;", "for (int i = 0; i < k;"),
            (
                "ablation/hgemm.cuh",
                "    Accumulator<Cfg> sum;",
                "    __syncthreads();\nAccumulator<Cfg> sum;",
            ),
            ("cell", "def variant(", "best = gemm.BEST\ndef variant("),  # from a cell that is slow
            ("ablation/read_path.cuh", "extern __shared__", "__syncthreads(); extern __shared__"),
        ],
        ["def operands(", "def counted(", "def as_stored("],
        {
            "def against_cublas(": "Your edit",
            "def contest(": "no difference",
            "def time_reads(": "no difference",
            "def tune(": "no difference",
        },
    ),
    "04_tilelang_softmax": (
        [
            ("cell", "terms = (x - peak).exp()", "terms = (x - peak).exp().clone().clone()"),
            ("softmax/solution.py", "T.fill(total, 0)", "T.clear(total)"),
        ],
        ["scores = ", "def stable_softmax(", "def lse_softmax(", "solution = load("],
        {
            "timings.against_a_copy(": "may make “stable_softmax”",
            "def tile_sizes(": "no difference",
            "timings.five_shapes()": "unedited, estimated",
        },
    ),
    "05_ninetoothed_gemm": (
        [("nt_gemm/ninetoothed_gemm.py", "num_stages=stages)", "num_stages=1)")],
        ["tuned = load("],
        {
            "def tiles(": "Your edit",
            "def autotuning(": "Your edit",
            '"nt_gemm-sweep"': "Your edit",
            '"nt_gemm-languages"': "likely makes “NineToothed”",
        },
    ),
    "06_hopper_pipeline": (
        [
            ("hopper/stage.cuh", "add || k > 0", "k > 0 || add"),
            ("hopper/softmax.cuh", "value *= scale", "value = scale * value"),
        ],
        ["def check(", "def against_cublas(", "def check_softmax("],
        {
            'up_to("wide")': "no difference",
            "effects.ladder_picture(": "no difference",
            '"hopper-final"': "no difference",
            "def tune(": "no difference",
            "def sawtooth(": "no difference",
            "LAYERS = [": "no difference",
            "def one_row_many_sms(": "Your edit",
        },
    ),
    "08_reduce": (
        [
            ("cell", "blockIdx.x % ways * apart", "apart * (blockIdx.x % ways)"),
            ("cell", "if (t == 0) atomicAdd(total, part[0])", "atomicAdd(total, t ? 0 : part[0])"),
            ("cell", "if (ours[t] > 0) atomicAdd", "atomicAdd"),
            ("reduce/collectives.cuh", "distance /= 2", "distance >>= 1"),
        ],
        [
            *(f"%%cuda {name}" for name in ("atomics", "spread", "tree", "shuffled")),
            *(f"%%cuda {name}" for name in ("histograms", "scans", "one_pass")),
            *("def timed(", "finished = load(", "def three_steps(", "def in_one_pass("),
        ],
        {
            "def contention(": "no difference",
            "def climb(": "likely makes “a tree”",
            "def time_total(": "no difference",
            "def histogram(": "no difference",
            "def time_scans(": "no difference",
        },
    ),
    "09_attention": (
        [
            ("cell", "weights = scores.softmax(-1)\n", "weights = scores.softmax(-1).clone()\n"),
            ("cell", "out / total, mask", "out * (1 / total), mask"),
            ("cell", "float top = peak[r];", "float top = peak[r];\n__syncthreads();"),
            ("attention/mma.cuh", "    rows.write(", "    __syncthreads();\n    rows.write("),
        ],
        [
            "def plain_attention(",
            "def what_a_query_uses(",
            "def flash(",
            "def run(",
            "%%cuda whole",
            "attend = challenge",
        ],
        {
            "timings.of_plain_form(": "may make “plain_attention”",
            "def triton_tiles(": "Your edit",
            "timings.of_whole(": "Your edit",
            "def mma_tiles(": "no difference",
        },
    ),
}


def edited(lesson, course):
    """The lesson's needed cells after its edits, and the notebook's path."""
    edits, setting_up, timing = LESSONS[lesson]
    for folder in ("kernels", "notebooks"):
        shutil.copytree(paths.installed_course() / folder, course / folder, dirs_exist_ok=True)
    path = course / "notebooks" / f"{lesson}.ipynb"
    notebook = read_notebook(path)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    wanted = ["%load_ext helpers", *setting_up, *timing]
    places = {next(i for i, cell in enumerate(code) if text in cell.source) for text in wanted}
    notebook.cells = [code[place] for place in sorted(places)]
    for file, old, new in edits:
        if file == "cell":
            cell = next(cell for cell in notebook.cells if old in cell.source)
            cell.source = cell.source.replace(old, new)
        else:
            text = (course / "kernels" / file).read_text()
            assert old in text
            (course / "kernels" / file).write_text(text.replace(old, new))
    for cell in notebook.cells:  # an experiment's picture keeps its words only when it is called
        if "experiment(" in cell.source:
            cell.source += "()"
    return notebook, path


@pytest.mark.heavy
@pytest.mark.parametrize("lesson", LESSONS)
def test_each_timing_of_an_edited_kernel_is_estimated_beside_the_original(lesson, course):
    done = run_notebook(*edited(lesson, course), Mode.STATIC, {"WARPLAB_DEVICE": "cpu"})
    for text, verdict in LESSONS[lesson][2].items():
        cell = next(cell for cell in done.cells if text in cell.source)
        said = " ".join(cell.outputs[-1].data["text/plain"].split())
        assert "Estimated for the H200, not measured" in said, text
        assert verdict in said, text
        assert "FAIL" not in said and "recorded on" not in said, text


@pytest.mark.parametrize(
    ("function", "arguments"), [(estimates.untuned, [512]), (estimates.both_gemms, [])]
)
def test_a_wrong_ninetoothed_gemm_gets_no_speed(function, arguments, course):
    text = (paths.installed_course() / "kernels" / estimates.GEMM).read_text()
    wrong = course / "kernels" / estimates.GEMM
    wrong.parent.mkdir()
    wrong.write_text(text.replace("accumulator +=", "accumulator -="))
    with pytest.raises(WrongProduct, match="nt_gemm gives a wrong product"):
        function(*arguments)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (("hopper/stage.cuh", "add || k > 0", "add"), "is wrong on the emulator"),
        (("hopper/ring.cuh", "full[s].init(1)", "full[s].init(2)"), "waits for ever"),
    ],
)
def test_a_wrong_hopper_gemm_gets_no_speed(edit, words, course, monkeypatch):
    needed = [edit], ["def check(", "def against_cublas("], {}
    monkeypatch.setitem(LESSONS, "06_hopper_pipeline", needed)
    notebook, path = edited("06_hopper_pipeline", course)
    notebook.cells[-1].metadata["tags"] = ["raises-exception"]
    done = run_notebook(notebook, path, Mode.STATIC, {"WARPLAB_DEVICE": "cpu"})
    (output,) = done.cells[-1].outputs
    assert words in output.evalue


@pytest.mark.heavy
@pytest.mark.parametrize(
    "edit", [("0.12751743f", "0.25f"), ("sum[r] *= factor[r]", "sum[r] *= 1")], ids=["any", "hard"]
)
def test_a_wrong_attention_gets_no_speed(edit, course):
    shutil.copytree(paths.installed_course() / "kernels", course / "kernels", dirs_exist_ok=True)
    header = course / "kernels/attention/running.cuh"
    header.write_text(header.read_text().replace(*edit))
    with pytest.raises(AssertionError, match="both is wrong on the emulator"):
        attention.of_switches({"both": {}}, (1, 1, 512, 128))
    with pytest.raises(AssertionError, match="attention_mma is wrong on the emulator"):
        attention.of_finished(True, (1, 1, 512, 128))


def test_a_wrong_naive_gemm_gets_no_speed(course):
    notebook, path = edited("03_hgemm_ablation", course)
    wanted = ("%load_ext helpers", "def operands(", "def against_cublas(")
    notebook.cells = [cell for cell in notebook.cells if any(w in cell.source for w in wanted)]
    kernel = course / "kernels/ablation/cuda_cores.cuh"
    kernel.write_text(kernel.read_text().replace("int i = 0; i < k;", "int i = 1; i < k;"))
    done = run_notebook(notebook, path, Mode.STATIC, {"WARPLAB_DEVICE": "cpu"})
    (said,) = done.cells[-1].outputs
    assert "FAIL" in said.text


def test_the_four_languages_chart_speaks_of_timed_code_only_over_a_timing():
    counted = {"Triton": languages.Counted(20, 100, 100)}
    figure = languages.picture(counted, Measurement(None, "There is no recording."))
    assert [axes.get_title(loc) for axes in figure.axes for loc in ("left", "center")].count(
        "Speed at 4096³"
    ) == 1
