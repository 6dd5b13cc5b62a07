"""The report of a round, for the page and for the file that stands alone."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from heapq import nlargest
from typing import Any

from django.db.models import Case, Q, When
from django.urls import reverse
from django.utils.http import urlencode
from django.utils.safestring import mark_safe

from analysis.core import AnyResults, Results
from analysis.formats import statements
from analysis.formats.conclusions import conclusions
from analysis.formats.contents import main_tables, statistics_tables
from analysis.formats.table import Table
from analysis.report.drawing import figure_captions
from analysis.rows import set_aside_counts
from annotation.lib.macros import macros_of
from annotation.models import Answer, Round, Task
from annotation.panel.anonymity import redactors_of

GALLERY_DIRECTIONS = 2
GALLERY_SENTENCES = 2
MOST_LISTED = 100
MOST_ROWS = 300


@dataclass(frozen=True)
class Links:
    """Where the report points: to other pages, or to places in the same file."""

    cell: Callable[[dict[str, Any]], str] | None
    direction: Callable[[int], str]
    figure: Callable[[str], str]


def page_links(round: Round) -> Links:
    atlas = reverse("directions", args=[round.name])
    return Links(
        cell=lambda selects: f"{atlas}?{urlencode(selects, doseq=True)}",
        direction=lambda pk: f"{atlas}{pk}/",
        figure=lambda name: reverse("export", args=[round.name, f"figure-{name}.svg"]) + "?inline",
    )


def report_context(round: Round, results: AnyResults, links: Links) -> dict[str, Any]:
    def linked(table: Table) -> dict[str, Any]:
        shown = replace(table, rows=table.rows[:MOST_ROWS])
        return {
            "table": table,
            "rows": mark_safe(macros_of("table").rows(shown, links.cell)),
            "rows_left_out": len(table.rows) - len(shown.rows),
        }

    return {
        "round": round,
        "warnings": statements.warnings(results.status),
        "summary": statements.summary(results.status),
        "reading": results.ballots.reading,
        "conclusions": conclusions(results),
        "tables": [linked(table) for table in main_tables(results)],
        "statistics": [linked(table) for table in statistics_tables(results)],
        "figures": [(caption, links.figure(name)) for name, caption in figure_captions(round).items()],
        "gallery": _gallery(round, results, links) if isinstance(results, Results) else [],
        "set_aside": set_aside_counts(round),
        "provisional": results.status["provisional"],
        "cells_link": bool(links.cell),
        "most_listed": MOST_LISTED,
        **_remarks(round, links),
    }


def _remarks(round: Round, links: Links) -> dict[str, Any]:
    """In one pass over the answers, since each takes a tenth of a large report's time."""
    answers = Answer.objects.counted().of_round(round)
    redact = redactors_of(round)
    said = answers.exclude(reason="", custom_category="", comment="")
    rows = list(said.values_list("reason", "custom_category", Case(When(~Q(comment=""), then="pk"))))

    def commonest(texts: Iterable[str]) -> list[tuple[str, int]]:
        return sorted(Counter(filter(None, texts)).items(), key=lambda row: (-row[1], row[0]))[:MOST_LISTED]

    latest = Answer.objects.filter(pk__in=nlargest(MOST_LISTED, (pk for _, _, pk in rows if pk))).order_by("-pk")
    fields = ("task__direction", "task__direction__model", "task__direction__method", "task__direction__number")
    return {
        "reasons": commonest(reason for reason, _, _ in rows),
        "own_categories": commonest(redact.labels(own).lower() for _, own, _ in rows),
        "comments": [
            (links.direction(pk), *rest, redact.prose(comment))
            for pk, *rest, comment in latest.values_list(*fields, round.rules.answer_form.questions[0].field, "comment")
        ],
    }


def _gallery(round: Round, results: Results, links: Links) -> list[tuple[str, list[dict[Any, Any]]]]:
    """In each category, the interpretable directions with the largest share of Yes, then of Partially."""
    table = results.directions
    table = table.assign(clear=table["yes"] / table["answers"], seen=table["partial"] / table["answers"])
    if results.status["provisional"]:
        table = table[table["finished"]]
    best = table[table["verdict"].isin(results.interpretable)].sort_values(
        ["clear", "seen", "answers"], ascending=False, kind="stable"
    )
    gallery = []
    for index, category in enumerate(results.categories):
        chosen = best[results.category_shares[best.index, index] > 0].head(GALLERY_DIRECTIONS)
        best = best.drop(chosen.index)  # one whose categories are tied stands under the first that has room
        rows = chosen.to_dict("records")
        for row in rows:
            where = {
                "direction__model": row["model"],
                "direction__method": row["method"],
                "direction__number": row["direction"],
            }
            task = Task.objects.filter(direction__round=round, **where).order_by("number")[0]
            row["sentences"] = task.sentences[:GALLERY_SENTENCES]
            row["prompts"] = task.prompts
            row["link"] = links.direction(task.direction_id or 0)
        if rows:
            gallery.append((category, rows))
    return gallery
