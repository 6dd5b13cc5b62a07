"""Checking a table of answers, and turning it into integer codes.

Each column is read through its distinct values, so a million rows cost little more than the few values in them.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from annotation.errors import Refused
from annotation.lib.names import find_clash, name_key, spellings
from annotation.lib.sheets import MISSING
from annotation.protocol.forms import paper
from annotation.protocol.forms.paper import CATEGORIES, INTERPRETABLE, NO_EFFECT, READINGS
from annotation.protocol.methods import METHODS, MOST_GROUPS, method_order
from annotation.protocol.stopping import STOP_RULES

REQUIRED = ("model", "method", "direction", "task", "annotator", "verdict", "category")
OPTIONAL = ("planned_answers", "stop", "reading", "simulated", "round", "closed", "offered_categories")
VERDICTS = tuple(paper.VERDICTS)
MOST_CATEGORY_NAMES = 100


@dataclass(frozen=True)
class Ballots:
    """The answers, coded. `directions` has a row for each direction, answered or not; the arrays, for each answer."""

    directions: pd.DataFrame  # model, method, direction, no_effect, planned_answers
    direction: np.ndarray  # a row of `directions`
    task: np.ndarray  # a number for each task of any direction, from 0
    annotator: np.ndarray  # a number for each person, from 0
    verdict: np.ndarray  # an index into VERDICTS
    category: np.ndarray  # an index into `categories`, or -1
    categories: list[str]  # those that were chosen
    offered: list[str]  # those on the form; empty where the table does not say
    stop: str
    reading: str
    simulated: bool
    closed: bool


def require_columns(names: Sequence[str], origin: str) -> None:
    if missing := [name for name in REQUIRED if name not in names]:
        found = ", ".join(filter(None, names))[:300] or "nothing"
        raise Refused(f"{origin} lacks the column {', '.join(missing)}. Its header has: {found}.")
    if repeated := [name for name in REQUIRED + OPTIONAL if list(names).count(name) > 1]:
        raise Refused(f"{origin} has the column {repeated[0]} twice.")


def code_answers(answers: pd.DataFrame, *, check_names: bool = True) -> Ballots:
    """A fault is named by its row's index. A stored round's names were checked when it was made."""
    answers = answers.rename(columns=lambda name: name_key(str(name)))
    require_columns(list(answers.columns), "The table")
    columns = {name: _Column.of(answers[name]) for name in REQUIRED + OPTIONAL if name in answers}
    empty = np.logical_and.reduce([columns[name].holds("") for name in REQUIRED])
    # Files joined end to end repeat their header.
    header = np.logical_and.reduce([columns[name].holds(name, f"\ufeff{name}") for name in REQUIRED])
    kept = ~(empty | header)
    if not kept.any():
        raise Refused("There are no answers, only a header.")
    if not kept.all():
        columns = {name: _Column.of(answers[name][kept]) for name in columns}

    model, models = columns["model"].names(MOST_GROUPS)
    method, methods = columns["method"].names(MOST_GROUPS, spellings(METHODS), method_order)
    number = columns["direction"].whole_numbers()
    verdict = columns["verdict"].choices([*VERDICTS, NO_EFFECT], spellings(paper.VERDICTS))
    answered = (verdict >= 0) & (verdict < len(VERDICTS))
    columns["annotator"].refuse(answered & columns["annotator"].holds(""), "is empty")
    unsigned = columns["annotator"].holds(*MISSING)
    columns["verdict"].refuse(~answered & ~unsigned, f"is not one of {', '.join(VERDICTS)}")

    direction = _combine(_combine(model, method), number)
    a_row_of = np.zeros(direction.max() + 1, int)
    a_row_of[direction] = np.arange(len(direction))
    no_effect = np.bincount(direction[verdict == len(VERDICTS)], minlength=len(a_row_of)) > 0
    columns["verdict"].refuse(answered & no_effect[direction], "is for a direction that another row marks no_effect")
    round = columns["round"].exact_codes() if "round" in columns else np.zeros(len(direction), int)
    directions = pd.DataFrame(
        {
            "model": pd.Categorical.from_codes(model[a_row_of], pd.Index(models)),
            "method": pd.Categorical.from_codes(method[a_row_of], pd.Index(methods)),
            "direction": number[a_row_of],
            "no_effect": no_effect,
            "planned_answers": _planned(columns.get("planned_answers"), round, direction),
        }
    )

    # Pseudonyms and tasks are numbered afresh in each round.
    name, _ = columns["annotator"].names(needed=np.False_)
    annotator = _combine(round[answered], name[answered])
    task_number = columns["task"].whole_numbers(needed=answered)
    task = _combine(_combine(round[answered], direction[answered]), task_number[answered])
    _refuse_repeats(columns, answered, task, annotator)
    # A category beside No is a leftover of a form that did not drop its hidden fields.
    categorised = answered & (verdict < len(INTERPRETABLE)) & ~columns["category"].holds(*MISSING)
    offered = _offered(columns.get("offered_categories"))
    known = spellings({name: name for name in offered}) | spellings(CATEGORIES)
    chosen = columns["category"].only(categorised)
    category, categories = chosen.names(MOST_CATEGORY_NAMES, known, category_order, needed=np.False_)
    if check_names:
        _refuse_slips("model", models)
        _refuse_slips("method", methods)
        if not set(categories) <= {*offered, paper.CUSTOM}:
            _refuse_slips("category", categories)
    return Ballots(
        directions,
        direction[answered],
        task,
        annotator,
        verdict[answered],
        category[answered],
        categories,
        offered,
        stop=_setting(columns.get("stop"), STOP_RULES),
        reading=_setting(columns.get("reading"), list(READINGS)),
        simulated="simulated" in columns and bool(columns["simulated"].is_true().any()),
        closed="closed" in columns and bool(columns["closed"].is_true().all()),
    )


@dataclass(frozen=True)
class _Column:
    series: pd.Series
    codes: np.ndarray
    values: list[str]

    @classmethod
    def of(cls, series: pd.Series) -> "_Column":
        codes, distinct = pd.factorize(series)
        return cls(series, codes, [" ".join(str(value).split()) for value in distinct.tolist()] + [""])  # -1 is missing

    def only(self, rows: np.ndarray) -> "_Column":
        codes = np.where(rows, self.codes, -1)
        used = np.bincount(self.codes[rows], minlength=len(self.values))
        return _Column(
            self.series, codes, [value if count else "" for value, count in zip(self.values, used, strict=True)]
        )

    def holds(self, *wanted: str) -> np.ndarray:
        hits = np.array([value.casefold() in wanted for value in self.values])
        return hits[self.codes]

    def is_true(self) -> np.ndarray:
        return ~self.holds("false", "0", "0.0", "no", *MISSING)

    def exact_codes(self) -> np.ndarray:
        """From 0. Two rounds' names can differ in letter case alone."""
        return pd.factorize(np.array(self.values, dtype=object))[0][self.codes]

    def refuse(self, rows: Any, fault: str) -> None:
        if rows.any():
            first = rows.argmax()
            value = self.values[self.codes[first]]
            shown = f" {value!r:.80}" if value or "empty" not in fault else ""
            raise Refused(f"Row {self.series.index[first]}: the {self.series.name}{shown} {fault}.")

    def names(
        self,
        limit: int | None = None,
        known: dict[str, str] | None = None,
        order: Callable[[str], Any] = str,
        needed: Any = np.True_,
    ) -> tuple[np.ndarray, list[str]]:
        """Codes and sorted names. Spellings that differ only in letter case or separators are one name."""
        self.refuse(needed & self.holds(""), "is empty")
        spelling = {name_key(value) or value: value for value in sorted(self.values) if value} | (known or {})
        named = [spelling.get(name_key(value) or value) for value in self.values]
        names = sorted({name for name in named if name}, key=order)
        if limit and len(names) > limit:
            raise Refused(f"The {self.series.name} column has {len(names):,} different values; the limit is {limit}.")
        indices = {name: index for index, name in enumerate(names)}
        return np.array([indices.get(name or "", -1) for name in named])[self.codes], names

    def choices(self, allowed: Sequence[str], known: dict[str, str]) -> np.ndarray:
        """Indices into `allowed`, and -1 for an empty cell."""
        indices = {**dict.fromkeys(MISSING, -1), **{name: index for index, name in enumerate(allowed)}}
        codes = np.array([indices.get(known.get(name, name), -2) for name in map(name_key, self.values)])[self.codes]
        self.refuse(codes == -2, f"is not one of {', '.join(allowed)}")
        return codes

    def whole_numbers(self, needed: Any = np.True_) -> np.ndarray:
        numbers = pd.to_numeric(pd.Series(self.values, dtype=object), errors="coerce").to_numpy(float)
        sound = (numbers >= 0) & (numbers < 2**31) & (numbers == np.floor(numbers))
        self.refuse(~sound[self.codes] & (needed | ~self.holds(*MISSING)), "is not a whole number")
        return np.where(sound, numbers, 0).astype(np.int64)[self.codes]


