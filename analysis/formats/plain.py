"""Text, Markdown, JSON and CSV."""

import json
import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from analysis.core import AnyResults, questions
from analysis.core.judges import JudgeResults
from analysis.formats import statements
from analysis.formats.conclusions import conclusions
from analysis.formats.contents import all_tables
from analysis.formats.question_layout import cells_of, tidy_rows
from analysis.formats.table import Table, records
from annotation.lib.sheets import csv_chunks

PAPER_TABLES = (
    "table1",
    "table2",
    "table3",
    "table4",
    "table1_yes_only",
    "table2_interpretable_only",
    "table4_interpretable_only",
)
TIDY_COLUMNS = ["method", "model", "verdict", "category", "count", "directions", "proportion", "low", "high"]
SCORE_TABLES = ("scores", "decoys", "accuracy", "accuracy_by_concept")
TESTS = ("score_comparisons", "accuracy_comparisons", "accuracy_against_chance")
FURTHER_COLUMNS = ["score", "concept", "right", "wrong", "neither", "question", "reply", "answers", "mean"]
MARKS = ("provisional", "incomplete", "simulated", "stop", "answers_saved")


def as_json(results: AnyResults) -> str:
    """A table that belongs to the other form is an empty list."""
    keys = (*PAPER_TABLES, "comparisons", "comparisons_yes_only", "robustness", *SCORE_TABLES, *TESTS)
    content = {
        **{key: _records_of(results, key) for key in keys},
        "questions": _questions(results),
        "judges": [_judge(judge) for judge in results.judges],
        "question_agreement": records(results.question_agreement),
        "agreement": _agreement(results.agreement),
        "agreement_same_task": _agreement(results.agreement_same_task),
        **results.status,
        "warnings": statements.warnings(results.status),
        "conclusions": conclusions(results),
    }
    return json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def _records_of(results: AnyResults, key: str) -> list[dict[Any, Any]]:
    return records(getattr(results, key)) if hasattr(type(results), key) else []


def _judge(judge: JudgeResults) -> dict[str, Any]:
    keys = ("accuracy",) if judge.own.ballots.asks_concept else ("scores", "decoys")
    return {
        "judge": judge.name,
        "labelled_by": "model",
        "answers": judge.answers,
        "invalid": judge.invalid,
        **{key: _records_of(judge.own, key) if judge.answers else [] for key in keys},
        "questions": _questions(judge.own),
        "agreement": judge.agreement,
        "differs_most": records(judge.differing),
    }


def _questions(results: AnyResults) -> list[dict[Any, Any]]:
    cells = []
    for replies in results.with_decoys.replies:
        keys = [*questions.COLUMNS, *questions.FIGURES[replies.question.kind]]
        cells += [{key: cell[key] for key in keys} for cell in cells_of(results, replies.question)]
    return cells


def _agreement(table: pd.DataFrame) -> dict[str, Any]:
    overall, *by_method = records(table)
    del overall["method"]
    return {**overall, "by_method": by_method}


def as_csv(results: AnyResults) -> str:
    """One tidy table, with a row for each cell of Tables 1 to 4, the scores and the questions."""
    cells = [(key, row) for key in (*PAPER_TABLES, *SCORE_TABLES) for row in _records_of(results, key)]
    for replies in results.with_decoys.replies:
        cells += [("questions", row) for row in tidy_rows(replies.question, cells_of(results, replies.question))]
    marks = [results.status[mark] for mark in MARKS]
    rows = [[key, *map(row.get, TIDY_COLUMNS), *marks, *map(row.get, FURTHER_COLUMNS)] for key, row in cells]
    return "".join(csv_chunks(["table", *TIDY_COLUMNS, *MARKS, *FURTHER_COLUMNS], rows))


def as_text(results: AnyResults) -> str:
    blocks = [
        "\n".join(statements.warnings(results.status) + statements.summary(results.status) + conclusions(results))
    ]
    for table in all_tables(results):
        rows = [table.header, *([str(cell) for cell in row] for row in table.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        blocks.append("\n".join([table.title, *lines, *table.notes]))
    # A name from a file must not send control codes to the terminal.
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "\ufffd", "\n\n".join(blocks)) + "\n"


def as_markdown(results: AnyResults) -> str:
    blocks = [f"**{markdown_text(warning)}**" for warning in statements.warnings(results.status)]
    blocks.append(" ".join(statements.summary(results.status)))
    blocks += map(markdown_text, conclusions(results))
    blocks += map(table_as_markdown, all_tables(results))
    return "\n\n".join(blocks) + "\n"


def table_as_markdown(table: Table, warnings: Sequence[str] = ()) -> str:
    rule = ["---" if index < table.label_columns else "--:" for index in range(len(table.header))]
    rows = [[markdown_text(str(cell)) for cell in row] for row in table.rows]
    lines = [f"| {' | '.join(row)} |" for row in (list(map(markdown_text, table.header)), rule, *rows)]
    return "\n\n".join(
        [f"### {markdown_text(table.title)}", "\n".join(lines), *map(markdown_text, [*warnings, *table.notes])]
    )


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", text)
