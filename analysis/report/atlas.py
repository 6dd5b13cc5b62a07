"""A round's directions as readers browse them: chosen, ordered, and with their tasks and answers."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from analysis.core import Results
from analysis.core.results import OUTCOMES
from analysis.formats.plain import records
from analysis.rows import annotator_labels, direction_table, results_of
from annotation.models import Answer, Direction, Round, Task
from annotation.panel.anonymity import redactors_of


def select_directions(table: pd.DataFrame, results: Results, selects: Mapping[str, Any]) -> pd.DataFrame:
    """The rows of `direction_table` that a cell counts. Each key holds a value, or a list of alternatives."""
    chosen = np.ones(len(table), bool)
    for key, wanted in selects.items():
        values = [wanted] if isinstance(wanted, str) else list(wanted)
        if key == "category":
            chosen &= results.category_shares[:, np.isin(results.categories, values)].any(axis=1)
        elif key == "counted":
            chosen &= table["counted"].to_numpy()
        else:
            if key == "verdict" and "interpretable" in values:
                values += results.interpretable
            chosen &= table[key].isin(values).to_numpy()
    return table[chosen]


def sort_directions(table: pd.DataFrame, order: str) -> pd.DataFrame:
    """By `verdict`, `votes` or `variance`, the best first; otherwise as they are."""
    votes = -(table["yes"] + table["partial"]) / table["answers"]
    keys = {
        "verdict": [votes, table["verdict"].map({name: index for index, name in enumerate((*OUTCOMES, ""))})],
        "votes": [-table["yes"], votes],
        "variance": [-table["explained_variance"].astype(float)],
    }
    return table.iloc[np.lexsort(keys[order])] if order in keys else table


def one_direction(direction: Direction) -> pd.DataFrame:
    """Its row of `direction_table`, without reading the rest of the round."""
    return direction_table(Direction.objects.filter(pk=direction.pk), results_of(direction.round, only=direction))


def dossiers(round: Round, rows: pd.DataFrame, *, with_tasks: bool = True) -> list[dict[Any, Any]]:
    """Rows of `direction_table`, each with its seeds, its tasks, and their answers."""
    found = records(rows)
    if not with_tasks:
        return found
    ids, people = [row["id"] for row in found], annotator_labels(round)
    seeds = dict(Direction.objects.filter(pk__in=ids).values_list("pk", "seeds"))
    redact = redactors_of(round)
    tasks = defaultdict(list)
    for task in Task.objects.filter(direction__in=ids).prefetch_related("answers").order_by("number"):
        given = []
        for answer in task.answers.all():
            if person := people.get(answer.annotator_id):
                answer.comment = redact.prose(answer.comment)
                answer.custom_category = redact.labels(answer.custom_category)
                given.append((person.label, answer, redact.prose(person.why_set_aside) if answer.excluded else ""))
        tasks[task.direction_id].append((task, given))
    return [{**row, "seeds": seeds[row["id"]], "tasks": tasks[row["id"]]} for row in found]


def remarks_on(direction: Direction, most: int) -> list[tuple[str, str]]:
    """The own category and the comment of answers that have either."""
    redact = redactors_of(direction.round)
    answers = Answer.objects.counted().filter(task__direction=direction).exclude(comment="", custom_category="")
    rows = answers.order_by("pk").values_list("custom_category", "comment")[:most]
    return [(redact.labels(category), redact.prose(comment)) for category, comment in rows]
