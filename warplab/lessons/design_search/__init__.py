"""Lesson 7: pictures of the teaching chip, the workbench, and the checks."""

from warplab.lessons.design_search.workbench import Workbench

__all__ = ["Workbench"]
