"""A sentence's five versions, laid out so that their words line up and their changes show."""

import re
from collections.abc import Sequence
from html import escape
from itertools import groupby
from operator import sub

from annotation.protocol.forms.paper import LEVELS

MIDDLE = LEVELS.index(0)
LEVEL_LABELS = ("\u22122", "\u22121", "0", "+1", "+2")
# Chinese and Japanese set no spaces, so each of their characters is a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(f"[{_UNSPACED}]\\s*|[^\\s{_UNSPACED}]+\\s*")
# The stylesheet has a class for each of these widths, in characters. A wider layout is left to wrap instead.
LAPTOP_WIDTH = 115
WIDTHS = (40, 60, 80, 100, LAPTOP_WIDTH, 140)

# Some words, and whether they differ from the middle version's. A change without words is a deletion.
Cell = tuple[str, bool]
_EMPTY: Cell = ("", False)


def align(versions: Sequence[str]) -> list[list[Cell]]:
    """A row of cells for each version: one under each word of the middle version, and one in each gap."""
    middle = _keys(_WORD.findall(versions[MIDDLE]))
    rows = {version: _align_with(middle, version) for version in set(versions)}
    return [rows[version] for version in versions]


def versions_html(versions: Sequence[str], mark_changes: bool = True) -> str:
    columns = _columns(versions)
    # Columns spread a sentence out, so as many line up as leave room on a laptop for the rest of the longest version.
    rests, lined_up, taken = [len(version) + 1 for version in versions], 0, 0
    width = max(rests)
    for column in columns:
        lengths = [len(text) for text, _ in column]
        taken, rests = taken + max(lengths), list(map(sub, rests, lengths))
        if taken + max(rests) > max(width, LAPTOP_WIDTH):
            break
        lined_up, width = lined_up + 1, taken + max(rests)
    rows = ([_cell_html(column[level], mark_changes) for column in columns] for level in range(len(versions)))
    lines = [f"{''.join(cells[:lined_up])}<span>{''.join(cells[lined_up:])}</span>" for cells in rows]
    fit = next((f" fit-{limit}" for limit in WIDTHS if width <= limit), "")
    nothing = '<span class="nothing">(empty)</span>'
    body = "".join(
        f"<p><b>{label} </b>{line if version.strip() else nothing}</p>"
        for label, line, version in zip(LEVEL_LABELS, lines, versions, strict=True)
    )
    return f'<div class="versions{fit}" dir="auto">{body}</div>'


def changes_html(middle: str, version: str) -> str:
    """One version on its own, marked against the middle one."""
    return "".join(_cell_html(cell, True) for cell in _align_with(_keys(_WORD.findall(middle)), version) if any(cell))


def _columns(versions: Sequence[str]) -> list[tuple[Cell, ...]]:
    """Neighbouring words that no version changes share one column."""
    columns: list[tuple[Cell, ...]] = []
    for unchanged, run in groupby(zip(*align(versions), strict=True), lambda column: len(set(column)) == 1):
        if not unchanged:
            columns += run
        elif words := "".join(column[MIDDLE][0] for column in run):
            columns.append(((words, False),) * len(versions))
    return columns


def _cell_html(cell: Cell, mark_changes: bool) -> str:
    text, changed = cell
    if not (changed and mark_changes):
        return f"<span>{escape(text)}</span>"
    if not text:
        return '<span class="gone"></span>'
    words = text.rstrip()
    return f"<span><mark>{escape(words)}</mark>{text[len(words) :]}</span>"


def _keys(words: list[str]) -> list[str]:
    """A word is the same word when it stops being the last of its sentence."""
    return [word.rstrip().rstrip(".,;:") or word.rstrip() for word in words]


def _align_with(middle: list[str], version: str) -> list[Cell]:
    words = _WORD.findall(" ".join(version.split()) + " ")
    cells = [_EMPTY] * (2 * len(middle) + 1)
    after_old = after_new = 0
    for old, new in [*_common_words(middle, _keys(words)), (len(middle), len(words))]:
        # Between two common words, new words take the places of old ones, and any more go in the gap after them.
        changed = words[after_new:new]
        for place in range(after_old, old):
            cells[2 * place + 1] = (changed.pop(0) if changed else "", True)
        if changed:
            cells[2 * old] = ("".join(changed), True)
        if old < len(middle):
            cells[2 * old + 1] = (words[new], False)
        after_old, after_new = old + 1, new + 1
    return cells


def _common_words(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The places of a longest common subsequence, as early as they can be.

    difflib is slower, and does not always find the longest. Here each row of the usual table is one
    integer (Crochemore et al., 2001), over the reversed sentences, so that the walk back runs forward.
    """
    places: dict[str, int] = {}
    for place, word in enumerate(reversed(new)):
        places[word] = places.get(word, 0) | 1 << place
    rows = [(1 << len(new)) - 1]
    for word in reversed(old):
        matches = rows[-1] & places.get(word, 0)
        rows.append((rows[-1] + matches) | (rows[-1] - matches))
    pairs, i, j = [], 0, 0
    while i < len(old) and j < len(new):
        if old[i] == new[j]:
            pairs.append((i, j))
            i, j = i + 1, j + 1
        elif rows[len(old) - i] >> (len(new) - j - 1) & 1:
            j += 1
        else:
            i += 1
    return pairs
