"""Lesson 9: attention without the big matrix."""
