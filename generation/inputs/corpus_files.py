"""The cells of a corpus file: lines of text, a table's column, a key of JSON records, or a Parquet column."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from annotation.errors import Refused
from annotation.lib.names import name_key
from annotation.lib.sheets import MOST_HEADER_CHARACTERS, SEPARATORS, Header, find_header
from annotation.lib.texts import holds_json_list, json_list_items, not_text, open_text

MOST_CHARACTERS = 1000
MOST_JSON_LIST_BYTES = 500_000_000
LEADING_LINES = 20
# Taken when no column is named. `premise` and `sentence1` are SNLI's, in its Parquet and its own files.
USUAL_COLUMNS = ("text", "sentence", "premise", "sentence1", "prompt")
JSON_ENDINGS = (".jsonl", ".ndjson", ".json")
TABLE_ENDINGS = (".csv", ".tsv")
ENDINGS = (".txt", *TABLE_ENDINGS, *JSON_ENDINGS, ".parquet")

_JSON_START = re.compile(r'[\[\s]*\{\s*"|\s*\[\s*".*",\s*"')
# A tab inside a line, or a quoted cell with a comma and a number or another such cell beside it.
_HAS_COLUMNS = re.compile(r'\S\s*\t\s*\S|^\d+,"|^".*",(?:\d+|".*")$')

# A name, a number from 1, or None for one of the usual names.
Column = str | int | None


@dataclass(frozen=True)
class Damage:
    """A line that cannot be read."""

    cause: str


Cell = str | Damage


class NoColumn(Refused):
    pass


def read_cells(path: Path, column: Column) -> Iterator[Cell]:
    for cell in _reader_of(path, column):
        if isinstance(cell, str) and "\0" in cell:
            yield Damage(f"Its lines hold NUL characters, so {not_text(path.name)}")
        else:
            yield cell


def _reader_of(path: Path, column: Column) -> Iterator[Cell]:
    ending = path.suffix.lower()
    if ending == ".parquet":
        return _parquet(path, column)
    if ending in TABLE_ENDINGS:
        return _table(path, column)
    leading = _leading_lines(path)
    if ending in JSON_ENDINGS or _JSON_START.match("".join(leading[:3])):
        return _json(path, column)
    headings = [name_key(cell.strip('"\n')) for cell in re.split(f"[{SEPARATORS}]", "".join(leading[:1]))]
    if column or (len(headings) > 1 and set(headings) & set(USUAL_COLUMNS)):  # SNLI's .txt files are tables
        return _table(path, column)
    if 2 * sum(bool(_HAS_COLUMNS.search(line)) for line in leading) > len(leading):
        raise NoColumn(
            f"{path.name} has columns, set apart by tabs or commas. Give the sentences' `column`, such as column = 2."
        )
    return _lines(path)


def _leading_lines(path: Path) -> list[str]:
    with open_text(path) as file:
        lines = iter(partial(file.readline, MOST_CHARACTERS * 10), "")
        return [line for line in islice(lines, LEADING_LINES) if line.strip()]


def _lines(path: Path) -> Iterator[str]:
    with open_text(path) as file:
        read = partial(file.readline, MOST_CHARACTERS + 1)
        for line in iter(read, ""):
            yield line.removesuffix("\n")
            while line and not line.endswith("\n"):  # the rest of an over-long line is never held whole
                line = read()


def _table(path: Path, column: Column) -> Iterator[str]:
    if isinstance(column, int):
        header, is_headerless = _first_row(path, column)
    else:
        wanted = [name_key(column)] if column else USUAL_COLUMNS
        header = find_header(path, lambda names: any(name in names for name in wanted))
        is_headerless = False
    index = _choose_column(path, header.names, column)
    skipped = header.rows_above + (0 if is_headerless else 1)
    with open_text(path) as file:
        rows: Iterator[list[str]] = csv.reader(file, delimiter=header.separator, skipinitialspace=True, strict=True)
        if header.separator == "\t" and not _quotes_its_cells(path, len(header.names)):
            rows = map(_split_at_tabs, file)
        for number, row in enumerate(islice(rows, skipped, None), skipped + 1):
            if any(row[len(header.names) :]):
                raise Refused(f"Row {number} of {path.name} has more cells than its header. Quote cells with commas.")
            yield row[index] if index < len(row) else ""


def _first_row(path: Path, column: int) -> tuple[Header, bool]:
    """Of a table that may have no header, and whether it has none. Its separator splits the most leading rows alike."""
    with open_text(path) as file:
        lines = [file.readline(MOST_HEADER_CHARACTERS) for _ in range(LEADING_LINES)]
    # The first column of plain text is its lines, whatever commas they have.
    is_plain = column == 1 and path.suffix.lower() not in TABLE_ENDINGS and not any(map(_HAS_COLUMNS.search, lines))
    found = Header("\t", 0, [""]), True
    most_alike = 0
    for separator in "" if is_plain else "\t,;|":
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        for width, alike in Counter(len(row) for row in rows if any(row)).most_common(1):
            if width > 1 and alike > most_alike:
                table = [row for row in rows if len(row) == width and any(row)]
                header = Header(separator, rows.index(table[0]), [name_key(cell) for cell in table[0]])
                found = header, not _begins_with_headings(table)
                most_alike = alike
    return found


def _begins_with_headings(rows: list[list[str]]) -> bool:
    """A usual heading, or a word above a column of numbers."""
    for first, *below in zip(*rows, strict=True):
        is_of_numbers = bool(below) and all(cell.isdecimal() for cell in below)
        if name_key(first) in USUAL_COLUMNS or (is_of_numbers and not first.isdecimal()):
            return True
    return False


def _quotes_its_cells(path: Path, width: int) -> bool:
    """pandas and spreadsheets quote a cell of several lines. In SNLI's tables, a quotation mark is only text."""
    with open_text(path) as file:
        try:
            for row in csv.reader(file, delimiter="\t", strict=True):
                for cell in row:
                    if "\n" in cell:
                        return cell.count("\t") < max(1, width - 1)  # or else a stray mark has swallowed a row
        except csv.Error:
            return False
    return True


