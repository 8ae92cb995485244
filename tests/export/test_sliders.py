"""The sliders of a web handout, and the site of a whole course."""

import base64
import io
import json
import math
from itertools import product

import pytest
from bs4 import BeautifulSoup
from PIL import Image

from helpers.course import sliding
from helpers.course.frames import Frame
from tests.export.samples import ANSWER, code, lesson, notebook, png, printed, prose, shown
from tests.tools import chromium
from warplab.export import sliders

TYPED = "</script><img src=x onerror=alert(1)> \"a\" & 'b'"
# The colour of a picture tells its setting.
EXPERIMENTS = """\
from matplotlib.figure import Figure
from helpers import experiment
from helpers.errors import LimitError

def paint(red=0, green=0, rule=""):
    print("noise", red, green)
    if red == 200 and green == 200:
        raise LimitError("Too `bright` <b>here</b>.")
    if red == 100 and green == 200:
        raise KeyError("unlucky")
    figure = Figure((3, 1))
    figure.add_axes((0, 0, 1, 1), facecolor=(red / 255, green / 255, len(rule) / 255))
    return figure

sliding = experiment

def peek(x=1):
    try:
        return paint(double(x))
    except NotImplementedError:
        return paint(0, 77)
"""
CENTRE = """async image => {
    await image.decode();
    const context = new OffscreenCanvas(1, 1).getContext("2d");
    context.drawImage(image, -(image.naturalWidth >> 1), -(image.naturalHeight >> 2));
    return [...context.getImageData(0, 0, 1, 1).data].slice(0, 3);
}"""


def test_a_grid_that_fits_is_offered_whole_and_the_printed_settings_first():
    places = sliding.offered([3, 4, 2], [(1, 1, 0), (2, 3, 1)], 24)
    assert places[:2] == [(1, 1, 0), (2, 3, 1)]
    assert sorted(places) == list(product(range(3), range(4), range(2)))


def test_a_large_grid_offers_both_ends_of_each_control():
    sizes = [10**6, 7, 10**6, 2]
    places = sliding.offered(sizes, [(5, 3, 0, 0)], 12)
    assert len(set(places)) == 12
    for axis, size in enumerate(sizes):
        assert {0, size - 1} <= {place[axis] for place in places}
    assert all(sum(a != b for a, b in zip(p, places[0], strict=True)) <= 1 for p in places)


def frames_of(monkeypatch, count, seconds=math.inf):
    monkeypatch.setenv(sliding.BUDGET, json.dumps([count, seconds]))
    picture = Frame(base64.b64decode(png()["image/png"]))
    data = sliding.sliders("f", {"n": list(range(count))}, [{"n": 0}], lambda *_: picture)
    return sliders.Sliders(shown(data), "mine.ipynb, cell 3")


def test_frames_are_dropped_from_the_largest_until_the_page_fits(monkeypatch):
    small, large, said = frames_of(monkeypatch, 3), frames_of(monkeypatch, 30), []
    monkeypatch.setattr(sliders, "MOST_BYTES", limit := small.size + large.size // 2)
    sliders.fit([small, large], said.append)
    counts = [len(json.loads(one.for_script())["frames"]) for one in (small, large)]
    assert counts[0] == 3 and 12 < counts[1] < 18 and small.size + large.size <= limit
    assert len(said) == 1 and f"cell 3: f offers {counts[1]} of its 30 settings" in said[0]


def test_slow_frames_stop_before_the_cells_time_is_up(monkeypatch):
    said = []
    sliders.fit([frames_of(monkeypatch, 30, seconds=-1)], said.append)
    assert "offers 1 of its 30" in said[0] and "--cell-timeout" in said[0]


@pytest.mark.heavy
def test_sliders_work_offline_on_a_phone_and_the_page_reads_without_them(export):
    cells = [
        code(EXPERIMENTS, tags=["setup"]),
        code("experiment(paint, red=[0, 100, 200], green=[0, 200], show=[{'red': 100}])"),
        code(
            "experiment(paint, red=range(50), green=range(50), rule='a',"
            f" show=[{{'rule': {TYPED!r}}}])"
        ),
        code("sliding(peek, x=[1, 20])"),
        code("experiment(paint, red=[0, 1])", tags=["remove-output"]),
    ]
    source = export.save(lesson(ANSWER, "passed", *cells))
    [file] = export(source, "--format=html", "--frames=0")
    plain = BeautifulSoup(file.read_text(), "html.parser")
    assert not plain.script
    [file] = export(source, "--format=html", "--frames=8")
    assert "cell 6: paint fails at red = 100, green = 200 (KeyError: 'unlucky')" in export.said
    assert "7700" not in export.read(file) and file.read_text().count("data-sliders=") == 3

    with chromium() as browser:
        phone = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "offline": True}
        page, events = browser.new_context(**phone).new_page(), []
        for event in ("pageerror", "dialog", "console"):
            page.on(event, lambda what: events.append(what))
        page.goto(file.as_uri())
        small, large, peeking = page.locator(".experiment").all()

        def colour(experiment):
            return experiment.locator("img:visible").evaluate(CENTRE)

        assert colour(small) == [0, 0, 0]
        small.get_by_label("red").press("ArrowRight")
        assert colour(small) == [100, 0, 0]
        small.get_by_label("red").press("End")
        assert colour(small) == [200, 0, 0]
        small.get_by_label("green").press("End")
        assert "Not possible. Too bright <b>here</b>." in small.inner_text()
        assert small.locator("img:visible").count() == 0
        small.get_by_text("Settings to try").tap()
        small.get_by_role("button", name="red = 100").tap()
        assert colour(small) == [100, 0, 0]

        assert "8 of the 5,000 settings" in large.inner_text()
        large.get_by_label("red").press("End")
        large.get_by_label("green").press("End")
        assert colour(large) == [0, 49, 1] and "Also moved: red = 0." in large.inner_text()
        large.get_by_label("rule").select_option(label=TYPED)
        assert colour(large) == [0, 0, len(TYPED)]

        peeking.get_by_label("x").press("End")
        assert colour(peeking) == [0, 77, 0]  # drawn with the stub, and not with the answer
        assert page.evaluate("document.documentElement.scrollWidth") <= 360 and not events
        page.emulate_media(media="print")
        assert page.locator("img:visible").count() == len(plain("img")) == 5

        page = browser.new_context(java_script_enabled=False).new_page()
        page.goto(file.as_uri())
        assert page.locator("body").inner_text().split() == plain.body.get_text().split()
        assert page.locator("img:visible").count() == 5


