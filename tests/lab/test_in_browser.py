"""A learner's first sitting, in Chromium: lesson 1 from `warplab init` to the next day."""

import json

import pytest
from nbformat import v4, write
from playwright.sync_api import expect

from helpers.lab import START_PAGE, WIDGET_VIEW
from tests.lab.driving import WIDGET, Lab, lab_server
from tests.tools import chromium
from warplab.cli import main

LESSON = "notebooks/01_gpu_hierarchy.ipynb"
FORMULA = "notebooks/formula.ipynb"
FORMULA_CELLS = [
    """%load_ext helpers
from helpers import experiment, load
from helpers.pictures.style import Picture
lib = load("mine.cu")""",
    'experiment(lambda rule: dir(lib) and Picture(1), rule="i")',
]
KERNEL = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
PICTURE_BYTES = """async image => {
    const bytes = new Uint8Array(await (await fetch(image.src)).arrayBuffer());
    return bytes.reduce((sum, byte) => (sum * 31 + byte) % 1000000007, 0);
}"""
CORNER = """image => {
    const context = new OffscreenCanvas(1, 1).getContext("2d");
    context.drawImage(image, 0, 0);
    return [...context.getImageData(0, 0, 1, 1).data];
}"""


@pytest.fixture
def copy(tmp_path):
    assert main(["init", str(tmp_path / "我的 course")]) == 0
    return tmp_path / "我的 course"


@pytest.fixture
def lab(copy, tmp_path):
    with chromium() as browser, lab_server(copy, tmp_path) as server:
        assert server["hostname"] == "127.0.0.1" and server["token"]
        assert browser.new_context().request.get(f"{server['url']}api/contents").status == 403
        yield Lab(browser, server)


def first(lab, words):
    cells = enumerate(lab.cells())
    return next(n for n, cell in cells if cell["cell_type"] == "code" and words in cell["source"])


def errors(lab):
    outputs = (output for cell in lab.cells() for output in cell.get("outputs", []))
    return [output["ename"] for output in outputs if output["output_type"] == "error"]


def expect_cpp(cell):
    expect(cell.locator(".cm-content")).to_have_attribute("data-language", "cpp")


def follow_the_start_page(lab):
    assert lab.path == START_PAGE
    lab.page.get_by_role("link", name="1. The GPU hierarchy").click()
    lab.wait_for(LESSON)


def run_all(lab):
    lab.command("notebook:clear-all-cell-outputs")
    lab.command("notebook:run-all-cells")
    assert all(cell["execution_count"] for cell in lab.cells() if cell["cell_type"] == "code")
    assert errors(lab) == []


def move_a_slider(lab):
    cell = lab.cell(first(lab, "experiment("))
    picture = cell.locator("img.widget-image")
    expect(picture).not_to_have_js_property("naturalWidth", 0)
    address, before = picture.get_attribute("src"), picture.evaluate(PICTURE_BYTES)
    cell.locator(".noUi-handle").first.press("ArrowRight")
    expect(picture).not_to_have_attribute("src", address)
    moved = picture.evaluate(PICTURE_BYTES)
    assert moved != before
    expect(cell.locator("img:visible")).to_have_count(1)
    return moved


def break_a_kernel_and_mend_it(lab):
    index = first(lab, "%%cuda")
    cell, source = lab.cell(index), lab.cells()[index]["source"]
    expect_cpp(cell)
    editor, mistake = cell.locator(".cm-content"), " oops"
    editor.click()
    editor.press("Control+End")
    editor.press_sequentially(mistake)
    lab.run(index)
    assert errors(lab) == ["CompileError"]
    expect(cell.locator(".jp-OutputArea")).to_contain_text("oops")
    editor.click()
    editor.press("Control+End")
    for _ in mistake:
        editor.press("Backspace")
    lab.run(index)
    assert errors(lab) == [] and lab.cells()[index]["source"] == source


def come_back_the_next_day(lab, copy, moved):
    assert WIDGET_VIEW in json.dumps(lab.cells())
    lab.save_and_reopen()
    assert WIDGET_VIEW not in (copy / LESSON).read_text()
    expect_cpp(lab.cell(first(lab, "%%cuda")))
    cell = lab.cell(first(lab, "experiment("))
    picture = cell.locator(".jp-RenderedImage img")
    expect(picture).not_to_have_js_property("naturalWidth", 0)
    assert "model not found" not in cell.inner_text()
    assert picture.evaluate(PICTURE_BYTES) == moved
    # A plot brings its own white ground, so a dark theme cannot hide its text.
    assert picture.evaluate(CORNER) == [255] * 4


def test_a_first_sitting(lab, copy):
    follow_the_start_page(lab)
    run_all(lab)
    moved = move_a_slider(lab)
    break_a_kernel_and_mend_it(lab)
    come_back_the_next_day(lab, copy, moved)
    lab.run(index := first(lab, "experiment("))
    expect(lab.cell(index)).to_contain_text("Run All Above Selected Cell")


def run_up_to(lab, words):
    lab.cell(index := first(lab, words))
    lab.command("notebook:run-all-above")
    lab.run(index)
    return index, lab.cell(index)


def edit_a_kernel_file_and_rerun_one_cell(lab, copy):
    lab.open("notebooks/03_hgemm_ablation.ipynb")
    index, cell = run_up_to(lab, "diff(")
    expect(cell).to_contain_text("PASS")
    file = copy / "kernels/ablation/cuda_cores.cuh"
    file.write_text(file.read_text().replace("T(sum)", "T(2 * sum)"))
    lab.run(index)
    expect(cell).to_contain_text("FAIL")


def type_a_formula_and_save_its_kernel(lab, copy):
    lab.open(FORMULA)
    index, cell = run_up_to(lab, "experiment(")
    box = cell.locator(".widget-text input")
    box.fill("i ^ 5")
    box.press("Enter")
    lab.page.wait_for_function(f"JSON.stringify({WIDGET}.content.model.toJSON()).includes('i ^ 5')")
    (copy / "kernels/mine.cu").write_text("__global__ void other() {}")
    expect(cell).to_contain_text("mine.cu has changed")
    lab.save_and_reopen()
    expect(lab.cell(index)).to_contain_text("mine.cu has changed")
    index, cell = run_up_to(lab, "experiment(")
    expect(cell.locator(".widget-text input")).to_have_value("i ^ 5")


@pytest.mark.heavy
def test_edits_are_followed_and_kept(lab, copy):
    (copy / "kernels/mine.cu").write_text("__global__ void mine() {}")
    write(
        v4.new_notebook(cells=[*map(v4.new_code_cell, FORMULA_CELLS)], metadata=KERNEL),
        copy / FORMULA,
    )
    edit_a_kernel_file_and_rerun_one_cell(lab, copy)
    type_a_formula_and_save_its_kernel(lab, copy)
