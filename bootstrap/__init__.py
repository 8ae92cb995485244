"""Builds .venv for ./run. Nothing is installed yet, so this uses only the standard library."""


class CannotInstall(Exception):
    """Its message names the cause and the mend."""
