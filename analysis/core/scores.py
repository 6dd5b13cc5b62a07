"""Methods compared by their directions' scores, pooled over models."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations
from math import erfc
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from analysis.core.inference import FEWEST_FOR_INTERVAL, half_width, holm, mean_interval, with_ends
from annotation.lib.student import t_quantile
from annotation.protocol.sizing import SHUFFLES, SIGNIFICANCE

# Of pairs of methods within a model. Past this, shuffling would take many seconds, and a normal approximation is used.
MOST_SHUFFLED = 300
COMPARISON_COLUMNS = [
    *("first", "second", "difference", "low", "high", "p", "p_holm", "against_decoys", "test"),
    *("models", "models_disagree", "lowest_model", "lowest", "highest_model", "highest"),
]


@dataclass(frozen=True)
class Stratum:
    """Two methods' scores in one model and round, within which directions are shuffled."""

    model: str
    first: np.ndarray
    second: np.ndarray

    @cached_property
    def difference(self) -> float:
        return float(self.first.mean() - self.second.mean())

    @cached_property
    def padded_errors(self) -> list[tuple[float, int]]:
        """For intervals: the variance of each side's mean, and its degrees of freedom."""
        sides = [with_ends(side, 0, 1) for side in (self.first, self.second)]
        return [(side.var(ddof=1) / len(side), len(side) - 1) for side in sides]


def score_table(scored: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for (method, model), cell in scored.groupby(["method", "model"], observed=True)["score"]:
        rows.append((model, method, len(cell), cell.mean(), *mean_interval(cell.to_numpy())))
    return pd.DataFrame(rows, columns=["model", "method", "directions", "score", "low", "high"])


def compare_scores(scored: pd.DataFrame) -> pd.DataFrame:
    """`scored` has a row for each direction: model, method, round, decoy and score."""
    groups: dict[Any, dict[Any, np.ndarray]] = {}
    for (method, model, round), cell in scored.groupby(["method", "model", "round"], observed=True)["score"]:
        groups.setdefault(method, {})[model, round] = cell.to_numpy()
    decoys = set(scored.loc[scored["decoy"], "method"].unique())
    pairs = list(combinations(groups, 2))  # decoys come last
    is_shuffled = sum(len(groups[first].keys() & groups[second].keys()) for first, second in pairs) <= MOST_SHUFFLED

    rows = []
    for first, second in pairs:
        strata, share_a_round = _strata(groups[first], groups[second])
        if not strata:
            continue
        if second not in decoys and fmean(stratum.difference for stratum in strata) < 0:
            first, second = second, first
            strata = [Stratum(stratum.model, stratum.second, stratum.first) for stratum in strata]
        row = {"first": first, "second": second, "against_decoys": second in decoys, **estimate_difference(strata)}
        if share_a_round:  # or else a lenient panel could pass for a good method
            row["p"] = permutation_p(strata) if is_shuffled else erfc(abs(_observed_t(strata)) / 2**0.5)
            row["test"] = "permutation" if is_shuffled else "normal approximation"
        rows.append(row)
    table = pd.DataFrame(rows, columns=COMPARISON_COLUMNS)
    tested = table["p"].notna()
    table.loc[tested, "p_holm"] = holm(table.loc[tested, "p"].to_numpy(float))
    return table


def permutation_p(strata: Sequence[Stratum]) -> float:
    """Two-sided, on the difference over its Welch standard error."""
    differences = np.zeros(SHUFFLES)
    variances = np.zeros(SHUFFLES)
    for seed, stratum in enumerate(strata):
        values, counts = np.unique_counts(np.concatenate([stratum.first, stratum.second]))
        smaller = min(len(stratum.first), len(stratum.second))
        difference, variance = _shuffled(tuple(values), tuple(counts), smaller, seed)
        differences += difference if smaller == len(stratum.first) else -difference
        variances += variance
    as_extreme = abs(_t(differences, variances)) >= abs(_observed_t(strata)) * (1 - 1e-6) - 1e-9
    return (int(as_extreme.sum()) + 1) / (SHUFFLES + 1)


@lru_cache(maxsize=64)  # a report's figures ask again
def _shuffled(
    values: tuple[float, ...], counts: tuple[int, ...], size: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Scores take few values, so a shuffle is only how many of each fall to one side. That is quick at any size."""
    way: Any = "count" if size < 5 * len(values) else "marginals"  # the faster
    drawn = np.random.default_rng(seed).multivariate_hypergeometric(counts, size, SHUFFLES, method=way)
    powers = np.column_stack([values, np.square(values)])
    ours = (drawn @ powers).T
    theirs = (np.array(counts) @ powers)[:, None] - ours
    our_mean, our_variance = _mean_and_its_variance(ours[0], ours[1], size)
    their_mean, their_variance = _mean_and_its_variance(theirs[0], theirs[1], sum(counts) - size)
    return our_mean - their_mean, our_variance + their_variance


def _mean_and_its_variance(total: Any, squares: Any, count: int) -> tuple[Any, Any]:
    return total / count, np.maximum(squares - total**2 / count, 0) / (count * max(1, count - 1))


def _observed_t(strata: Sequence[Stratum]) -> float:
    sides = [side for stratum in strata for side in (stratum.first, stratum.second)]
    variance = sum(_mean_and_its_variance(side.sum(), side @ side, len(side))[1] for side in sides)
    return float(_t(sum(stratum.difference for stratum in strata), variance))


def _t(difference: Any, variance: Any) -> Any:
    return difference / np.sqrt(np.maximum(variance, 1e-10))


def _strata(first: dict[Any, np.ndarray], second: dict[Any, np.ndarray]) -> tuple[list[Stratum], bool]:
    """Those that both methods have, and whether they are within rounds."""
    if shared := [key for key in first if key in second]:
        return [Stratum(model, first[model, round], second[model, round]) for model, round in shared], True
    strata = []
    for model in sorted({model for model, _ in first} & {model for model, _ in second}):
        sides = [
            np.concatenate([scores for key, scores in side.items() if key[0] == model]) for side in (first, second)
        ]
        strata.append(Stratum(model, *sides))
    return strata, False


def estimate_difference(strata: Sequence[Stratum]) -> dict[str, Any]:
    difference = fmean(stratum.difference for stratum in strata)
    lowest = min(strata, key=lambda stratum: stratum.difference)
    highest = max(strata, key=lambda stratum: stratum.difference)
    estimate = {
        "difference": difference,
        "models": len({stratum.model for stratum in strata}),
        "models_disagree": False,
        "lowest_model": lowest.model,
        "lowest": lowest.difference,
        "highest_model": highest.model,
        "highest": highest.difference,
    }
    if min(len(side) for stratum in strata for side in (stratum.first, stratum.second)) >= FEWEST_FOR_INTERVAL:
        half = half_width(*_welch(strata)) / len(strata)
        estimate |= {"low": max(-1, difference - half), "high": min(1, difference + half)}
    if lowest.model != highest.model:
        variance, freedom = _welch([lowest, highest])
        pairs = len(strata) * (len(strata) - 1) / 2
        by_chance = t_quantile(1 - SIGNIFICANCE / pairs / 2, freedom) * variance**0.5
        estimate["models_disagree"] = bool(highest.difference - lowest.difference > by_chance)
    return estimate


def _welch(strata: Sequence[Stratum]) -> tuple[float, float]:
    """The variance of the sum of their differences, and Satterthwaite's degrees of freedom."""
    errors = [error for stratum in strata for error in stratum.padded_errors]
    total = sum(variance for variance, _ in errors)
    return total, total**2 / sum(variance**2 / freedom for variance, freedom in errors)
