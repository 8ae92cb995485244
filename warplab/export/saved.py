"""The process behind `exporters.py`: a notebook on standard input, and its handout on the output.

Its arguments are the notebook's path, and options as JSON. Before the handout comes one line of
JSON: the course folder, and then the notices. The cause of a failure goes to standard error.
"""

import json
import sys
from pathlib import Path

from helpers.errors import PlainError
from warplab import running
from warplab.export.handouts import Options, from_saved


def main(path: Path, asked: str) -> None:
    options = Options(folder=Path(), run=False, **json.loads(asked))
    try:
        said = [running.describe_course(running.course_of(path))]
        notebook = running.parse_notebook(sys.stdin.buffer.read(), path)
        content = from_saved(notebook, path, options, said.append)
    except (PlainError, OSError) as error:
        sys.exit(str(error))
    sys.stdout.buffer.write(json.dumps(said).encode() + b"\n" + content)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
