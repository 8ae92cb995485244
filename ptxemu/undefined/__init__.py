"""Follows undefined values from where they are read to where they matter. It changes no value."""
