"""Methods compared by their directions' scores, pooled over models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import combinations
from math import comb, erfc
from statistics import fmean, harmonic_mean
from typing import Any

import numpy as np
import pandas as pd

from analysis.core.inference import FEWEST_FOR_INTERVAL, half_width, holm, mean_interval, with_ends
from annotation.lib.student import t_quantile
from annotation.protocol.methods import DECOY
from annotation.protocol.sizing import SHUFFLES, SIGNIFICANCE

# Of pairs of methods within a model. Past this, shuffling would take many seconds, and a normal approximation is used.
MOST_SHUFFLED = 300
COMPARISON_COLUMNS = [
    *("first", "second", "difference", "low", "high", "p", "p_holm", "against_decoys", "test"),
    *("models", "models_disagree", "lowest_model", "lowest", "highest_model", "highest"),
]


@dataclass(frozen=True)
class CellTally:
    """One model's directions by one method. Each matrix has a row for each direction, and a column for each round."""

    points: np.ndarray
    answers: np.ndarray
    is_in: np.ndarray
    score_of: Callable[[np.ndarray, np.ndarray], np.ndarray]

    @cached_property
    def scores(self) -> np.ndarray:
        return self.score_of(self.points.sum(axis=1), self.answers.sum(axis=1))

    @cached_property
    def rounds(self) -> np.ndarray:
        return np.any(self.is_in, axis=0)

    def within(self, rounds: np.ndarray) -> dict[bytes, np.ndarray]:
        """Its scores from these rounds' answers alone, by which of them a direction was in."""
        if len(rounds) == 1:
            return {b"": self.scores} if rounds[0] else {}
        scores = self.score_of(self.points @ rounds, self.answers @ rounds)
        patterns, pattern = np.unique(self.is_in & rounds, axis=0, return_inverse=True)
        return {row.tobytes(): scores[pattern == index] for index, row in enumerate(patterns) if row.any()}


Tallies = dict[str, CellTally]  # by model


@dataclass(frozen=True)
class Stratum:
    """Two methods' scores in one model and the same rounds, within which directions are shuffled."""

    model: str
    first: np.ndarray
    second: np.ndarray
    weight: float = 1  # among those of its model

    @cached_property
    def difference(self) -> float:
        return self.weight * float(self.first.mean() - self.second.mean())

    @cached_property
    def padded_errors(self) -> list[tuple[float, int]]:
        """For intervals: the variance of each side's mean, and its degrees of freedom."""
        sides = [with_ends(side, 0, 1) for side in (self.first, self.second)]
        return [(self.weight**2 * side.var(ddof=1) / len(side), len(side) - 1) for side in sides]


def score_table(by_method: dict[str, Tallies]) -> pd.DataFrame:
    rows = []
    for method, cells in by_method.items():
        for model, cell in cells.items():
            rows.append((model, method, len(cell.scores), cell.scores.mean(), *mean_interval(cell.scores)))
    return pd.DataFrame(rows, columns=["model", "method", "directions", "score", "low", "high"])


def compare_scores(by_method: dict[str, Tallies], has_decoys: bool) -> pd.DataFrame:
    pairs = list(combinations(by_method, 2))
    is_shuffled = (
        sum(len(by_method[first].keys() & by_method[second].keys()) for first, second in pairs) <= MOST_SHUFFLED
    )
    rows = []
    for first, second in pairs:
        strata, share_a_round = _strata(by_method[first], by_method[second])
        if not strata:
            continue
        against_decoys = has_decoys and second == DECOY
        if not against_decoys and sum(stratum.difference for stratum in strata) < 0:
            first, second = second, first
            strata = [replace(stratum, first=stratum.second, second=stratum.first) for stratum in strata]
        row = {"first": first, "second": second, "against_decoys": against_decoys, **estimate_difference(strata)}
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
        differences += stratum.weight * (difference if smaller == len(stratum.first) else -difference)
        variances += stratum.weight**2 * variance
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
    variance = 0
    for stratum in strata:
        for side in (stratum.first, stratum.second):
            variance += stratum.weight**2 * _mean_and_its_variance(side.sum(), np.square(side).sum(), len(side))[1]
    return float(_t(sum(stratum.difference for stratum in strata), variance))


def _t(difference: Any, variance: Any) -> Any:
    return difference / np.sqrt(np.maximum(variance, 1e-10))


def _strata(first: Tallies, second: Tallies) -> tuple[list[Stratum], bool]:
    """From the rounds that have both methods, if there are any; and whether there are."""
    models = [model for model in first if model in second]
    strata = []
    for model in models:
        shared = first[model].rounds & second[model].rounds
        ours = first[model].within(shared)
        theirs = second[model].within(shared)
        sizes = {key: harmonic_mean([len(ours[key]), len(theirs[key])]) for key in ours if key in theirs}
        strata += [Stratum(model, ours[key], theirs[key], size / sum(sizes.values())) for key, size in sizes.items()]
    if strata:
        return strata, True
    return [Stratum(model, first[model].scores, second[model].scores) for model in models], False


def estimate_difference(strata: Sequence[Stratum]) -> dict[str, Any]:
    by_model: dict[str, list[Stratum]] = {}
    for stratum in strata:
        by_model.setdefault(stratum.model, []).append(stratum)
    differences = {model: sum(stratum.difference for stratum in theirs) for model, theirs in by_model.items()}
    difference = fmean(differences.values())
    lowest = min(differences, key=differences.__getitem__)
    highest = max(differences, key=differences.__getitem__)
    estimate = {
        "difference": difference,
        "models": len(by_model),
        "models_disagree": False,
        "lowest_model": lowest,
        "lowest": differences[lowest],
        "highest_model": highest,
        "highest": differences[highest],
    }
    sizes = [np.sum([(len(part.first), len(part.second)) for part in theirs], axis=0) for theirs in by_model.values()]
    if np.min(sizes) >= FEWEST_FOR_INTERVAL:
        half = half_width(*_welch(strata)) / len(by_model)
        estimate |= {"low": max(-1, difference - half), "high": min(1, difference + half)}
    if lowest != highest:
        variance, freedom = _welch(by_model[lowest] + by_model[highest])
        by_chance = t_quantile(1 - SIGNIFICANCE / comb(len(by_model), 2) / 2, freedom) * variance**0.5
        estimate["models_disagree"] = bool(differences[highest] - differences[lowest] > by_chance)
    return estimate


def _welch(strata: Sequence[Stratum]) -> tuple[float, float]:
    """The variance of the sum of their differences, and Satterthwaite's degrees of freedom."""
    errors = [error for stratum in strata for error in stratum.padded_errors]
    total = sum(variance for variance, _ in errors)
    return total, total**2 / sum(variance**2 / freedom for variance, freedom in errors)
