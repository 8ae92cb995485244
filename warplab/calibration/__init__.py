"""Measures the card at hand for `estimate`. docs/estimates.md lists what is measured."""

import datetime
from collections.abc import Callable
from typing import Any

from helpers import Progress, devices, limits
from ptxemu.model.card import Card
from warplab.calibration import inside, outside
from warplab.calibration.rig import Rig

STEPS: list[Callable[[Rig], dict[str, Any]]] = [
    inside.blocks,
    inside.pipes,
    inside.l1,
    outside.l2,
    outside.dram,
    outside.atomics,
]


def calibrate(name: str) -> Card:
    limits.refuse("Calibrating")
    devices.require_gpu("Calibrating")
    found: dict[str, Any] = {}
    with Progress("Calibrating", total=len(STEPS)) as bar:
        rig = Rig()
        for done, step in enumerate(STEPS):
            bar.update(done)
            found |= step(rig)
    today, sm = datetime.date.today().isoformat(), devices.sm_of(devices.device)
    return Card(name, devices.card_name(), today, sm, rig.sms, round(rig.mhz), **_tidy(found))


def _tidy(value: Any) -> Any:
    """Four figures. Noise can push a difference of two times below zero."""
    if isinstance(value, dict):
        return {key: _tidy(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_tidy(item) for item in value]
    return float(f"{max(value, 0):.4g}")
