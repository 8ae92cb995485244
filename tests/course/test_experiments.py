import subprocess
import sys

import pytest
from matplotlib.figure import Figure

from helpers import KernelError, LimitError, NeedsGPU, experiment
from helpers.course import experiments
from helpers.pictures.style import Picture


def line(slope=2, fault="none"):
    if fault != "none":
        raise {"limit": LimitError, "gpu": NeedsGPU, "bug": KeyError}[fault]("<the cause>")
    picture = Picture(height=1, width=2)
    picture.subplots().plot([0, 1, 2], [0, slope, 1])
    return picture


def make(**extra):
    return experiment(line, slope=[1, 2, 3], fault=["none", "limit", "gpu", "bug"], **extra)


@pytest.fixture
def panel():
    made = make()
    made._ipython_display_()
    yield made.panel
    made.close()


def test_a_slider_swaps_the_picture_under_a_busy_sign(panel):
    first, signs = bytes(panel.image.value), []
    panel.status.observe(lambda change: signs.append(change.new), "value")
    panel.controls["slope"].value = 3
    assert first.startswith(b"\x89PNG") and bytes(panel.image.value) != first
    assert "Working" in signs[0] and signs[-1] == ""


@pytest.mark.parametrize("fault", ["limit", "gpu"])
def test_an_impossible_setting_is_a_note(panel, fault):
    panel.controls["fault"].value = fault
    assert "&lt;the cause&gt;" in panel.message.value
    panel.controls["fault"].value = "none"
    assert panel.message.value == ""


def test_an_error_is_shown_in_place_and_raised(panel):
    with pytest.raises(KeyError):
        panel.controls["fault"].value = "bug"
    assert "KeyError" in panel.message.value


def test_a_kernels_error_at_the_start_goes_away_with_its_cause():
    def racy(blocks=2):
        if blocks > 1:
            raise KernelError("race", "Two blocks meet.")
        return line()

    made = experiment(racy, blocks=[1, 2])
    made._ipython_display_()  # raising would leave the error in the cell for good
    assert "Two blocks meet" in made.panel.message.value
    made.panel.controls["blocks"].value = 1
    assert not made.panel.message.value and made.panel.image.value
    made.close()


@pytest.mark.parametrize(("mode", "slopes"), [("static", [2]), ("handout", [2, 3])])
def test_headless_modes_give_plain_pictures(monkeypatch, mode, slopes):
    shown = []
    monkeypatch.setenv("WARPLAB_MODE", mode)
    monkeypatch.setattr(experiments, "display", lambda bundle, **_: shown.append(bundle))
    make(show=[{"slope": 3}])._ipython_display_()
    assert all("image/png" in bundle for bundle in shown)
    assert [bundle["text/plain"] for bundle in shown] == [
        f"line: slope = {slope}, fault = none" for slope in slopes
    ]


def test_a_figure_is_captioned_with_its_setting():
    assert make()(slope=1).captions == ["Settings: slope = 1, fault = none."]


def test_a_learners_own_plots_keep_their_settings():
    program = """
import matplotlib
before = matplotlib.rcParams.copy()
from helpers import experiment
from helpers.pictures.style import Picture
picture = Picture()
axes = picture.subplots()
axes.set_title("$5 and $\\\\nosuch")
axes.set_xticks([0, 1], ["a", "$\\\\nosuch$"])
picture.png()
assert not axes.spines.top.get_visible() and axes.get_title("left")
print([name for name in before if name != "backend" and before[name] != matplotlib.rcParams[name]])
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "[]\n", done.stderr


def test_misuse_is_named_at_once():
    with pytest.raises(TypeError, match="slop"):
        experiment(line, slop=[1])
    with pytest.raises(ValueError, match="default slope = 2"):
        experiment(line, slope=[1])
    with pytest.raises(ValueError, match="slope = 9"):
        make(show=[{"slope": 9}])


def test_the_settings_do_not_cover_a_plain_figures_labels():
    def small(n=1):
        figure = Figure(figsize=(6, 2.2))
        figure.subplots().plot([0, n])
        return figure

    figure = experiment(small, n=[1, 2])()
    figure.draw_without_rendering()
    (axes,), (settings,) = figure.axes, figure.texts
    assert settings.get_window_extent().y1 < axes.get_tightbbox().y0
