"""A model of the machine: what a launch would cost on a card, from a few of its blocks.

Read `prediction.py` first. docs/estimates.md explains each part.
"""
