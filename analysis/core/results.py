"""Tables 1 to 4 and the statistics around them. Each is computed when it is first asked for."""

from dataclasses import asdict
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from analysis.core.agreement import measure_agreement
from analysis.core.cleaning import VERDICTS, Ballots, category_order, code_answers
from analysis.core.inference import fisher_exact, holm, wilson_interval
from analysis.core.vote import PARTIAL, YES, count_votes, majority_verdicts, plurality_shares
from annotation.errors import Refused
from annotation.protocol.forms import paper
from annotation.protocol.forms.paper import CATEGORY_HINTS, CUSTOM, INTERPRETABLE, NO_EFFECT
from annotation.protocol.stopping import is_decided

OUTCOMES = tuple(paper.OUTCOMES)
CELL = ["method", "model"]


def analyse(answers: pd.DataFrame, table2_models: list[str] | None = None) -> "Results":
    """`answers` has the columns model, method, direction, task, annotator, verdict and category."""
    return Results(code_answers(answers), table2_models)


class Results:
    def __init__(self, ballots: Ballots, table2_models: list[str] | None = None) -> None:
        self.ballots = ballots
        units = ballots.directions
        self.models: list[str] = list(units["model"].cat.categories)
        self.methods: list[str] = list(units["method"].cat.categories)
        if unknown := [model for model in table2_models or () if model not in self.models]:
            raise Refused(f"There is no model {unknown[0]!r}. The models are: {', '.join(self.models)}.")
        self.table2_models = [model for model in self.models if not table2_models or model in table2_models]

        self.counts = count_votes(ballots.direction, ballots.verdict, len(units), len(VERDICTS))
        verdicts, self._tied = majority_verdicts(self.counts)
        self._no_effect = units["no_effect"].to_numpy()
        self._outcome = np.where(self._no_effect, OUTCOMES.index(NO_EFFECT), verdicts)  # -1 is not judged yet
        self._method = units["method"].cat.codes.to_numpy(np.int64)
        self._cell, cells = pd.factorize(self._method * len(self.models) + units["model"].cat.codes, sort=True)
        self._cells = pd.DataFrame(
            [(self.methods[cell // len(self.models)], self.models[cell % len(self.models)]) for cell in cells],
            columns=CELL,
        )

    @property
    def yes_only_leads(self) -> bool:
        return self.ballots.reading == "yes_only"

    @property
    def interpretable(self) -> tuple[str, ...]:
        """The verdicts that make a direction interpretable in the study's reading."""
        return ("yes",) if self.yes_only_leads else INTERPRETABLE

    @cached_property
    def _counted(self) -> np.ndarray:
        """Which directions the tables rest on.

        Those without effect are known before anyone answers, and would pull an unfinished round down. So they enter
        in step with their cell's other directions: when half of those have been judged, half of these count.
        """
        judged = (self._outcome >= 0) & ~self._no_effect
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
        return is_decided(self.ballots.stop, positive, negative, planned) & (self._outcome >= 0)

    @cached_property
    def directions(self) -> pd.DataFrame:
        """A row for each direction: its votes, its verdict (empty until judged), and each category's share of it."""
        votes = pd.DataFrame(self.counts, columns=list(VERDICTS))
        winners, patterns = pd.factorize(pd.Series(map(bytes, self.category_shares > 0), dtype=object))
        labels = [" / ".join(name for name, won in zip(self.categories, row, strict=True) if won) for row in patterns]
        return pd.concat([self.ballots.directions.drop(columns="no_effect"), votes], axis=1).assign(
            answers=self.counts.sum(axis=1),
            verdict=np.array([*OUTCOMES, ""])[self._outcome],
            tie=self._tied,
            category=np.array(labels, dtype=object)[winners],
            finished=self._finished,
            counted=self._counted,
        )

    @cached_property
    def categories(self) -> list[str]:
        """Those that were offered or chosen. Answers that name only the paper's are taken to have had all four."""
        chosen, offered = set(self.ballots.categories), self.ballots.offered
        if not offered and chosen <= {*CATEGORY_HINTS, CUSTOM}:
            offered = list(CATEGORY_HINTS)
        return sorted(chosen.union(offered), key=category_order)

    @cached_property
    def category_shares(self) -> np.ndarray:
        """(directions, categories): 1 for a direction's most frequent category, shared equally in a tie."""
        ballots, given = self.ballots, self.ballots.category >= 0
        column = np.array([self.categories.index(name) for name in ballots.categories], int)[ballots.category[given]]
        return plurality_shares(count_votes(ballots.direction[given], column, len(self.counts), len(self.categories)))

    @cached_property
    def _outcomes_by_cell(self) -> np.ndarray:
        return count_votes(self._cell[self._counted], self._outcome[self._counted], len(self._cells), len(OUTCOMES))

    def _table1(self, last_verdict: int) -> pd.DataFrame:
        hits, judged = self._outcomes_by_cell[:, : last_verdict + 1].sum(axis=1), self._outcomes_by_cell.sum(axis=1)
        low, high = wilson_interval(hits, judged)
        table = self._cells.assign(count=hits, directions=judged)
        return table.assign(proportion=table["count"] / table["directions"], low=low, high=high)

    @cached_property
    def table1(self) -> pd.DataFrame:
        """The share of judged directions whose verdict is yes or partial, with Wilson's 95% interval."""
        return self._table1(PARTIAL)

    @cached_property
    def table1_yes_only(self) -> pd.DataFrame:
        return self._table1(YES)

    @cached_property
    def table3(self) -> pd.DataFrame:
        """Each verdict's share of the judged directions. no_effect is listed where there is one."""
        shown = len(OUTCOMES) if self.ballots.directions["no_effect"].any() else len(VERDICTS)
        return _shares(self._cells, self._outcomes_by_cell[:, :shown], "verdict", OUTCOMES[:shown])

    def _categories_by_cell(self, interpretable_only: bool) -> np.ndarray:
        counted = (
            np.isin(self._outcome, [OUTCOMES.index(name) for name in self.interpretable]) if interpretable_only else 1
        )
        sums = [np.bincount(self._cell, shares * counted, len(self._cells)) for shares in self.category_shares.T]
        return np.column_stack(sums)

    def _table2(self, interpretable_only: bool) -> pd.DataFrame:
        chosen = (
            self._categories_by_cell(interpretable_only) * self._cells[["model"]].isin(self.table2_models).to_numpy()
        )
        pooled = np.array([chosen[self._cells["method"] == method].sum(axis=0) for method in self.methods])
        return _shares(pd.DataFrame({"method": self.methods}), pooled, "category", self.categories)

    @cached_property
    def table2(self) -> pd.DataFrame:
        """Table 4, pooled over `table2_models`."""
        return self._table2(False)

    @cached_property
    def table2_interpretable_only(self) -> pd.DataFrame:
        return self._table2(True)

    @cached_property
    def table4(self) -> pd.DataFrame:
        """Each category's share of the directions that have a categorised answer, whatever their verdict."""
        return _shares(self._cells, self._categories_by_cell(False), "category", self.categories)

    @cached_property
    def table4_interpretable_only(self) -> pd.DataFrame:
        return _shares(self._cells, self._categories_by_cell(True), "category", self.categories)

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """Each pair of a model's methods, the leader first, by Fisher's exact test; Holm's correction is per model."""
        return _compare(self.table1, self.models)

    @cached_property
    def comparisons_yes_only(self) -> pd.DataFrame:
        return _compare(self.table1_yes_only, self.models)

    @cached_property
    def agreement(self) -> pd.DataFrame:
        """Over the four verdicts, a direction being the unit. The first row, without a method, covers them all."""
        return self._agreement(self.counts, self._method, "direction")

    @cached_property
    def agreement_same_task(self) -> pd.DataFrame:
        """Likewise, a task being the unit: the agreement of people who read the same text."""
        ballots = self.ballots
        counts = count_votes(ballots.task, ballots.verdict, len(self._direction_of_task), len(VERDICTS))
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
    def robustness(self) -> pd.DataFrame:
        """The range of the leading Table 1 when each annotator is left out in turn."""
        ballots, cells = self.ballots, len(self._cells)
        last, table = (YES, self.table1_yes_only) if self.yes_only_leads else (PARTIAL, self.table1)
        # One person's absence can move only a direction whose margin is within their votes.
        yes, partial, no, not_coherent = self.counts.T
        margin = abs(yes + partial - no - not_coherent)
        margin = np.minimum(margin, abs(yes - partial)) if self.yes_only_leads else margin
        close = (margin <= self._votes_of_one_person[1].max(initial=0))[ballots.direction]
        pair, pairs = pd.factorize((ballots.annotator * len(self.counts) + ballots.direction)[close])
        person, direction = np.divmod(pairs, len(self.counts))
        own = count_votes(pair, ballots.verdict[close], len(pairs), len(VERDICTS))
        without, _ = majority_verdicts(self.counts[direction] - own)
        gained = ((without >= 0) & (without <= last)).astype(int) - (self._outcome[direction] <= last)
        moved = (gained != 0) | (without < 0)
        changes = pd.DataFrame(
            {
                "cell": self._cell[direction[moved]],
                "person": person[moved],
                "hits": gained[moved],
                "lost": without[moved] < 0,
            }
        )
        net = changes.groupby(["cell", "person"], as_index=False).sum()
        hits, judged = (table[column].to_numpy()[net["cell"]] for column in ("count", "directions"))
        shares = ((hits + net["hits"]) / (judged - net["lost"])).groupby(net["cell"])
        ends = shares.agg(["min", "max", "size"]).reindex(range(cells))
        # The full panel's figure belongs to the range only if leaving someone out can leave it as it is.
        same = table["proportion"].where(ends["size"].fillna(0) < max(1, self.status["annotators"]))
        return table[[*CELL, "proportion"]].assign(low=np.fmin(ends["min"], same), high=np.fmax(ends["max"], same))

    @cached_property
    def _votes_of_one_person(self) -> tuple[np.ndarray, np.ndarray]:
        """For each person and direction that they judged: the direction, and how often."""
        people = self.ballots.annotator.max(initial=0) + 1
        pairs, votes = np.unique_counts(self.ballots.direction * people + self.ballots.annotator)
        return pairs // people, votes

    @cached_property
    def status(self) -> dict[str, Any]:
        ballots, planned = self.ballots, self.ballots.directions["planned_answers"].to_numpy()
        answers = self.counts.sum(axis=1)
        finished = self._finished
        not_given = (planned - answers).clip(min=0)
        judged, votes = self._votes_of_one_person
        return {
            "provisional": not finished.all() and not ballots.closed,
            "incomplete": not finished.all() and ballots.closed,
            "simulated": ballots.simulated,
            "reading": ballots.reading,
            "stop": ballots.stop,
            "directions": len(planned),
            "directions_judged": int(self._counted.sum()),
            "directions_answered": int(np.count_nonzero(answers)),
            "directions_finished": int(finished.sum()),
            "directions_no_effect": int(ballots.directions["no_effect"].sum()),
            "directions_tied": int(self._tied.sum()),
            "directions_with_a_repeated_annotator": len(np.unique(judged[votes > 1])),
            "directions_with_several_tasks": int((np.bincount(self._direction_of_task) > 1).sum()),
            "tasks_with_several_answers": int((np.bincount(ballots.task) > 1).sum()),
            "annotators": int(np.count_nonzero(np.bincount(ballots.annotator))),
            "answers": len(ballots.verdict),
            "answers_planned": int(np.maximum(planned, answers).sum()),
            "answers_saved": int(not_given[finished].sum()),
            "answers_missing": int(not_given[~finished].sum()),
            "table2_models": self.table2_models,
        }


def _shares(groups: pd.DataFrame, counts: np.ndarray, column: str, labels: Any) -> pd.DataFrame:
    """A row for each label of each group that has any directions."""
    totals = counts.sum(axis=1).round().astype(int)
    present = np.flatnonzero(totals)
    table = groups.iloc[present.repeat(len(labels))].reset_index(drop=True)
    count, directions = counts[present].ravel(), totals[present].repeat(len(labels))
    return table.assign(
        **{column: list(labels) * len(present)}, count=count, directions=directions, proportion=count / directions
    )


def _compare(table1: pd.DataFrame, models: list[str]) -> pd.DataFrame:
    judged, rows = [cell for cell in table1.to_dict("records") if cell["directions"]], []
    for model in models:
        ranked = sorted((cell for cell in judged if cell["model"] == model), key=lambda cell: -cell["proportion"])
        pairs = [
            (a["method"], b["method"], a["count"], a["directions"], b["count"], b["directions"])
            for a, b in combinations(ranked, 2)
        ]
        p_values = np.array([fisher_exact(*pair[2:]) for pair in pairs])
        rows += [(model, *pair, p, adjusted) for pair, p, adjusted in zip(pairs, p_values, holm(p_values), strict=True)]
    columns = ["model", "method", "other", "count", "directions", "other_count", "other_directions", "p", "p_holm"]
    return pd.DataFrame(rows, columns=columns)
