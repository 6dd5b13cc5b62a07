"""Tables as people save them."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from annotation.lib.names import name_key
from annotation.lib.texts import open_text

SEPARATORS = ",\t;|"
MOST_TITLE_ROWS = 30
MOST_HEADER_CHARACTERS = 100_000
MOST_CELL_CHARACTERS = 50_000_000
# How other programs write an empty cell.
MISSING = ("", "na", "n/a", "nan", "null", "none", "<na>")
# A spreadsheet runs a cell that starts with one of these; a leading apostrophe keeps it text.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")

csv.field_size_limit(MOST_CELL_CHARACTERS)


@dataclass(frozen=True)
class Header:
    separator: str
    rows_above: int
    names: list[str]


def find_header(path: Path, score: Callable[[list[str]], int]) -> Header:
    """The first of the leading rows, under any separator, whose names' keys score highest."""
    with open_text(path) as file:
        lines = [file.readline(MOST_HEADER_CHARACTERS) for _ in range(MOST_TITLE_ROWS + 1)]
    candidates = []
    for separator in SEPARATORS:
        for number, row in enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True)):
            candidates.append(Header(separator, number, [name_key(cell) for cell in row]))
    return max(candidates, key=lambda header: (score(header.names), -header.rows_above, len(header.names)))


def csv_chunks(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """CSV in which text stays text in a spreadsheet."""

    def cell(value: object) -> object:
        if type(value) is str:
            return f"'{value}" if value and _FORMULA.match(value) else value
        return str(value).lower() if type(value) is bool else value

    remaining = iter(rows)
    batch: list[Sequence[object]] = [header]
    while batch:
        buffer = io.StringIO()
        csv.writer(buffer).writerows(map(cell, row) for row in batch)
        yield buffer.getvalue()
        batch = list(islice(remaining, 2000))


def unguarded(cell: str) -> str:
    """A cell as it was before `csv_chunks` guarded it."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
