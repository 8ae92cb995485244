"""Lesson 4: softmax in TileLang."""
