"""What `warplab bench` runs. Each module has `NEEDS_GPU`, and a `run` that yields Tables."""
