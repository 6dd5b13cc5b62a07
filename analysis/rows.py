"""A round's rows, in the shapes of answers.csv, directions.csv and tasks.jsonl."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd
from django.db.models import Count, QuerySet, TextField
from django.db.models.functions import Cast

from analysis.core import Results
from analysis.core.cleaning import REQUIRED, code_answers
from annotation.errors import Conflict
from annotation.lib.bulk import TURN_ROWS, batches, by_code_point
from annotation.lib.sheets import csv_chunks
from annotation.models import Answer, Direction, Round, simulated_name
from annotation.panel.anonymity import redactors_of
from annotation.protocol.forms.paper import CATEGORY_HINTS, NO_EFFECT

DETAILS = ("custom_category", "reason", "comment", "seconds", "answered_at", "revision")
DIRECTION_FACTS = (
    "task_count",
    "magnitude",
    "explained_variance",
    "tried",
    "survived",
    "degenerate",
    "description",
    "divergence",
)
DIRECTION_STATE = ("pk", "task_count", "no_effect")
VOTE = ("task__direction", "task__number", "annotator", "verdict", "category")
WHERE = ("model", "method", "number")
Row = tuple[Any, ...]


class Labelled(NamedTuple):
    label: str
    why_set_aside: str


class SetAside(NamedTuple):
    annotator: str
    answers: int
    why: str
    exclusion: str  # its reason; empty for someone who has been readmitted


def require_generated(round: Round) -> None:
    if round.state == Round.State.GENERATING:
        raise Conflict(f"{round.name} is still generating, so it has no results yet.")


def annotator_labels(round: Round, names: bool = False) -> dict[int, Labelled]:
    """Pseudonyms, unless `names`. A name carries its pseudonym, since two people can have the same."""
    people = {}
    for person in round.annotators.all():
        alias = simulated_name(person.number) if round.simulated else person.pseudonym
        label = f"{person.name} ({alias})" if names and person.name != alias else alias
        people[person.pk] = Labelled(label, person.why_set_aside)
    return people


def answer_lines(round: Round, *, names: bool = False, set_aside: bool = False) -> Iterator[str]:
    """A row for each answer that counts and each direction that has none, or else for each answer set aside."""
    settings: dict[str, object] = {
        "stop": round.rules.stop,
        "reading": round.rules.reading,
        "simulated": round.simulated,
        "round": round.name,
        "closed": round.state == Round.State.CLOSED,
    }
    if round.rules.category_names != list(CATEGORY_HINTS):
        settings["offered_categories"] = json.dumps(round.rules.category_names, ensure_ascii=False)
    header = [*REQUIRED, *DETAILS, "planned_answers", *settings]
    if set_aside:
        header.append("set_aside")
    return csv_chunks(header, _answer_rows(round, names, set_aside, list(settings.values())))


def _answer_rows(round: Round, names: bool, set_aside: bool, settings: list[Any]) -> Iterator[Row]:
    people = annotator_labels(round, names)
    redact = redactors_of(round, keep_names=names)
    directions = {}
    for direction in round.directions.order_by(*direction_order()).values_list(*DIRECTION_STATE, *WHERE, named=True):
        directions[direction.pk] = direction
    unanswered = dict(directions)
    answers_per_task = round.rules.answers_per_task

    answers = Answer.objects.of_round(round)
    answers = answers.set_aside() if set_aside else answers.counted()
    answers = answers.order_by(*direction_order("task__direction__"), "task__number", "pk")
    fields = (*VOTE, "custom_category", "reason", "comment", "seconds", "answered_at", Cast("history", TextField()))
    for row in answers.values_list(*fields).iterator(5000):
        pk, task, person, verdict, category, own_category, reason, comment, seconds, moment, history = row
        direction = directions[pk]
        unanswered.pop(pk, None)
        if person not in people:  # they joined while these rows were being read
            people = annotator_labels(round, names)
            redact = redactors_of(round, keep_names=names)
        yield (
            direction.model,
            direction.method,
            direction.number,
            task,
            people[person].label,
            verdict,
            category,
            redact.labels(own_category),
            reason,
            redact.prose(comment),
            seconds and float(f"{seconds:.1f}"),
            moment.isoformat(timespec="seconds"),
            1 if history == "[]" else len(json.loads(history)) + 1,
            direction.task_count * answers_per_task,
            *settings,
            *([redact.prose(people[person].why_set_aside)] if set_aside else []),
        )
    if set_aside:
        return
    for direction in unanswered.values():
        verdict = NO_EFFECT if direction.no_effect else ""
        where = direction.model, direction.method, direction.number
        planned = direction.task_count * answers_per_task
        yield *where, "", "", verdict, "", *[""] * len(DETAILS), planned, *settings


def direction_order(path: str = "") -> list[Any]:
    return [by_code_point(f"{path}model"), by_code_point(f"{path}method"), f"{path}number"]


def set_aside_counts(round: Round, *, names: bool = False) -> list[SetAside]:
    """Everyone who is excluded, or has answers that do not count."""
    people = annotator_labels(round, names)
    redact = redactors_of(round, keep_names=names)
    aside = Answer.objects.set_aside().filter(annotator__in=round.annotators.all())
    counts = dict(aside.values_list("annotator").annotate(Count("pk")))
    found = []
    for person in round.annotators.order_by("number"):
        if person.pk in people and (person.exclusion or person.pk in counts):
            label = people[person.pk].label
            found.append(
                SetAside(
                    label, counts.get(person.pk, 0), redact.prose(person.why_set_aside), redact.prose(person.exclusion)
                )
            )
    return found


def results_of(round: Round, table2_models: list[str] | None = None, *, only: Direction | None = None) -> Results:
    """Of the whole round, or of one direction without reading the others."""
    if not only:
        require_generated(round)
    directions = round.directions.filter(pk=only.pk) if only else round.directions.all()
    answers = Answer.objects.counted().of_round(round)
    if only:
        answers = answers.filter(task__direction=only)
    units = _table(directions, *DIRECTION_STATE, "model", "method", "number")
    units = units.astype({"model": "category", "method": "category"})
    table = units.merge(_table(answers, *VOTE), how="left", left_on="pk", right_on="task__direction")
    table = table.rename(columns={"number": "direction", "task__number": "task"}).assign(
        verdict=table["verdict"].mask(table["no_effect"].astype(bool), NO_EFFECT),
        planned_answers=table["task_count"] * round.rules.answers_per_task,
    )

    ballots = replace(
        code_answers(table, check_names=False),
        stop=round.rules.stop,
        reading=round.rules.reading,
        simulated=round.simulated,
        closed=round.state == Round.State.CLOSED,
        offered=round.rules.category_names,
    )
    return Results(ballots, table2_models)


def _table(rows: QuerySet[Any], *fields: str) -> pd.DataFrame:
    return pd.DataFrame(list(rows.values_list(*fields)), columns=list(fields), dtype=object)


def direction_table(directions: QuerySet[Direction], results: Results) -> pd.DataFrame:
    """`results.directions`, row for row, with each direction's `id` and what generation recorded."""
    facts = _table(directions, "id", "model", "method", "number", *DIRECTION_FACTS, "label")
    facts["label"] = ["" if label is None else str(label) for label in facts["label"]]
    facts = facts.infer_objects()
    voted = results.directions.astype({"model": str, "method": str})
    return voted.merge(facts.rename(columns={"number": "direction"}), how="left", on=["model", "method", "direction"])


def task_lines(round: Round) -> Iterator[str]:
    of_task = ("tasks__key", "tasks__number", "tasks__prompts", "tasks__sentences")
    rows = round.directions.order_by(*direction_order(), "tasks__number").values_list(*WHERE, "label", *of_task)
    for batch in batches(rows.iterator(TURN_ROWS), TURN_ROWS):
        lines = []
        for model, method, number, label, key, task, prompts, sentences in batch:
            line = {
                "id": key,
                "model": model,
                "method": method,
                "direction": number,
                "label": label,
                "task": task,
                "prompts": prompts,
                "sentences": sentences,
                "no_effect": None if key else True,
                "simulated": round.simulated or None,
            }
            lines.append(json.dumps({name: value for name, value in line.items() if value is not None}) + "\n")
        yield "".join(lines)
