"""Intervals and tests. SciPy has them too, but importing it takes longer than a report."""

from functools import lru_cache
from statistics import NormalDist

import numpy as np

from annotation.lib.student import t_quantile
from annotation.protocol.sizing import SIGNIFICANCE

FEWEST_FOR_INTERVAL = 3


def wilson_interval(hits: np.ndarray, trials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At 95%; NaN without trials."""
    z = NormalDist().inv_cdf(1 - SIGNIFICANCE / 2)
    n = np.where(trials > 0, trials, np.nan)
    centre = (hits + z**2 / 2) / (n + z**2)
    half = z * np.sqrt(hits * (n - hits) / n + z**2 / 4) / (n + z**2)
    return (centre - half).clip(0, 1), (centre + half).clip(0, 1)


def with_ends(values: np.ndarray, lowest: float, highest: float) -> np.ndarray:
    """One more value at each end of the scale. Without them, Student's interval is too narrow near the ends."""
    return np.concatenate([values, [lowest, highest]])


def mean_interval(values: np.ndarray, lowest: float = 0, highest: float = 1) -> tuple[float, float]:
    """At 95%, for values on a bounded scale; NaN for too few."""
    if len(values) < FEWEST_FOR_INTERVAL:
        return np.nan, np.nan
    padded = with_ends(values, lowest, highest)
    half = half_width(padded.var(ddof=1) / len(padded), len(padded) - 1)
    return max(lowest, padded.mean() - half), min(highest, padded.mean() + half)


def half_width(variance: float, freedom: float) -> float:
    return t_quantile(1 - SIGNIFICANCE / 2, freedom) * variance**0.5


@lru_cache(maxsize=4096)  # fifty methods make a thousand pairs, of few different counts
def fisher_exact(hits_a: int, trials_a: int, hits_b: int, trials_b: int) -> float:
    """Two-sided: the chance, given the margins, of a table that is no likelier than this one."""
    hits = hits_a + hits_b
    log_factorial = _log_factorials(max(trials_a, trials_b))
    a = np.arange(max(0, hits - trials_b), min(hits, trials_a) + 1)
    logs = -(
        log_factorial[a] + log_factorial[trials_a - a] + log_factorial[hits - a] + log_factorial[trials_b - hits + a]
    )
    chances = np.exp(logs - logs.max())
    return min(1.0, float(chances[logs <= logs[hits_a - a[0]] + 1e-7].sum() / chances.sum()))


def holm(p_values: np.ndarray) -> np.ndarray:
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)


@lru_cache(maxsize=8)
def _log_factorials(largest: int) -> np.ndarray:
    return np.concatenate([[0], np.log(np.arange(1, largest + 1)).cumsum()])
