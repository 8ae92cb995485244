"""Launches of lessons 2 to 6 whose times are in the course's recordings."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

from helpers import load, paths
from helpers.course import recordings
from warplab.lessons.nt_gemm import languages

CARD = "H200"
SIDE = 4096  # of the matrices in lessons 3, 5 and 6
SOFTMAX_FLOATS = 2**27  # in lesson 6

Recorded = tuple[str, str, Callable[[], object], float]  # a lesson, a kernel, its launch, its ms


def _read(name: str) -> list[tuple[dict[str, Any], dict[str, float]]]:
    """Each recording's parameters, and the median of each contender."""
    found = []
    for entry in recordings.read(paths.installed_course() / "recordings" / f"{name}.json"):
        if CARD in entry.card:
            samples = entry.value.get("times", entry.value)["$benchmark"]["samples"]
            found.append(
                (entry.params, {n: torch.tensor(s).median().item() for n, s in samples.items()})
            )
    return found


def launches() -> Iterator[Recorded]:
    """No branch or address of these kernels depends on their inputs, so zeros will do."""
    params, times = max(_read("banks-transpose"), key=lambda entry: len(entry[1]))
    out, matrix = torch.zeros(2, params["side"], params["side"])
    for name, rung in load("transpose/transpose.py").LADDER.items():
        yield "2: transposes, CUDA", name, partial(rung, out, matrix), times[name]

    gemms, (a, b, c) = load("ablation/hgemm.py"), torch.zeros(3, SIDE, SIDE, dtype=torch.half)
    params, times = _read("hgemm-ladder")[-1]
    for name in (name for name in times if name in params):
        call = partial(gemms.hgemm, a, b, c, gemms.Config(**params[name]))
        yield "3: tensor cores, CUDA", name, call, times[name]

    softmax = load("softmax/solution.py").tl_softmax
    for params, times in _read("softmax-tiles")[::3]:
        tile = {key: value for key, value in params.items() if key != "shape"}
        call = partial(softmax, torch.zeros(params["shape"]), **tile)
        name = "{BLOCK_N} x {BLOCK_M}, {threads} threads".format(**tile)
        yield "4: softmax, TileLang", name, call, times["tl_softmax"]

    _, times = _read("nt_gemm-languages")[-1]
    for name, contender in languages.contenders().items():
        if not name.startswith("CUDA"):
            yield "5: GEMMs in three DSLs", name, partial(contender.gemm, a, b), times[name]

    make_kernel = load("nt_gemm/ninetoothed_gemm.py").make_kernel
    for params, times in _read("nt_gemm-tiles")[3::6]:  # the model was tuned on [::6]
        setting = [params[key] for key in ("m", "n", "k", "warps", "stages")]
        call = partial(make_kernel(*setting), a, b, c)
        yield "5: tiles, held out", str(setting), call, times["this setting"]

    yield from hopper_ladder()
    gemms = load("hopper/hgemm.py")
    for number, (params, times) in enumerate(_read("hopper-plans")):
        plan = gemms.Plan(**{key: value for key, value in params.items() if key != "size"})
        half = "held out" if number % 2 else "tuned on"
        yield f"6: plans, {half}", str(plan), partial(gemms.hgemm, a, b, c, plan), times["this"]

    softmax, numbers = load("hopper/softmax.py").softmax, torch.empty(SOFTMAX_FLOATS)
    for params, times in _read("hopper-softmax"):
        for name in (name for name in times if name.startswith("cluster")):
            call = partial(softmax, numbers.view(-1, params["width"]), int(name.split()[-1]))
            yield "6: softmax in clusters", f"{params['width']}, {name}", call, times[name]


def hopper_ladder() -> Iterator[Recorded]:
    _, times = _read("hopper-ladder")[-1]
    matrices = torch.zeros(3, SIDE, SIDE, dtype=torch.half)
    for name, rung in load("hopper/hgemm.py").LADDER.items():
        yield "6: the ladder", name, partial(rung, *matrices), times[name]
