"""What people found: the best-judged directions by name, and their remarks."""

from collections import Counter
from collections.abc import Iterable, Sequence
from heapq import nlargest
from typing import Any

import pandas as pd
from django.db.models import Case, Q, When

from analysis.core import AnyResults, Results
from analysis.formats.table import records
from analysis.report.atlas import with_examples, with_names_given
from annotation.models import Answer, Round
from annotation.panel.anonymity import redactors_of

MOST_FOUND = 6
MOST_LISTED = 100


def best_directions(rounds: Sequence[Round], results: AnyResults) -> list[dict[Any, Any]]:
    """Each with its round, what people called it, and an example."""
    table = results.directions
    table = table[(table["answers"] > 0) & (table["finished"] | (not results.status["provisional"]))]
    if isinstance(results, Results):
        table = table[table["verdict"].isin(results.interpretable)]
        table = table.assign(clear=table["yes"] / table["answers"], seen=table["partial"] / table["answers"])
        best = _of_each_kind(
            table.sort_values(["clear", "seen", "answers"], ascending=False, kind="stable"), "category"
        )
    else:
        table = table[table["right"] > table["answers"] / 2]
        best = _of_each_kind(table.sort_values(["score", "answers"], ascending=False, kind="stable"), "concept")
    rows = {(row["model"], row["method"], row["direction"]): row for row in records(best)}
    wanted = Q(pk=None)
    for model, method, number in rows:
        wanted |= Q(model=model, method=method, number=number)
    found: dict[tuple[Any, ...], dict[Any, Any]] = {}
    for round in reversed(rounds):  # a direction that several rounds share is shown from the first
        stored = round.directions.filter(wanted).values_list("pk", "label", "model", "method", "number")
        own = [
            rows[model, method, number] | {"id": pk, "round": round, "label": "" if label is None else str(label)}
            for pk, label, model, method, number in stored
        ]
        found |= {(row["model"], row["method"], row["direction"]): row for row in with_names_given(round, own)}
    return with_examples([found[name] for name in rows if name in found])


def _of_each_kind(ranked: pd.DataFrame, column: str) -> pd.DataFrame:
    """The best of every kind comes before the second of any."""
    place = ranked.groupby(ranked[column].astype(str).str.split(" / ").str[0]).cumcount()
    return ranked.loc[place.sort_values(kind="stable").index[:MOST_FOUND]]


def remarks(rounds: Sequence[Round]) -> dict[str, Any]:
    """In one pass over the answers, since each takes a tenth of a large report's time."""
    reasons: list[str] = []
    own_categories: list[str] = []
    comments = []
    for round in rounds:
        redact = redactors_of(round)
        said = Answer.objects.counted().of_round(round).exclude(reason="", custom_category="", comment="")
        rows = list(said.values_list("reason", "custom_category", Case(When(~Q(comment=""), then="pk"))))
        reasons += [reason for reason, _, _ in rows]
        own_categories += [redact.labels(own).lower() for _, own, _ in rows if own]
        latest = Answer.objects.filter(pk__in=nlargest(MOST_LISTED, (pk for _, _, pk in rows if pk)))
        where = ("task__direction__model", "task__direction__method", "task__direction__number", "task__direction")
        fields = (*where, round.rules.answer_form.questions[0].field, "comment")
        for model, method, number, pk, verdict, comment in latest.order_by(*where, "pk").values_list(*fields):
            direction = {"round": round, "id": pk, "model": model, "method": method, "direction": number}
            comments.append({"direction": direction, "verdict": verdict, "text": redact.prose(comment)})
    return {"reasons": _commonest(reasons), "own_categories": _commonest(own_categories), "comments": comments}


def _commonest(texts: Iterable[str]) -> list[tuple[str, int]]:
    return sorted(Counter(filter(None, texts)).items(), key=lambda row: (-row[1], row[0]))[:MOST_LISTED]
