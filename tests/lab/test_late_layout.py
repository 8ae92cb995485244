"""On a busy machine, Run All finishes before Lab has had an idle moment to lay the cells out."""

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from playwright.sync_api import expect

from tests.lab.driving import WIDGET, Lab, lab_server
from tests.tools import chromium
from warplab.cli import main

NEVER_IDLE = "() => { window.idle = requestIdleCallback; window.held = []; "
NEVER_IDLE += "window.requestIdleCallback = task => held.push(task) }"
IDLE_AGAIN = "() => { window.requestIdleCallback = idle; held.forEach(task => idle(task)) }"
WORKBENCH = """from chipmodel import Ledger
from warplab.lessons.design_search import Workbench
Workbench(Ledger.shipped())"""


@pytest.mark.heavy
def test_the_workbench_changes_page_in_a_cell_that_was_laid_out_late(tmp_path):
    course = tmp_path / "course"
    assert main(["init", str(course)]) == 0
    cells = [*(new_markdown_cell("Far above.") for _ in range(80)), new_code_cell(WORKBENCH)]
    cells += [new_markdown_cell("Below.") for _ in range(40)]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(new_notebook(cells=cells, metadata=kernel), course / "late.ipynb")
    with chromium() as browser, lab_server(course, tmp_path) as server:
        lab = Lab(browser, server)
        lab.page.evaluate(NEVER_IDLE)
        lab.open("late.ipynb")
        lab.command("notebook:run-all-cells")
        assert lab.page.evaluate(f"{WIDGET}.content.widgets[80].isPlaceholder()")
        lab.page.evaluate(IDLE_AGAIN)
        cell = lab.cell(80)
        cell.get_by_text("Compare", exact=True).click()
        expect(cell.get_by_text("against", exact=True)).to_be_visible(timeout=30_000)
