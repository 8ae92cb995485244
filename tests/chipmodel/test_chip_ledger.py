"""Reading and appending to ledgers, and looking at them on the workbench."""

import json
from dataclasses import replace
from datetime import datetime

import pytest

from chipmodel import D1, FFN, Chip, Design, Entry, Ledger, LedgerError, Plan, Search, costs
from warplab.cli import main
from warplab.lessons.design_search.controls import Controls
from warplab.lessons.design_search.workbench import Workbench

GRADED = Entry("one", "m", "two-task", "grade", "ok", {"chip.sms": 8}, {"P1 cycles": 90}, 5.0)
ENTRIES = [
    GRADED,
    replace(GRADED, name="hoped", level="estimate", score=9.0, config={"chip.sms": 9}),
    replace(GRADED, name="hot", status="violation", score=8.0, reason="21 W", config={"a": 1}),
    replace(GRADED, name="<b>坏</b>", status="failed", score=None, metrics={}, config={"a": 2}),
    replace(GRADED, name="kernel", scope="single-kernel", score=70.0),
    replace(GRADED, name="other constants", model="n", score=60.0),
    replace(GRADED, name="two", score=6.0, config={"chip.sms": 12}, metrics={"P1 cycles": 45}),
    replace(GRADED, name="one again"),
]
TEXT = b"".join(entry.line() for entry in ENTRIES)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "mine.jsonl"


def test_a_file_appears_with_the_first_entry_and_only_grows(path):
    ledger = Ledger(path)
    assert not path.exists()
    for entry in ENTRIES[:3]:
        ledger.append(entry)
    for entry in ENTRIES[3:]:
        Ledger(path).append(entry)
    assert path.read_bytes() == TEXT
    Ledger.read(path).append(GRADED)
    assert Ledger(path).entries == ENTRIES


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + TEXT,
        TEXT.replace(b"\n", b"\r\n"),
        TEXT.replace(b"\n", b"\r"),
        b"\n" + TEXT.replace(b"\n", b"\n \t\n"),
        TEXT.rstrip(),
    ],
    ids=["BOM", "CRLF", "CR", "blank lines", "no last newline"],
)
def test_other_ways_of_saving_read_the_same(path, content):
    path.write_bytes(content)
    Ledger(path).append(GRADED)
    assert (Ledger(path).entries, Ledger(path).problems) == ([*ENTRIES, GRADED], [])


@pytest.mark.parametrize("before", [[], ENTRIES], ids=["only line", "last line"])
def test_a_line_torn_anywhere_loses_nothing_else(path, before):
    whole = b"".join(entry.line() for entry in before)
    for length in range(1, len(GRADED.line()) - 1):
        path.write_bytes(whole + GRADED.line()[:length])
        Ledger(path).append(ENTRIES[1])
        ledger = Ledger(path)
        assert ledger.entries == [*before, ENTRIES[1]]
        assert ledger.problems == [f"mine.jsonl, line {len(before) + 1}: cut short."]


