"""Tells a learner who comes back to the middle of a lesson how to go on.

It is installed by `startup.py`, since no cell has loaded Warplab when it is needed.
"""

import re
import sys
from typing import Any

from helpers.lab import USES_WARPLAB
from helpers.lab.saved import saved_cells

ADVICE = (
    "An earlier cell defines {}, and has not run since Python started. To resume the lesson, "
    "select this cell and choose Run > Run All Above Selected Cell."
)


def install(shell: Any) -> None:
    if _advise not in shell.events.callbacks["post_run_cell"]:
        shell.events.register("post_run_cell", _advise)


def _advise(result: Any) -> None:
    error = result and (result.error_in_exec or result.error_before_exec)
    if isinstance(error, NameError) and (name := error.name):
        defines = rf"^(?:%%cuda|def|class) +{name}\b|^ *[\w, ]*\b{name}\b[\w, ]*=(?!=)"
        defines += rf"|\b(?:import (?:\([^)]*|.*)|as )\b{name}\b"
    elif "`%%cuda` not found" in str(error):
        name, defines = "%%cuda", "^%load_ext helpers"
    else:
        return
    cells = saved_cells()
    ids = [cell.get("id") for cell in cells]
    above = cells[: ids.index(result.info.cell_id)] if result.info.cell_id in ids else cells
    code = "\n".join("".join(cell["source"]) for cell in above if cell["cell_type"] == "code")
    if USES_WARPLAB.search(code) and re.search(defines, code, re.M):
        print(ADVICE.format(f"`{name}`"), file=sys.stderr)
