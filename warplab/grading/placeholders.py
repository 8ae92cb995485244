"""One cell that is the answer to an instructor, and becomes the stub in nbgrader's release.

nbgrader puts two lines of Python in the place of any solution, even in a `%%cuda` cell, and it
cannot put back a line that the answer mends. So the stub stands whole above the answer, and
nbgrader's two lines land in a comment.
"""

import re

_TITLE = "nbgrader's placeholder, which you can ignore:"
# nbgrader drops each line that says END SOLUTION, inside a region or not.
_CUDA = f"""\
{{magic}}
#if 0  // Students get this stub, less the two lines that say END SOLUTION.
{{stub}}
#endif  // END SOLUTION
/* {_TITLE}
// BEGIN SOLUTION */
{{answer}}
/* END SOLUTION
*/"""
_PYTHON = f'''\
{{stub}}

_ = """{_TITLE}
### BEGIN SOLUTION """
{{answer}}
_ = """ END SOLUTION
"""'''
_LEFT_OVER = re.compile(rf'\n+(?:/\* |_ = """){_TITLE}\n(?s:.*)\n(?:\*/|""")\Z')


def joined(stub: str, answer: str) -> str:
    """A Python stub is run before its answer, which defines the same names again."""
    if not stub.lstrip().startswith("%%cuda"):
        return _PYTHON.format(stub=stub, answer=answer)
    magic, _, stub = stub.lstrip().partition("\n")
    return _CUDA.format(magic=magic, stub=stub, answer=re.sub(r"\A\s*%%cuda.*\n", "", answer))


def cleared(source: str) -> str:
    return _LEFT_OVER.sub("", source)
