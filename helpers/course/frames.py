"""What an experiment shows for one setting of its controls."""

import base64
import html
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
    remarks: tuple[Note, ...] = ()  # shown above it: warnings, or that it is out of date

    def bundle(self) -> dict[str, str]:
        """The frame as a notebook output."""
        notes = [note for note in (self.note, *self.remarks) if note]
        text = "\n".join([*map(repr, notes), self.description]).strip()
        bundle = {"text/plain": text}
        page = "".join(note._repr_html_() for note in notes)
        if self.png:
            bundle["image/png"] = png = base64.b64encode(self.png).decode()
            # Of an output's forms only one is shown, so the remarks must bring the picture along.
            alt = html.escape(self.description)
            page += f'<img alt="{alt}" src="data:image/png;base64,{png}">' if notes else ""
        return bundle | ({"text/html": page} if page else {})


def describe(setting: Setting) -> str:
    return ", ".join(f"{name} = {value}" for name, value in setting.items())
