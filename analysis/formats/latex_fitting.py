"""Breaking a table's cells into lines, so that it fits a column, or else a page."""

from dataclasses import dataclass, replace
from functools import lru_cache
from textwrap import wrap

from analysis.formats.latex_text import spelled_out
from analysis.formats.table import Cell, Table

# In ems of \small: the narrowest column and page of an article at 10 to 12 points.
COLUMN_EMS = 21.5
PAGE_EMS = 35.5
GAP_EMS = 0.9
SCRIPT_SIZE = 0.88
WIDTHS = {**dict.fromkeys(" .,:;!'|[]ilj", 0.34), **dict.fromkeys("()ftr", 0.4), **dict.fromkeys("mw%@&+-=<>#", 0.85)}


@dataclass(frozen=True)
class Style:
    characters: int  # in a line of text
    heading_characters: int  # above figures
    is_stacked: bool  # counts and intervals stand below their figure
    is_tiny: bool = False


@dataclass(frozen=True)
class Lines:
    """A cell. The first of `details` stands beside the last of `texts`."""

    texts: list[str]
    details: list[str]

    @property
    def height(self) -> int:
        return len(self.texts) + len(self.details) - 1

    @property
    def ems(self) -> float:
        beside, *below = (SCRIPT_SIZE * _ems(detail) for detail in self.details)
        return max([*map(_ems, self.texts), _ems(self.texts[-1]) + beside, *below])


@dataclass(frozen=True)
class Fitted:
    header: list[Lines]
    rows: list[list[Lines]]
    label_columns: int
    is_tiny: bool

    @property
    def ems(self) -> float:
        columns = zip(self.header, *self.rows, strict=True)
        widths = [max(cell.ems for cell in column) for column in columns]
        # Details do not shrink with the rest.
        return sum(widths) * (0.97 if self.is_tiny else 1) + GAP_EMS * len(widths) * (0.5 if self.is_tiny else 1)


ROOMY = (Style(44, 14, is_stacked=False), Style(32, 12, is_stacked=True))
TIGHT = (Style(22, 10, is_stacked=True), Style(16, 10, is_stacked=True), Style(12, 8, is_stacked=True, is_tiny=True))


def fitted(table: Table) -> Fitted:
    """In the roomiest style that fits. A table is never cut between its columns: at worst they become rows."""
    roomy = [_in_style(table, style) for style in ROOMY]
    for room in (COLUMN_EMS, PAGE_EMS):
        if fitting := [candidate for candidate in roomy if candidate.ems <= room]:
            return fitting[0]
    for style in TIGHT:
        if (candidate := _in_style(table, style)).ems <= PAGE_EMS:
            return candidate
    if len(table.header) > table.label_columns + 1:
        return fitted(_columns_as_rows(table))
    return candidate


def _columns_as_rows(table: Table) -> Table:
    labels = table.label_columns
    rows = []
    for row in table.rows:
        for place, (name, cell) in enumerate(zip(table.header[labels:], row[labels:], strict=True)):
            rows.append([*([Cell("")] * labels if place else row[:labels]), Cell(name), cell])
    return replace(table, header=[*table.header[:labels], "", "Value"], rows=rows, label_columns=labels + 1)


def _in_style(table: Table, style: Style) -> Fitted:
    header = []
    for place, name in enumerate(table.header):
        characters = style.characters if place < table.label_columns else style.heading_characters
        header.append(Lines(_wrapped(name, characters), [""]))
    rows = [[_lines(cell, style) for cell in row] for row in table.rows]
    return Fitted(header, rows, table.label_columns, style.is_tiny)


def _lines(cell: Cell, style: Style) -> Lines:
    texts = _wrapped(cell.text, style.characters)
    if not cell.detail:
        return Lines(texts, [""])
    return Lines(
        texts, ["", *cell.detail.replace(") [", ")\n[").split("\n")] if style.is_stacked else [f" {cell.detail}"]
    )


def _wrapped(text: str, characters: int) -> list[str]:
    """A word of our own stays whole; a longer one is a name, and is broken."""
    text = spelled_out(text)
    if len(text) <= characters:
        return [text]
    are_words = max(map(len, text.split()), default=0) <= len("Krippendorff's")
    return wrap(text, characters, break_long_words=not are_words) or [""]


@lru_cache(maxsize=4096)
def _ems(text: str) -> float:
    """Never less than Computer Modern takes."""
    return sum(map(_ems_of_character, text))


def _ems_of_character(character: str) -> float:
    if not character.isascii():
        return 1
    if character.isupper():
        return 1.03 if character in "MW" else 0.79
    return WIDTHS.get(character, 0.5 if character.isdigit() else 0.56)
