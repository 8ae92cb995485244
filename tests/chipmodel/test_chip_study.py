"""The shipped ledger can be reproduced, and bears out what lesson 7 says of it."""

import pytest

from chipmodel import Design, Ledger, place
from chipmodel.ledger import SHIPPED
from warplab.cli import main

LEDGER = Ledger.shipped()


def p1(name):
    return LEDGER[name].metrics["P1 cycles"]


def d1(name):
    return LEDGER[name].metrics["D1 cycles"]


@pytest.mark.heavy
def test_one_command_reproduces_the_shipped_ledger(tmp_path):
    assert main(["search", "--output", str(tmp_path / "again.jsonl")]) == 0
    assert (tmp_path / "again.jsonl").read_bytes() == SHIPPED.read_bytes()


def test_it_holds_sixty_candidates_with_detours_and_failures():
    both = [entry for entry in LEDGER if entry.scope == "two-task"]
    assert len({Design.from_config(entry.config) for entry in both}) >= 60
    assert {entry.status for entry in both} == {"ok", "violation", "failed"}
    assert all(bool(entry.reason) == (entry.status != "ok") for entry in LEDGER)
    assert LEDGER.rechecks() == {len(LEDGER): LEDGER.number(LEDGER.best().name)}
    assert len({entry.name for entry in LEDGER}) == len(LEDGER) and not LEDGER.problems


def test_the_results_of_questions_1_to_3():
    assert min(d1("twice the lanes"), d1("twice the SMs")) > 0.99 * d1("first try")
    assert d1("loading ahead") < d1("first fit, 12 SMs") < d1("first try")
    assert d1("solver, 12 SMs") < min(d1("first fit, 12 SMs") / 2, 8 * 1536 * 1024 / 128)
    assert d1("shared 512, cache 256") < d1("shared 64") < d1("cache 1024")
    assert LEDGER["shared 512"].score == LEDGER["shared 1024"].score


def test_the_results_of_questions_4_to_6():
    doubled = [p1(f"double buffer, {panel} columns") for panel in (16, 32, 64, 128)]
    assert doubled == sorted(doubled)
    assert doubled[0] < p1("single buffer, 16 columns") and doubled[1] < p1(22)
    assert doubled[0] < min(p1("resident prefill, 32 rows"), p1("fused prefill, 16 columns"))
    assert d1("fused decode") < d1("double buffer, 16 columns")
    division = [entry for entry in LEDGER if entry.topic == "6 division"]
    assert max(division, key=lambda entry: entry.score).config["prefill.panel"] == 64


def test_the_results_of_questions_7_and_8():
    assert all(d1(f"{n} SMs, 32 columns") < d1(f"{n} SMs, 16 columns") for n in range(10, 15))
    twelve, thirteen, fourteen = (LEDGER[f"{n} SMs, 32 columns"].score for n in (12, 13, 14))
    assert thirteen > max(twelve, fourteen)
    assert all(LEDGER[f"128 lanes, {n} SMs"].status == "violation" for n in (10, 11, 12))
    assert 1 < p1(LEDGER.best().name) / p1("128 lanes, 12 SMs") < 1.05
    assert max(LEDGER, key=lambda entry: entry.score or 0).status == "violation"


def test_the_solvers_optimum_is_not_the_fastest_program():
    names = "12 SMs, 32 columns, unfused", "12 SMs, 16 columns"
    designs = [Design.from_config(LEDGER[name].config) for name in names]
    lighter, heavier = (place(design.chip, design.decode).load for design in designs)
    assert designs[0].chip == designs[1].chip
    assert lighter < heavier and d1(names[0]) > d1(names[1])
    assert d1("solver's seed 0") > min(d1(f"solver's seed {seed}") for seed in (1, 2, 3))
