"""Tables for booktabs that compile under any engine, with no other package, whatever the names hold."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from operator import itemgetter
from textwrap import fill

from analysis.core import AnyResults
from analysis.formats import statements
from analysis.formats.contents import all_tables
from analysis.formats.table import Cell, Table

# A float cannot break across pages, so a longer or wider table continues in another.
LINES_PER_FLOAT = 38
# Widths in characters of a plain article at \small, with room for wide letters.
PAGE_CHARACTERS, COLUMN_GAP = 75, 2
FLOATS_PER_FLUSH = 15
SPECIAL = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    # In braces, these are neither an argument of the \\ before them nor part of a ligature.
    **{character: f"{{{character}}}" for character in "[]*-`"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "\u2013": "--",
    "\u2014": "---",
    "\u2018": "{`}",
    "\u2019": "'",
    "\u201c": "{``}",
    "\u201d": "''",
    "\u2212": "$-$",
    "\u00d7": r"$\times$",
    **dict(
        zip("ßæÆøØłŁœŒ", (f"\\{name}{{}}" for name in ("ss", "ae", "AE", "o", "O", "l", "L", "oe", "OE")), strict=True)
    ),
}
ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
GREEK = {
    unicodedata.lookup(f"GREEK {case} LETTER {name.upper().replace('LAMBDA', 'LAMDA')}"): f"$\\{name}$"
    for case, names in (
        ("SMALL", "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau"),
        ("SMALL", "upsilon phi chi psi omega"),
        ("CAPITAL", "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"),
    )
    for name in names.split()
}


def latex_text(text: str) -> str:
    """A character that plain LaTeX has no glyph for becomes its code point, such as [U+4E2D]."""

    def escaped(character: str) -> str:
        if known := SPECIAL.get(character) or GREEK.get(character):
            return known
        if " " <= character <= "~":
            return character
        base, *marks = list(unicodedata.normalize("NFD", character))
        if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in ACCENTS:
            return f"\\{ACCENTS[marks[0]]}{{{base}}}"
        return f"{{[}}U+{ord(character):04X}{{]}}"

    return "".join(map(escaped, unicodedata.normalize("NFC", text)))


def as_latex(results: AnyResults) -> str:
    floats = [
        _float(part, statements.warnings(results.status), continued=index > 0)
        for table in all_tables(results)
        for index, part in enumerate(_parts(table))
    ]
    for index in range(FLOATS_PER_FLUSH - 1, len(floats) - 1, FLOATS_PER_FLUSH):
        floats[index] += "\n\\clearpage"  # LaTeX can hold only so many floats at once
    return "% Needs \\usepackage{booktabs}\n\n" + "\n\n".join(floats) + "\n"


def _parts(table: Table) -> Iterator[Table]:
    """Pieces that fit a page. Each repeats the columns that name its rows."""
    header = [_heading(name) if len(table.header) > 4 else name for name in table.header]
    rows = [[_broken(cell, tall=table.label_columns == 1) for cell in row] for row in table.rows]
    texts = [header, *([f"{cell.text}{cell.detail}" for cell in row] for row in rows)]
    widths = [COLUMN_GAP + max(map(len, "\n".join(column).split("\n"))) for column in zip(*texts, strict=True)]
    room = LINES_PER_FLOAT - min(len(" ".join(table.notes)) // PAGE_CHARACTERS, LINES_PER_FLOAT // 2)
    step = room // max((text.count("\n") + 1 for row in texts[1:] for text in row), default=1) or 1
    names = list(range(table.label_columns))
    groups = [[*names]]
    for index in range(len(names), len(widths)):
        if groups[-1] != names and sum(widths[column] for column in (*groups[-1], index)) > PAGE_CHARACTERS:
            groups.append([*names])
        groups[-1].append(index)
    for columns, start in product(groups, range(0, max(1, len(rows)), step)):
        chosen = itemgetter(*columns)
        yield replace(
            table, header=list(chosen(header)), rows=[list(chosen(row)) for row in rows[start : start + step]]
        )


def _heading(name: str) -> str:
    return fill(name, 10, break_long_words=False, break_on_hyphens=False)


def _broken(cell: Cell, *, tall: bool) -> Cell:
    """With line breaks: in a comparison, and in a table with many columns of figures, above counts and intervals."""
    detail = cell.detail and ("\n" + cell.detail.replace(" ", "\n", 1) if tall else f" {cell.detail}")
    return Cell(cell.text.replace(" against ", "\nagainst "), detail)


def _float(table: Table, warnings: list[str], *, continued: bool) -> str:
    # LaTeX numbers tables itself.
    title = re.sub(r"^Table \d\. ", "", table.title) + (", continued" if continued else "")
    short, caption = (
        latex_text(title),
        latex_text(" ".join([title if title.endswith("?") else f"{title}.", *warnings, *table.notes][:12])),
    )
    alignment = "l" * table.label_columns + "c" * (len(table.header) - table.label_columns)
    return "\n".join(
        [
            r"\begin{table}[htbp]",
            r"\centering\small\setlength{\tabcolsep}{4pt}",
            r"\begin{tabular}{" + alignment + "}",
            r"\toprule",
            " & ".join(map(_cell, map(Cell, table.header), alignment)) + r" \\",
            r"\midrule",
            *(" & ".join(map(_cell, row, alignment)) + r" \\" for row in table.rows),
            r"\bottomrule",
            r"\end{tabular}",
            f"\\caption[{short}]{{{caption}}}",
            *([] if continued else [f"\\label{{tab:{table.key.replace('_', '-')}}}"]),
            r"\end{table}",
        ]
    )


def _cell(cell: Cell, alignment: str) -> str:
    lines = [latex_text(line) for line in cell.text.split("\n")]
    beside, *below = (f"{{\\scriptsize{{}}{line}}}" if line else "" for line in cell.detail.split("\n"))
    lines = [*lines[:-1], lines[-1] + beside, *below]
    if len(lines) == 1:
        return lines[0]
    return rf"\begin{{tabular}}[t]{{@{{}}{alignment}@{{}}}}" + r"\\".join(lines) + r"\end{tabular}"
