"""Student's t. SciPy has it, but importing that takes longer than a report."""

from statistics import NormalDist
from typing import Any


def t_quantile(probability: float, freedom: Any) -> Any:
    """By the Cornish–Fisher series, which at 97.5% is right to 0.1% from 4 degrees. Those can be an array."""
    z = NormalDist().inv_cdf(probability)
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return z + sum(term / freedom**power for power, term in enumerate(terms, 1))