def _combine(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A number from 0 for each pair of codes that occurs, in their order."""
    key = first * (second.max(initial=0) + 1) + second
    if key.max(initial=0) > 4 * len(key):
        return pd.factorize(key, sort=True)[0]
    occurs = np.bincount(key) > 0  # several times faster than hashing
    return (occurs.cumsum() - 1)[key]


def _planned(column: _Column | None, round: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """Each direction's answers in a full round, added up over the rounds that have it."""
    if column is None:
        return np.zeros(direction.max() + 1, int)
    in_round = _combine(round, direction)
    planned = np.zeros(in_round.max() + 1, int)
    np.maximum.at(planned, in_round, column.whole_numbers(needed=np.False_))
    owner = np.zeros_like(planned)
    owner[in_round] = direction
    return np.bincount(owner, planned).astype(int)


def _refuse_slips(column: str, names: list[str]) -> None:
    """'pca.' beside 'pca' is more likely a slip than a second method, but only the file's author knows."""
    if clash := find_clash(names):
        raise Refused(f"The table {clash} as a {column}. Spell them alike, or rename one.")


def _refuse_repeats(columns: dict[str, _Column], answered: np.ndarray, task: np.ndarray, annotator: np.ndarray) -> None:
    key = task * (annotator.max(initial=0) + 1) + annotator
    ordered = np.sort(key)
    if (ordered[1:] == ordered[:-1]).any():
        later = pd.Series(key).duplicated().argmax()
        first, second = np.flatnonzero(answered)[key == key[later]][:2]
        rows = columns["task"].series.index
        named = ", ".join(f"{name} {columns[name].values[columns[name].codes[second]]!r}" for name in REQUIRED[:5])
        raise Refused(f"Row {rows[second]} repeats the answer of row {rows[first]}: {named}.")


def _setting(column: _Column | None, allowed: Sequence[str]) -> str:
    if column is None:
        return allowed[0]
    codes = column.choices(allowed, {})
    first = codes[(codes >= 0).argmax()]
    column.refuse((codes >= 0) & (codes != first), "differs from that of the rows above")
    return allowed[max(first, 0)]


def _offered(column: _Column | None) -> list[str]:
    if column is None:
        return []
    names: set[str] = set()
    for index, value in enumerate(column.values):
        try:
            listed: Any = [] if value.casefold() in MISSING else json.loads(value)
        except (ValueError, RecursionError):
            listed = None
        if not isinstance(listed, list) or not all(isinstance(name, str) for name in listed):
            column.refuse(column.codes == index, "is not a JSON list of names")
        names.update(listed)
        if len(names) > MOST_CATEGORY_NAMES:
            column.refuse(column.codes == index, f"passes the limit of {MOST_CATEGORY_NAMES} categories")
    return sorted(names)


def category_order(name: str) -> tuple[int, str]:
    if name == paper.CUSTOM:
        return len(CATEGORIES) + 1, name
    return (list(CATEGORIES).index(name) if name in CATEGORIES else len(CATEGORIES)), name
