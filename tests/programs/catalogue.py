"""The programs of cases/, and what a real GPU printed for each.

To record them again, on a GPU: python -m tests.programs.catalogue
"""

import datetime
import hashlib
import io
import json
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from multiprocessing import get_context
from pathlib import Path

from helpers import devices, programs
from helpers.cuda.source import Source

CASES = Path(__file__).parent / "cases"
RECORDED = Path(__file__).parent / "recorded.json"
NAMES = sorted(path.stem for path in CASES.glob("*.cu"))


def other_files(name):
    return sorted((CASES / name).glob("*"))


def fingerprint(name):
    files = [CASES / f"{name}.cu", CASES / "check.h", *other_files(name)]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


def outcome(name):
    with redirect_stdout(io.StringIO()) as printed:
        status = programs.run(Source.from_file(CASES / f"{name}.cu"), files=other_files(name))
    lines = printed.getvalue().splitlines()
    return {"fingerprint": fingerprint(name), "status": status, "printed": lines}


def record():
    devices.require_gpu("Recording")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        outcomes = dict(zip(NAMES, pool.map(outcome, NAMES), strict=True))
    about = {"version": 1, "card": devices.card_name(), "date": str(datetime.date.today())}
    about |= {"driver": devices.driver_version(), "programs": outcomes}
    RECORDED.write_text(json.dumps(about, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


if __name__ == "__main__":
    record()
