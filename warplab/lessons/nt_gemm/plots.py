"""Lesson 5's plots, under one name for the notebook."""

from warplab.lessons.nt_gemm.speed_pictures import costs_picture, sweep_picture, trials_picture
from warplab.lessons.nt_gemm.tile_pictures import share_picture, step_picture

__all__ = ["costs_picture", "share_picture", "step_picture", "sweep_picture", "trials_picture"]
