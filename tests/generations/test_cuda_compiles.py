"""Every lesson's CUDA, assembled for each generation and held to its limits. The assembler refuses
an instruction that the card lacks."""

import re
from functools import partial
from itertools import product

import pytest
import torch

from helpers import CompileError, Table, diff, hardware, load, paths, trace
from helpers.cuda.kernel import Kernel
from tests.generations.cards import (
    assert_fits,
    cell_with,
    cells_and_answers,
    each_card,
    lesson_3_variants,
    turn_of,
)
from warplab.lessons.hgemm import fitting
from warplab.running import lessons

pytestmark = pytest.mark.heavy

INSTANCES = {
    "add_up": [1, 8],
    "by_shuffles": [1, 32],
    "fill_and_read": ["16, Layout::padded", "128, Layout::swizzled"],
    "gather": ["float", "float4"],
    "naive": ["half"],
    "note_waves": [16],
    "one_ldmatrix": [1],
    "pick": ["float", "float4"],
    "scale": [2, 16],
    "stopwatch": ["Op::load, 4", "Op::store, 16", "Op::ldmatrix, 16"],
    "tiled": ["half"],
}
# Any other kernel must fit with 1,024 threads.
THREADS = {"matmul": 128, "register_tiled": 256, "running_totals": 256, "stopwatch": 512}
THREADS |= {"attend": 128, "skewed": 256}
THREADS["scan_in_one_pass"] = (REDUCE := load("reduce/reduce.py")).SCAN["THREADS"]
DEFINES = {"banks/typed.cu": {"POSITION": "row * COLS + col"}, "transpose/tiled.cu": {"PAD": 32}}
DEFINES |= {"reduce/scan.cu": REDUCE.SCAN, "reduce/total.cu": REDUCE.TOTAL}
TEMPLATE = r"template\s*<[^;{]*?__global__\s+void\s+(?:__launch_bounds__\(.*?\)\s+)?(\w+)\s*\("


def assert_all_fit(sm, library, text):
    names = [name for name in dir(library) if isinstance(getattr(library, name), Kernel)]
    names += [f"{name}<{one}>" for name in re.findall(TEMPLATE, text) for one in INSTANCES[name]]
    assert names, text
    for name in names:
        kernel, threads = library[name], THREADS.get(name.partition("<")[0], 1024)
        assert kernel.arch == f"sm_{sm}"
        assert_fits(sm, name, threads, kernel.registers, kernel.shared_bytes)
        assert not kernel.spills, name


def cuda_of(cell):
    return cell.partition("\n")[2]


@each_card
@pytest.mark.parametrize("lesson", [path.stem for path in lessons()])
def test_cells_and_answers(lesson, sm):
    for _, cell in cells_and_answers(lesson):
        if not re.match(r"%%cuda \w+\n", cell):  # one that names its architecture is tried below
            continue
        if sm < 80 and "cp_async_16" in cell:  # the lesson emulates these, or estimates them
            with pytest.raises(CompileError, match="sm_80"):
                load(cuda_of(cell), arch=f"sm_{sm}")
        else:
            assert_all_fit(sm, load(cuda_of(cell), arch=f"sm_{sm}"), cell)


@each_card
def test_files(sm):
    root = paths.course_folder() / "kernels"
    for file in [*sorted(root.glob("*/*.cu")), root / "ablation/cuda_cores.cuh"]:
        defines = DEFINES.get(str(file.relative_to(root)))
        assert_all_fit(sm, load(file, defines, arch=f"sm_{sm}"), file.read_text())


