"""The ring's barriers as a small state machine, for the retired exercise `phases`."""

from collections.abc import Callable
from random import Random

from warplab.checking import require

Rule = Callable[[int, int], tuple[int, int]]  # (step, stages) -> (stage, parity to wait for)


def _plight(made: int, steps: int) -> str:
    return f"waits at `empty` to fetch step {made}" if made < steps else "has finished"


def run_ring(producer: Rule, consumer: Rule, stages: int, steps: int, pace: float) -> int:
    """Run one producer and one consumer, of which the first moves with chance `pace`.

    Raises Wrong at a deadlock or a lost step. Returns how far ahead the producer got.
    """
    empty, full = [0] * stages, [0] * stages  # the phases that each barrier has completed
    held: list[int | None] = [None] * stages
    made = used = lead = 0
    chance = Random(steps)

    def opens(rule: Rule, step: int, barriers: list[int]) -> int | None:
        answer = rule(step, stages)
        is_pair = isinstance(answer, tuple | list) and len(answer) == 2
        require(is_pair, f"Return a pair, (stage, parity). For step {step} you return {answer}.")
        stage, parity = answer
        require(stage in range(stages), f"Step {step} asks for stage {stage} of {stages}.")
        require(parity in (0, 1), f"A parity is 0 or 1, and step {step} waits for {parity}.")
        return int(stage) if parity != barriers[int(stage)] % 2 else None

    while used < steps:
        where = f"With {stages} stage{'s' * (stages > 1)},"
        to_fill = opens(producer, made, empty) if made < steps else None
        to_read = opens(consumer, used, full)
        if to_fill is not None and (to_read is None or chance.random() < pace):
            require(
                held[to_fill] is None,
                f"{where} step {made} overwrites step {held[to_fill]}, which nobody has read.",
            )
            held[to_fill] = made
            full[to_fill] += 1
            made += 1
        else:
            require(
                to_read is not None,
                f"{where} there is a deadlock: the consumer waits for step {used} for ever, and "
                f"the producer {_plight(made, steps)}.",
            )
            assert to_read is not None
            require(
                held[to_read] == used,
                f"{where} the consumer reads stage {to_read} before step {used} is in it.",
            )
            held[to_read] = None
            empty[to_read] += 1
            used += 1
        lead = max(lead, made - used)
    return lead
