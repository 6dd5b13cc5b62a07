"""A round's rows, in the shapes of answers.csv, directions.csv and tasks.jsonl."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from django.db.models import Count, F, QuerySet, TextField
from django.db.models.functions import Cast
from pydantic_core import from_json

from analysis.core import AnyResults, Results, results_from
from analysis.core.cleaning import REQUIRED, code_answers
from analysis.further_columns import FurtherColumns
from analysis.identities import direction_identities
from annotation.errors import Conflict
from annotation.lib.bulk import TURN_ROWS, batches, by_code_point
from annotation.lib.sheets import csv_chunks
from annotation.models import Answer, Direction, Judge, Round, simulated_name
from annotation.panel.anonymity import redactors_of
from annotation.protocol.forms.paper import CATEGORY_HINTS, NO_EFFECT
from annotation.protocol.shape import PAPER_SHAPE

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
DIRECTION_STATE = ("pk", "task_count", "no_effect", "decoy", "concept")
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
    superseded: bool


def require_tasks(round: Round) -> None:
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
    rules = round.rules
    settings = _settings(round)
    further = FurtherColumns(rules)
    header = [*REQUIRED, *DETAILS, "planned_answers", *settings, "direction_id", *further.names]
    if set_aside:
        header.append("set_aside")
    return csv_chunks(header, _answer_rows(round, names, set_aside, list(settings.values()), further))


def _answer_rows(
    round: Round, names: bool, set_aside: bool, settings: list[Any], further: FurtherColumns
) -> Iterator[Row]:
    people = annotator_labels(round, names)
    redact = redactors_of(round, keep_names=names)
    directions = {}
    for direction in round.directions.order_by(*direction_order()).values_list(*DIRECTION_STATE, *WHERE, named=True):
        directions[direction.pk] = direction
    unanswered = dict(directions)
    answers_per_task = round.rules.answers_per_task

    answers = Answer.objects.of_round(round)
    answers = answers.set_aside() if set_aside else answers.counted()
    if set_aside and not answers.exists():
        return
    identities = direction_identities(round)
    answers = answers.order_by(*direction_order("task__direction__"), "task__number", "pk")
    fields = (*VOTE, "custom_category", "reason", "comment", "seconds", "answered_at", Cast("history", TextField()))
    for row in answers.values_list(*fields, *further.fields).iterator(5000):
        pk, task, person, verdict, category, own_category, reason, comment, seconds, moment, history, *more = row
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
            identities.get(pk, ""),
            *further.cells(direction, more, redact.prose),
            *([redact.prose(people[person].why_set_aside)] if set_aside else []),
        )
    if set_aside:
        return
    for direction in unanswered.values():
        verdict = NO_EFFECT if direction.no_effect else ""
        where = direction.model, direction.method, direction.number
        planned = direction.task_count * answers_per_task
        yield (
            *where,
            "",
            "",
            verdict,
            "",
            *[""] * len(DETAILS),
            planned,
            *settings,
            identities.get(direction.pk, ""),
            *further.cells(direction, [], redact.prose),
        )


def _settings(round: Round) -> dict[str, object]:
    """The columns that are the same in every row. Those after the fifth are left out where they are the paper's."""
    rules = round.rules
    settings: dict[str, object] = {
        "stop": rules.stop,
        "reading": rules.reading,
        "simulated": round.simulated,
        "round": round.name,
        "closed": round.state == Round.State.CLOSED,
    }
    if rules.category_names != list(CATEGORY_HINTS):
        settings["offered_categories"] = json.dumps(rules.category_names, ensure_ascii=False)
    if rules.shape != PAPER_SHAPE:
        settings |= {"levels": json.dumps(rules.levels), "sentences_per_task": rules.sentences_per_task}
    if rules.continuations:
        settings["continuations"] = True
    return settings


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
                    label,
                    counts.get(person.pk, 0),
                    redact.prose(person.why_set_aside),
                    redact.prose(person.exclusion),
                    person.superseded,
                )
            )
    return found


def results_of(round: Round, table2_models: list[str] | None = None, *, only: Direction | None = None) -> AnyResults:
    """Of the whole round, or of one direction without reading the others."""
    return results_from(code_answers(answer_table(round, only), check_names=False), table2_models)


