"""Choosing and ordering a round's directions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from analysis.core import Results, analyse
from analysis.core.cleaning import REQUIRED
from analysis.core.results import OUTCOMES
from analysis.rows import direction_table
from annotation.models import Answer, Direction
from annotation.vocabulary import INTERPRETABLE, NO_EFFECT


def select_directions(table: pd.DataFrame, results: Results, selects: Mapping[str, Any]) -> pd.DataFrame:
    """The rows of `direction_table` that a cell counts. Each key holds a value, or a list of alternatives."""
    chosen = np.ones(len(table), bool)
    for key, wanted in selects.items():
        values = [wanted] if isinstance(wanted, str) else list(wanted)
        if key == "category":
            chosen &= results.category_shares[:, np.isin(results.categories, values)].any(axis=1)
        else:
            values += INTERPRETABLE if key == "verdict" and "interpretable" in values else ()
            chosen &= table[key].isin(values).to_numpy()
    return table[chosen]


def sort_directions(table: pd.DataFrame, order: str) -> pd.DataFrame:
    """By `verdict`, `votes` or `variance`, the best first; otherwise as they are."""
    votes = -(table["yes"] + table["partial"]) / table["answers"]
    keys = {
        "verdict": [votes, table["verdict"].map({name: place for place, name in enumerate((*OUTCOMES, ""))})],
        "votes": [-table["yes"], votes],
        "variance": [-table["explained_variance"].astype(float)],
    }
    return table.iloc[np.lexsort(keys[order])] if order in keys else table


def one_direction(direction: Direction) -> pd.DataFrame:
    """Its row of `direction_table`, without reading the rest of the round."""
    where = (direction.model, direction.method, direction.number)
    votes = Answer.objects.filter(task__direction=direction, excluded=False)
    rows: list[tuple[Any, ...]] = [
        (*where, *vote) for vote in votes.values_list("task__number", "annotator", "verdict", "category")
    ]
    rows = rows or [(*where, "", "", NO_EFFECT if direction.no_effect else "", "")]
    results = analyse(pd.DataFrame(rows, columns=list(REQUIRED), dtype=object))
    return direction_table(Direction.objects.filter(pk=direction.pk), results)
