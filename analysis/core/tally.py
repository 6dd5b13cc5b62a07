"""What the results of every form have: who answered what, agreement, and the study's own questions."""

from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from analysis.core import questions
from analysis.core.agreement import measure_agreement
from analysis.core.ballots import Ballots
from analysis.core.judges import JudgeResults
from analysis.core.vote import PARTIAL, count_votes
from annotation.protocol.stopping import is_decided

CELL = ["method", "model"]


class Tally:
    def __init__(self, ballots: Ballots, with_decoys: Ballots) -> None:
        self.ballots = ballots
        self.with_decoys = with_decoys
        self.judges: list[JudgeResults] = []  # a stored round's; no file of answers has any
        units = ballots.directions
        self.models: list[str] = list(units["model"].cat.categories)
        self.methods: list[str] = list(units["method"].cat.categories)
        self.counts = count_votes(ballots.direction, ballots.verdict, len(units), len(ballots.labels))
        self._answers = np.bincount(ballots.direction, minlength=len(units))
        self._no_effect = units["no_effect"].to_numpy()
        self._method = units["method"].cat.codes.to_numpy(np.int64)
        self._cell, cells = pd.factorize(self._method * len(self.models) + units["model"].cat.codes, sort=True)
        self._cells = pd.DataFrame(
            [(self.methods[cell // len(self.models)], self.models[cell % len(self.models)]) for cell in cells],
            columns=CELL,
        )

    @cached_property
    def questions(self) -> pd.DataFrame:
        """The replies to each of the study's own questions, by model and method."""
        return questions.question_table(self.with_decoys)

    @cached_property
    def question_agreement(self) -> pd.DataFrame:
        return questions.agreement_table(self.with_decoys)

    @cached_property
    def _counted(self) -> np.ndarray:
        """Which directions the tables rest on.

        Those without effect are known before anyone answers, and would pull an unfinished round down. So they enter
        in step with their cell's other directions: when half of those have been judged, half of these count.
        """
        judged = self._answers > 0
        with_tasks = np.bincount(self._cell, ~self._no_effect)
        share = np.divide(np.bincount(self._cell, judged), with_tasks, np.ones(len(with_tasks)), where=with_tasks > 0)
        entering = np.floor(share * np.bincount(self._cell, self._no_effect) + 0.5)
        cells = pd.Series(self._cell[self._no_effect])
        judged[self._no_effect] = cells.groupby(cells).cumcount().to_numpy() < entering[cells]
        return judged

    @cached_property
    def _finished(self) -> np.ndarray:
        """Which directions need no more answers."""
        planned = self.ballots.directions["planned_answers"].to_numpy()
        positive = self.counts[:, : PARTIAL + 1].sum(axis=1)
        negative = self.counts[:, PARTIAL + 1 :].sum(axis=1)
        return is_decided(self.ballots.stop, positive, negative, planned) & ((self._answers > 0) | self._no_effect)

    @cached_property
    def agreement(self) -> pd.DataFrame:
        """On the main question, a direction being the unit. The first row, without a method, covers them all."""
        return self._agreement(self.counts, self._method, "direction")

    @cached_property
    def agreement_same_task(self) -> pd.DataFrame:
        """Likewise, a task being the unit: the agreement of people who read the same text."""
        ballots = self.ballots
        counts = count_votes(ballots.task, ballots.verdict, len(self._direction_of_task), len(ballots.labels))
        return self._agreement(counts, self._method[self._direction_of_task], "task")

    @cached_property
    def _direction_of_task(self) -> np.ndarray:
        found = np.zeros(self.ballots.task.max(initial=-1) + 1, int)
        found[self.ballots.task] = self.ballots.direction
        return found

    def _agreement(self, counts: np.ndarray, method: np.ndarray, unit: str) -> pd.DataFrame:
        groups = [counts, *(counts[method == index] for index in range(len(self.methods)))]
        table = pd.DataFrame([asdict(measure_agreement(group, unit)) for group in groups])
        table.insert(0, "method", ["", *self.methods])
        return table.rename(columns={"directions": f"{unit}s"})

    @cached_property
    def _votes_of_one_person(self) -> tuple[np.ndarray, np.ndarray]:
        """For each person and direction that they judged: the direction, and how often."""
        people = self.ballots.annotator.max(initial=0) + 1
        pairs, votes = np.unique_counts(self.ballots.direction * people + self.ballots.annotator)
        return pairs // people, votes

    def _status(self) -> dict[str, Any]:
        ballots = self.ballots
        planned = ballots.directions["planned_answers"].to_numpy()
        finished = self._finished
        not_given = (planned - self._answers).clip(min=0)
        judged, votes = self._votes_of_one_person
        return {
            "form": "concept" if ballots.asks_concept else "paper",
            "rounds": len({*pd.unique(ballots.directions["round"]), *np.flatnonzero(np.bincount(ballots.round))}),
            "provisional": not finished.all() and not ballots.closed,
            "incomplete": not finished.all() and ballots.closed,
            "simulated": ballots.simulated,
            "reading": ballots.reading,
            "stop": ballots.stop,
            "directions": len(planned),
            "directions_judged": int(self._counted.sum()),
            "directions_answered": int(np.count_nonzero(self._answers)),
            "directions_finished": int(finished.sum()),
            "directions_no_effect": int(self._no_effect.sum()),
            "directions_tied": 0,
            "directions_with_a_repeated_annotator": len(np.unique(judged[votes > 1])),
            "directions_with_several_tasks": int((np.bincount(self._direction_of_task) > 1).sum()),
            "tasks_with_several_answers": int((np.bincount(ballots.task) > 1).sum()),
            "annotators": int(np.count_nonzero(np.bincount(self.with_decoys.annotator))),
            "answers": len(ballots.verdict),
            "answers_planned": int(np.maximum(planned, self._answers).sum()),
            "answers_saved": int(not_given[finished].sum()),
            "answers_missing": int(not_given[~finished].sum()),
            "decoy_directions": 0,
            "decoy_directions_finished": 0,
            "decoy_answers": 0,
        }
