"""What an experiment shows for one setting of its controls."""

import base64
from dataclasses import dataclass
from typing import Any

from helpers.course.notes import Note

Setting = dict[str, Any]


@dataclass(frozen=True)
class Frame:
    """What one setting gave: a picture, or a note on why there is none."""

    png: bytes | None = None
    note: Note | None = None
    description: str = ""

    def bundle(self) -> dict[str, str]:
        """The frame as a notebook output."""
        if self.note:
            return {"text/html": self.note._repr_html_(), "text/plain": repr(self.note)}
        png = base64.b64encode(self.png or b"").decode()
        return {"image/png": png, "text/plain": self.description}
