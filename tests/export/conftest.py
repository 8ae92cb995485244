import subprocess

import nbformat
import pytest
from bs4 import BeautifulSoup

from helpers import paths
from helpers.pictures.fonts import cjk_family
from tests.export.samples import SOLUTION, STUB, lesson
from tests.tools import program, require
from warplab import stubs
from warplab.cli import main


@pytest.fixture
def shipped(course, monkeypatch):
    """A course of one small lesson, which is both the working folder and the installed course."""
    monkeypatch.setattr(paths, "installed_course", lambda: course)
    monkeypatch.setattr(stubs, "FOLDER", course / "stubs")
    stubs.append(stubs.Stub("01_small/double", "", "checks.double(double)", None, STUB))
    nbformat.write(lesson(), course / "notebooks/01_small.ipynb")
    paths.write_whole(course / "solutions/01_small/double.md", SOLUTION.encode())
    return course


@pytest.fixture
def cjk_font():
    require(cjk_family(), "a CJK font (on Debian: apt install fonts-noto-cjk)")


class Exporter:
    def __init__(self, folder, capsys):
        self.folder, self.out, self._capsys = folder, folder / "out", capsys

    def save(self, notebook, name="mine.ipynb"):
        nbformat.write(notebook, self.folder / name)
        return self.folder / name

    def __call__(self, *arguments):
        """The files that the command wrote."""
        status = main(["export", "--out", str(self.out), *map(str, arguments)])
        printed, self.said = self._capsys.readouterr()
        assert status == 0, self.said
        return [self.folder / line for line in printed.splitlines()]

    def refusal(self, *arguments):
        assert main(["export", "--out", str(self.out), *map(str, arguments)]) == 1
        return self._capsys.readouterr().err

    def text(self, notebook, kind, *flags):
        """What a reader can find in the handout of a notebook's saved outputs."""
        [file] = self(self.save(notebook), "--format", kind, "--no-run", *flags)
        return self.read(file)

    def page(self, notebook, *flags):
        [file] = self(self.save(notebook), "--format=html", "--no-run", *flags)
        return BeautifulSoup(file.read_text(), "html.parser")

    def read(self, file):
        if file.suffix == ".pdf":
            return self.poppler("pdftotext", "-raw", file, "-")
        if file.suffix == ".html":
            return BeautifulSoup(file.read_text(), "html.parser").body.get_text()
        return file.read_text()

    def poppler(self, tool, *arguments):
        command = [program(tool, package="poppler-utils"), *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def export(shipped, capsys):
    return Exporter(shipped, capsys)
