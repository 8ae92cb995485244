"""A challenge whose answers may ask for more than the learner's card has."""

from helpers.errors import CompileError, LimitError, NeedsGPU
from warplab.checking.challenges import Challenge, Run


class OnAnyCard(Challenge):
    """An answer that is right on the emulator, and that this card cannot run, is estimated."""

    def _measured(self, start: Run, run: Run) -> tuple[float, str]:
        try:
            return super()._measured(start, run)
        except (CompileError, LimitError, NeedsGPU) as error:
            cause = str(error).partition("\n")[0].rstrip(".")
        speedup, report = self._estimated(start, run)
        return speedup, f"It could not be timed on this card. {cause}. {report}"
