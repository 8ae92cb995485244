"""Takes the device code out of a whole file, since NVRTC refuses all that is for the host."""
