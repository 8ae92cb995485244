"""Each program of cases/ prints what it printed on a real card, and ends with the same status."""

import json

import pytest

from tests.programs import catalogue

RECORDED = json.loads(catalogue.RECORDED.read_text(encoding="utf-8"))["programs"]


@pytest.mark.heavy
@pytest.mark.parametrize("name", catalogue.NAMES)
def test_prints_what_the_card_printed(name, monkeypatch):
    monkeypatch.setattr("helpers.dispatch.gpu_for", lambda: None)
    assert catalogue.outcome(name) == RECORDED[name]


def test_the_recordings_are_of_these_programs():
    recorded = {name: outcome["fingerprint"] for name, outcome in RECORDED.items()}
    assert recorded == {name: catalogue.fingerprint(name) for name in catalogue.NAMES}
