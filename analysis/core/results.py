"""Tables 1 to 4 and the statistics around them. Each is computed when it is first asked for."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from analysis.core.ballots import VERDICTS, Ballots
from analysis.core.cleaning import category_order
from analysis.core.inference import fisher_exact, holm, wilson_interval
from analysis.core.scores import CellTally, Tallies, compare_scores, score_table
from analysis.core.tally import CELL, Tally
from analysis.core.vote import PARTIAL, YES, count_votes, majority_verdicts, plurality_shares
from annotation.errors import Refused
from annotation.protocol.forms import paper
from annotation.protocol.forms.paper import CATEGORY_HINTS, CUSTOM, INTERPRETABLE, NO_EFFECT

OUTCOMES = tuple(paper.OUTCOMES)


class Results(Tally):
    """Of a round on the paper's form. Decoys are in none of the paper's tables."""

    def __init__(self, ballots: Ballots, table2_models: list[str] | None = None) -> None:
        decoy = ballots.directions["decoy"].to_numpy()
        are_mixed = decoy.any() and not decoy.all()
        super().__init__(ballots.only(~decoy) if are_mixed else ballots, ballots)
        self.of_decoys = Results(ballots.only(decoy)) if are_mixed else None
        if unknown := [model for model in table2_models or () if model not in self.models]:
            raise Refused(f"There is no model {unknown[0]!r}. The models are: {', '.join(self.models)}.")
        self.table2_models = [model for model in self.models if not table2_models or model in table2_models]
        verdicts, self._tied = majority_verdicts(self.counts)
        self._outcome = np.where(self._no_effect, OUTCOMES.index(NO_EFFECT), verdicts)  # -1 is not judged yet

    @property
    def yes_only_leads(self) -> bool:
        return self.ballots.reading == "yes_only"

    @property
    def interpretable(self) -> tuple[str, ...]:
        """The verdicts that make a direction interpretable in the study's reading."""
        return ("yes",) if self.yes_only_leads else INTERPRETABLE

    @cached_property
    def directions(self) -> pd.DataFrame:
        """A row for each direction: its votes, its verdict (empty until judged), and each category's share of it."""
        votes = pd.DataFrame(self.counts, columns=list(VERDICTS))
        winners, patterns = pd.factorize(pd.Series(map(bytes, self.category_shares > 0), dtype=object))
        labels = [" / ".join(name for name, won in zip(self.categories, row, strict=True) if won) for row in patterns]
        return pd.concat([self.ballots.directions.drop(columns=["no_effect", "decoy", "round"]), votes], axis=1).assign(
            answers=self.counts.sum(axis=1),
            verdict=np.array([*OUTCOMES, ""])[self._outcome],
            tie=self._tied,
            category=np.array(labels, dtype=object)[winners],
            finished=self._finished,
            counted=self._counted,
            score=np.where(self._outcome >= 0, self.direction_scores, np.nan),
        )

    @cached_property
    def categories(self) -> list[str]:
        """Those that were offered or chosen. Answers that name only the paper's are taken to have had all four."""
        chosen = set(self.ballots.categories)
        offered = self.ballots.offered
        if not offered and chosen <= {*CATEGORY_HINTS, CUSTOM}:
            offered = list(CATEGORY_HINTS)
        return sorted(chosen.union(offered), key=category_order)

    @cached_property
    def category_shares(self) -> np.ndarray:
        """(directions, categories): 1 for a direction's most frequent category, shared equally in a tie."""
        ballots = self.ballots
        given = self.ballots.category >= 0
        column = np.array([self.categories.index(name) for name in ballots.categories], int)[ballots.category[given]]
        return plurality_shares(count_votes(ballots.direction[given], column, len(self.counts), len(self.categories)))

    @cached_property
    def _outcomes_by_cell(self) -> np.ndarray:
        return count_votes(self._cell[self._counted], self._outcome[self._counted], len(self._cells), len(OUTCOMES))

    def _table1(self, last_verdict: int) -> pd.DataFrame:
        hits = self._outcomes_by_cell[:, : last_verdict + 1].sum(axis=1)
        judged = self._outcomes_by_cell.sum(axis=1)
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

    @cached_property
    def _categories_by_cell(self) -> dict[bool, np.ndarray]:
        """By whether only interpretable directions count."""
        return {only: self._count_categories(only) for only in (False, True)}

    def _count_categories(self, interpretable_only: bool) -> np.ndarray:
        counted = (
            np.isin(self._outcome, [OUTCOMES.index(name) for name in self.interpretable]) if interpretable_only else 1
        )
        sums = [np.bincount(self._cell, shares * counted, len(self._cells)) for shares in self.category_shares.T]
        return np.column_stack(sums)

    def _table2(self, interpretable_only: bool) -> pd.DataFrame:
        chosen = (
            self._categories_by_cell[interpretable_only] * self._cells[["model"]].isin(self.table2_models).to_numpy()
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
        return _shares(self._cells, self._categories_by_cell[False], "category", self.categories)

    @cached_property
    def table4_interpretable_only(self) -> pd.DataFrame:
        return _shares(self._cells, self._categories_by_cell[True], "category", self.categories)

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """Each pair of a model's methods, the leader first, by Fisher's exact test; Holm's correction is per model."""
        return _compare(self.table1, self.models, self._share_their_rounds)

    @cached_property
    def comparisons_yes_only(self) -> pd.DataFrame:
        return _compare(self.table1_yes_only, self.models, self._share_their_rounds)

    @cached_property
    def robustness(self) -> pd.DataFrame:
        """The range of the leading Table 1 when each annotator is left out in turn."""
        ballots = self.ballots
        cells = len(self._cells)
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
    def decoys(self) -> pd.DataFrame:
        """How often each model's decoys pass for interpretable, as in Table 1."""
        columns = ["model", "directions", "count", "proportion", "low", "high", "count_yes_only", "proportion_yes_only"]
        if self.of_decoys is None:
            return pd.DataFrame(columns=columns)
        yes_only = self.of_decoys.table1_yes_only
        return self.of_decoys.table1.assign(
            count_yes_only=yes_only["count"], proportion_yes_only=yes_only["proportion"]
        )[columns]

    @cached_property
    def direction_scores(self) -> np.ndarray:
        """The mean of each direction's answers, with Yes 1 and Partially ½. A stop rule leaves only its majority."""
        return self._score_of(self.counts @ self._points, self._answers)

    @property
    def _points(self) -> np.ndarray:
        """By verdict."""
        partially = 1 if self.ballots.stop != "never" else 0 if self.yes_only_leads else 0.5
        return np.array([1, partially, 0, 0])

    def _score_of(self, points: np.ndarray, answers: np.ndarray) -> np.ndarray:
        return (2 * points > answers).astype(float) if self.ballots.stop != "never" else points / np.maximum(answers, 1)

    def _tallies(self, rounds: int) -> dict[str, Tallies]:
        """By method: the points of each direction that the tables rest on, in each round. Decoys come last."""
        ballots = self.ballots
        units = ballots.directions
        place = ballots.direction * rounds + ballots.round
        points = np.bincount(place, self._points[ballots.verdict], len(units) * rounds).reshape(-1, rounds)
        answers = np.bincount(place, minlength=len(units) * rounds).reshape(-1, rounds)
        is_in = answers > 0
        is_in[self._no_effect, units["round"].to_numpy()[self._no_effect]] = True
        found: dict[str, Tallies] = {}
        counted = np.flatnonzero(self._counted)
        cells = list(self._cells.itertuples(index=False, name=None))
        places: Any = pd.Series(counted).groupby(self._cell[counted]).indices
        for cell in sorted(places):
            method, model = cells[cell]
            rows = counted[places[cell]]
            found.setdefault(method, {})[model] = CellTally(points[rows], answers[rows], is_in[rows], self._score_of)
        return found

    @cached_property
    def _by_method(self) -> dict[str, Tallies]:
        rounds = 1 + max(self.with_decoys.directions["round"].max(), self.with_decoys.round.max(initial=0))
        return self._tallies(rounds) | (self.of_decoys._tallies(rounds) if self.of_decoys else {})

    def _share_their_rounds(self, model: str, first: str, second: str) -> bool:
        """Table 1 pools all of a method's rounds, so a pair's must be the same, or their panels would differ."""
        return np.array_equal(self._by_method[first][model].rounds, self._by_method[second][model].rounds)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The mean score of each model's directions by each method, and of its decoys, with a 95% interval."""
        return score_table(self._by_method)

    @cached_property
    def score_comparisons(self) -> pd.DataFrame:
        """Each pair of methods, the leader first, and each against decoys: pooled over models, by permutation."""
        return compare_scores(self._by_method, has_decoys=self.of_decoys is not None)

    @cached_property
    def status(self) -> dict[str, Any]:
        decoys = self.of_decoys._status() if self.of_decoys else Counter[str]()
        status = self._status()
        for mark in ("provisional", "incomplete"):
            status[mark] = bool(status[mark] or decoys[mark])
        return status | {
            "directions_tied": int(self._tied.sum()),
            "decoy_directions": decoys["directions"],
            "decoy_directions_finished": decoys["directions_finished"],
            "decoy_answers": decoys["answers"],
            "table2_models": self.table2_models,
        }


def _shares(groups: pd.DataFrame, counts: np.ndarray, column: str, labels: Any) -> pd.DataFrame:
    """A row for each label of each group that has any directions."""
    totals = counts.sum(axis=1).round().astype(int)
    present = np.flatnonzero(totals)
    table = groups.iloc[present.repeat(len(labels))].reset_index(drop=True)
    count = counts[present].ravel()
    directions = totals[present].repeat(len(labels))
    return table.assign(
        **{column: list(labels) * len(present)}, count=count, directions=directions, proportion=count / directions
    )


def _compare(table1: pd.DataFrame, models: list[str], can_test: Callable[[str, str, str], bool]) -> pd.DataFrame:
    judged = [cell for cell in table1.to_dict("records") if cell["directions"]]
    rows = []
    for model in models:
        ranked = sorted((cell for cell in judged if cell["model"] == model), key=lambda cell: -cell["proportion"])
        pairs = [
            (a["method"], b["method"], a["count"], a["directions"], b["count"], b["directions"])
            for a, b in combinations(ranked, 2)
            if can_test(model, a["method"], b["method"])
        ]
        p_values = np.array([fisher_exact(*pair[2:]) for pair in pairs])
        rows += [(model, *pair, p, adjusted) for pair, p, adjusted in zip(pairs, p_values, holm(p_values), strict=True)]
    columns = ["model", "method", "other", "count", "directions", "other_count", "other_directions", "p", "p_holm"]
    return pd.DataFrame(rows, columns=columns)
