"""The groups of cases, and what a GPU gave for each: fixtures/GROUP.json.xz."""

import json
import lzma
from functools import cache
from pathlib import Path

import numpy as np

from helpers.paths import write_whole
from tests.ptxemu.hardware import (
    arithmetic,
    cooperation,
    hopper,
    maths,
    patterns,
    printing,
    textbook,
)

VERSION = 1
FOLDER = Path(__file__).parent / "fixtures"
HOW_TO_RECORD = "On a GPU, run: python -m tests.ptxemu.hardware.record"

INSTRUCTIONS = [
    *(arithmetic.integer, arithmetic.logic, arithmetic.comparison, arithmetic.conversion),
    *(arithmetic.single, arithmetic.double, arithmetic.half, arithmetic.approximate),
    *(cooperation.warp, cooperation.memory, cooperation.atomic, cooperation.asynchronous),
    *(cooperation.tensor, arithmetic.underflow, arithmetic.packed),
]
KERNELS = [
    *(textbook.reductions, textbook.grids, textbook.language, textbook.learning),
    *(textbook.groups, textbook.algorithms),
]
OTHERS = [maths.maths, maths.contraction, maths.expressions, textbook.pipelines, printing.printing]
OTHERS += [hopper.boxes, hopper.bulk, hopper.clusters, hopper.wgmma]
GROUPS = {group.__name__: group for group in [*KERNELS, patterns.patterns, *OTHERS, *INSTRUCTIONS]}


@cache
def cases(group):
    return {case.name: case for case in GROUPS[group]()}


def read(group, folder=FOLDER):
    """Case name -> its fingerprint, card, date and outputs, and perhaps ncu's counts."""
    path = folder / f"{group}.json.xz"
    if not path.exists():
        return {}
    stored = json.loads(lzma.decompress(path.read_bytes()))
    if stored["version"] != VERSION:
        raise ValueError(f"{path} has format {stored['version']}, and this code reads {VERSION}.")
    return stored["cases"]


def write(group, records, folder=FOLDER):
    text = json.dumps({"version": VERSION, "cases": records})
    write_whole(folder / f"{group}.json.xz", lzma.compress(text.encode()))


def current(group, folder=FOLDER):
    """The records whose case still has the source and inputs that it was recorded with."""
    records = read(group, folder)
    return {
        name: records[name]
        for name, case in cases(group).items()
        if name in records and records[name]["fingerprint"] == case.fingerprint()
    }


def packed(outputs):
    return {name: output.bits.tobytes().hex() for name, output in outputs.items()}


def unpacked(text, like):
    return np.frombuffer(bytes.fromhex(text), like.bits.dtype)
