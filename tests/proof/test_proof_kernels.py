from dataclasses import replace

import pytest
import torch

from warplab import proof
from warplab.proof import timings
from warplab.proof.family import Job


@pytest.mark.heavy
@pytest.mark.parametrize("family", proof.families(), ids=lambda family: family.name)
def test_each_version_is_right_and_was_timed(family, device):
    job = family.job(device, family.tiny)
    for version in job.launches:
        job.check(version)
    for card in timings.cards():
        assert [t.version for t in timings.read(card) if t.family == family.name] == [*job.launches]


@pytest.mark.parametrize("dtype", [torch.float32, torch.int32, torch.uint8])
def test_a_version_cannot_pass_on_the_result_of_the_one_before(dtype):
    out, wanted = torch.zeros(4, dtype=dtype), torch.arange(4)
    launches = {"right": lambda: out.copy_(wanted), "idle": lambda: None}
    job = Job(out, launches, lambda: wanted)
    job.check("right")
    with pytest.raises(AssertionError, match="idle"):
        job.check("idle")
    with pytest.raises(AssertionError, match="right"):
        replace(job, reference=lambda: wanted + 1).check("right")
