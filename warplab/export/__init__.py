"""Makes handouts of notebooks. `handouts.py` drives the steps:

notebook --editions--> with or without answers --running--> with fresh outputs
         --document--> plain HTML --pandoc--> pdf (through Typst) or page (one HTML file)
"""

from helpers.errors import PlainError

PAPER_SIZES = ("a4", "letter")


class ExportError(PlainError):
    """A handout cannot be made."""
