"""A round's directions as readers browse them: chosen, ordered, and with their tasks and answers."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from django.db.models import OuterRef, Subquery

from analysis.core import AnyResults, Results
from analysis.core.results import OUTCOMES
from analysis.formats.table import records
from analysis.rows import annotator_labels, direction_table, results_of
from annotation.models import Answer, Answers, Direction, Round, Task
from annotation.panel.anonymity import redacted_replies, redactors_of

MOST_NAMES = 10


def select_directions(table: pd.DataFrame, results: AnyResults, selects: Mapping[str, Any]) -> pd.DataFrame:
    """The rows of `direction_table` that a cell counts. Each key holds a value, or a list of alternatives."""
    chosen = np.ones(len(table), bool)
    for key, wanted in selects.items():
        values = [str(wanted)] if isinstance(wanted, str | int) else list(wanted)
        if key == "category" and isinstance(results, Results):
            parts = [results, results.of_decoys] if results.of_decoys else [results]
            shares = [part.category_shares[:, np.isin(part.categories, values)].sum(axis=1) for part in parts]
            table = table.assign(share=np.concatenate(shares))
            chosen &= table["share"].to_numpy() > 0
        elif key == "direction":
            chosen &= table[key].astype(str).isin(values).to_numpy()
        elif key == "counted":
            chosen &= table["counted"].to_numpy()
        elif key == "verdict" and isinstance(results, Results):
            chosen &= _has_verdict(table, results, values)
        else:
            chosen &= table[key].isin(values).to_numpy()
    return table[chosen]


def _has_verdict(table: pd.DataFrame, results: Results, wanted: list[str]) -> np.ndarray:
    meanings = {"interpretable": results.interpretable, "not_judged": ("",)}
    verdicts = [verdict for name in wanted for verdict in meanings.get(name, (name,))]
    return (table["verdict"].isin(verdicts) | (table["tie"] & ("tied" in wanted))).to_numpy()


def filter_options(results: AnyResults) -> dict[str, list[str]]:
    if not isinstance(results, Results):
        concepts = list(results.ballots.directions["concept"].cat.categories)
        return {"model": results.models, "method": results.methods, "concept": concepts}
    return {
        "model": results.models,
        "method": [*results.methods, *(results.of_decoys.methods if results.of_decoys else ())],
        "verdict": ["interpretable", *OUTCOMES, "tied", "not_judged"],
        "category": results.categories,
    }


def search_directions(round: Round, table: pd.DataFrame, query: str) -> pd.DataFrame:
    """Those that have every word of the query in their label, concept or description, or in what people called them."""
    if not (words := query.casefold().split()):
        return table
    called = names_given(round, Answer.objects.of_round(round))
    concepts = table["concept"] if "concept" in table else [""] * len(table)
    matches = []
    for pk, *facts in zip(table["id"], table["label"], table["description"], concepts, strict=True):
        text = "\n".join([*facts, *called.get(pk, ())]).casefold()
        matches.append(all(word in text for word in words))
    return table[np.array(matches, bool)]


def names_given(round: Round, answers: Answers) -> dict[int, Counter[str]]:
    """By direction: the replies to questions of text, and people's own categories."""
    texts = [question.name for question in round.rules.questions if question.kind == "text"]
    redact = redactors_of(round)
    in_categories = cache(redact.labels)
    in_replies = cache(redact.prose)
    answers = answers.counted() if texts else answers.counted().exclude(custom_category="")
    called: dict[int, Counter[str]] = defaultdict(Counter)
    rows = answers.values_list("task__direction", "custom_category", "replies")
    for direction, category, replies in rows.iterator(5000):
        given = [in_categories(category), *(in_replies(replies.get(name, "")) for name in texts)]
        if names := {name.lower() for name in given if name}:
            called[direction].update(sorted(names))
    return called


def with_names_given(round: Round, rows: list[dict[Any, Any]]) -> list[dict[Any, Any]]:
    called = names_given(round, Answer.objects.filter(task__direction__in=[row["id"] for row in rows]))
    return [row | {"called": called[row["id"]].most_common(MOST_NAMES)} for row in rows]


def with_examples(rows: list[dict[Any, Any]]) -> list[dict[Any, Any]]:
    """Each with a group from its first task: its `example` versions, and their `prompt`."""
    first = Task.objects.filter(direction=OuterRef("pk")).order_by("number").values("pk")[:1]
    chosen = Direction.objects.filter(pk__in=[row["id"] for row in rows]).values_list(Subquery(first), flat=True)
    examples = {}
    for task in Task.objects.filter(pk__in=list(filter(None, chosen))):
        changed = [place for place, versions in enumerate(task.sentences) if versions[0] != versions[-1]]
        place = changed[0] if changed else 0
        prompt = task.prompts[place] if task.prompts else None
        examples[task.direction_id] = {"example": task.sentences[place], "prompt": prompt}
    return [row | examples.get(row["id"], {}) for row in rows]


def sort_directions(table: pd.DataFrame, order: str) -> pd.DataFrame:
    """By `verdict`, `votes`, `score` or `variance`, the best first; otherwise as they are."""
    keys = {"score": [-table["score"]], "variance": [-table["explained_variance"].astype(float)]}
    if "yes" in table:
        votes = -(table["yes"] + table["partial"]) / table["answers"]
        keys["verdict"] = [votes, table["verdict"].map({name: index for index, name in enumerate((*OUTCOMES, ""))})]
        keys["votes"] = [-table["yes"], votes]
    return table.iloc[np.lexsort(keys[order])] if order in keys else table


def one_direction(direction: Direction) -> pd.DataFrame:
    """Its row of `direction_table`, without reading the rest of the round."""
    return direction_table(Direction.objects.filter(pk=direction.pk), results_of(direction.round, only=direction))


def dossiers(round: Round, rows: pd.DataFrame, *, with_tasks: bool = True) -> list[dict[Any, Any]]:
    """Rows of `direction_table`, each with its seeds, its tasks, and their answers."""
    found = with_names_given(round, records(rows))
    if not with_tasks:
        return found
    ids = [row["id"] for row in found]
    people = annotator_labels(round)
    seeds = dict(Direction.objects.filter(pk__in=ids).values_list("pk", "seeds"))
    redact = redactors_of(round)
    tasks = defaultdict(list)
    for task in Task.objects.filter(direction__in=ids).prefetch_related("answers").order_by("number"):
        given = []
        for answer in task.answers.all():
            if person := people.get(answer.annotator_id):
                answer.comment = redact.prose(answer.comment)
                answer.custom_category = redact.labels(answer.custom_category)
                answer.replies = redacted_replies(answer.replies, round.rules, redact.prose)
                given.append((person.label, answer, redact.prose(person.why_set_aside) if answer.excluded else ""))
        tasks[task.direction_id].append((task, given))
    return [{**row, "seeds": seeds[row["id"]], "tasks": tasks[row["id"]]} for row in found]


def remarks_on(direction: Direction, most: int) -> list[tuple[str, str]]:
    """The own category and the comment of answers that have either."""
    redact = redactors_of(direction.round)
    answers = Answer.objects.counted().filter(task__direction=direction).exclude(comment="", custom_category="")
    rows = answers.order_by("pk").values_list("custom_category", "comment")[:most]
    return [(redact.labels(category), redact.prose(comment)) for category, comment in rows]
