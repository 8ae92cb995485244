"""No undefined bit is lost: in every instruction form that the hardware cases have, each bit of a
result that changes with the undefined bits of the operands must be marked."""

import re

import numpy as np
import pytest

from ptxemu import Launch
from ptxemu.observers.observer import Observer
from tests.ptxemu.hardware import fixtures
from tests.ptxemu.hardware.forms import Form
from tests.ptxemu.hardware.operands import width

THREADS = 64


class StoredMarks(Observer):
    def __init__(self):
        self.bits = []

    def on_access(self, access):
        if (access.space, access.port.kind) == ("global", "store"):
            mark = self.batch.undefined.group.marks_of(access.port.instruction.sources)[0]
            self.bits.append(np.broadcast_to(mark.bits if mark else 0, self.batch.shape).ravel())


def with_undefined_operands(form):
    """Two more sources for each: which of its bits are undefined, and what to flip among those."""
    count, lines = len(form.sources), []
    for n, kind in enumerate(form.sources):
        bits, where, flips = max(16, width(kind)), f"%a{count + n}", f"%a{2 * count + n}"
        lines.append(
            f"{{ .reg .b64 %w; .reg .b{bits} %v; .reg .pred %q; ld.shared.b64 %w, [unwritten];"
            f"xor.b64 %w, %w, {flips}; and.b64 %w, %w, {where}; cvt.u{bits}.u64 %v, %w;"
        )
        if kind == "pred":
            lines.append(f"setp.ne.b{bits} %q, %v, 0; xor.pred %a{n}, %a{n}, %q; }}")
        else:
            lines.append(f"xor.b{bits} %a{n}, %a{n}, %v; }}")
    body = "\n".join([".shared .align 8 .b8 unwritten[8];", *lines, form.body])
    return Widened(form.name, body, form.results, (*form.sources, *["b64"] * 2 * count), None).ptx


class Widened(Form):
    inputs = np.empty((0, THREADS))


def check(form, rng):
    ptx, count = with_undefined_operands(form), len(form.sources)
    values = form.inputs[:, rng.permutation(form.inputs.shape[1])[np.arange(THREADS) % 32]]
    runs = (np.uint64(1) << rng.choice(np.uint64([1, 1, 8, 16]), (count, THREADS))) - np.uint64(1)
    sizes = np.array([width(kind) for kind in form.sources], np.uint64).reshape(-1, 1)
    where = runs << rng.integers(0, 64, runs.shape, np.uint64) % sizes
    where *= rng.random(where.shape) < 0.3
    results, stored = [], StoredMarks()
    for _ in range(3):
        flips = rng.integers(0, 2**64, where.shape, np.uint64)
        blank = np.zeros((len(form.results) + 2, THREADS), np.uint64)
        table = np.concatenate([values, where, flips, blank])
        launch = Launch.prepare(ptx, "form", THREADS // 32, 32, [("table", table)])
        launch.run([stored], on_warning=lambda warning: None)
        results.append(table[3 * count : -2])
    marked = np.array([bits.astype(np.uint64) for bits in stored.bits[-len(form.results) :]])
    changed = results[0] ^ results[1] | results[0] ^ results[2]
    return changed.any(), (changed & ~marked).any()


@pytest.mark.parametrize("every", [23, pytest.param(1, marks=pytest.mark.heavy)])
def test_each_bit_that_can_change_is_marked(every):
    rng = np.random.default_rng(0)
    forms = [form for group in fixtures.INSTRUCTIONS for form in group()]
    # Marks end at global memory, and the operand of an `ldmatrix` is an address.
    forms = [form for form in forms if not re.search("%global|ldmatrix", form.body)]
    outcomes = {form.name: check(form, rng) for form in forms[::every]}
    assert [name for name, (_, lost) in outcomes.items() if lost] == []
    assert sum(changed for changed, _ in outcomes.values()) > 0.8 * len(outcomes)
