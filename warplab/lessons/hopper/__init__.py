"""Lesson 6's pictures and checks."""

from warplab.lessons.hgemm import counters, effects
from warplab.lessons.hopper.editing import with_edit
from warplab.lessons.hopper.ring import ring_picture
from warplab.lessons.hopper.timeline import timeline_picture

__all__ = ["counters", "effects", "ring_picture", "timeline_picture", "with_edit"]
