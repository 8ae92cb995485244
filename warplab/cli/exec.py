"""Run a CUDA program, or Python that was written for a GPU, with or without one."""

import argparse
import os
import re
import sys
from pathlib import Path
from typing import NoReturn

from helpers.errors import KernelError
from warplab.cli import CommandError

CUDA_SUFFIXES = (".cu", ".cuh", ".cpp", ".cc", ".cxx", ".c")
STARTUP = Path(__file__).parents[1] / "scripts" / "startup"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE [ARGS]\n       %(prog)s -m MODULE [ARGS]"
    parser.add_argument("-m", dest="module", action="store_true", help="run a module, as python -m")
    cuda = parser.add_argument_group("for a CUDA program, before FILE")
    for flag, name, about in (
        ("-I", "FOLDER", "look for headers there too"),
        ("-D", "MACRO", "define NAME or NAME=VALUE"),
        ("--with", "OTHER", "compile and link another source file"),
        ("--nvcc", "OPTION", "pass an option to the compiler, as in --nvcc=-O3"),
    ):
        cuda.add_argument(
            flag, dest=name.lower(), action="append", default=[], metavar=name, help=about
        )
    cuda.add_argument("--arch", help="the architecture to compile for, such as sm_75")
    parser.add_argument(
        "words", nargs=argparse.REMAINDER, metavar="FILE", help="what to run, and its arguments"
    )


def run(arguments: argparse.Namespace) -> int:
    if not arguments.words:
        raise CommandError("Say what to run: warplab exec script.py, program.cu or -m pytest.")
    if arguments.module:
        _run_python(["-m", *arguments.words], arguments)
    path = Path(arguments.words[0])
    if not path.exists():
        mend = "" if path.suffix else " Give a script's own path, or -m and a module, as -m pytest."
        raise CommandError(f"There is no file {path}.{mend}")
    if path.suffix == ".ipynb":
        raise CommandError(f"First make it a script: jupyter nbconvert --to script '{path}'")
    if path.suffix.lower() in CUDA_SUFFIXES:
        return _run_cuda(path, arguments)
    _run_python(arguments.words, arguments)


def _run_cuda(path: Path, arguments: argparse.Namespace) -> int:
    from helpers import programs
    from helpers.cuda.source import Source

    options = [f"-I{folder}" for folder in arguments.folder]
    options += [f"-D{macro}" for macro in arguments.macro] + arguments.option
    others = [Path(file).absolute() for file in arguments.other]
    try:
        source = Source.from_file(path.resolve(), options=options)
        words, arch = arguments.words[1:], arguments.arch
        return programs.run(source, words, arch=arch, files=others, attached=True)
    except KernelError as error:  # a limit's advice is written for a notebook
        message = re.sub(r'os\.environ\["(\w+)"\] = "(\d+)"', r"export \1=\2", str(error))
        way_on = "\nTo run on past a race: export WARPLAB_EMULATOR_RACES=warn"
        raise CommandError(message + way_on * (error.kind == "race")) from None
    except ValueError as error:
        raise CommandError(str(error)) from None


def _run_python(words: list[str], arguments: argparse.Namespace) -> NoReturn:
    """This process becomes Python itself, so arguments, signals and exit status are its own."""
    from helpers import devices

    if any(getattr(arguments, name) for name in ("folder", "macro", "other", "option", "arch")):
        raise CommandError(
            "-I, -D, --with, --nvcc and --arch are for a CUDA program, and this is Python. A "
            "script's own arguments go after its name."
        )
    environment = dict(os.environ)
    if not devices.has_gpu():
        print(
            f"warplab: Running with no GPU ({devices.gpu_problem() or 'WARPLAB_DEVICE is cpu'}). "
            'Tensors on "cuda" stay on the CPU, kernels run on the emulator, and no time is a '
            "GPU's measurement.",
            file=sys.stderr,
            flush=True,
        )
        folders = [str(STARTUP), environment.get("PYTHONPATH")]
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
        environment["WARPLAB_PRETENDS_IN"] = sys.prefix
        environment["CUDA_VISIBLE_DEVICES"] = ""
    os.execve(sys.executable, [sys.executable, *words], environment)
