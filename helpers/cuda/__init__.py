"""CUDA C++: from source text to a launch."""
