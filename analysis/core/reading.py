"""Answer files, as people save them."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.core.cleaning import IDENTITY, REQUIRED, is_used, require_columns
from annotation.errors import Refused
from annotation.lib.names import name_key, spellings
from annotation.lib.sheets import Header, find_header, unguarded
from annotation.lib.texts import open_text
from annotation.protocol.forms.paper import VERDICTS

MOST_BYTES = 2_000_000_000
# Room for cells past the header: empty ones, or the rest of a comment whose commas nobody quoted.
SPARE_COLUMNS = 4
_VERDICTS = spellings(VERDICTS)


def read_answers(path: str | Path, *, for_joining: bool = False) -> pd.DataFrame:
    """The columns of a CSV or TSV file that the analysis uses, as text, indexed by a spreadsheet's row numbers."""
    path = Path(path)
    header = find_header(path, lambda names: len(set(names) & set(REQUIRED)))
    if path.stat().st_size > MOST_BYTES:
        raise Refused(f"{path.name} is larger than the limit of {MOST_BYTES // 10**9} GB.")
    require_columns(header.names, path.name)
    used = {
        index: name for index, name in enumerate(header.names) if is_used(name) or (for_joining and name in IDENTITY)
    }
    width = len(header.names)
    # Of the other columns, only the first byte is kept, which costs next to nothing.
    kinds = {index: "category" if index in used else "S1" for index in range(width + SPARE_COLUMNS)}
    kinds[header.names.index("direction")] = "str"  # pandas is slow to make a category of so many values
    with open_text(path) as file:
        file.readline()
        file_has_bare_returns = file.newlines == "\r"
        file.seek(0)
        try:
            table = pd.read_csv(
                file,  # from a path, pandas tries all cores, finds that their categories differ, and starts again
                sep=header.separator,
                # The header is read as a row, or pandas would turn a column of names such as 007 into numbers.
                skiprows=header.rows_above,
                names=list(kinds),
                dtype=kinds,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            )
        except pd.errors.ParserError as error:
            raise Refused(f"{path.name} is not a readable table: {str(error).split('error: ')[-1].strip()}") from error
    headings = {name: table[index].iloc[0] for index, name in used.items()}
    table = table.iloc[1:]
    first_row = header.rows_above + 2
    overflowing = (table[width].to_numpy() != b"") & (header.names[-1] != "comment")
    if overflowing.any():
        raise Refused(f"Row {overflowing.argmax() + first_row} of {path.name} has more cells than its header.")
    if _count_lines(path, b"\r" if file_has_bare_returns else b"\n") > header.rows_above + 1 + len(table):
        _refuse_swallowed_rows(path, header)

    answers = table[list(used)].rename(columns=used).set_axis(pd.RangeIndex(first_row, first_row + len(table)))
    for name in answers.columns.drop("direction"):
        answers[name] = _without_heading(answers[name], headings[name])
        if answers[name].cat.categories.str.startswith("'").any():
            answers[name] = answers[name].map(unguarded)
    return answers


def _without_heading(column: pd.Series, heading: str) -> pd.Series:
    return column if (column == heading).any() else column.cat.remove_categories(heading)


def _count_lines(path: Path, ending: bytes) -> int:
    lines = 0
    last = ending
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            lines = lines + int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord(ending)))
            last = chunk[-1:]
    return lines + (last != ending)


def _refuse_swallowed_rows(path: Path, header: Header) -> None:
    """A comment may have several lines. But a stray quotation mark also makes one, out of the rows that follow it."""
    verdict = header.names.index("verdict")
    numbers = [header.names.index(name) for name in ("direction", "task", "planned_answers") if name in header.names]

    def is_answer(line: str) -> bool:
        cells = [name_key(cell) for cell in line.split(header.separator)] + [""] * len(header.names)
        return cells[verdict] in _VERDICTS and all(cells[index][:1].isdigit() for index in numbers)

    with open_text(path) as file:
        for number, row in enumerate(csv.reader(file, delimiter=header.separator, skipinitialspace=True), 1):
            if any(is_answer(line) for cell in row if "\n" in cell for line in cell.split("\n")[1:]):
                raise Refused(f"Row {number} of {path.name} opens a quotation mark that swallows the rows after it.")
