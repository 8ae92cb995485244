"""The families that a model may be tuned on."""
