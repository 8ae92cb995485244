"""Builds a CUDA program, and runs its main() in a process of its own: on a GPU, or on ptxemu."""

import os
from collections.abc import Sequence
from pathlib import Path

from helpers import devices, dispatch, doubts, targets
from helpers.cuda.diagnostics import compiler_warnings
from helpers.cuda.library import check_arch
from helpers.cuda.source import Source
from helpers.errors import KernelError
from helpers.programs import crashes
from helpers.programs.building import Executable, Target, build
from helpers.programs.emulated import Runtime
from helpers.programs.mistakes import Mistake, Mistakes
from helpers.programs.on_gpu import Watcher
from helpers.programs.places import Places
from helpers.programs.process import Ended, Process
from ptxemu.syntax.names import CELL_NAME


def run(
    source: Source,
    arguments: Sequence[object] = (),
    *,
    arch: str | None = None,
    files: Sequence[str | os.PathLike[str]] = (),
    stdin: str = "",
    attached: bool = False,
) -> int:
    """Gives the exit status. `files` are the program's other sources, beside the first.

    An `attached` program has this process's own stdin, stdout and stderr.
    """
    if dispatch.estimator.get():
        raise ValueError(
            "estimate takes launches from Python, and not a main(). To time a program's kernels, "
            "put cudaEventRecord round them: on the emulator, the events' times are estimates."
        )
    check_arch(arch)
    words = [_word(argument) for argument in arguments]
    sources = _with_others(source, files)
    gpu = dispatch.gpu_for()
    target = _target(gpu, arch)
    executable = build(sources, target)
    for one, unit in zip(sources, executable.units, strict=True):
        for warning in compiler_warnings(one, unit.log):
            doubts.tell(warning)
    texts = {file: text for one in sources for file, text in one.files.items()}
    mistakes = Mistakes(Places(executable.path, texts))
    name = "program" if source.name == CELL_NAME else str(Path(source.name).with_suffix(""))
    try:
        with Process(executable.path, [name, *words], stdin, attached, _only(gpu)) as process:
            status = _serve(process, executable, sources, target, mistakes)
    except KeyboardInterrupt:
        if error := mistakes.tell():  # which may be why it never ended
            raise error from None
        raise
    if error := mistakes.tell():
        raise error
    return status


def _serve(
    process: Process,
    executable: Executable,
    sources: Sequence[Source],
    target: Target,
    mistakes: Mistakes,
) -> int:
    server: Runtime | Watcher
    if target.emulated:
        server = Runtime(process, mistakes, executable, sources, target.arch)
    else:
        server = Watcher(process, mistakes)
    signalled = False
    try:
        while True:
            request = process.next_request()
            answer = server.answer(request)
            signalled |= request.name == "signal" and not answer
            process.answer(answer)
    except Ended:
        if process.status < 0 and not signalled:
            mistakes.add(Mistake(crashes.killed(-process.status), fatal=True))
        return process.status
    except KernelError as error:
        mistakes.add(Mistake(error, fatal=True))
        return 1
    finally:
        server.finish()


def _target(gpu: int | None, arch: str | None) -> Target:
    if gpu is None:
        return Target(arch or targets.current())
    return Target(arch or f"sm_{devices.sm_of(gpu)}", devices.driver_version())


def _only(gpu: int | None) -> dict[str, str]:
    """The environment in which the chosen GPU is the program's first."""
    if not gpu:
        return {}
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return {"CUDA_VISIBLE_DEVICES": visible.split(",")[gpu] if visible else str(gpu)}


def _word(argument: object) -> str:
    if not isinstance(argument, str | int | float | os.PathLike):
        raise TypeError(
            f'main() takes the words of a command line, as in main("-n", 100), not a '
            f"{type(argument).__name__}."
        )
    return os.fspath(argument) if isinstance(argument, os.PathLike) else str(argument)


def _with_others(source: Source, files: Sequence[str | os.PathLike[str]]) -> list[Source]:
    if isinstance(files, str | os.PathLike):
        raise TypeError(f"files is a list: write files=[{os.fspath(files)!r}].")
    sources = {source.name: source}
    for file in files:
        path = (source.folders[0] / Path(file).expanduser()).resolve()
        if not path.is_file():
            raise FileNotFoundError(f"There is no file {os.fspath(file)!r} in {source.folders[0]}.")
        sources.setdefault(str(path), Source.from_file(path, options=source.options))
    return list(sources.values())
