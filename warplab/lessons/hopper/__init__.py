"""Lesson 6's pictures and checks."""

from warplab.lessons.hgemm import counters, effects
from warplab.lessons.hopper.timeline import timeline_picture

__all__ = ["counters", "effects", "timeline_picture"]
