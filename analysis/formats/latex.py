"""Tables for booktabs that compile under any engine, with no other package, whatever the names hold."""

import unicodedata

from analysis.core import Results
from analysis.formats import statements
from analysis.formats.layout import Cell, Table, all_tables

# A float cannot break across pages, so a longer table continues in another.
ROWS_PER_FLOAT = 40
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


def as_latex(results: Results) -> str:
    floats = [
        _float(table, start, statements.warnings(results.status))
        for table in all_tables(results)
        for start in range(0, max(1, len(table.rows)), ROWS_PER_FLOAT)
    ]
    for place in range(FLOATS_PER_FLUSH - 1, len(floats) - 1, FLOATS_PER_FLUSH):
        floats[place] += "\n\\clearpage"  # LaTeX can hold only so many floats at once
    return "% Needs \\usepackage{booktabs}\n\n" + "\n\n".join(floats) + "\n"


def _float(table: Table, start: int, warnings: list[str]) -> str:
    # LaTeX numbers tables itself.
    title = table.title.split(". ", 1)[-1] + (", continued" if start else "")
    short, caption = latex_text(title), latex_text(" ".join([f"{title}.", *warnings, *table.notes][:12]))
    alignment = "l" * table.label_columns + "c" * (len(table.header) - table.label_columns)
    return "\n".join(
        [
            r"\begin{table}[htbp]",
            r"\centering\small",
            r"\begin{tabular}{" + alignment + "}",
            r"\toprule",
            " & ".join(_heading(name, len(table.header)) for name in table.header) + r" \\",
            r"\midrule",
            *(" & ".join(map(_cell, row)) + r" \\" for row in table.rows[start : start + ROWS_PER_FLOAT]),
            r"\bottomrule",
            r"\end{tabular}",
            f"\\caption[{short}]{{{caption}}}",
            *([] if start else [f"\\label{{tab:{table.key.replace('_', '-')}}}"]),
            r"\end{table}",
        ]
    )


def _stacked(lines: list[str]) -> str:
    return r"\begin{tabular}[t]{@{}c@{}}" + r"\\".join(lines) + r"\end{tabular}"


def _heading(name: str, columns: int) -> str:
    """Headings of a wide table take two lines, so that it fits an ordinary page."""
    lines = name.rsplit(" ", 1) if columns > 4 else [name]
    return _stacked([latex_text(line) for line in lines]) if len(lines) > 1 else latex_text(name)


def _cell(cell: Cell) -> str:
    counts, _, interval = cell.detail.partition(" ")
    first = latex_text(cell.text) + (f" {{\\scriptsize {counts}}}" if counts else "")
    return _stacked([first, f"{{\\scriptsize {interval}}}"]) if interval else first
