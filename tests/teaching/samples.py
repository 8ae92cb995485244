"""An instructor's own notebook. Each secret in it has a number that starts with 7700."""

import nbformat
from nbgrader import preprocessors as steps

from tests.export.samples import code, notebook, prose, verdict

SETUP = "from warplab.checking import exercise, require"
STUB = "def triple(x):\n    return 0"
ANSWER = "def triple(x):\n    return x + x + x + 0 * 77001"
CHECK = """\
@exercise("mine/triple")
def judge(answer):
    require(answer(2) == 6, "visible88001")
    return "Yes."\
"""
HIDDEN = 'assert triple(-5) == -15, "hidden77002"'


def own(*more, stub=STUB, tags=()):
    """As it is saved after Run All."""
    return notebook(
        prose("# Mine\n\nTriple it."),
        code(SETUP, tags=["setup"]),
        code(stub, tags=["exercise:triple", *tags]),
        code(ANSWER, tags=["solution"]),
        code(CHECK),
        code("judge(triple)", verdict("passed", "mine/triple")),
        *more,
    )


def released(source):
    """By nbgrader's own steps, with no configuration."""
    source, resources = nbformat.from_dict(source.copy()), {}
    for step in ("CheckCellMetadata", "ClearSolutions", "ClearHiddenTests", "ClearMarkScheme"):
        source, resources = getattr(steps, step)().preprocess(source, resources)
    return source
