"""A table for each of a study's own questions, in its own words."""

from typing import Any

import pandas as pd

from analysis.core import AnyResults
from analysis.formats.table import NOTHING, Cell, Table, interval, number, records
from annotation.lib.phrases import counted
from annotation.protocol.forms.paper import VERDICTS
from annotation.protocol.methods import method_label
from annotation.protocol.own_questions import OwnQuestion

SHOWN_TEXTS = 3
SHOWN_CHARACTERS = 30


def question_tables(results: AnyResults) -> list[Table]:
    agreements = {row["question"]: row for row in records(results.question_agreement)}
    tables = []
    for place, replies in enumerate(results.with_decoys.replies, 1):
        question = replies.question
        cells = cells_of(results, question)
        lay_out = {"scale": _scale, "choice": _choice, "text": _text}[question.kind]
        header, rows, note = lay_out(question, cells)
        notes = [note, *_asked_when(question), _agreement(question, agreements[question.name])]
        figures = pd.DataFrame(tidy_rows(question, cells))
        tables.append(
            Table(
                f"question{place}",
                question.text,
                ["Method", "Model", *header],
                rows,
                2 + (question.kind != "scale"),
                notes,
                figures,
            )
        )
    return tables


def cells_of(results: AnyResults, question: OwnQuestion) -> list[dict[Any, Any]]:
    return records(results.questions[results.questions["question"] == question.name])


def tidy_rows(question: OwnQuestion, cells: list[dict[Any, Any]]) -> list[dict[str, Any]]:
    """With a number or a name in each place, for spreadsheets."""
    rows = []
    for cell in cells:
        where = {key: cell[key] for key in ("question", "model", "method", "answers", "directions")}
        if question.scale:
            rows.append(where | {key: cell[key] for key in ("mean", "low", "high")})
        for reply, count in (cell["counts"] or {}).items():
            share = (cell["shares"] or {}).get(reply, {})
            figures = {"proportion": share.get("share"), "low": share.get("low"), "high": share.get("high")}
            rows.append(where | {"reply": reply, "count": count} | figures)
    return rows


def _scale(question: OwnQuestion, cells: list[dict[Any, Any]]) -> tuple[list[str], list[list[Cell]], str]:
    rows = [[*_names(cell), Cell(str(cell["answers"])), _figure(cell, cell["mean"], interval(cell))] for cell in cells]
    points = ", ".join(f"{point} {label}" for point, label in enumerate(question.options, 1))
    return ["Answers", "Mean"], rows, f"The scale is {points}. The mean and its 95% interval are over directions."


def _choice(question: OwnQuestion, cells: list[dict[Any, Any]]) -> tuple[list[str], list[list[Cell]], str]:
    rows = []
    for cell in cells:
        for option, share in cell["shares"].items():
            figure = _figure(cell, share["share"], interval(share))
            rows.append([*_names(cell), Cell(option), Cell(str(cell["counts"][option])), figure])
    return ["Reply", "Answers", "Share"], rows, "A share and its 95% interval are over directions."


def _text(question: OwnQuestion, cells: list[dict[Any, Any]]) -> tuple[list[str], list[list[Cell]], str]:
    rows = []
    for cell in cells:
        commonest = [f"{_shortened(text)} ({count})" for text, count in list(cell["counts"].items())[:SHOWN_TEXTS]]
        named = _figure(cell, cell["named"]["share"], interval(cell["named"]))
        rows.append([*_names(cell), Cell(commonest[0] if commonest else NOTHING), named])
        rows += [[Cell(""), Cell(""), Cell(text), Cell("")] for text in commonest[1:]]
    note = (
        "The share is of the answered directions that got any reply, with Wilson's 95% interval. answers.csv has "
        "every reply."
    )
    return ["Commonest replies", "Share"], rows, note


def _names(cell: dict[Any, Any]) -> list[Cell]:
    return [Cell(method_label(cell["method"])), Cell(cell["model"])]


def _figure(cell: dict[Any, Any], value: float | None, detail: str) -> Cell:
    return Cell(number(value), detail, {"model": cell["model"], "method": cell["method"]})


def _shortened(text: str) -> str:
    return text if len(text) <= SHOWN_CHARACTERS else text[: SHOWN_CHARACTERS - 3] + "..."


def _asked_when(question: OwnQuestion) -> list[str]:
    if not question.when:
        return []
    return [f"It was asked only after {' or '.join(VERDICTS[verdict] for verdict in question.when)}."]


def _agreement(question: OwnQuestion, row: dict[Any, Any]) -> str:
    if not row["units"]:
        return "Agreement is undefined, since no direction has two replies."
    same = "word for word" if question.kind == "text" else "exactly"
    kind = "interval" if question.scale else "nominal"
    alpha = "undefined" if row["krippendorff_alpha"] is None else number(row["krippendorff_alpha"])
    return (
        f"Among the replies to one {row['unit']} ({counted(row['units'], row['unit'])}), {row['raw']:.0%} of "
        f"pairs agree {same}, and Krippendorff's {kind} alpha is {alpha}."
    )
