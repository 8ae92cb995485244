"""A package for each lesson: its own figures and the checks of its exercises."""
