"""`warplab lab` names this file in PYTHONSTARTUP, so each new kernel runs it first."""


def _watch_for_a_return() -> None:
    from contextlib import suppress

    with suppress(ImportError):  # a kernel of another Python, on the same server
        from helpers.lab import resuming

        resuming.install(globals()["get_ipython"]())


if "get_ipython" in globals():
    _watch_for_a_return()
