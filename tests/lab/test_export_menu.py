"""File > Save and Export Notebook As, in Chromium, and `jupyter nbconvert`."""

import json
import shutil
import subprocess
import sys
from urllib.parse import quote

import nbformat
import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from helpers.course.solutions import solution
from helpers.lab import START_PAGE
from tests.export.samples import code, notebook, printed, prose, squeezed
from tests.lab.driving import Lab, lab_server
from tests.tools import chromium, program
from warplab.cli import main
from warplab.export.exercises import exercises
from warplab.running import find_lesson, read_notebook

MINE = "notebooks/第一课 #1.ipynb"
LESSON = "01_gpu_hierarchy"
KERNEL = {"name": "python3", "display_name": "Python 3"}
SECRETS = ["77001", "77002", "77003"]


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    """A course with a notebook that holds a solved exercise of lesson 1, and other answers."""
    folder = tmp_path_factory.mktemp("menu") / "我的 course"
    assert main(["init", str(folder)]) == 0
    exercise = exercises(read_notebook(find_lesson("1")))[0]
    exercise.cell.source = solution(f"{LESSON}/{exercise.name}").code + "\nmark = 77001"
    with (folder / "solutions" / LESSON / f"{exercise.name}.md").open("a") as file:
        file.write("\nOnly this copy says 77004.\n")
    mine = notebook(
        prose("# Week one\n\nA *question*.\n\n<script>alert(1)</script>"),
        code("raise SystemExit('never run')", printed("as saved")),
        exercise.cell,
        exercise.check,
        prose("It is 77002.", "solution"),
        prose("<details><summary>Hint</summary>77003</details>"),
    )
    mine.metadata.kernelspec = KERNEL
    nbformat.write(mine, folder / MINE)
    nbformat.write(notebook(prose("a"), prose("![](gone.png)")), folder / "broken.ipynb")
    return folder


def pdf_text(file):
    command = [program("pdftotext", package="poppler-utils"), file, "-"]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def open_the_menu(page):
    page.locator(".lm-MenuBar-itemLabel").get_by_text("File", exact=True).click()
    page.locator(".lm-Menu-itemLabel").get_by_text("Export Notebook").click()
    return page.locator("#jp-mainmenu-file-notebookexport")


def download(page, label, folder):
    """Lab opens a tab for it, which closes as the download begins."""
    files = []
    page.context.on("page", lambda tab: tab.on("download", lambda file: files.append(file)))
    page.on("download", lambda file: files.append(file))
    open_the_menu(page).get_by_text(label, exact=True).click()
    for _ in range(1800):
        if files:
            files[0].save_as(folder / files[0].suggested_filename)
            return folder / files[0].suggested_filename
        page.wait_for_timeout(100)
    raise AssertionError(f"{label} gave no file")


@pytest.mark.heavy
def test_the_menu(copy, tmp_path, monkeypatch):
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(tmp_path))  # so WebPDF has no browser
    with chromium() as browser, lab_server(copy, tmp_path) as server:
        lab = Lab(browser, server)
        assert lab.path == START_PAGE
        lab.open(MINE)

        file = download(lab.page, "Warplab handout: PDF", tmp_path)
        text = pdf_text(file)
        assert file.name == "第一课 #1.pdf" and "Week one" in text and "as saved" in text
        assert not [secret for secret in SECRETS if secret in text]
        expect(lab.page.locator(".jp-toast-message")).to_contain_text("its stub is put back")

        def get(entry, path=MINE, query=""):
            address = f"{server['url']}nbconvert/{entry}/{quote(path)}?download=true{query}"
            headers = {"Authorization": f"token {server['token']}"}
            return lab.page.request.get(address, headers=headers, timeout=180_000)

        listed = lab.page.evaluate("jupyterapp.serviceManager.nbconvert.getExportFormats()")
        assert ("pdf" in listed) == bool(shutil.which("xelatex"))
        entries = set(listed) - {"custom", "pdf", "warplab_pdf", "webhtml", "webpdf"}
        replies = {entry: get(entry) for entry in sorted(entries)}
        assert {"latex", "rst", "warplab_html"} <= entries
        assert [entry for entry, reply in replies.items() if not reply.ok] == []
        for entry in ("warplab_html", "warplab_notebook"):
            text = replies[entry].text()
            assert "Week one" in text and not [secret for secret in SECRETS if secret in text]
        assert "-student.ipynb" in replies["warplab_notebook"].headers["content-disposition"]
        solutions = replies["warplab_pdf_solutions"]
        assert "-solutions.pdf" in solutions.headers["content-disposition"]
        (tmp_path / "solutions.pdf").write_bytes(solutions.body())
        assert "Onlythiscopysays77004" in squeezed(pdf_text(tmp_path / "solutions.pdf"))

        page = BeautifulSoup(get("html", query="&sanitize_html=true").text(), "html.parser").body
        assert page.h1 and page.details and "<p>" not in page.text and not page.script

        failed = get("warplab_html", "broken.ipynb")
        said = BeautifulSoup(failed.text(), "html.parser").pre.text
        assert failed.status == 422 and said.startswith("broken.ipynb, cell 2: the image")
        failed = get("webpdf")
        assert failed.status == 422 and "Warplab handout" in failed.text()
        assert "chromium" in failed.text().lower()
        stranger = browser.new_context().request
        refused = stranger.get(f"{server['url']}nbconvert/warplab_html/broken.ipynb")
        assert "cell 2" not in refused.text()


def nbconvert(folder, *arguments):
    command = [sys.executable, "-m", "nbconvert", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.heavy
def test_nbconvert_writes_beside_the_notebook_and_names_the_cause_of_a_failure(copy, tmp_path):
    before = (copy / MINE).read_bytes()
    done = nbconvert(tmp_path, "--to=warplab_notebook", copy / MINE, copy / "broken.ipynb")
    assert f"Course folder: {copy}" in done.stderr and (copy / MINE).read_bytes() == before
    student = json.dumps(read_notebook(copy / MINE.replace(".ipynb", "-student.ipynb")))
    assert "Week one" in student and not [secret for secret in SECRETS if secret in student]

    done = nbconvert(tmp_path, "--to=warplab_notebook", copy / MINE, "--output", (copy / MINE).stem)
    assert "would replace" in done.stderr and (copy / MINE).read_bytes() == before

    done = nbconvert(copy, "--to=warplab_pdf", "broken.ipynb")
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "broken.ipynb, cell 2: the image" in done.stderr