def edited(**changes):
    record = json.loads(GRADED.line()) | changes
    return json.dumps({key: value for key, value in record.items() if value != "gone"}).encode()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (b"hello", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"\xff\xfe", "not UTF-8"),
        (b"[1]", "not an object"),
        (edited(format=2), "format 2, and this Warplab reads format 1"),
        (edited(scope="gone"), "scope is missing"),
        (edited(level="guess"), "level is 'guess'"),
        (edited(score="5"), "score is '5'"),
        (edited(score=float("nan")), "score is nan"),
        (edited(score=10**400), "not a positive number"),
        (edited(score=None), "must have a score"),
        (edited(status="failed"), "cannot have a score"),
        (edited(config={"a": [1]}), "config must map"),
        (edited(metrics={"a": "b"}), "the metric 'a' is 'b'"),
        (GRADED.line().rstrip() + b",", "not JSON"),
        (edited(name=3), "name must be text"),
        (edited(name="\ud800"), "not valid Unicode"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_named_and_the_others_are_read(line, words):
    ledger = Ledger.from_bytes(TEXT + b"\n" + line + b"\n" + TEXT, "f")
    assert ledger.entries == ENTRIES * 2
    (problem,) = ledger.problems
    assert problem.startswith("f, line 10: ") and words in problem


def test_a_file_that_is_no_ledger_is_refused(path):
    path.write_text("name,score\none,5\n")
    with pytest.raises(LedgerError, match="line 1: not JSON"):
        Ledger(path)
    with pytest.raises(LedgerError, match="No line of f is a ledger entry"):
        Ledger.from_bytes(json.dumps({"format": 1}, indent=1).encode(), "f")
    with pytest.raises(LedgerError, match="16 MiB"):
        Ledger.from_bytes(b" " * (16 * 2**20 + 1), "f")
    with pytest.raises(FileNotFoundError, match="no ledger file"):
        Workbench(path.with_name("typo.jsonl"))


def test_a_search_logs_each_level_as_what_it_is(monkeypatch):
    search = Search()
    checked = search.check_task("a", Chip(), Plan(), FFN)
    timed = search.estimate_task("b", Chip(), Plan(), FFN)
    refused = search.estimate_task("c", Chip(), Plan(resident=True), D1)
    assert (checked.level, checked.status, "FFN cycles" in checked.metrics) == (
        "check",
        "ok",
        False,
    )
    assert (timed.scope, timed.score, "FFN cycles" in timed.metrics) == (
        "single-kernel",
        None,
        True,
    )
    assert (refused.scope, refused.status) == ("one-task", "failed") and "W2" in refused.reason
    assert search.ledger.best() is None

    monkeypatch.setattr(costs, "HBM_LATENCY", 1)
    assert search.estimate("d", Design(decode=Plan(resident=True))).model != checked.model


def test_only_comparable_grades_climb_the_staircase():
    bench = Workbench(Ledger.of(ENTRIES))
    assert (bench.ledger.best().name, bench.leader) == ("two", 7)
    drawn = {line.get_label(): line for line in bench.curve(pick="hot").axes[0].lines}
    places = {label: list(line.get_xdata()) for label, line in drawn.items() if label[0] != "_"}
    assert places == {
        "best verified": [1, 7, 8, 9],
        "graded": [1, 7, 8],
        "estimated": [2],
        "breaks a limit": [3],
        "failed": [4],
        "re-check": [8],
    }
    assert list(drawn["best verified"].get_ydata()) == [5, 6, 6, 6]
    assert drawn["failed"].get_ydata()[0] < 0


def test_the_evidence_table_filters_and_keeps_scopes_apart():
    bench = Workbench(Ledger.of(ENTRIES))

    def names(**filters):
        return [row[1] for row in bench.evidence(**filters).rows]

    assert "kernel" not in names() and names(scope="single-kernel") == ["kernel"]
    assert names(level="estimate") == ["hoped"]
    assert names(status="violation") == names(text="21 w") == ["hot"]
    assert "&lt;b&gt;坏" in bench.evidence()._repr_html_()
    assert "[9.00]" in repr(bench.evidence()) and "more than one model" in bench.evidence().note
    with pytest.raises(ValueError, match="scope is one of"):
        bench.evidence(scope="any")


def test_a_comparison_shows_what_differs():
    bench = Workbench(Ledger.of(ENTRIES))
    assert bench.compare("one", "two").rows[:2] == [
        ["chip.sms", "8", "12", ""],
        ["P1 cycles", "90", "45", "-50.0%"],
    ]
    assert "%" not in repr(bench.compare("one", "kernel"))
    with pytest.raises(LookupError, match="no entry 0"):
        bench.show(0)


def test_the_widgets_pick_filter_and_import():
    controls = Controls(Workbench(Ledger.of(ENTRIES)))
    before = controls.image.value
    controls.pick.value = 3
    assert controls.image.value != before and "21 W" in controls.entry.value
    controls.filters["scope"].value = "single-kernel"
    assert "kernel" in controls.evidence.value and "hoped" not in controls.evidence.value

    def upload(name, content):
        file = {"name": name, "type": "", "size": len(content), "content": memoryview(content)}
        controls.upload.value = [file | {"last_modified": datetime.now()}]

    upload("theirs.jsonl", TEXT + b"oops")
    assert controls.pick.max == 16 and "theirs.jsonl, line 9" in controls.message.value
    upload("photo.png", b"\x89PNG")
    assert controls.pick.max == 16 and "Not imported" in controls.message.value
    controls.close()


def test_an_empty_ledger_can_be_shown():
    bench = Workbench(Ledger())
    assert bench.curve().png() and bench.evidence().note == "No entry matches."


def test_the_command_prints_a_ledger_and_never_overwrites_one(path, capsys):
    path.write_bytes(TEXT)
    assert main(["search", "--show", str(path)]) == 0
    assert "the best verified score is 6.00" in capsys.readouterr().out
    assert main(["search", "--output", str(path)]) == 1
    assert path.read_bytes() == TEXT
