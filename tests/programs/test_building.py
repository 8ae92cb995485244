import os
import subprocess
import sys

import pytest
from IPython.core.interactiveshell import InteractiveShell

from helpers import CompileError, estimate, load, programs
from helpers.cuda.source import Source
from helpers.errors import KernelError
from helpers.programs import toolchain

HELLO = """#include <stdio.h>
#include "word.h"
__global__ void hello() { printf("%s %d\\n", WORD, TIMES); }
int main(int argc, char** argv) {
    hello<<<1, 1>>>();
    cudaDeviceSynchronize();
    return argc - 1;
}
"""


def run(text, **named):
    return programs.run(Source.from_text(text), **named)


@pytest.fixture
def odd_folder(tmp_path):
    """Its name means something to a shell, which nvcc uses."""
    folder = tmp_path / "my $(touch oops), 程序"
    folder.mkdir()
    (folder / "word.h").write_text('#define WORD "hello"\n')
    (folder / "stdio.h").mkdir()
    (folder / "a b.cu").write_text(HELLO)
    return folder


@pytest.mark.heavy
def test_a_build_is_kept_until_a_header_changes(odd_folder, monkeypatch, capsys):
    lib = load(odd_folder / "a b.cu", {"TIMES": "max(1, 2)"})
    assert lib.main() == 0
    with monkeypatch.context() as patch:
        patch.setattr("helpers.programs.building._Builder", None)
        assert lib.main("one") == 1
    (odd_folder / "word.h").write_text('#define WORD "again"\n')
    lib.main()
    assert capsys.readouterr().out == "hello 2\nhello 2\nagain 2\n"


@pytest.mark.heavy
def test_a_library_of_ones_own_is_linked_as_it_is_now(odd_folder, monkeypatch):
    monkeypatch.chdir(odd_folder.parent)
    source = Source.from_text(
        "int mine();\nint main() { return mine(); }", options=[f"-L{odd_folder.name}", "-lmine"]
    )
    for status in (3, 4):
        (odd_folder / "mine.cpp").write_text(f"int mine() {{ return {status}; }}")
        for command in ("g++ -c mine.cpp", "ar rc libmine.a mine.o"):
            subprocess.run(command.split(), cwd=odd_folder, check=True)
        assert programs.run(source) == status


@pytest.mark.heavy
def test_the_command_takes_folders_macros_and_files_and_passes_on_the_rest(odd_folder, tmp_path):
    (tmp_path / "main.cpp").write_text(
        "#include <stdio.h>\n#include <word.h>\nint other();\nint main(int, char** words) {\n"
        '  printf("%s %s %c\\n", WORD, words[1], getchar()); return other(); }'
    )
    (tmp_path / "other.c").write_text("int _Z5otherv() { return STATUS; }")
    command = [sys.executable, "-m", "warplab.cli", "exec", "-I", odd_folder, "-DSTATUS=9"]
    command += ["--with", "other.c", "main.cpp", "--with"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(command, cwd=tmp_path, env=environment, input=b"x", capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (9, b"hello --with x\n", b"")


@pytest.mark.heavy
def test_a_bare_cell_is_a_program_with_the_editors_lines(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("WARPLAB_CACHE", str(tmp_path / "a file"))
    (tmp_path / "a file").touch()  # so there can be no cache
    cell = """int main(int argc, char**) {
    int* x;
    cudaMalloc(&x, BYTES);
    if (argc > 1) return argc;
    return cudaMemset(x, 0, 5), *x;
}"""
    shell = InteractiveShell.instance()
    try:
        shell.run_line_magic("load_ext", "helpers")
        shell.run_cell_magic("cuda", "-DBYTES=4 -- a b", cell)
        assert "ended with status 3" in capsys.readouterr().err
        with pytest.raises(KernelError, match="At line 6:") as caught:
            shell.run_cell_magic("cuda", "-DBYTES=4", cell)
        assert "kernel.cu" not in str(caught.value)
    finally:
        InteractiveShell.clear_instance()


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("text", "words", "line"),
    [
        ("int main() {\n  oops;\n}", '"oops" is undefined', 2),
        ("\n#include <cudnn_of_mine.h>\nint main() {}", "cuDNN", 2),
        ('#include "helper.h"\nint main() {}', "-I FOLDER", 1),
        ("int other();\nint main() { return other(); }", "`other()`, which nothing defines", None),
        ("__global__ void f() {}", "has no main()", None),
    ],
)
def test_what_cannot_be_built_is_named(text, words, line):
    with pytest.raises(CompileError) as caught:
        run(text)
    assert words in str(caught.value) and caught.value.line == line


@pytest.mark.heavy
def test_a_library_of_nvidias_is_named_when_it_is_called(monkeypatch):
    monkeypatch.setattr("helpers.dispatch.gpu_for", lambda: None)
    text = 'extern "C" int cublasCreate_v2(void*);\nint main(int n, char**) {\n'
    text += "  return n > 1 ? cublasCreate_v2(0) : 0; }"
    assert run(text) == 0
    with pytest.raises(
        KernelError, match=r"cuBLAS, and the program calls cublasCreate\."
    ) as caught:
        run(text, arguments=["call it"])
    assert (caught.value.kind, caught.value.line) == ("unsupported", 3)


def test_missing_gcc_is_said_plainly(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(CompileError, match=r"sudo apt install g\+\+"):
        run("int main() {}")


def test_nvcc_is_the_wheels_unless_the_driver_is_too_old_for_it(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("helpers.cuda.toolkit._system_roots", list)
    if not any((root / "bin/nvcc").exists() for root in toolchain.toolkit._wheels(13)):
        pytest.skip("needs nvcc's wheel")
    with pytest.raises(CompileError, match="Install the CUDA 12 toolkit"):
        toolchain.find_nvcc(driver=12040)
    (older := tmp_path / "nvcc").write_text("#!/bin/sh\necho 'release 12.5, V12.5.82'")
    older.chmod(0o755)
    toolchain._identified.cache_clear()
    assert toolchain.find_nvcc(driver=12040).path == older
    assert toolchain.find_nvcc().major == toolchain.find_nvcc(driver=13000).major == 13


def test_bad_calls_are_refused_before_any_build():
    with pytest.raises(TypeError, match="files is a list"):
        run("int main() {}", files="other.cu")
    with pytest.raises(FileNotFoundError, match=r"no file 'absent\.cu'"):
        run("int main() {}", files=["absent.cu"])
    with pytest.raises(ValueError, match="cudaEventRecord"):
        estimate({"program": lambda: run("int main() {}")})
