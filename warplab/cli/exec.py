"""Run a CUDA program, or Python that was written for a GPU, with or without one."""

import argparse
import os
import sys
from pathlib import Path
from typing import NoReturn

from warplab.cli import CommandError

CUDA_SUFFIXES = (".cu", ".cuh", ".cpp", ".cc", ".c")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE [ARGS]\n       %(prog)s -m MODULE [ARGS]"
    parser.add_argument("-m", dest="module", action="store_true", help="run a module, as python -m")
    parser.add_argument(
        "words", nargs=argparse.REMAINDER, metavar="FILE", help="what to run, and its arguments"
    )


def run(arguments: argparse.Namespace) -> int:
    if not arguments.words:
        raise CommandError("Say what to run: warplab exec script.py, program.cu or -m pytest.")
    if arguments.module:
        _run_python(["-m", *arguments.words])
    path = Path(arguments.words[0])
    if not path.exists():
        raise CommandError(f"There is no file {path}.")
    if path.suffix.lower() in CUDA_SUFFIXES:
        return _run_cuda(path, arguments.words[1:])
    _run_python(arguments.words)


def _run_cuda(path: Path, words: list[str]) -> int:
    from helpers import load

    return load(path.resolve()).main(*words)


def _run_python(words: list[str]) -> NoReturn:
    """This process becomes Python itself, so arguments, signals and exit status are its own."""
    os.execv(sys.executable, [sys.executable, *words])
