"""Text, Markdown, JSON and CSV."""

import json
import re
from typing import Any

import pandas as pd

from analysis.core import Results
from analysis.formats import statements
from analysis.formats.layout import all_tables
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
MARKS = ("provisional", "incomplete", "simulated", "stop", "answers_saved")


def records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """With None for NaN."""
    return [{key: value if value == value else None for key, value in row.items()} for row in table.to_dict("records")]


def as_json(results: Results) -> str:
    content = {
        **{
            key: records(getattr(results, key))
            for key in (*PAPER_TABLES, "comparisons", "comparisons_yes_only", "robustness")
        },
        "agreement": _agreement(results.agreement),
        "agreement_same_task": _agreement(results.agreement_same_task),
        **results.status,
        "warnings": statements.warnings(results.status),
    }
    return json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def _agreement(table: pd.DataFrame) -> dict[str, Any]:
    overall, *by_method = records(table)
    del overall["method"]
    return {**overall, "by_method": by_method}


def as_csv(results: Results) -> str:
    """One tidy table, with a row for each cell of Tables 1 to 4 in every reading."""
    marks = [results.status[mark] for mark in MARKS]
    rows = [
        [key, *map(row.get, TIDY_COLUMNS), *marks] for key in PAPER_TABLES for row in records(getattr(results, key))
    ]
    return "".join(csv_chunks(["table", *TIDY_COLUMNS, *MARKS], rows))


def as_text(results: Results) -> str:
    blocks = ["\n".join(statements.warnings(results.status) + statements.summary(results.status))]
    for table in all_tables(results):
        rows = [table.header, *([str(cell) for cell in row] for row in table.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        blocks.append("\n".join([table.title, *lines, *table.notes]))
    # A name from a file must not send control codes to the terminal.
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "\ufffd", "\n\n".join(blocks)) + "\n"


def as_markdown(results: Results) -> str:
    blocks = [f"**{markdown_text(warning)}**" for warning in statements.warnings(results.status)]
    blocks.append(" ".join(statements.summary(results.status)))
    for table in all_tables(results):
        rule = ["---" if index < table.label_columns else "--:" for index in range(len(table.header))]
        rows = [[markdown_text(str(cell)) for cell in row] for row in table.rows]
        lines = [f"| {' | '.join(row)} |" for row in (list(map(markdown_text, table.header)), rule, *rows)]
        blocks += [f"### {table.title}", "\n".join(lines), *map(markdown_text, table.notes)]
    return "\n\n".join(blocks) + "\n"


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", text)
