"""Estimates one launch: samples it, reads its machine code, and asks the model."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from helpers import hardware
from helpers.cuda import shapes
from helpers.cuda.binary import Image
from helpers.errors import KernelError
from helpers.estimating import assembly
from helpers.estimating.advice import advise
from helpers.estimating.caveats import caveats
from helpers.estimating.steps import NO_LIMIT, Doubt, History, Line, Step, Trust
from ptxemu import Buffer, Launch
from ptxemu.errors import Dim3
from ptxemu.launching import source_line
from ptxemu.model import hopper, sampling
from ptxemu.model.card import Card
from ptxemu.model.code import Code
from ptxemu.model.prediction import LATENCY, LAUNCH, Prediction, predict
from ptxemu.model.sampling import Sample
from ptxemu.model.skipping import WaitsForOthers
from ptxemu.model.work import Work
from ptxemu.program.roles import roles_of

# The cards for which the DSLs leave `mma.sync` behind, and what they use instead.
NEWER_TENSOR_CORES = {9: "wgmma", 10: "tcgen05", 11: "tcgen05"}


@dataclass(frozen=True)
class Call:
    """A launch, as its language hands it to the emulator."""

    ptx: str
    entry: str
    shape: tuple[Dim3, Dim3, int]
    arguments: Sequence[tuple[str, Buffer | bytes]]
    name: str
    sources: Mapping[str, str]
    compile_for: Callable[[str], Image] | None

    def prepare(self, ptx: str, entry: str) -> Launch:
        grid, block, shared = self.shape
        about: dict[str, Any] = {"name": self.name, "sources": self.sources}
        return Launch.prepare(
            ptx, entry, grid, block, self.arguments, shared_bytes=shared, sampled=True, **about
        )


def estimate_launch(call: Call, card: Card, history: History, tick: Callable[[], None]) -> Step:
    try:
        launch, image, doubts = _for_card(call, card)
        limits = hardware.generation(card.sm)
        shapes.check_fit(image, launch.threads_per_block, launch.shared_bytes, limits)
        sample = sampling.take_sample(launch, tick)
    except WaitsForOthers:
        return _refusal(call, history, "its blocks wait for each other, and only a few are run")
    except KernelError as error:
        if error.kind == "unsupported":
            return _refusal(call, history, str(error).split(". ")[0].replace("The", "the", 1))
        if error.kind != "launch" and any(history.lacks(*span) for span in _spans(call)):
            return _refusal(
                call, history, "it needs the results of an earlier step, which was not run"
            )
        raise
    polls = (launch.program.instructions[t.number] for t in sample.touches if t.space == "global")
    retries = {".cas" in i.opcode for i in polls if i.polls and i.name == "atom"}
    if False in retries and sample.spread < sample.grid_blocks:
        return _refusal(
            call, history, "its blocks share out the work as they run, and only a few are run"
        )

    lines = assembly.ptx_lines(image.build.ptx, launch.program)
    ops = assembly.read_ops(image.build.cubin, image.symbol, lines)
    work = Work.of(Code.of(launch.program, ops, image.resources.local), sample)
    doubts += caveats(launch, work, history, bool(retries))
    shared = image.resources.static_shared + launch.shared_bytes
    occupancy = hardware.occupancy(card.sm, sample.threads, image.resources.registers, shared)
    warm = history.warm if history.steps else None
    prediction = predict(work, card, occupancy.blocks, shared, warm)

    written = {t.window for t in sample.touches if t.space == "global" and t.kind != "load"}
    history.unwritten += [(t.address, t.size) for w, t in sample.tensors.items() if w in written]
    touched = prediction.traffic.touched
    fits = sum(touched.values()) <= card.l2_bytes
    history.warm = history.warm | {t.address for t in sample.tensors.values()} if fits else set()
    # What was not counted may take far longer than the launch.
    hidden = prediction.limit == LAUNCH and any(d.trust is Trust.AT_LEAST for d in doubts)
    dsl = roles_of(launch.program).from_python
    return Step(
        call.name,
        prediction.cycles / card.mhz / 1000,
        NO_LIMIT if hidden else prediction.limit,
        tuple(doubts),
        prediction,
        _costly_lines(launch, prediction),
        _residency(sample, occupancy, card),
        "" if hidden else advise(work, prediction, occupancy, card, dsl),
    )


def _for_card(call: Call, card: Card) -> tuple[Launch, Image, list[Doubt]]:
    """The code that the card would run, or the nearest that the emulator can."""
    reason = None
    if call.compile_for:
        image = call.compile_for(f"sm_{card.sm}")
        if image.sm != card.sm and (image.arch.endswith("a") or image.sm > card.sm):
            raise ValueError(
                f"{call.name} is compiled for {image.arch}, which the {card.name} (sm_{card.sm}) "
                'cannot run. Name a card that can: for sm_90a, card="H100" or card="H200".'
            )
        try:
            if image.sm == card.sm:
                return call.prepare(image.build.ptx, image.symbol), image, []
        except KernelError as error:
            if error.kind != "unsupported":
                raise
            reason = "has instructions that the emulator lacks"
    elif assembly.is_for_hopper(call.ptx):
        pass  # a DSL has compiled it for this card
    elif (newer := NEWER_TENSOR_CORES.get(card.sm // 10)) and "mma." in call.ptx:
        reason = f"is compiled to newer tensor-core instructions ({newer}), which are often faster"
    launch = call.prepare(call.ptx, call.entry)
    text = (
        f"On the {card.name}, the kernel `{call.name}` {reason}. This is the time of its sm_80 "
        "code there."
    )
    doubts = [Doubt(Trust.ROUGH, text)] if reason else []
    return launch, assembly.assemble(call.ptx, call.entry, card.sm), doubts


def _spans(call: Call) -> list[tuple[int, int]]:
    return [(v.address, v.data.size) for _, v in call.arguments if isinstance(v, Buffer)]


def _refusal(call: Call, history: History, reason: str) -> Step:
    history.unwritten += _spans(call)
    return Step.refused(call.name, reason)


def _costly_lines(launch: Launch, prediction: Prediction) -> dict[Line, float]:
    texts = {file: text.split("\n") for file, text in launch.sources.items()}
    shares: dict[Line, float] = defaultdict(float)
    costs = prediction.costs.get(prediction.limit) or prediction.costs[LATENCY]
    for number, share in costs.items():
        file, line = (place := launch.program.instructions[number]).file, place.line
        if file and line:
            shares[Line(file, line, source_line(texts, file, line))] += share
    return dict(sorted(shares.items(), key=lambda item: -item[1]))


def _residency(sample: Sample, occupancy: hardware.Occupancy, card: Card) -> str:
    reached = hopper.sms_reached(card, sample.cluster, occupancy.blocks)
    waves = sample.grid_blocks / (reached * occupancy.blocks)
    clusters = f" Clusters of {sample.cluster} reach {reached:.0f} SMs." * (reached < card.sms)
    count = f"{waves:.2g}" if waves < 0.1 else f"{waves:,.{2 if waves < 10 else 0}f}"
    blocks = f"{sample.grid_blocks:,} block{'s' * (sample.grid_blocks != 1)}"
    return (
        f"The grid has {blocks} of {sample.threads} threads.{clusters} An SM has room for "
        f"{occupancy.blocks} such blocks, by its {' and '.join(occupancy.limited_by)}, so that "
        f"is {count} waves."
    )
