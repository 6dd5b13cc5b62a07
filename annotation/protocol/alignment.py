"""A sentence's versions, laid out so that their words line up and their changes show."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from rapidfuzz.distance import LCSseq

from annotation.lib.words import count_directions, direction_of, segments, width_of
from annotation.protocol.shape import Shape

# The stylesheet has a class for each of these widths, in characters. A wider layout is left to wrap instead.
LAPTOP_WIDTH = 115
WIDTHS = (40, 60, 80, 100, LAPTOP_WIDTH, 140)
_LINE_END = re.compile(r"\r\n?|[\v\f\x85\u2028\u2029]")


class Cell(NamedTuple):
    """Some text, and whether it differs from the unshifted version's. A change without text is a deletion."""

    text: str = ""
    changed: bool = False


# For each version, its cells in this column.
Column = list[list[Cell]]


class Line(NamedTuple):
    label: str
    is_unshifted: bool
    is_empty: bool
    direction: str
    in_columns: Sequence[Sequence[Cell]]
    rest: Sequence[Cell]


class Group(NamedTuple):
    prompt: str | None
    direction: str
    lines: list[Line]
    fit: int | None  # the first of WIDTHS that holds its columns


def lay_out(
    versions: Sequence[str], shape: Shape, prompt: str | None = None, *, aligned: bool = True, in_columns: bool = True
) -> Group:
    versions = [_LINE_END.sub("\n", version) for version in versions]
    # An empty version has nothing in common with the others, and would tear them apart.
    written = [version for version in dict.fromkeys(versions) if version.strip()]
    rows = align(written, shape.unshifted(versions)) if aligned else [[Cell(version)] for version in written]
    columns, fit = _columns_that_fit(rows, written) if aligned and in_columns and _can_line_up(written) else ([], None)
    lines = []
    for index, version in enumerate(versions):
        line = Line(shape.labels[index], index == shape.zero, True, direction_of(version), (), ())
        if version in written:
            row = written.index(version)
            *lined_up, rest = [column[row] for column in columns] or [_joined(rows[row])]
            line = line._replace(is_empty=False, in_columns=lined_up, rest=rest)
        lines.append(line)
    return Group(prompt, direction_of("".join([prompt or "", *versions])), lines, fit)


def changes(unshifted: str, version: str) -> list[Cell]:
    """One version on its own, marked against the unshifted one."""
    return _joined(align([version], unshifted)[0])


def align(versions: Sequence[str], unshifted: str) -> list[list[Cell]]:
    """A row of cells for each version: one under each piece of the unshifted version, and one in each gap."""
    old = _keys(_pieces(unshifted))
    return [_align_with(old, version) for version in versions]


def _pieces(text: str) -> list[str]:
    """Words and signs, each with the one space after it. Any other white space is a piece of its own."""
    pieces: list[str] = []
    for segment in segments(text):
        if pieces and (segment == " " or segment == pieces[-1][-1] == "\n"):
            pieces[-1] += segment
        else:
            pieces.append(segment)
    return pieces


def _keys(pieces: list[str]) -> list[str]:
    """A word is the same word when it stops being the last of its sentence."""
    return [piece if piece.isspace() else piece.removesuffix(" ") for piece in pieces]


def _align_with(old: list[str], version: str) -> list[Cell]:
    """Cell 2k + 1 is under the old piece k, and cell 2k is in the gap before it."""
    pieces = _pieces(version)
    cells = [Cell()] * (2 * len(old) + 1)
    old_done = 0
    new_done = 0
    for old_start, new_start, length in LCSseq.editops(old, _keys(pieces)).as_matching_blocks():
        # Between two common runs, new pieces stand under old ones, and any more go in the gap after them.
        changed = pieces[new_done:new_start]
        is_loss = not changed
        for index in range(old_done, old_start):
            cells[2 * index + 1] = Cell(changed.pop(0), changed=True) if changed else Cell(changed=is_loss)
        if changed:
            cells[2 * old_start] = Cell("".join(changed), changed=True)
        for offset in range(length):
            cells[2 * (old_start + offset) + 1] = Cell(pieces[new_start + offset])
        old_done = old_start + length
        new_done = new_start + length
    return cells


def _can_line_up(versions: Sequence[str]) -> bool:
    """Columns hold single lines, and run one way."""
    text = "".join(versions)
    if not text or "\n" in text or "\t" in text:
        return False
    return text.isascii() or not all(count_directions(text))


def _columns(rows: list[list[Cell]]) -> list[Column]:
    """Neighbouring words that no version changes share a column, and a column ends only where all have a space."""
    places: list[Sequence[Cell]] = []
    for is_unchanged, run in groupby(zip(*rows, strict=True), _is_unchanged):
        if not is_unchanged:
            places += run
        elif words := "".join(place[0].text for place in run):
            head, space, tail = words.rpartition(" ")
            places += [[Cell(text)] * len(rows) for text in (head + space, tail) if text]

    columns: list[Column] = []
    is_in_word = [False] * len(rows)
    for place in places:
        if not any(is_in_word):
            columns.append([[] for _ in rows])
        for row, cell in enumerate(place):
            columns[-1][row].append(cell)
            if cell.text:
                is_in_word[row] = not cell.text.endswith(" ")
    return columns


def _is_unchanged(place: Sequence[Cell]) -> bool:
    return len(set(place)) == 1 and not place[0].changed


def _columns_that_fit(rows: list[list[Cell]], versions: Sequence[str]) -> tuple[list[Column], int | None]:
    """Columns spread a sentence out, so as many line up as leave room on a laptop for the rest of the longest version.

    The last column holds that rest, and can wrap.
    """
    columns = _columns(rows)
    rests = [width_of(version) for version in versions]
    width = max(rests)
    taken = 0
    lined_up = 0
    for column in columns[:-1]:
        lengths = [sum(width_of(cell.text) for cell in cells) for cells in column]
        taken += max(lengths)
        rests = [rest - length for rest, length in zip(rests, lengths, strict=True)]
        if taken + max(rests) > max(width, LAPTOP_WIDTH):
            break
        width = taken + max(rests)
        lined_up += 1
    rest = [[cell for column in columns[lined_up:] for cell in column[row]] for row in range(len(rows))]
    fitted = [[_joined(cells) for cells in column] for column in (*columns[:lined_up], rest)]
    return fitted, next((limit for limit in WIDTHS if width < limit), None)


def _joined(cells: Sequence[Cell]) -> list[Cell]:
    """Without blanks, and with neighbours of one kind as one."""
    if len(cells) == 1:
        return list(cells)
    runs: list[Cell] = []
    for cell in cells:
        if not (cell.text or cell.changed):
            continue
        if runs and runs[-1].changed == cell.changed:
            runs[-1] = Cell(runs[-1].text + cell.text, cell.changed)
        else:
            runs.append(cell)
    return runs
