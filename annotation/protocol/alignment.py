"""A sentence's versions, laid out so that their words line up and their changes show."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from rapidfuzz.distance import LCSseq

from annotation.protocol.shape import Shape

# Chinese and Japanese set no spaces, so each of their characters is a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(f"[{_UNSPACED}]\\s*|[^\\s{_UNSPACED}]+\\s*")
# The stylesheet has a class for each of these widths, in characters. A wider layout is left to wrap instead.
LAPTOP_WIDTH = 115
WIDTHS = (40, 60, 80, 100, LAPTOP_WIDTH, 140)


class Cell(NamedTuple):
    """Some words, and whether they differ from the unshifted version's. A change without words is a deletion."""

    text: str = ""
    changed: bool = False


class Line(NamedTuple):
    label: str
    is_unshifted: bool
    is_empty: bool
    in_columns: Sequence[Cell]
    rest: Sequence[Cell]


class Group(NamedTuple):
    lines: list[Line]
    fit: int | None  # the first of WIDTHS that holds its columns


def lay_out(versions: Sequence[str], shape: Shape) -> Group:
    columns = _columns(align(versions, shape.unshifted(versions)))
    lined_up, width = _columns_that_fit(columns, versions)
    lines = []
    for index, version in enumerate(versions):
        cells = [column[index] for column in columns]
        is_empty = not version.strip()
        lines.append(Line(shape.labels[index], index == shape.zero, is_empty, cells[:lined_up], cells[lined_up:]))
    return Group(lines, next((limit for limit in WIDTHS if width <= limit), None))


def changes(unshifted: str, version: str) -> list[Cell]:
    """One version on its own, marked against the unshifted one."""
    return [cell for cell in align([version], unshifted)[0] if cell.text or cell.changed]


def align(versions: Sequence[str], unshifted: str) -> list[list[Cell]]:
    """A row of cells for each version: one under each word of the unshifted version, and one in each gap."""
    old = _keys(_WORD.findall(unshifted))
    rows = {version: _align_with(old, version) for version in set(versions)}
    return [rows[version] for version in versions]


def _columns(rows: list[list[Cell]]) -> list[Sequence[Cell]]:
    """Neighbouring words that no version changes share one column."""
    columns: list[Sequence[Cell]] = []
    for is_unchanged, run in groupby(zip(*rows, strict=True), lambda column: len(set(column)) == 1):
        if not is_unchanged:
            columns += run
        elif words := "".join(column[0].text for column in run):
            columns.append([Cell(words)] * len(rows))
    return columns


def _columns_that_fit(columns: list[Sequence[Cell]], versions: Sequence[str]) -> tuple[int, int]:
    """Columns spread a sentence out, so as many line up as leave room on a laptop for the rest of the longest version.

    Returns their number, and the width that the group then has.
    """
    rests = [len(version) + 1 for version in versions]
    width = max(rests)
    taken = 0
    for count, column in enumerate(columns):
        lengths = [len(cell.text) for cell in column]
        taken += max(lengths)
        rests = [rest - length for rest, length in zip(rests, lengths, strict=True)]
        if taken + max(rests) > max(width, LAPTOP_WIDTH):
            return count, width
        width = taken + max(rests)
    return len(columns), width


def _keys(words: list[str]) -> list[str]:
    """A word is the same word when it stops being the last of its sentence."""
    return [word.rstrip().rstrip(".,;:") or word.rstrip() for word in words]


def _align_with(old: list[str], version: str) -> list[Cell]:
    """Cell 2k + 1 is under the old word k, and cell 2k is in the gap before it."""
    words = _WORD.findall(" ".join(version.split()) + " ")
    cells = [Cell()] * (2 * len(old) + 1)
    old_done = 0
    new_done = 0
    for old_start, new_start, length in LCSseq.editops(old, _keys(words)).as_matching_blocks():
        # Between two common runs, new words stand under old ones, and any more go in the gap after them.
        changed = words[new_done:new_start]
        for index in range(old_done, old_start):
            cells[2 * index + 1] = Cell(changed.pop(0) if changed else "", changed=True)
        if changed:
            cells[2 * old_start] = Cell("".join(changed), changed=True)
        for offset in range(length):
            cells[2 * (old_start + offset) + 1] = Cell(words[new_start + offset])
        old_done = old_start + length
        new_done = new_start + length
    return cells
