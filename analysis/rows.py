"""A round's rows, in the shapes of answers.csv, directions.csv and tasks.jsonl."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd
from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from analysis.core import Results
from analysis.core.cleaning import REQUIRED, code_answers
from annotation.errors import Conflict
from annotation.models import Answer, Direction, Round, pseudonym, simulated_name
from annotation.sheets import csv_chunks
from annotation.vocabulary import CATEGORY_HINTS, NO_EFFECT

DETAILS = ("custom_category", "reason", "comment", "seconds", "answered_at", "revision")
DIRECTION_FACTS = ("task_count", "magnitude", "explained_variance", "tried", "survived", "degenerate", "description")
DIRECTION_STATE = ("pk", "task_count", "no_effect")
VOTE = ("task__direction", "task__number", "annotator", "verdict", "category")
Row = tuple[Any, ...]


def require_generated(round: Round) -> None:
    if round.state == Round.State.GENERATING:
        raise Conflict(f"{round.name} is still generating, so it has no results yet.")


def annotator_labels(round: Round, names: bool = False) -> dict[int, str]:
    """Pseudonyms, unless `names`. A name carries its pseudonym, since two people can have the same."""
    labels = {}
    for pk, number, name in round.annotators.values_list("pk", "number", "name"):
        alias = simulated_name(number) if round.simulated else pseudonym(number)
        labels[pk] = f"{name} ({alias})" if names and name != alias else alias
    return labels


def answer_lines(round: Round, *, names: bool = False, excluded: bool = False) -> Iterator[str]:
    """A row for each answer, and one for each direction that has none."""
    settings: dict[str, object] = {
        "stop": round.rules.stop,
        "reading": round.rules.reading,
        "simulated": round.simulated,
    }
    if round.category_names != list(CATEGORY_HINTS):
        settings["offered_categories"] = json.dumps(round.category_names, ensure_ascii=False)
    rows = _answer_rows(round, names, excluded, list(settings.values()))
    return csv_chunks((*REQUIRED, *DETAILS, "planned_answers", *settings), rows)


def _answer_rows(round: Round, names: bool, excluded: bool, constants: list[Any]) -> Iterator[Row]:
    rules, people = round.rules, annotator_labels(round, names)
    order = ("model", "method", "number")
    directions = {
        pk: (where, (tasks * rules.answers_per_task, *constants), no_effect)
        for pk, tasks, no_effect, *where in round.directions.order_by(*order).values_list(*DIRECTION_STATE, *order)
    }
    answers = Answer.objects.filter(task__direction__round=round, excluded=excluded)
    answers = answers.order_by(*(f"task__direction__{field}" for field in order), "task__number", "pk")
    fields = (*VOTE, "custom_category", "reason", "comment", "seconds", "answered_at", Cast("history", TextField()))
    unanswered = dict(directions)
    for direction, task, person, *said, seconds, moment, history in answers.values_list(*fields).iterator(5000):
        where, settings, _ = directions[direction]
        unanswered.pop(direction, None)
        if person not in people:  # they joined while these rows were being read
            people = annotator_labels(round, names)
        timing = seconds and float(f"{seconds:.1f}"), moment.isoformat(timespec="seconds")
        revision = 1 if history == "[]" else len(json.loads(history)) + 1
        yield *where, task, people[person], *said, *timing, revision, *settings
    for where, settings, no_effect in () if excluded else unanswered.values():
        yield *where, "", "", NO_EFFECT if no_effect else "", "", *[""] * len(DETAILS), *settings


def results_of(round: Round, table2_models: list[str] | None = None, *, only: Direction | None = None) -> Results:
    """Of the whole round, or of one direction without reading the others."""
    if not only:
        require_generated(round)
    directions = round.directions.filter(pk=only.pk) if only else round.directions.all()
    answers = Answer.objects.filter(
        Q(task__direction=only) if only else Q(task__direction__round=round), excluded=False
    )
    units = _table(directions, *DIRECTION_STATE, "model", "method", "number")
    units = units.astype({"model": "category", "method": "category"})
    table = units.merge(_table(answers, *VOTE), how="left", left_on="pk", right_on="task__direction")
    table = table.rename(columns={"number": "direction", "task__number": "task"}).assign(
        verdict=table["verdict"].mask(table["no_effect"].astype(bool), NO_EFFECT),
        planned_answers=table["task_count"] * round.rules.answers_per_task,
    )

    ballots = replace(
        code_answers(table),
        stop=round.rules.stop,
        reading=round.rules.reading,
        simulated=round.simulated,
        offered=round.category_names,
    )
    return Results(ballots, table2_models)


def _table(rows: QuerySet[Any], *fields: str) -> pd.DataFrame:
    return pd.DataFrame(list(rows.values_list(*fields)), columns=list(fields), dtype=object)


def direction_table(directions: QuerySet[Direction], results: Results) -> pd.DataFrame:
    """`results.directions`, row for row, with each direction's `id` and what generation recorded."""
    facts = _table(directions, "id", "model", "method", "number", *DIRECTION_FACTS).infer_objects()
    voted = results.directions.astype({"model": str, "method": str})
    return voted.merge(facts.rename(columns={"number": "direction"}), how="left", on=["model", "method", "direction"])


def task_lines(round: Round) -> Iterator[str]:
    mark, ending = ({"simulated": True}, ', "simulated": true}\n') if round.simulated else ({}, "}\n")
    rows = round.directions.order_by("model", "method", "number", "tasks__number").values_list(
        "tasks__key", "model", "method", "number", "tasks__number", Cast("tasks__sentences", TextField())
    )
    for key, model, method, number, task, sentences in rows.iterator(2000):
        where = {"model": model, "method": method, "direction": number}
        if key is None:
            yield json.dumps({**where, "no_effect": True, **mark}) + "\n"
            continue
        # The stored JSON goes in unparsed. PostgreSQL's is not ASCII, and some readers end a line at U+2028.
        text = sentences if sentences.isascii() else json.dumps(json.loads(sentences))
        yield f'{json.dumps({"id": key, **where, "task": task})[:-1]}, "sentences": {text}{ending}'
