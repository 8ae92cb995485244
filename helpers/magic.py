"""`%load_ext helpers`: the `%%cuda` magic, DSL kernels in cells, and a word after a fault."""

import gc
import keyword
import shlex
import sys
from typing import Any

from IPython.core.error import UsageError

from helpers import dsl
from helpers.course import cells
from helpers.errors import KernelError
from helpers.loading import load

USAGE = "Write %%cuda NAME [-DMACRO=VALUE ...], where NAME is the variable for the kernels."


def load_ipython_extension(shell: Any) -> None:
    def cuda(line: str, cell: str) -> None:
        """%%cuda NAME [-DMACRO=VALUE ...] [NVRTC options]: NAME = load(the cell's text)."""
        name, *options = shlex.split(line) or [""]
        if not name.isidentifier() or keyword.iskeyword(name):
            raise UsageError(USAGE)
        if stray := [option for option in options if not option.startswith("-")]:
            raise UsageError(f"{stray[0]!r} is not an option. {USAGE}")
        arch = next((o.partition("=")[2] for o in options if o.startswith("-arch=")), None)
        options = [option for option in options if not option.startswith("-arch=")]
        # The blank line stands for the %%cuda line, so line numbers are those of the editor.
        shell.user_ns[name] = load("\n" + cell, arch=arch, options=options)

    shell.register_magic_function(cuda, "cell")
    dsl.install_on_import()
    cells.watch(shell)
    if _report_fault not in shell.events.callbacks["post_run_cell"]:
        shell.events.register("post_run_cell", _report_fault)
        gc.freeze()  # or a collection would walk all of torch's objects while a slider redraws


def _report_fault(result: Any) -> None:
    """Launches are asynchronous, so a fault would otherwise surface in a later, innocent cell."""
    from helpers.cuda import driver

    if not isinstance(result.error_in_exec, KernelError):
        try:
            driver.check_for_fault()
        except KernelError as fault:
            print(fault, file=sys.stderr)
