"""The report of a round, for the page and for the file that stands alone."""

import base64
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from itertools import starmap
from pathlib import Path
from typing import Any

import pandas as pd
from django.contrib.staticfiles import finders
from django.db.models import Count, QuerySet
from django.db.models.functions import Lower
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.http import urlencode
from django.utils.safestring import SafeString, mark_safe

from analysis.atlas import select_directions
from analysis.core import Results
from analysis.formats import statements
from analysis.formats.layout import Cell, Table, paper_tables, statistics_tables
from analysis.formats.plain import records
from analysis.rows import annotator_labels, direction_table
from annotation.models import Answer, Direction, Round, Task
from annotation.quality import known_task_ids
from annotation.vocabulary import INTERPRETABLE

FIGURES = {
    "table1": "Table 1, with Wilson's 95% intervals",
    "verdicts": "The share of each verdict",
    "variance": "Cumulative variance explained by the principal components",
}
GALLERY_DIRECTIONS = 2
GALLERY_SENTENCES = 2
MOST_LISTED = 100
MOST_TASKS_IN_FILE = 5000


@dataclass(frozen=True)
class Links:
    """Where the report points: to other pages, or to places in the same file."""

    cell: Callable[[dict[str, Any]], str]
    direction: Callable[[int], str]
    figure: Callable[[str], str]


def figure_names(round: Round) -> list[str]:
    return [name for name in FIGURES if name != "variance" or round.provenance.get("models")]


def draw_figure(round: Round, results: Callable[[], Results], name: str, kind: str) -> bytes:
    from analysis.formats import figures  # matplotlib is slow to import

    if name == "variance":
        curves = {model: facts["cumulative_variance"] for model, facts in sorted(round.provenance["models"].items())}
        return figures.variance_figure(curves, round.simulated, kind)
    return (figures.table1_figure if name == "table1" else figures.verdicts_figure)(results(), kind)


def page_links(round: Round) -> Links:
    atlas = reverse("directions", args=[round.name])
    return Links(
        cell=lambda selects: f"{atlas}?{urlencode(selects, doseq=True)}",
        direction=lambda pk: f"{atlas}{pk}/",
        figure=lambda name: reverse("export", args=[round.name, f"figure-{name}.svg"]) + "?inline",
    )


def report_context(round: Round, results: Results, links: Links) -> dict[str, Any]:
    def linked(table: Table) -> dict[str, Any]:
        return {"table": table, "rows": _table_body(table, links)}

    answers = Answer.objects.filter(annotator__round=round, excluded=False)
    answers = answers.exclude(task__in=known_task_ids(round, Task.Kind.PRACTICE, Task.Kind.CHECK))
    remarks = _remarks(answers, links)
    return {
        "round": round,
        "warnings": statements.warnings(results.status),
        "summary": statements.summary(results.status),
        "reading": results.ballots.reading,
        "conclusions": statements.conclusions(
            results.comparisons_yes_only if results.yes_only_leads else results.comparisons
        ),
        "tables": [linked(table) for table in paper_tables(results)],
        "statistics": [linked(table) for table in statistics_tables(results)],
        "figures": [(name, FIGURES[name], links.figure(name)) for name in figure_names(round)],
        "gallery": _gallery(round, results, links),
        "exclusions": round.annotators.exclude(exclusion="").order_by("number"),
        "most_listed": MOST_LISTED,
        **remarks,
    }