def frame(number):
    return shown(png((90, 30 + number)), warplab={"frame": number})


@pytest.fixture
def site(export):
    hidden = code("later()", printed("hidden in Lab"))
    hidden.metadata.jupyter = {"outputs_hidden": True}
    second = notebook(
        prose("# Lesson 2: <Next>\n\n## Halving\n\n[Back](01_small.ipynb#Doubling) [x](../a.md)"),
        prose("> **Predict.** How many?"),
        prose("We count."),
        code("count()", printed("the count")),
        prose("**Trial.** We count again."),
        code("count()", printed("the recount")),
        code("experiment(f)", frame(0), frame(1), tags=["no-spoiler"]),
        prose("<details><summary><b>What happens, and why</b></summary>\n\nThe reason\n</details>"),
        code("more()", printed("in the open")),
        hidden,
        prose("It is 77002.", "solution"),
    )
    export.save(second, "notebooks/02_next.ipynb")
    return lambda *flags: export("--no-run", "--format=html", *flags)


def test_the_course_is_a_site_whose_links_all_lead_somewhere(site):
    pages = {file.name: BeautifulSoup(file.read_text(), "html.parser") for file in site()}
    assert list(pages) == ["01_small.html", "02_next.html", "index.html"]
    contents = [link.text for link in pages["index.html"]("a")]
    assert contents == ["Lesson 1: Small", "Doubling", "Lesson 2: <Next>", "Halving"]
    assert "Back" in [link.text for link in pages["02_next.html"]("a")]
    for page in pages.values():
        assert "7700" not in page.text
        for link in page("a"):
            file, _, anchor = link["href"].partition("#")
            assert pages[file].find(id=anchor) if anchor else file in pages


def test_a_site_folds_what_answers_a_prediction_and_a_lone_handout_prints_it(export, site):
    page = BeautifulSoup(site()[1].read_text(), "html.parser")
    folded = " ".join(fold.extract().text for fold in page("details", open=False))
    assert all(
        words in folded for words in ("the count", "the recount", "The reason", "hidden in Lab")
    )
    assert all(words in page.text for words in ("How many?", "count()", "in the open"))
    [start] = page("img")
    content = base64.b64decode(start["src"].partition(",")[2])
    assert Image.open(io.BytesIO(content)).size == (90, 30)
    [alone] = site("2")
    assert "<details" not in alone.read_text() and "Show the result" not in alone.read_text()


def test_a_site_with_solutions_keeps_to_its_own_files(site):
    files = site("--solutions")
    links = {a["href"] for f in files for a in BeautifulSoup(f.read_text(), "html.parser")("a")}
    assert {link.partition("#")[0] for link in links} == {file.name for file in files}
    assert all(file.name.endswith("-solutions.html") for file in files)


def test_a_site_replaces_its_own_index_and_no_other(export, site):
    *_, index = site("2", "--bind")
    assert site("2", "--bind")[-1] == index
    index.write_text("My home page")
    assert "belongs to another site" in export.refusal("--format=html")
    assert index.read_text() == "My home page"
    clash = export.save(notebook(prose("a")), "index.ipynb")
    assert "Rename index.ipynb" in export.refusal(clash, "--bind", "--format=html")
