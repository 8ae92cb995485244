"""`%load_ext helpers`: the `%%cuda` magic, DSL kernels in cells, and a word after a failure."""

import gc
import keyword
import shlex
import sys
from typing import Any

from IPython.core.error import UsageError

from helpers import dsl, edits, programs
from helpers.course import cells, failures
from helpers.course.tracebacks import show_error
from helpers.cuda.library import Library
from helpers.cuda.source import Source
from helpers.errors import CompileError, KernelError
from helpers.lab import resuming
from helpers.loading import load
from helpers.programs.mistakes import note

USAGE = (
    "Write %%cuda NAME [-DMACRO=VALUE ...], where NAME is the variable for the kernels. With no "
    "NAME, the cell must have a main(), and is run as a program."
)


def load_ipython_extension(shell: Any) -> None:
    def cuda(line: str, cell: str) -> None:
        """%%cuda NAME [-DMACRO=VALUE ...] [compiler options]: NAME = load(the cell's text).

        With no NAME, runs the cell's main(). Words after `--` are its arguments.
        """
        words = shlex.split(line)
        # The blank line stands for the %%cuda line, so line numbers are those of the editor.
        if not words or words[0].startswith("-"):
            return _run_program("\n" + cell, words)
        name, *options = words
        if not name.isidentifier() or keyword.iskeyword(name):
            raise UsageError(USAGE)
        try:
            arch, options = _arch_and_rest(options)
            shell.user_ns[name] = load("\n" + cell, arch=arch, options=options)
        except BaseException as error:
            shell.user_ns[name] = failures.Uncompiled(name, error)
            raise

    shell.register_magic_function(cuda, "cell")
    dsl.install_on_import()
    cells.watch(shell)
    resuming.install(shell)
    if _report_fault not in shell.events.callbacks["post_run_cell"]:
        shell.events.register("post_run_cell", _report_fault)
        _Outcomes(shell)
        shell.set_custom_exc((KeyboardInterrupt,), lambda *a, **_: show_error(shell, a[2]))
        gc.freeze()  # or a collection would walk all of torch's objects while a slider redraws


def _arch_and_rest(options: list[str]) -> tuple[str | None, list[str]]:
    if stray := [option for option in options if not option.startswith("-")]:
        raise UsageError(f"{stray[0]!r} is not an option. {USAGE}")
    arch = next((o.partition("=")[2] for o in options if o.startswith("-arch=")), None)
    return arch, [option for option in options if not option.startswith("-arch=")]


def _run_program(text: str, words: list[str]) -> None:
    end = words.index("--") if "--" in words else len(words)
    arch, options = _arch_and_rest(words[:end])
    source = Source.from_text(text, options=options)
    if not source.has_main:
        raise UsageError(USAGE)
    if status := programs.run(source, words[end + 1 :], arch=arch):
        note(f"The program ended with status {status}.")


class _Outcomes:
    """Notes which names a cell was to define, and did not because it failed."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._before: dict[str, Any] = {}
        shell.events.register("pre_run_cell", self._before_cell)
        shell.events.register("post_run_cell", self._after_cell)

    def _before_cell(self, cell: Any) -> None:
        is_python = not cell.raw_cell.lstrip().startswith("%%cuda")
        self._before = failures.defined_by(cell.raw_cell if is_python else "", self._shell.user_ns)

    def _after_cell(self, result: Any) -> None:
        # Or running a lesson's first cell again would advise %reload_ext, which reloads no kernel.
        self._shell.extension_manager.loaded.discard("helpers")
        if file := edits.end_cell():
            print(f"{file} was saved while this cell was using it. Run it again.", file=sys.stderr)
        before, self._before, names = self._before, {}, self._shell.user_ns
        error = result.error_before_exec or result.error_in_exec
        if error is None and result.info.cell_id:
            failures.note_renaming(result.info.cell_id, result.info.raw_cell, names)
        for name in failures.note_outcome(before, names, error):
            is_kernel = isinstance(names[name], Library) or dsl.python_function(names[name])
            if is_kernel and isinstance(error, CompileError | SyntaxError | UsageError):
                names[name] = failures.Uncompiled(name, error)


def _report_fault(result: Any) -> None:
    """Launches are asynchronous, so a fault would otherwise surface in a later, innocent cell."""
    from helpers.cuda import driver

    if not isinstance(result.error_in_exec, KernelError):
        try:
            driver.check_for_fault()
        except KernelError as fault:
            print(fault, file=sys.stderr)
