"""Lesson 2: pictures, measurements and checks for shared memory."""

from warplab.lessons.banks.formulas import typed_positions
from warplab.lessons.banks.layout_picture import Xor
from warplab.lessons.banks.layouts import Layout

__all__ = ["Layout", "Xor", "typed_positions"]
