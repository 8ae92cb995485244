"""The notebook that this kernel serves, as it was last saved."""

import json
import os
from pathlib import Path
from typing import Any


def saved_cells() -> list[dict[str, Any]]:
    """Its cells, as JSON; none if Jupyter's server did not start this kernel for a notebook."""
    try:
        return json.loads(Path(os.environ["JPY_SESSION_NAME"]).read_bytes())["cells"]
    except (KeyError, OSError, ValueError, TypeError):
        return []