def joinable_table(round: Round) -> pd.DataFrame:
    table = answer_table(round)
    return table.assign(direction_id=table["pk"].map(direction_identities(round)))


def answer_table(round: Round, only: Direction | None = None, judge: Judge | None = None) -> pd.DataFrame:
    """What the analysis reads of answers.csv; or the same of a judge's valid answers, in place of people's."""
    if not only:
        require_tasks(round)
    rules = round.rules
    directions = round.directions.filter(pk=only.pk) if only else round.directions.all()
    answers: QuerySet[Any] = Answer.objects.counted().of_round(round)
    if judge:
        answers = judge.answers.filter(fault="").annotate(annotator=F("judge"))
    if only:
        answers = answers.filter(task__direction=only)
    units = _table(directions, *DIRECTION_STATE, *WHERE).astype({"model": "category", "method": "category"})
    further = FurtherColumns(rules)
    rows = list(answers.values_list(*VOTE, *further.fields))
    given = further.coded(pd.DataFrame(rows, columns=[*VOTE, *further.field_names], dtype=object), round)
    table = units.merge(given, how="left", left_on="pk", right_on="task__direction")
    table = table.rename(columns={"number": "direction", "task__number": "task"}).assign(
        verdict=table["verdict"].mask(table["no_effect"].astype(bool), NO_EFFECT),
        planned_answers=table["task_count"] * rules.answers_per_task,
    )
    if only or not rules.decoys:  # a decoy on its own is voted on like any direction
        del table["decoy"]
    settings = _settings(round) | ({"questions": further.wording} if rules.questions else {})
    everywhere = np.zeros(len(table), np.int8)
    return table.assign(
        **{name: pd.Categorical.from_codes(everywhere, pd.Index([value])) for name, value in settings.items()}
    )


def _table(rows: QuerySet[Any], *fields: str) -> pd.DataFrame:
    return pd.DataFrame(list(rows.values_list(*fields)), columns=list(fields), dtype=object)


def direction_table(directions: QuerySet[Direction], results: AnyResults) -> pd.DataFrame:
    """`results.directions` and then the decoys, with each one's `id` and what generation recorded."""
    facts = _table(directions, "id", *WHERE, *DIRECTION_FACTS, "label", "decoy")
    facts["label"] = ["" if label is None else str(label) for label in facts["label"]]
    voted = [results.directions]
    if isinstance(results, Results) and results.of_decoys:
        voted.append(results.of_decoys.directions)
    table = pd.concat([part.astype({"model": str, "method": str}) for part in voted])
    return table.merge(
        facts.infer_objects().rename(columns={"number": "direction"}), how="left", on=["model", "method", "direction"]
    )


def task_lines(round: Round) -> Iterator[str]:
    """Upright, whichever way annotators saw them."""
    of_direction = ("model", "method", "number", "label", "concept", "decoy", "extras")
    of_task = ("tasks__key", "tasks__number", "tasks__extras")
    texts = (Cast("tasks__prompts", TextField()), Cast("tasks__sentences", TextField()))
    rows = round.directions.order_by(*direction_order(), "tasks__number").values_list(*of_direction, *of_task, *texts)
    levels = None if round.rules.shape.levels == PAPER_SHAPE.levels else round.rules.levels
    for batch in batches(rows.iterator(TURN_ROWS), TURN_ROWS):
        lines = []
        for model, method, number, label, concept, decoy, its_extras, key, task, extras, prompts, sentences in batch:
            line = {
                "id": key,
                "model": model,
                "method": method,
                "direction": number,
                "label": label,
                "concept": concept or None,
                "decoy": decoy or None,
                "task": task,
                "levels": levels,
                "prompts": prompts and from_json(prompts),
                "sentences": sentences and from_json(sentences),
                "no_effect": None if key else True,
                "simulated": round.simulated or None,
            }
            known = {name: value for name, value in line.items() if value is not None}
            lines.append(json.dumps(known | from_json(extras or its_extras or "{}")) + "\n")
        yield "".join(lines)
