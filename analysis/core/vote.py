"""The majority vote, on a matrix with a row for each direction and a column for each label."""

import numpy as np

YES, PARTIAL, NO, NOT_COHERENT = range(4)


def count_votes(unit: np.ndarray, label: np.ndarray, units: int, labels: int) -> np.ndarray:
    return np.bincount(unit * labels + label, minlength=units * labels).reshape(units, labels)


def majority_verdicts(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's verdict (-1 without answers), and whether a tie decided it.

    First yes + partial against the other two, then the larger of the winning pair; a verdict with more than half
    the votes wins both stages. A tie goes to the cautious side: not interpretable, partial over yes, no over
    not_coherent.
    """
    yes, partial, no, not_coherent = counts.T
    lead = yes + partial - no - not_coherent
    bold = np.where(lead > 0, yes - partial, not_coherent - no)
    if_interpretable = np.where(bold > 0, YES, PARTIAL)
    if_not = np.where(bold > 0, NOT_COHERENT, NO)
    verdicts = np.where(lead > 0, if_interpretable, if_not)
    judged = yes + partial + no + not_coherent > 0
    return np.where(judged, verdicts, -1), judged & ((lead == 0) | (bold == 0))


def plurality_shares(counts: np.ndarray) -> np.ndarray:
    """Each row's most frequent labels share it equally. A row without votes is all zeros."""
    winners = (counts == counts.max(axis=1, keepdims=True, initial=0)) & (counts > 0)
    return winners / np.maximum(winners.sum(axis=1, keepdims=True), 1)
