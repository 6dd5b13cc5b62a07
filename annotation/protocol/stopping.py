"""When a direction needs no more answers."""

from typing import Any, Literal, get_args

StopRule = Literal["never", "settled", "lead"]
STOP_RULES: tuple[str, ...] = get_args(StopRule)


def is_decided(rule: str, positive: Any, negative: Any, planned: Any) -> Any:
    """From counts of yes + partial, of the other verdicts, and of a full round's answers: numbers, or arrays."""
    complete = positive + negative >= planned
    if rule == "settled":
        # A tie is not interpretable, so half the votes settle that side, and the other side needs more than half.
        return complete | (2 * positive > planned) | (2 * negative >= planned)
    if rule == "lead":
        return complete | (abs(positive - negative) >= 2)
    return complete