def report_file(round: Round, results: Results) -> str:
    """Everything inline. Each cell links to the list of its directions, and those to their votes and tasks."""
    table = direction_table(round.directions.all(), results)
    selections: dict[str, dict[str, Any]] = {}

    def cell_link(selects: dict[str, Any]) -> str:
        return "#" + selections.setdefault(repr(selects), {"id": f"cell-{len(selections)}", "selects": selects})["id"]

    def figure_link(name: str) -> str:
        return (
            "data:image/svg+xml;base64," + base64.b64encode(draw_figure(round, lambda: results, name, "svg")).decode()
        )

    context = report_context(round, results, Links(cell_link, lambda pk: f"#direction-{pk}", figure_link))
    names = (
        table["model"] + " · " + table["method"].map(statements.method_label) + " · " + table["direction"].astype(str)
    )
    for selection in selections.values():
        wanted = selection["selects"].values()
        selection["title"] = ", ".join(value if isinstance(value, str) else " or ".join(value) for value in wanted)
        chosen = select_directions(table, results, selection["selects"])
        selection["directions"] = list(zip(chosen["id"], names[chosen.index], strict=True))
    with_tasks = table["task_count"].sum() <= MOST_TASKS_IN_FILE
    styles = [finders.find(f"annotation/{name}.css") for name in ("base", "site")]
    return render_to_string(
        "analysis/report_file.html",
        {
            **context,
            "selections": selections.values(),
            "dossiers": dossiers(round, table, with_tasks=with_tasks),
            "with_tasks": with_tasks,
            "style": "".join(Path(str(path)).read_text(encoding="utf-8") for path in styles),
        },
    )


def dossiers(round: Round, rows: pd.DataFrame, *, with_tasks: bool = True) -> list[dict[Any, Any]]:
    """Rows of `direction_table`, each with its seeds, its tasks, and their answers."""
    found = records(rows)
    if not with_tasks:
        return found
    ids, people = [row["id"] for row in found], annotator_labels(round)
    seeds = dict(Direction.objects.filter(pk__in=ids).values_list("pk", "seeds"))
    tasks = defaultdict(list)
    for task in Task.objects.filter(direction__in=ids).prefetch_related("answers").order_by("number"):
        given = [(people.get(answer.annotator_id), answer) for answer in task.answers.all()]
        tasks[task.direction_id].append((task, given))
    return [{**row, "seeds": seeds[row["id"]], "tasks": tasks[row["id"]]} for row in found]


def _table_body(table: Table, links: Links) -> SafeString:
    """Written here, since a template takes several times longer over a report's hundreds of cells."""

    def html(place: int, cell: Cell) -> str:
        if place < table.label_columns:
            return f"<td>{escape(cell.text)}</td>"
        text = (
            f'<a href="{escape(links.cell(cell.selects))}">{escape(cell.text)}</a>'
            if cell.selects
            else escape(cell.text)
        )
        return f'<td class="figure">{text} <small>{escape(cell.detail)}</small></td>'

    return mark_safe("".join(f"<tr>{''.join(starmap(html, enumerate(row)))}</tr>" for row in table.rows))


def _remarks(answers: QuerySet[Answer], links: Links) -> dict[str, Any]:
    reasons = answers.exclude(reason="").values_list("reason").annotate(count=Count("pk")).order_by("-count", "reason")
    own = answers.exclude(custom_category="").values_list(Lower("custom_category")).annotate(count=Count("pk"))
    fields = ("task__direction", "task__direction__model", "task__direction__method", "task__direction__number")
    comments = answers.exclude(comment="").order_by("-pk").values_list(*fields, "verdict", "comment")
    return {
        "reasons": list(reasons),
        "own_categories": sorted(own, key=lambda row: (-row[1], row[0]))[:MOST_LISTED],
        "comments": [(links.direction(row[0]), *row[1:]) for row in comments[:MOST_LISTED]],
    }


def _gallery(round: Round, results: Results, links: Links) -> list[tuple[str, list[dict[Any, Any]]]]:
    """In each category, the interpretable directions with the largest share of Yes, then of Partially."""
    table = results.directions
    table = table.assign(clear=table["yes"] / table["answers"], seen=table["partial"] / table["answers"])
    best = table[table["verdict"].isin(INTERPRETABLE)].sort_values(
        ["clear", "seen", "answers"], ascending=False, kind="stable"
    )
    gallery = []
    for place, category in enumerate(results.categories):
        rows = best[results.category_shares[best.index, place] == 1].head(GALLERY_DIRECTIONS).to_dict("records")
        for row in rows:
            where = {
                "direction__model": row["model"],
                "direction__method": row["method"],
                "direction__number": row["direction"],
            }
            task = Task.objects.filter(direction__round=round, **where).order_by("number")[0]
            row |= {"sentences": task.sentences[:GALLERY_SENTENCES], "link": links.direction(task.direction_id or 0)}
        if rows:
            gallery.append((category, rows))
    return gallery
