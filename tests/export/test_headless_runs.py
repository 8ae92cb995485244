"""Which course folder a command uses, how long a cell may run, who can hear it, and a full disk."""

import errno
import json
import tempfile
import time
from pathlib import Path

import nbformat
import pytest
from jupyter_client.channels import AsyncZMQSocketChannel
from nbclient import NotebookClient

from helpers import paths
from helpers.modes import Mode
from tests.export.samples import SOLUTION, code, lesson, notebook, prose
from warplab import running
from warplab.cli import main

# It swallows an interrupt, may fail, and leaves a process of its own behind.
STUCK = """\
import pathlib, signal, subprocess, time
signal.signal(signal.SIGINT, signal.SIG_IGN)
pathlib.Path("child").write_text(str(subprocess.Popen(["sleep", "300"]).pid))
time.sleep(300)"""


@pytest.fixture
def own(export, tmp_path_factory):
    """An instructor's course, with an answer of its own, away from the installed one."""
    folder = tmp_path_factory.mktemp("parent") / "autumn"
    (folder / "kernels").mkdir(parents=True)
    paths.write_whole(folder / "notebooks/01_small.ipynb", nbformat.writes(lesson()).encode())
    answer = SOLUTION.replace("why77003", "why88004")
    paths.write_whole(folder / "solutions/01_small/double.md", answer.encode())
    return folder


@pytest.mark.parametrize("kind", ["html", "ipynb"])
def test_a_notebooks_own_course_wins_over_the_working_folder(export, own, kind):
    shipped = export.save(lesson(), "notebooks/other.ipynb")
    flags = ["--no-run", "--solutions", "--format", kind, "--out", "here"]
    mine, other = export(own / "notebooks/01_small.ipynb", shipped, *flags)
    assert "why88004" in export.read(mine) and "why77003" in export.read(other)
    assert export.said.splitlines()[:2] == [f"Course folder: {f}" for f in (own, export.folder)]


def test_a_notebook_in_no_course_takes_the_working_folders(export, own, monkeypatch):
    monkeypatch.chdir(own / "kernels")
    loose = export.save(lesson(), own.parent / "01_small.ipynb")
    [file] = export(loose, "--no-run", "--solutions", "--format=html")
    assert "why88004" in export.read(file) and f"Course folder: {own}\n" in export.said


def test_the_shipped_lesson_is_not_taken_in_silence(export, own, monkeypatch):
    monkeypatch.chdir(own.parent)
    export("1", "--no-run", "--format=ipynb")
    assert f"{export.folder}, as Warplab ships it. For the copy in autumn," in export.said


def is_alive(pid):
    status = Path(f"/proc/{pid}/status")
    return status.exists() and "zombie" not in status.read_text()


@pytest.mark.parametrize(
    "command",
    [
        pytest.param(["run", "--save"], marks=pytest.mark.heavy),
        pytest.param(["record", "--check"], marks=pytest.mark.heavy),
        ["export"],
    ],
    ids=lambda command: command[0],
)
def test_a_cell_that_never_ends_is_stopped_and_named(export, capsys, command):
    source = export.save(notebook(prose("# T"), code(STUCK, tags=["raises-exception"]), code("1")))
    before = source.read_bytes()
    assert main([*command, str(source), "--cell-timeout", "3"]) == 1
    said = capsys.readouterr().err
    assert "mine.ipynb, cell 2 (`import pathlib" in said and "stopped after 3 s" in said
    assert "--cell-timeout 9" in said and source.read_bytes() == before
    child, deadline = (export.folder / "child").read_text(), time.monotonic() + 60
    while is_alive(child):
        assert time.monotonic() < deadline


@pytest.mark.heavy
def test_the_limit_is_for_each_cell(export):
    source = export.save(notebook(*(code("import time; time.sleep(1)") for _ in range(6))))
    assert main(["run", str(source), "--cell-timeout", "5"]) == 0


@pytest.mark.heavy
def test_a_kernel_that_never_greets_is_stopped(tmp_path, monkeypatch):
    wait = NotebookClient.async_wait_for_reply
    monkeypatch.setattr(NotebookClient, "async_wait_for_reply", lambda self, _: wait(self, "lost"))
    with pytest.raises(running.LessonFailed, match="stopped after 1 s"):
        running.run_notebook(notebook(code("1")), tmp_path / "a.ipynb", Mode.STATIC, cell_seconds=1)


@pytest.mark.heavy
def test_a_request_that_waits_for_the_next_one_does_not_stall_a_run(tmp_path, monkeypatch):
    send, overlooked = AsyncZMQSocketChannel.send, []

    def late(channel, message):
        overlooked.append(message)
        while message["msg_type"] != "execute_request" and overlooked:
            send(channel, overlooked.pop(0))

    monkeypatch.setattr(AsyncZMQSocketChannel, "send", late)
    ran = running.run_notebook(notebook(code("1")), tmp_path / "a.ipynb", Mode.STATIC, None, 20)
    assert ran.cells[0].outputs[0].data["text/plain"] == "1"


LINK = """\
import ipykernel, json, os
link = ipykernel.get_connection_info(unpack=True)
folder = os.path.dirname(link["ip"]) or "."
print(json.dumps([link["transport"], folder, os.stat(folder).st_mode & 0o777]))"""


@pytest.mark.parametrize("name", ["很长的名字" * 8, pytest.param("", marks=pytest.mark.heavy)])
def test_no_other_user_can_reach_a_runs_kernel(tmp_path, monkeypatch, name):
    if name:
        (tmp_path / name).mkdir()
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / name))
    ran = running.run_notebook(notebook(code(LINK)), tmp_path / "mine.ipynb", Mode.STATIC)
    transport, folder, mode = json.loads(ran.cells[0].outputs[0].text)
    assert (transport, mode) == ("ipc", 0o700) and not Path(folder).exists()


def test_a_file_that_cannot_be_written_is_named_and_kept(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (file := tmp_path / "mine.json").write_text("old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match=r"No space left.*mine\.json") as caught:
        paths.write_whole(file, b"new", durable=True)
    assert caught.value.errno == errno.ENOSPC
    assert list(tmp_path.iterdir()) == [file] and file.read_text() == "old"


@pytest.mark.parametrize("limit", ["0", "-1", "nan", "inf", "soon"])
def test_a_limit_is_a_number_of_seconds(limit, capsys):
    with pytest.raises(SystemExit):
        main(["run", f"--cell-timeout={limit}"])
    assert "seconds above 0" in capsys.readouterr().err


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("ids", [{}, {"id": "twice"}])
def test_cells_without_ids_of_their_own_are_no_cause_for_a_warning(export, ids):
    cells = [{"cell_type": "markdown", "metadata": {}, "source": "text", **ids}] * 2
    (export.folder / "old.ipynb").write_text(json.dumps(dict(notebook()) | {"cells": cells}))
    [file] = export("old.ipynb", "--no-run", "--format=ipynb")
    assert len({cell["id"] for cell in json.loads(file.read_text())["cells"]}) == 2


@pytest.mark.parametrize(("kind", "place"), [("html", "out/01_small.html"), ("pdf", "TMPDIR")])
def test_a_full_disk_is_named(export, monkeypatch, kind, place):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    for method in ("write_bytes", "write_text"):
        monkeypatch.setattr(Path, method, full)
    said = export.refusal("1", "--no-run", "--format", kind)
    assert place in said and "No space left" in said
