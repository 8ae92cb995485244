"""Lesson 8: pictures, estimates and checks for races, sums and scans."""

from warplab.lessons.reduce.diary import few_at_a_time

__all__ = ["few_at_a_time"]
