"""A table as it is printed, in any format."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from annotation.protocol.methods import method_label

NOTHING = "\u2013"


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    # Which directions the figure counts, for a link to them.
    selects: dict[str, Any] = field(default_factory=dict)
    bar: float | None = None  # from 0 to 1

    def __str__(self) -> str:
        return f"{self.text} {self.detail}".strip()


@dataclass(frozen=True)
class Table:
    key: str  # its name in the JSON and on the results, unless it brings its `figures`
    title: str
    header: list[str]
    rows: list[list[Cell]]
    label_columns: int
    notes: list[str]
    figures: pd.DataFrame | None = None


def records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """With None for NaN."""
    return [{key: value if value == value else None for key, value in row.items()} for row in table.to_dict("records")]


def number(value: float | None) -> str:
    return NOTHING if value is None or pd.isna(value) else f"{value:z.2f}"


def interval(row: Mapping[Any, Any], suffix: str = "") -> str:
    """Empty where there is none."""
    low = row[f"low{suffix}"]
    return "" if pd.isna(low) else f"[{number(low)}, {number(row[f'high{suffix}'])}]"


def by_method(methods: Iterable[str], cells: dict[tuple[str, str], Cell], columns: Iterable[str]) -> list[list[Cell]]:
    return [
        [Cell(method_label(method)), *(cells.get((method, column), Cell(NOTHING)) for column in columns)]
        for method in methods
    ]
