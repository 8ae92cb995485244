"""Runs in a notebook's kernel before its first cell, when the notebook is run for a handout.

It gives an instructor's own pyplot figures and ipywidgets what experiments already have.
"""


def _prepare_for_print() -> None:
    import ipywidgets
    import matplotlib
    from IPython import get_ipython

    from helpers.pictures.fonts import plot_families

    matplotlib.rcParams["font.family"] = plot_families()
    shell = get_ipython()
    assert shell is not None
    shell.config.InlineBackend.figure_formats = {"retina"}

    # An Output widget would swallow what a callback of `interact` draws, and what it raises.
    ipywidgets.Output.__enter__ = lambda self: None
    ipywidgets.Output.__exit__ = lambda self, *error: None


if __name__ == "__main__":
    _prepare_for_print()
