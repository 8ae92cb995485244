"""Lesson 1's diagrams, measurements, plots and checks."""
