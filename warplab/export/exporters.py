"""Handouts as nbconvert's exporters: `jupyter nbconvert --to warplab_pdf`, and Lab's export menu.

pyproject.toml names them as entry points. They print the notebook as it was saved. Each works in a
process of its own, `saved.py`, since Jupyter's server can spare neither the memory nor its
working folder.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from nbconvert.exporters import Exporter
from nbformat import NotebookNode
from traitlets import CaselessStrEnum

from helpers.lab import NOTICE
from warplab.export import PAPER_SIZES, ExportError


class HandoutExporter(Exporter):
    paper = CaselessStrEnum(PAPER_SIZES, PAPER_SIZES[0], help="The size of a page.").tag(
        config=True
    )

    format = ""
    solutions = False
    suffix = ""  # of the file's name

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        self.file_extension = f".{self.format}"

    def from_notebook_node(  # type: ignore[override]
        self, nb: NotebookNode, resources: Any = None, **named: Any
    ) -> tuple[str | bytes, dict[str, Any]]:
        notebook, resources = super().from_notebook_node(nb, resources, **named)
        about = resources["metadata"]
        path = Path(about.get("path") or ".").absolute() / f"{about['name']}.ipynb"
        on_command_line = "unique_key" in resources
        try:
            if (
                on_command_line
                and self._destination(path, resources["unique_key"]) == path.resolve()
            ):
                raise ExportError(f"The handout would replace {path.name}. Give it another name.")
            content = self._export(notebook, path)
        except ExportError as error:
            if on_command_line:  # which would bury the cause under a stack
                raise SystemExit(f"warplab: {error}") from None
            raise
        if on_command_line:
            resources["output_suffix"] = self.suffix
        else:  # the server names a download by its extension alone
            resources["output_extension"] = self.suffix + self.file_extension
        return content if self.format == "pdf" else content.decode(), resources

    def _destination(self, path: Path, name: str) -> Path:
        """The file that nbconvert is going to write. Its `--output` leaves out our suffix."""
        asked = self.config.NbConvertApp
        renamed = "output_base" in asked or not asked.get("use_output_suffix", True)
        folder = self.config.FilesWriter.get("build_directory") or path.parent
        return Path(folder, name + self.suffix * (not renamed) + self.file_extension).resolve()

    def _export(self, notebook: NotebookNode, path: Path) -> bytes:
        asked = {"format": self.format, "solutions": self.solutions, "paper": self.paper}
        done = subprocess.run(
            [sys.executable, "-P", "-m", "warplab.export.saved", path, json.dumps(asked)],
            input=json.dumps(notebook).encode(),
            capture_output=True,
        )
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip()
            raise ExportError(cause or f"{path.name}: the export was killed.")
        said, _, content = done.stdout.partition(b"\n")
        course, *notices = json.loads(said)
        self.log.info("%s", course)
        for notice in notices:
            self.log.warning("%s", notice, extra={NOTICE: True})
        return content


class PDFHandout(HandoutExporter):
    format = "pdf"
    output_mimetype = "application/pdf"
    export_from_notebook = "Warplab handout: PDF"


class SolutionsHandout(PDFHandout):
    solutions = True
    suffix = "-solutions"
    export_from_notebook = "Warplab handout: PDF with solutions"


class HTMLHandout(HandoutExporter):
    format = "html"
    suffix = "-student"  # nbconvert's own HTML has the plain name, and the answers
    output_mimetype = "text/html"
    export_from_notebook = "Warplab handout: HTML"


class NotebookHandout(HandoutExporter):
    format = "ipynb"
    suffix = "-student"  # so that it never takes the place of the notebook itself
    output_mimetype = "application/x-ipynb+json"
    export_from_notebook = "Warplab handout: student notebook"