@each_card
def test_lesson_3s_variants_as_that_card_runs_them(sm, monkeypatch):
    monkeypatch.setattr(fitting, "sm_here", lambda: sm)
    gemm, arch = load("ablation/hgemm.py"), f"sm_{sm}"
    cases = fitting.together(gemm.ABLATION).values()
    variants = fitting.together(lesson_3_variants())
    rungs = [config.fitted(sm) for config in (*gemm.RUNGS.values(), gemm.SMALL)]
    most_threads = variants["best"].but(wm=32, wn=32)  # of the tuner's settings
    whole, reads = (load(f"ablation/{name}.cuh", arch=arch) for name in ("hgemm", "read_path"))
    kernels = {}
    configs = dict.fromkeys([*rungs, *cases, *variants.values(), most_threads])
    for config in configs:
        config.check_card(torch.float16, sm)
    for config in {variants["best"], *turn_of(sm, configs, every=7)}:
        kernels[config] = kernel = whole[f"hgemm<{config.in_cpp(torch.float16)}>"]
        assert_fits(sm, kernel.name, config.threads, kernel.registers, config.shared_bytes)
        assert ("cp.async" in kernel.ptx) == (config.copy == "cp_async")
    for config, mma in turn_of(sm, product(cases, (0, 1)), every=7):
        kernel = reads[f"read_path<{config.in_cpp(torch.float16)}, {mma}>"]
        assert_fits(sm, kernel.name, config.threads, kernel.registers, config.shared_bytes)
    best = kernels[variants["best"]]
    assert "HMMA" in best.sass and not best.spills
    assert best.registers > 0.85 * hardware.MAX_REGISTERS  # "nearly every register"


def lesson_1_kernel(sm, words, name):
    return load(cuda_of(cell_with(1, words)), arch=f"sm_{sm}")[name]


@each_card
def test_lesson_1_finds_the_instructions_that_it_names(sm):
    scale = lesson_1_kernel(sm, "%%cuda first", "scale").sass
    for word in ("S2R", "IMAD", "ISETP", "c[0x0]", "@P0 EXIT", "LDG", "STG", "FMUL"):
        assert word in scale


@pytest.mark.parametrize("sm", [75, 120])
def test_lesson_1s_things_to_try_hold_on_the_oldest_card_and_the_newest(sm):
    kernel = partial(lesson_1_kernel, sm)
    assert "BAR" in kernel("%%cuda mirror", "reverse").sass
    assert "STL" in (sass := kernel("%%cuda tables", "unknown_index").sass) and "LDL" in sass
    answer = dict(cells_and_answers(1))["scale_by_fours"]
    assert "LDG.E.128" in load(cuda_of(answer), arch=f"sm_{sm}").scale_by_fours.sass
    big = "__global__ void big() { __shared__ volatile float t[FLOATS]; t[threadIdx.x] = 1; }"
    assert load(big, {"FLOATS": 12288}, arch=f"sm_{sm}").big.shared_bytes >= 49152
    with pytest.raises(CompileError, match="shared"):
        load(big, {"FLOATS": 12289}, arch=f"sm_{sm}")


@pytest.mark.parametrize(
    ("arch", "loads", "wide"), [(None, 8, 8), ("sm_75", 8, 8), ("sm_120", 32, 0)]
)
def test_lesson_2s_table_of_joined_loads_is_as_its_prose_says(arch, loads, wide):
    cell = cell_with(2, "%%cuda joining")
    own = re.match(r"%%cuda joining -arch=(\w+)", cell)[1]  # so that no card changes the table
    names = {"torch": torch, "trace": trace, "diff": diff, "Table": Table}
    names["joining"] = load(cuda_of(cell), arch=arch or own)
    exec(cell_with(2, "def loads_of"), names)
    assert names["loads_of"]("float") == ("float", "✓", 32, loads, wide)
    assert names["loads_of"]("volatile float") == ("volatile float", "✓", 32, 32, 0)


@pytest.mark.parametrize("sm", [75, 80, 120])
def test_lesson_8s_shared_atomic_counts_lanes_from_ampere_on(sm):
    kernel = load(cuda_of(cell_with(8, "%%cuda histograms")), arch=f"sm_{sm}").privatised
    assert ("ATOMS.POPC.INC" in kernel.sass) == (sm >= 80)


@pytest.mark.parametrize("sm", [89, 90, 100, 120])
def test_later_cards_keep_tma_and_clusters_but_wgmma_is_hoppers_alone(sm):
    arch = f"sm_{sm}{'a' * (sm >= 90)}"

    def compiles(source, name):
        try:
            return bool(load(source, arch=arch)[name].registers)
        except CompileError:
            return False

    assert compiles(cuda_of(cell_with(6, "%%cuda boxes")), "one_box") == (sm >= 90)
    assert compiles("hopper/softmax.cuh", "cluster_softmax<4, 1024, 8, 4>") == (sm >= 90)
    assert compiles("hopper/one_stage.cuh", "wgmma_hgemm<half>") == (sm == 90)
