"""Checking a table of answers, and turning it into integer codes."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from analysis.core.ballots import CONCEPT_OUTCOMES, VERDICTS, Ballots
from analysis.core.columns import Column, combine
from analysis.core.replies import code_replies
from annotation.errors import Refused
from annotation.lib.names import find_clash, name_key, spellings
from annotation.lib.sheets import MISSING
from annotation.protocol.forms import paper
from annotation.protocol.forms.paper import CATEGORIES, INTERPRETABLE, NO_EFFECT, READINGS
from annotation.protocol.methods import DECOY, METHODS, MOST_GROUPS, method_order
from annotation.protocol.own_questions import is_reply_column
from annotation.protocol.shape import Shape
from annotation.protocol.stopping import STOP_RULES

REQUIRED = ("model", "method", "direction", "task", "annotator", "verdict", "category")
SETTINGS = ("stop", "reading", "simulated", "round", "closed", "offered_categories", "levels", "questions")
# Read only where tables are joined.
IDENTITY = ("sentences_per_task", "continuations", "direction_id")
OPTIONAL = ("planned_answers", "decoy", "concept", "outcome", *SETTINGS)
MOST_CATEGORY_NAMES = 100


def is_used(column: str) -> bool:
    return column in REQUIRED or column in OPTIONAL or is_reply_column(column)


def require_columns(names: Sequence[str], origin: str) -> None:
    if missing := [name for name in REQUIRED if name not in names]:
        found = ", ".join(filter(None, names))[:300] or "nothing"
        raise Refused(f"{origin} lacks the column {', '.join(missing)}. Its header has: {found}.")
    if repeated := [name for name, count in Counter(names).items() if count > 1 and is_used(name)]:
        raise Refused(f"{origin} has the column {repeated[0]} twice.")


def code_answers(answers: pd.DataFrame, *, check_names: bool = True) -> Ballots:
    """A fault is named by its row's index. A stored round's names were checked when it was made."""
    columns = _columns_of(answers)
    asks_concept = _asks_concept(columns)
    verdict, answered, no_effect = _verdicts(columns, asks_concept)
    round = columns["round"].exact_codes() if "round" in columns else np.zeros(len(verdict), int)
    directions, direction = _directions(columns, round, no_effect, asks_concept)
    marked = directions["no_effect"].to_numpy()[direction]
    columns["verdict"].refuse(answered & marked, "is for a direction that another row marks no_effect")

    # Pseudonyms and tasks are numbered afresh in each round.
    name, _ = columns["annotator"].names(needed=np.False_)
    annotator = combine(round[answered], name[answered])
    task_number = columns["task"].whole_numbers(needed=answered)[answered]
    task = combine(combine(round[answered], direction[answered]), task_number)
    _refuse_repeats(columns, answered, task, annotator)
    # A category beside No is a leftover of a form that did not drop its hidden fields.
    categorised = answered & (verdict < len(INTERPRETABLE)) & ~columns["category"].holds(*MISSING)
    offered = _offered(columns.get("offered_categories"))
    known = spellings({name: name for name in offered}) | spellings(CATEGORIES)
    chosen = columns["category"].only(categorised)
    category, categories = chosen.names(MOST_CATEGORY_NAMES, known, category_order, needed=np.False_)
    if check_names:
        for column in ("model", "method", "concept") if asks_concept else ("model", "method"):
            _refuse_slips(column, list(directions[column].cat.categories))
        if not set(categories) <= {*offered, paper.CUSTOM}:
            _refuse_slips("category", categories)
    own = {name: column for name, column in columns.items() if is_reply_column(name)}
    return Ballots(
        directions,
        direction[answered],
        task,
        task_number,
        round[answered],
        annotator,
        verdict[answered],
        category[answered],
        categories,
        offered,
        stop=_setting(columns.get("stop"), STOP_RULES),
        reading=_setting(columns.get("reading"), list(READINGS)),
        simulated="simulated" in columns and bool(columns["simulated"].is_true().any()),
        closed="closed" in columns and bool(columns["closed"].is_true().all()),
        is_symmetric=not asks_concept or _is_symmetric(columns.get("levels")),
        replies=code_replies(own, columns.get("questions"), answered) if own else [],
    )


def _columns_of(answers: pd.DataFrame) -> dict[str, Column]:
    """Without empty rows, or the headers that files joined end to end repeat."""
    answers = answers.rename(columns=lambda name: name_key(str(name)))
    require_columns(list(answers.columns), "The table")
    columns = {name: Column.of(answers[name]) for name in answers if is_used(str(name))}
    empty = np.logical_and.reduce([columns[name].holds("") for name in REQUIRED])
    header = np.logical_and.reduce([columns[name].holds(name, f"\ufeff{name}") for name in REQUIRED])
    kept = ~(empty | header)
    if not kept.any():
        raise Refused("There are no answers, only a header.")
    return {str(name): column if kept.all() else Column.of(column.series[kept]) for name, column in columns.items()}


def _asks_concept(columns: dict[str, Column]) -> bool:
    if "concept" not in columns or "outcome" not in columns:
        return False
    has_verdict = ~columns["verdict"].holds(NO_EFFECT, *MISSING)
    if columns["outcome"].holds(*CONCEPT_OUTCOMES).any():
        columns["verdict"].refuse(has_verdict, "is of the paper's form, and other rows are of the concept form")
    return not has_verdict.any()


def _verdicts(columns: dict[str, Column], asks_concept: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's verdict or outcome, whether it is an answer, and whether it marks a direction without effect."""
    verdict = columns["verdict"].choices([*VERDICTS, NO_EFFECT], spellings(paper.VERDICTS))
    no_effect = verdict == len(VERDICTS)
    if asks_concept:
        verdict = columns["outcome"].choices(CONCEPT_OUTCOMES, {})
    answered = (verdict >= 0) & ~no_effect
    columns["annotator"].refuse(answered & columns["annotator"].holds(""), "is empty")
    main, allowed = ("outcome", CONCEPT_OUTCOMES) if asks_concept else ("verdict", VERDICTS)
    columns[main].refuse(~answered & ~columns["annotator"].holds(*MISSING), f"is not one of {', '.join(allowed)}")
    return verdict, answered, no_effect


