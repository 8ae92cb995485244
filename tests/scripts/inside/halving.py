"""Apart, since NineToothed copies every Triton kernel of an application's module, and not `tl`."""


def halve(x, y):
    y = x * 0.5  # noqa: F841
