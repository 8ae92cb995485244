"""printf and assert."""

import pytest

from ptxemu.machine import console
from tests.ptxemu.harness import fault_of, run_cuda


def test_printf_follows_c(capsys):
    body = r"""printf("%d|%5u|%-4x|%#o|%lld|%c|%.2s|%8.3f|%e|%g|%%|%*d|%hhd\n",
        -t, 7u, 255, 8, -1LL << 40, 'z', "abc", 3.14159f, 1e10, 0.5, 3, 1, 200);"""
    run_cuda(body, 1, 2, "#include <stdio.h>")
    rest = "|    7|ff  |010|-1099511627776|z|ab|   3.142|1.000000e+10|0.5|%|  1|-56\n"
    assert capsys.readouterr().out == f"0{rest}-1{rest}"


def test_what_was_printed_before_a_fault_is_shown(capsys):
    fault_of(
        "out-of-bounds", 'printf("before\\n"); out[-1] = 1;', 1, 1, before="#include <stdio.h>"
    )
    assert capsys.readouterr().out == "before\n"


def test_a_flood_is_cut_short(capsys, monkeypatch):
    monkeypatch.setattr(console, "PRINTED_CHARACTERS", 100)
    run_cuda('printf("0123456789");', 4, 256, "#include <stdio.h>")
    assert capsys.readouterr().out == "0123456789" * 10 + "\n[printf stops after 100 characters]\n"


@pytest.mark.filterwarnings("ignore:.*format string")
def test_a_format_that_asks_for_a_missing_argument():
    error = fault_of(
        "out-of-bounds", 'printf("%s", 12345LL);  // here', before="#include <stdio.h>"
    )
    assert "format" in str(error)


def test_a_failed_assertion_names_its_thread():
    error = fault_of("launch", "assert(i != 40);  // here", 2, 32, before="#include <assert.h>")
    assert "`i != 40`" in str(error) and (error.block, error.thread) == ((1, 0, 0), (8, 0, 0))
