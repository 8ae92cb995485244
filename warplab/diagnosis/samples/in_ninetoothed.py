# NineToothed rewrites an application's signature, and fails on a return annotation.
# mypy: allow-untyped-defs

import ninetoothed
from ninetoothed import Tensor


def arrangement(x, y):
    return x.tile((32,)), y.tile((32,))


def application(x, y):
    y = 2 * x  # noqa: F841


double = ninetoothed.make(
    arrangement, application, (Tensor(1), Tensor(1)), num_warps=1, num_stages=1
)
