"""A model judge's answers, held beside a panel's. They are never pooled."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from analysis.core import AnyResults

MOST_DIFFERING = 5
WHERE = ["model", "method", "direction"]


@dataclass
class JudgeResults:
    name: str
    invalid: int
    tasks: int  # in the round
    saw_the_final_wording: bool
    own: "AnyResults"  # coded from the same directions as the panel's, in the same order
    panel: "AnyResults"

    @property
    def answers(self) -> int:
        return len(self.own.with_decoys.verdict)

    @cached_property
    def agreement(self) -> dict[str, Any] | None:
        """On the main question: with people, and of people with each other. None if no person shares a task."""
        judge = self.own.with_decoys
        people = self.panel.with_decoys
        numbers = max(ballots.task_number.max(initial=0) for ballots in (judge, people)) + 1
        keys = [ballots.direction * numbers + ballots.task_number for ballots in (judge, people)]
        tasks = np.union1d(*keys)
        theirs, ours = (
            _counts(np.searchsorted(tasks, key), ballots.verdict, (len(tasks), len(judge.labels)))
            for key, ballots in zip(keys, (judge, people), strict=True)
        )
        with_people = theirs.T @ ours
        if people.simulated or not with_people.any():
            return None
        their_directions, our_directions = (
            pd.DataFrame(counts).groupby(tasks // numbers).sum().to_numpy() for counts in (theirs, ours)
        )
        return {
            **_agreement(with_people),
            "people": _agreement(ours.T @ ours - np.diag(ours.sum(axis=0)), are_ordered=True),
            # Where a task has one answer, people can be compared only across a direction's tasks.
            "across_tasks": _agreement(their_directions.T @ our_directions - with_people),
            "people_across_tasks": _agreement(our_directions.T @ our_directions - ours.T @ ours, are_ordered=True),
        }

    @cached_property
    def differing(self) -> pd.DataFrame:
        """The real directions whose scores are furthest apart."""
        own = self.own.directions
        panel = self.panel.directions
        both = panel[WHERE].assign(judge=own["score"], panel=panel["score"])[
            (own["answers"] > 0) & (panel["answers"] > 0)
        ]
        gaps = (both["judge"] - both["panel"]).abs()
        return both.loc[gaps[gaps > 0].nlargest(MOST_DIFFERING).index]


def _counts(task: np.ndarray, label: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    return np.bincount(task * shape[1] + label, minlength=shape[0] * shape[1]).reshape(shape)


def _agreement(confusion: np.ndarray, are_ordered: bool = False) -> dict[str, Any]:
    """From a count for each pair of labels. Kappa is 0 for answers that agree only as their frequencies would."""
    pairs = int(confusion.sum())
    if not pairs:
        return {"pairs": 0, "raw": None, "kappa": None}
    raw = float(confusion.trace() / pairs)
    by_chance = float((confusion.sum(axis=0) / pairs) @ (confusion.sum(axis=1) / pairs))
    kappa = (raw - by_chance) / (1 - by_chance) if by_chance < 1 else None
    return {"pairs": pairs // 2 if are_ordered else pairs, "raw": raw, "kappa": kappa}