def _directions(
    columns: dict[str, Column], round: np.ndarray, no_effect: np.ndarray, asks_concept: bool
) -> tuple[pd.DataFrame, np.ndarray]:
    """A row for each direction, and each row's direction."""
    model, models = columns["model"].names(MOST_GROUPS)
    method, methods = columns["method"].names(MOST_GROUPS + 1, spellings(METHODS), method_order)
    decoy = columns["decoy"].is_true() if "decoy" in columns else np.zeros(len(method), bool)
    if decoy.any():
        is_so_named = columns["method"].holds(DECOY)
        columns["method"].refuse(decoy & ~is_so_named, f"is not {DECOY!r}, though the row is a decoy's")
        columns["method"].refuse(is_so_named & ~decoy, "is a real one, in a table that has decoys. Rename it")
        if decoy.all():
            raise Refused("The table has only decoys.")
    number = columns["direction"].whole_numbers()
    direction = combine(combine(model, method), number)
    if round.any() and decoy.any():  # each round mixes its own
        direction = combine(direction, round * decoy)
    a_row_of = np.zeros(direction.max() + 1, int)
    a_row_of[direction] = np.arange(len(direction))
    first_round = np.full(len(a_row_of), round.max())
    np.minimum.at(first_round, direction, round)
    directions = pd.DataFrame(
        {
            "model": pd.Categorical.from_codes(model[a_row_of], pd.Index(models)),
            "method": pd.Categorical.from_codes(method[a_row_of], pd.Index(methods)),
            "direction": number[a_row_of],
            "no_effect": np.bincount(direction[no_effect], minlength=len(a_row_of)) > 0,
            "planned_answers": _planned(columns.get("planned_answers"), round, direction),
            "decoy": decoy[a_row_of],
            "round": first_round,
        }
    )
    if asks_concept:
        concept, concepts = columns["concept"].names()
        columns["concept"].refuse(concept != concept[a_row_of][direction], "is not that of its direction's other rows")
        directions["concept"] = pd.Categorical.from_codes(concept[a_row_of], pd.Index(concepts))
    return directions, direction


def _is_symmetric(column: Column | None) -> bool:
    if column is None:
        return True
    is_symmetric = True
    for index, value in enumerate(column.values):
        if value.casefold() not in MISSING:
            levels = [int(level) for level in re.findall(r"-?\d{1,3}", value)]
            if 0 not in levels:
                column.refuse(column.codes == index, "is not a list of levels, such as [0, 1, 2]")
            is_symmetric &= Shape(tuple(levels), 1).is_symmetric
    return is_symmetric


def _planned(column: Column | None, round: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """Each direction's answers in a full round, added up over the rounds that have it."""
    if column is None:
        return np.zeros(direction.max() + 1, int)
    in_round = combine(round, direction)
    planned = np.zeros(in_round.max() + 1, int)
    np.maximum.at(planned, in_round, column.whole_numbers(needed=np.False_))
    owner = np.zeros_like(planned)
    owner[in_round] = direction
    return np.bincount(owner, planned).astype(int)


def _refuse_slips(column: str, names: list[str]) -> None:
    """'pca.' beside 'pca' is more likely a slip than a second method, but only the file's author knows."""
    if clash := find_clash(names):
        raise Refused(f"The table {clash} as a {column}. Spell them alike, or rename one.")


def _refuse_repeats(columns: dict[str, Column], answered: np.ndarray, task: np.ndarray, annotator: np.ndarray) -> None:
    key = task * (annotator.max(initial=0) + 1) + annotator
    ordered = np.sort(key)
    if (ordered[1:] == ordered[:-1]).any():
        later = pd.Series(key).duplicated().argmax()
        first, second = np.flatnonzero(answered)[key == key[later]][:2]
        rows = columns["task"].series.index
        named = ", ".join(f"{name} {columns[name].values[columns[name].codes[second]]!r}" for name in REQUIRED[:5])
        raise Refused(f"Row {rows[second]} repeats the answer of row {rows[first]}: {named}.")


def _setting(column: Column | None, allowed: Sequence[str]) -> str:
    if column is None:
        return allowed[0]
    codes = column.choices(allowed, {})
    first = codes[(codes >= 0).argmax()]
    column.refuse((codes >= 0) & (codes != first), "differs from that of the rows above")
    return allowed[max(first, 0)]


def _offered(column: Column | None) -> list[str]:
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
