"""What Warplab adds to JupyterLab. pyproject.toml installs the files beside this one.

server.json     loads this package into Jupyter's server, for the hook below and `exporting.py`
settings.json   Lab's defaults: line numbers, which errors and traces refer to
extensions/     highlights `%%cuda` cells as C++; labels the export menu, and shows its notices
"""

import re
from pathlib import Path
from typing import Any

EXTENSIONS = Path(__file__).parent / "extensions"
STARTUP = Path(__file__).with_name("startup.py")
START_PAGE = "notebooks/00_start.ipynb"
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
NOTICE = "warplab_notice"  # marks a record of the server's log that Lab is to show

USES_WARPLAB = re.compile(r"^(%load_ext|from|import) (helpers|warplab)\b", re.M)


def keep_pictures(model: dict[str, Any], **_: Any) -> None:
    """Before a lesson is saved, reduce each experiment to its picture.

    Sliders die with their kernel, and Lab would show "model not found" in place of the picture.
    Other notebooks on the same server are left as they are.
    """
    if model.get("type") != "notebook":
        return
    cells = (model.get("content") or {}).get("cells", [])
    if any(USES_WARPLAB.search("".join(cell.get("source", ""))) for cell in cells):
        for cell in cells:
            drop_widgets(cell)
            _keep_typed(cell)


def _keep_typed(cell: dict[str, Any]) -> None:
    """Copy a text box's text to the cell itself, where it outlasts a run that fails."""
    for output in cell.get("outputs", []):
        if typed := output.get("metadata", {}).get("warplab", {}).get("typed"):
            cell.setdefault("metadata", {}).setdefault("warplab", {})["typed"] = typed


def drop_widgets(cell: dict[str, Any]) -> None:
    """Take the widgets out of a cell's outputs, and drop the outputs that held nothing else."""
    for output in list(cell.get("outputs", [])):
        if output.get("data", {}).pop(WIDGET_VIEW, None) and not output["data"]:
            cell["outputs"].remove(output)


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: Any) -> None:
    from helpers.lab import exporting  # a kernel imports this package too

    server.contents_manager.register_pre_save_hook(keep_pictures)
    exporting.install(server)
