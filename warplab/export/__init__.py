"""Makes handouts of notebooks. `handouts.py` drives the steps:

notebook --editions--> with or without answers --running--> with fresh outputs
         --document--> plain HTML --pandoc--> pdf (through Typst) or page (one HTML file)

`cli/export.py` and `exporters.py` are the two ways in.
"""

from helpers.errors import PlainError

COURSE_TITLE = "Warplab"
COURSE_SUBTITLE = "How a GPU really runs a kernel"
PAPER_SIZES = ("a4", "letter")


class ExportError(PlainError):
    """A handout cannot be made."""
