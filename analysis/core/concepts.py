"""The results of the concept form: how often people picked the end that was pushed towards the concept."""

from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from analysis.core.ballots import CONCEPT_OUTCOMES, Ballots
from analysis.core.inference import holm, mean_interval
from analysis.core.tally import Tally
from annotation.protocol.forms.concept import OUTCOME_SCORES
from annotation.protocol.forms.paper import NO_EFFECT
from annotation.protocol.sizing import SHUFFLES

CHANCE = 0.5
CONTROL = "random"  # the only fair baseline where the levels are not symmetric
# Six cannot pass Holm's correction among three methods, and a few more say little about other concepts.
FEWEST_CONCEPTS = 10
POINTS = np.array(list(OUTCOME_SCORES.values()))
PAIR = ["round", "model", "concept", "task"]
TEST_COLUMNS = [
    *("difference", "low", "high", "p", "p_holm", "tasks"),
    *("concepts", "low_concepts", "high_concepts", "p_concepts", "p_concepts_holm"),
]


class ConceptResults(Tally):
    def __init__(self, ballots: Ballots) -> None:
        super().__init__(ballots, ballots)

    @cached_property
    def status(self) -> dict[str, Any]:
        return self._status() | {"symmetric": self.ballots.is_symmetric}

    @cached_property
    def directions(self) -> pd.DataFrame:
        """A row for each direction: its concept, its answers, and their mean score."""
        units = self.ballots.directions.drop(columns=["no_effect", "decoy", "round"])
        means = np.divide(self.counts @ POINTS, self._answers, np.full(len(units), np.nan), where=self._answers > 0)
        return pd.concat([units, pd.DataFrame(self.counts, columns=list(CONCEPT_OUTCOMES))], axis=1).assign(
            answers=self._answers,
            verdict=np.where(self._no_effect, NO_EFFECT, ""),
            score=np.where(self._no_effect, CHANCE, means),
            finished=self._finished,
            counted=self._counted,
        )

    @cached_property
    def accuracy(self) -> pd.DataFrame:
        """By model and method: the mean over directions, with a 95% interval over tasks."""
        return self._accuracy(["method", "model"])

    @cached_property
    def accuracy_by_concept(self) -> pd.DataFrame:
        return self._accuracy(["concept", "method", "model"])

    @cached_property
    def accuracy_comparisons(self) -> pd.DataFrame:
        """Each pair of methods, the leader first, on the tasks that both have, by flipping signs."""
        rows = []
        for first, second in combinations(self._by_method, 2):
            if not self.ballots.is_symmetric and CONTROL not in (first, second):
                continue
            differences = (self._by_method[first] - self._by_method[second]).dropna()
            if _weighted(differences).mean() < 0:
                first, second, differences = second, first, -differences
            if len(differences):
                rows.append({"first": first, "second": second, **_test(differences, reach=1)})
        return _with_holm(pd.DataFrame(rows, columns=["first", "second", *TEST_COLUMNS]))

    @cached_property
    def accuracy_against_chance(self) -> pd.DataFrame:
        """Empty where the levels are not symmetric, since picking the odder end then beats chance."""
        rows = []
        if self.ballots.is_symmetric:
            for method, scores in self._by_method.items():
                rows.append({"method": method, **_test(scores - CHANCE, reach=CHANCE)})
        return _with_holm(pd.DataFrame(rows, columns=["method", *TEST_COLUMNS]))

    @cached_property
    def _tasks(self) -> pd.DataFrame:
        """A row for each answered task. A direction without effect scores ½ on each that its concept has elsewhere."""
        ballots = self.ballots
        units = ballots.directions[["round", "model", "method", "concept"]].reset_index(names="direction")
        number = np.zeros(len(self._direction_of_task), int)
        number[ballots.task] = ballots.task_number
        score = np.bincount(ballots.task, POINTS[ballots.verdict]) / np.bincount(ballots.task)
        round = np.zeros_like(number)
        round[ballots.task] = ballots.round
        answered = units.iloc[self._direction_of_task].assign(task=number, round=round, score=score)
        idle = units[self._no_effect & self._counted].merge(answered[PAIR].drop_duplicates(), how="left")
        return pd.concat([answered, idle.fillna({"task": 1}).astype({"task": int}).assign(score=CHANCE)])

    @cached_property
    def _by_method(self) -> dict[Any, pd.Series]:
        """Each method's scores, under what pairs them with another's."""
        by_method = self._tasks.groupby("method", observed=True)
        return {method: tasks.groupby(PAIR, observed=True)["score"].mean() for method, tasks in by_method}

    def _accuracy(self, keys: list[str]) -> pd.DataFrame:
        sums = {outcome: (outcome, "sum") for outcome in CONCEPT_OUTCOMES}
        cells = self.directions[self._counted].groupby(keys, observed=True)
        table = cells.agg(directions=("score", "size"), **sums, score=("score", "mean"))
        leads = self._tasks["score"].to_numpy() - CHANCE
        direction = self._tasks["direction"].to_numpy()
        rows_of = self._tasks.groupby(keys, observed=True).indices
        intervals = []
        for cell in table.index:
            _, owner, sizes = np.unique(direction[rows_of[cell]], return_inverse=True, return_counts=True)
            intervals.append(mean_interval(CHANCE + leads[rows_of[cell]] * sizes.mean() / sizes[owner]))
        table[["low", "high"]] = np.reshape(intervals, (-1, 2))
        table = table.reset_index().astype(dict.fromkeys(keys, str))
        return table[[*reversed(keys), "directions", *CONCEPT_OUTCOMES, "score", "low", "high"]]


def sign_flip_p(differences: np.ndarray) -> float:
    """Two-sided. Differences take few sizes, so a flip is only how many of each are positive."""
    sizes, counts = np.unique_counts(abs(differences).round(9))
    chance = np.random.default_rng(0)
    totals = np.zeros(SHUFFLES)
    for size, count in zip(sizes, counts, strict=True):
        totals += size * (2 * chance.binomial(count, 0.5, SHUFFLES) - count)
    as_extreme = abs(totals) >= abs(differences.sum()) - 1e-6
    return (int(as_extreme.sum()) + 1) / (SHUFFLES + 1)


def _weighted(differences: pd.Series) -> pd.Series:
    """Scaled so that their mean is that over directions, as in the tables, however many tasks each has."""
    by_direction = differences.groupby(["model", "concept"], observed=True)
    return differences * len(differences) / (by_direction.transform("size") * by_direction.ngroups)


def _test(differences: pd.Series, reach: float) -> dict[str, Any]:
    by_task = _weighted(differences).to_numpy()
    by_concept = differences.groupby("concept", observed=True).mean().to_numpy()
    low, high = mean_interval(by_task, -reach, reach)
    found = {"difference": by_task.mean(), "low": low, "high": high, "p": sign_flip_p(by_task)}
    found |= {"tasks": len(by_task), "concepts": len(by_concept)}
    if len(by_concept) >= FEWEST_CONCEPTS:
        low, high = mean_interval(by_concept, -reach, reach)
        found |= {"low_concepts": low, "high_concepts": high, "p_concepts": sign_flip_p(by_concept)}
    return found


def _with_holm(table: pd.DataFrame) -> pd.DataFrame:
    for column in ("p", "p_concepts"):
        tested = table[column].notna()
        table.loc[tested, f"{column}_holm"] = holm(table.loc[tested, column].to_numpy(float))
    return table
