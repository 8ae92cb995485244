"""Lesson 3's pictures, counters and checks."""
