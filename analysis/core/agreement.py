"""Agreement among the answers to each direction, from a (directions, labels) matrix of counts."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Agreement:
    directions: int  # with two answers or more; only these can show agreement
    answers: int
    raw: float | None = None
    krippendorff_alpha: float | None = None
    gwet_ac1: float | None = None
    note: str = ""


def measure_agreement(counts: np.ndarray, unit: str = "direction") -> Agreement:
    """Raw is the mean, over directions, of the share of their pairs of answers that agree. Alpha is nominal."""
    counts = counts.astype(float)
    ones = np.ones(counts.shape[1])
    sizes = counts @ ones
    paired = sizes >= 2
    if not paired.any():
        return Agreement(0, 0, note=f"Undefined: no {unit} has two answers.")
    n = sizes[paired]
    agreeing = (np.square(counts) @ ones - sizes)[paired] / (n - 1)
    raw = float(np.mean(agreeing / n))

    prevalence = np.divide(1, sizes, out=np.zeros_like(sizes), where=sizes > 0) @ counts / np.count_nonzero(sizes)
    by_chance = float(prevalence @ (1 - prevalence)) / max(1, len(ones) - 1)
    ac1 = (raw - by_chance) / (1 - by_chance)

    totals = paired @ counts
    answers = n.sum()
    expected = answers**2 - totals @ totals
    if not expected:
        return Agreement(len(n), int(answers), raw, None, ac1, "Alpha is undefined: every answer is the same.")
    return Agreement(len(n), int(answers), raw, float(1 - (answers - 1) * (answers - agreeing.sum()) / expected), ac1)
