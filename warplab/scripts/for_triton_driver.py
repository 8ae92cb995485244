"""The driver that Triton has in place of a GPU's, under the pretence: it is that of cuda:0."""

import sys
from typing import Any

from helpers import targets
from warplab.scripts import card, for_triton, places


def install() -> None:
    driver: Any = sys.modules["helpers.dsl.triton_adapter"].EmulatedDriver
    own_number = driver.get_current_device  # keeps another target's kernels apart
    driver.get_current_device = lambda it: 0 if targets.current_sm() == card.SM else own_number(it)
    driver.set_current_device = lambda _, device: None
    driver.get_device_capability = lambda _, device=None: (card.Properties.major, 0)
    driver.get_active_torch_device = lambda _: places.CUDA
    driver.get_device_interface = lambda _: sys.modules["torch.cuda"]
    driver.get_benchmarker = lambda _: for_triton.do_bench
