"""Judges answers to a lesson's exercises in this process, without running the lesson."""

import ast
import multiprocessing
import random
import re
import signal
import symtable
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import pairwise

import torch
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from helpers.course.exercises import Verdict
from warplab.running import read_notebook

CPU_SECONDS = 60  # for one answer. The emulator has its own guard; this one is for Python's loops.


class Endless(BaseException):
    """Not an Exception, which a check would turn into a verdict."""


def in_own_process(function, *arguments):
    """A process has one IPython shell, and keeps it for good."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


class Classroom:
    """An IPython shell that has run only those statements of a lesson that an exercise needs."""

    def __init__(self, path):
        torch.set_num_threads(1)
        config = Config({"HistoryManager": {"enabled": False}})
        self.shell = InteractiveShell.instance(config=config)
        self.shell.showtraceback = self.shell.showsyntaxerror = lambda *_, **__: None
        self.shell.run_line_magic("load_ext", "helpers")
        self.checks, self._earlier, self._done = {}, {}, set()
        cells = [cell for cell in read_notebook(path).cells if cell.cell_type == "code"]
        statements = []
        for cell, following in pairwise(cells):
            tags = [tag for tag in cell.metadata.get("tags", []) if tag.startswith("exercise:")]
            # A challenge is left out: it takes any right kernel, and seconds to judge each.
            for name in {tag.removeprefix("exercise:") for tag in tags} - {"faster"}:
                self.checks[name] = re.search(r"checks\.\w+\(.*\)", following.source)[0]
                self._earlier[name] = list(statements)
            if not tags:
                statements += map(ast.unparse, self._parse(cell.source).body)

    def _parse(self, cell):
        return ast.parse(self.shell.transform_cell(cell))

    def answer(self, exercise, code):
        """Run `code` as the exercise's cell. Returns the error, if it fails."""
        self._provide(f"{self.shell.transform_cell(code)}\n{self.checks[exercise]}", exercise)
        with _time_limit():
            result = self.shell.run_cell(code, store_history=True)
        return result.error_before_exec or result.error_in_exec

    def verdict(self, exercise, seed):
        random.seed(seed)
        torch.manual_seed(seed)
        try:
            with _time_limit():
                return self.shell.ev(self.checks[exercise])
        except Endless:
            return Verdict(exercise, "failed", "It does not end.")

    def _provide(self, source, exercise, before=None):
        """Run the latest earlier statement that sets each name that `source` uses and lacks."""
        earlier = self._earlier[exercise][:before]
        used, assigned = _names(source)
        for name in sorted(used - assigned if before is None else used):
            setters = [i for i, statement in enumerate(earlier) if name in _names(statement)[1]]
            if setters and setters[-1] not in self._done:
                self._provide(earlier[setters[-1]], exercise, setters[-1])
                self.shell.run_cell(earlier[setters[-1]], store_history=True).raise_error()
                self._done.add(setters[-1])


@cache
def _names(source):
    """The global names that some Python reads, and those that it sets."""
    top = symtable.symtable(source, "cell", "exec")
    tables = [top]
    for table in tables:
        tables += table.get_children()
    symbols = [symbol for table in tables for symbol in table.get_symbols()]
    used = {s.get_name() for s in symbols if s.is_global() and s.is_referenced()}
    assigned = {s.get_name() for s in top.get_symbols() if s.is_assigned() or s.is_imported()}
    return used, assigned | set(re.findall(r"run_cell_magic\('cuda', '(\w+)", source))


@contextmanager
def _time_limit():
    def stop(*_):
        raise Endless

    signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
