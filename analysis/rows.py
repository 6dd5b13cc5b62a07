"""A round's rows, in the shapes of answers.csv, directions.csv and tasks.jsonl."""

import json
from collections.abc import Iterator
from typing import Any

import pandas as pd
from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast

from analysis.core import Results, analyse
from analysis.core.cleaning import OPTIONAL, REQUIRED
from annotation.errors import Conflict
from annotation.models import Answer, Direction, Round, pseudonym
from annotation.vocabulary import NO_EFFECT

DETAILS = ("custom_category", "reason", "comment", "seconds", "answered_at", "revision")
ANSWER_COLUMNS = (*REQUIRED, *DETAILS, *OPTIONAL)
DIRECTION_FACTS = ("task_count", "magnitude", "explained_variance", "tried", "survived", "degenerate", "description")
Row = tuple[Any, ...]


def require_generated(round: Round) -> None:
    if round.state == Round.State.GENERATING:
        raise Conflict(f"{round.name} is still generating, so it has no results yet.")


def annotator_labels(round: Round, names: bool = False) -> dict[int, str]:
    """Pseudonyms, unless `names`. A name carries its pseudonym, since two people can have the same."""
    labels = {}
    for pk, number, name in round.annotators.values_list("pk", "number", "name"):
        alias = name if round.simulated else pseudonym(number)
        labels[pk] = f"{name} ({alias})" if names and name != alias else alias
    return labels


def answer_rows(round: Round, *, names: bool = False, details: bool = True, excluded: bool = False) -> Iterator[Row]:
    """A row for each answer, and one for each direction that has none."""
    rules, people = round.rules, annotator_labels(round, names)
    settings = (rules.stop, rules.reading, round.simulated)
    fields = ("pk", "model", "method", "number", "task_count", "no_effect")
    directions = {
        row[0]: row[1:] for row in round.directions.order_by("model", "method", "number").values_list(*fields)
    }
    answers = Answer.objects.filter(task__direction__round=round, excluded=excluded)
    if details:
        answers = answers.order_by(
            "task__direction__model", "task__direction__method", "task__direction__number", "task__number", "pk"
        )
    extra = ("custom_category", "reason", "comment", "seconds", "answered_at", "history") if details else ()
    unanswered = dict(directions)
    for direction, task, person, verdict, category, *more in answers.values_list(
        "task__direction", "task__number", "annotator", "verdict", "category", *extra
    ).iterator(5000):
        model, method, number, tasks, _ = directions[direction]
        unanswered.pop(direction, None)
        if person not in people:  # they joined while these rows were being read
            people = annotator_labels(round, names)
        if more:
            seconds, moment, history = more[3:]
            more[3:] = seconds and float(f"{seconds:.1f}"), moment.isoformat(timespec="seconds"), len(history) + 1
        yield (
            model,
            method,
            number,
            task,
            people[person],
            verdict,
            category,
            *more,
            tasks * rules.answers_per_task,
            *settings,
        )
    for model, method, number, tasks, no_effect in () if excluded else unanswered.values():
        blanks = [""] * len(extra)
        yield (
            model,
            method,
            number,
            "",
            "",
            NO_EFFECT if no_effect else "",
            "",
            *blanks,
            tasks * rules.answers_per_task,
            *settings,
        )


def results_of(round: Round, table2_models: list[str] | None = None) -> Results:
    require_generated(round)
    answers = pd.DataFrame(list(answer_rows(round, details=False)), columns=[*REQUIRED, *OPTIONAL], dtype=object)
    return analyse(answers, table2_models)


def direction_table(directions: QuerySet[Direction], results: Results) -> pd.DataFrame:
    """`results.directions`, row for row, with each direction's `id` and what generation recorded."""
    fields = ("id", "model", "method", "number", *DIRECTION_FACTS)
    facts = pd.DataFrame(list(directions.values_list(*fields)), columns=list(fields))
    voted = results.directions.astype({"model": str, "method": str})
    return voted.merge(facts.rename(columns={"number": "direction"}), how="left", on=["model", "method", "direction"])


def task_lines(round: Round) -> Iterator[str]:
    mark = {"simulated": True} if round.simulated else {}
    rows = round.directions.order_by("model", "method", "number", "tasks__number").values_list(
        "tasks__key", "model", "method", "number", "tasks__number", Cast("tasks__sentences", TextField())
    )
    for key, model, method, number, task, sentences in rows.iterator(2000):
        where = {"model": model, "method": method, "direction": number}
        line = (
            {"id": key, **where, "task": task, "sentences": json.loads(sentences)}
            if key
            else {**where, "no_effect": True}
        )
        yield json.dumps(line | mark) + "\n"
