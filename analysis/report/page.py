"""The report of a round, or of several, for the page and for the file that stands alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from django.urls import reverse
from django.utils.http import urlencode
from django.utils.safestring import mark_safe

from analysis.core import AnyResults, ConceptResults
from analysis.core.judges import JudgeResults
from analysis.formats import plots, statements
from analysis.formats.conclusions import conclusions, leading_conclusion
from analysis.formats.contents import statistics_tables
from analysis.formats.headline import headline
from analysis.formats.judge_layout import judge_sentences, judge_tables
from analysis.formats.latex import table_as_latex
from analysis.formats.layout import as_matrix, paper_tables
from analysis.formats.plain import table_as_markdown
from analysis.formats.question_layout import question_tables
from analysis.formats.score_layout import accuracy_tables
from analysis.formats.table import Table, records
from analysis.report import findings
from analysis.report.drawing import variance_curves
from analysis.rows import set_aside_counts
from annotation.lib.macros import macros_of
from annotation.models import Round

MOST_ROWS = 300


@dataclass(frozen=True)
class Links:
    """Where the report points: to other pages, to places in the same file, or nowhere."""

    cell: Callable[[dict[str, Any]], str] | None = None
    direction: Callable[[Round, int], str] | None = None


def page_links(rounds: Sequence[Round]) -> Links:
    def direction(round: Round, pk: int) -> str:
        return reverse("direction", args=[round.name, pk])

    if len(rounds) > 1:  # an atlas is of one round, and would not show what a joint figure counts
        return Links(direction=direction)
    atlas = reverse("directions", args=[rounds[0].name])
    return Links(lambda selects: f"{atlas}?{urlencode(selects, doseq=True)}", direction)


def report_context(rounds: Sequence[Round], results: AnyResults, links: Links) -> dict[str, Any]:
    warnings = statements.warnings(results.status)
    readings = _readings_of_tables(results)

    def shown(table: Table) -> dict[str, Any]:
        whole = table if isinstance(results, ConceptResults) else as_matrix(results, table)
        cut = replace(whole, rows=whole.rows[:MOST_ROWS])
        left_out = len(whole.rows) - len(cut.rows)
        copies = {} if left_out else {"LaTeX": table_as_latex, "Markdown": table_as_markdown}
        return {
            "table": cut,
            "rows": mark_safe(macros_of("table").rows(cut, links.cell)),
            "rows_left_out": left_out,
            "readings": readings.get(table.key),
            "copies": {name: write(table, warnings) for name, write in copies.items()},
        }

    def of_judge(judge: JudgeResults, place: int) -> tuple[str, list[str], list[dict[str, Any]]]:
        scores, *others = map(shown, judge_tables(judge, place))
        scores["table"] = replace(scores["table"], notes=[])  # they stand above it here
        return judge.name, judge_sentences(judge), [scores, *others]

    def drawn(plot: plots.Plot, like_table: str = "") -> str:
        return mark_safe(macros_of("plot").plot(plot, readings.get(like_table)))

    if isinstance(results, ConceptResults):
        tables = accuracy_tables(results)
        leading = [drawn(plots.accuracy_plot(results, by_concept=False))]
        further = drawn(plots.accuracy_plot(results, by_concept=True))
    else:
        tables = paper_tables(results)
        leading = [
            drawn(plots.table1_plot(results, yes_only=False), "table1"),
            drawn(plots.table1_plot(results, yes_only=True), "table1_yes_only"),
        ]
        further = drawn(plots.scores_plot(results))
    asked = zip(results.with_decoys.replies, question_tables(results), strict=True)
    lead = leading_conclusion(results)
    found = findings.best_directions(rounds, results)
    remarks = findings.remarks(rounds)
    for row in [*found, *(comment["direction"] for comment in remarks["comments"])]:
        row["link"] = links.direction and links.direction(row["round"], row["id"])
    return {
        "round": rounds[0],
        "rounds": rounds,
        "status": results.status,
        "warnings": warnings,
        "headline": f"{headline(results)} {lead}",
        "conclusions": [sentence for sentence in conclusions(results) if not lead.endswith(sentence)],
        "summary": statements.summary(results.status),
        "agreement": records(results.agreement)[0],
        "leading_plots": leading,
        "further_plot": further,
        "variance_plot": mark_safe(macros_of("plot").curves(variance_curves(rounds))),
        "found": found,
        "tables": [shown(table) for table in tables],
        "questions": [
            (drawn(plots.question_plot(results, replies.question)), shown(table)) for replies, table in asked
        ],
        "judges": [of_judge(judge, place) for place, judge in enumerate(results.judges, 1)],
        "statistics": [shown(table) for table in statistics_tables(results)],
        "set_aside": [(round, person) for round in rounds for person in set_aside_counts(round)],
        "cells_link": bool(links.cell),
        "most_listed": findings.MOST_LISTED,
        **remarks,
    }


def _readings_of_tables(results: AnyResults) -> dict[str, str]:
    """Under which positions of the switch a table shows. The others always do."""
    lenient = "paper"
    strict = "yes_only"
    if results.ballots.reading == "yes_only":
        strict += " interpretable_only"
    else:
        lenient += " interpretable_only"
    return {
        **dict.fromkeys(("table1", "comparisons"), lenient),
        **dict.fromkeys(("table1_yes_only", "comparisons_yes_only"), strict),
        **dict.fromkeys(("table2", "table4"), "paper yes_only"),
        **dict.fromkeys(("table2_interpretable_only", "table4_interpretable_only"), "interpretable_only"),
    }
