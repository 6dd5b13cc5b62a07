"""Text files and tables as people save them."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

from annotation.errors import Refused

SEPARATORS = ",\t;|"
MOST_TITLE_ROWS = 30
# How other programs write an empty cell.
MISSING = ("", "na", "n/a", "nan", "null", "none", "<na>")
# A spreadsheet runs a cell that starts with one of these; a leading apostrophe keeps it text.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


@contextmanager
def open_text(path: Path, shown_name: str = "") -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        raise Refused(f"{shown_name or path.name} is not UTF-8 text. Save it again with the UTF-8 encoding.") from error
    except csv.Error as error:
        raise Refused(f"{path.name} is not a readable table: {error}.") from error
    except OSError as error:
        raise Refused(f"{path} cannot be read: {error.strerror}.") from error


@dataclass(frozen=True)
class Header:
    separator: str
    rows_above: int
    names: list[str]


def plain_name(text: str) -> str:
    """'Custom category ' and 'custom_category' are one name."""
    return "_".join(unicodedata.normalize("NFKC", text).casefold().replace("-", " ").split())


def spellings(labels: Mapping[str, str]) -> dict[str, str]:
    """From the plain form of each name, and of its label, to the name."""
    return {plain_name(spelling): name for name, label in labels.items() for spelling in (name, label)}


def refuse_stray_punctuation(names: Iterable[str], what: str, origin: str) -> None:
    """'pca.' beside 'pca' is more likely a slip than a second method, but only the file's author knows."""
    seen: dict[str, str] = {}
    for name in names:
        stem = plain_name(name).rstrip(".,;:")
        if stem and plain_name(other := seen.setdefault(stem, name)) != plain_name(name):
            raise Refused(
                f"{origin} has both {other!r:.80} and {name!r:.80} as a {what}. Spell them alike, or rename one."
            )


def find_header(path: Path, score: Callable[[list[str]], int]) -> Header:
    """The first of the leading rows, under any separator, whose plain names score highest."""
    candidates = []
    for separator in SEPARATORS:
        with open_text(path) as file:
            lines = [file.readline(100_000) for _ in range(MOST_TITLE_ROWS + 1)]
            for number, row in enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True)):
                candidates.append(Header(separator, number, [plain_name(cell) for cell in row]))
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
