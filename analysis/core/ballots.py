"""Answers as integer codes."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from analysis.core.columns import combine
from annotation.protocol.forms import concept, paper
from annotation.protocol.own_questions import OwnQuestion

VERDICTS = tuple(paper.VERDICTS)
CONCEPT_OUTCOMES = tuple(concept.OUTCOME_SCORES)


@dataclass(frozen=True)
class Replies:
    question: OwnQuestion
    values: list[str]  # its options, or the texts that were given
    codes: np.ndarray  # for each answer: an index into `values`, or -1


@dataclass(frozen=True)
class Ballots:
    """`directions` has a row for each direction, answered or not; the arrays have one for each answer."""

    # Its columns: model, method, direction, no_effect, planned_answers, decoy, its first round and perhaps concept.
    directions: pd.DataFrame
    direction: np.ndarray  # a row of `directions`
    task: np.ndarray  # a number for each task of any direction, from 0
    task_number: np.ndarray  # within its direction
    round: np.ndarray  # a number for each round, from 0
    annotator: np.ndarray  # a number for each person, from 0
    verdict: np.ndarray  # an index into `labels`
    category: np.ndarray  # an index into `categories`, or -1
    categories: list[str]  # those that were chosen
    offered: list[str]  # those on the form; empty where the table does not say
    stop: str
    reading: str
    simulated: bool
    closed: bool
    is_symmetric: bool = True  # of its levels
    replies: list[Replies] = field(default_factory=list)

    @property
    def asks_concept(self) -> bool:
        return "concept" in self.directions

    @property
    def labels(self) -> tuple[str, ...]:
        return CONCEPT_OUTCOMES if self.asks_concept else VERDICTS

    def only(self, chosen: np.ndarray) -> "Ballots":
        """Of some directions, and without replies."""
        if chosen.all():
            return self
        kept = chosen[self.direction]
        directions = self.directions[chosen].reset_index(drop=True)
        for name in ("model", "method"):
            directions[name] = directions[name].cat.remove_unused_categories()
        category = self.category[kept]
        used = np.unique(category[category >= 0])
        return replace(
            self,
            directions=directions,
            direction=(chosen.cumsum() - 1)[self.direction[kept]],
            task=combine(self.task[kept], np.zeros(kept.sum(), int)),
            task_number=self.task_number[kept],
            round=self.round[kept],
            annotator=self.annotator[kept],
            verdict=self.verdict[kept],
            category=np.where(category >= 0, np.searchsorted(used, category), -1),
            categories=[self.categories[index] for index in used],
            replies=[],
        )