def _split_at_tabs(line: str) -> list[str]:
    cells = line.removesuffix("\n").split("\t")
    return [cell[1:-1].replace('""', '"') if cell[:1] == cell[-1:] == '"' else cell for cell in cells]


def _json(path: Path, column: Column) -> Iterator[Cell]:
    for where, record in _json_records(path):
        if isinstance(record, Damage):
            yield record
            continue
        if isinstance(record, dict):
            if column not in record:
                column = list(record)[_choose_column(path, list(record), column, where)]
            record = record[column]
        yield _text(record, f"{where}{path.name}")


def _json_records(path: Path) -> Iterator[tuple[str, Any]]:
    with open_text(path) as file:
        if holds_json_list(file):
            if path.stat().st_size > MOST_JSON_LIST_BYTES:
                limit = MOST_JSON_LIST_BYTES // 10**6
                raise Refused(f"{path.name} is one JSON list of over {limit} MB. Save it with a record on each line.")
            for number, item in enumerate(json_list_items(file, path.name), 1):
                yield f"Item {number} of ", item
            return
        for number, line in enumerate(file, 1):
            try:
                record = json.loads(line) if line.strip() else ""
            except (ValueError, RecursionError) as error:
                record = Damage(f"Line {number} of {path.name} is not JSON: {error}.")
            yield f"Line {number} of ", record


def _parquet(path: Path, column: Column) -> Iterator[Cell]:
    from pyarrow import ArrowException, parquet

    try:
        file = parquet.ParquetFile(path)
        names = file.schema_arrow.names
        name = names[_choose_column(path, names, column)]
        for batch in file.iter_batches(columns=[name]):
            for cell in batch[0].to_pylist():
                yield _text(cell, f"The column {name!r} of {path.name}")
    except ArrowException as error:
        raise Refused(f"{path.name} is not a readable Parquet file: {error}") from error


def _text(value: object, where: str) -> Cell:
    if value is not None and not isinstance(value, str):
        return Damage(f"{where} holds {value!r:.40}, which is not a sentence.")
    return (value or "").encode(errors="replace").decode()  # JSON can spell half a surrogate pair


def _choose_column(path: Path, names: list[str], column: Column, where: str = "") -> int:
    keys = [name_key(name) for name in names]
    if isinstance(column, int):
        if column <= len(names):
            return column - 1
    else:
        for wanted in [name_key(column)] if column else USUAL_COLUMNS:
            if wanted in keys:
                return keys.index(wanted)
    problem = f"has no column {column!r}" if column else "needs `column` (a name or a number) for its sentences"
    raise NoColumn(f"{where}{path.name} {problem}. Its columns are: {', '.join(names)[:300] or 'none'}.")
