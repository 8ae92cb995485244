"""Print how closely the emulator agrees with the fixtures: the figures of docs/emulator.md.

python -m tests.ptxemu.hardware.report
"""

from helpers.tables import Table
from tests.ptxemu.hardware import fixtures, replay
from tests.ptxemu.hardware.bounds import EXACT, EXACT_BUT_FOR_NAN, outside


def _grade(case, record):
    """The number of values, and the case's column: same bits, but for NaN, in bounds, or not."""
    outputs = case.run("cpu")
    pairs = [(out, fixtures.unpacked(record["outputs"][key], out)) for key, out in outputs.items()]
    met = [
        not any(outside(bound, *pair).any() for pair in pairs)
        for bound in (EXACT, EXACT_BUT_FOR_NAN, case.bound)
    ]
    return sum(len(bits) for _, bits in pairs), [*met, True].index(True)


def _results(title, groups):
    graded = [
        _grade(case, replay.record_of(group, name))
        for group in groups
        for name, case in fixtures.cases(group).items()
    ]
    sizes, grades = zip(*graded, strict=True)
    return [title, len(grades), sum(sizes), *map(grades.count, range(4))]


def results():
    sections = {
        "instruction forms": [group.__name__ for group in fixtures.INSTRUCTIONS],
        "maths functions": ["maths"],
        "sums of products": ["contraction", "expressions"],
        "whole kernels": [group.__name__ for group in fixtures.KERNELS] + ["pipelines", "printing"],
        "access patterns": ["patterns"],
        "Hopper's forms": ["boxes", "bulk", "clusters", "wgmma"],
    }
    header = ["", "cases", "values", "same bits", "but for NaN's bits", "within bound", "beyond"]
    return Table(header, [_results(title, groups) for title, groups in sections.items()])


def counts():
    rows = []
    for group, name in replay.COUNTED:
        kept = replay.unchanged_counts(group, name)
        for count, measured in replay.record_of(group, name)["counts"].items():
            exact, apart = replay.emulated_count(group, name, count)
            if exact != measured:
                rows.append([name, count, exact, apart, measured, "no" if count in kept else "yes"])
    note = f"{len({row[0] for row in rows})} of {len(replay.COUNTED)} launches differ in a count."
    return Table(["kernel", "count", "trace", "shown apart", "ncu", "ptxas changed it"], rows, note)


if __name__ == "__main__":
    print(results().to_markdown(), counts().to_markdown(), sep="\n\n")
