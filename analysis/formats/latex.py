"""Tables for booktabs, with no other package, that fit an article of one column or two."""

import re
from collections.abc import Iterator, Sequence

from analysis.core import AnyResults
from analysis.formats import statements
from analysis.formats.contents import all_tables
from analysis.formats.latex_fitting import COLUMN_EMS, Fitted, Lines, fitted
from analysis.formats.latex_text import latex_text
from analysis.formats.table import Table

PREAMBLE = "% Needs \\usepackage{booktabs}\n\n"
# A float cannot break across pages, so a longer table continues in another.
LINES_PER_FLOAT = 44
CAPTION_CHARACTERS_PER_LINE = 42
MOST_NOTE_CHARACTERS = 700
FLOATS_PER_FLUSH = 15
MINUS = "\u2212"
Rows = list[list[Lines]]


def as_latex(results: AnyResults) -> str:
    warnings = statements.warnings(results.status)
    floats = [text for table in all_tables(results) for text in _floats(table, warnings)]
    return _joined(floats)


def table_as_latex(table: Table, warnings: Sequence[str]) -> str:
    return _joined(list(_floats(table, warnings)))


def _joined(floats: list[str]) -> str:
    for index in range(FLOATS_PER_FLUSH - 1, len(floats) - 1, FLOATS_PER_FLUSH):
        floats[index] += "\n\\clearpage"  # LaTeX can hold only so many floats at once
    return PREAMBLE + "\n\n".join(floats) + "\n"


def _floats(table: Table, warnings: Sequence[str]) -> Iterator[str]:
    title = re.sub(r"^Table \d\. ", "", table.title)  # LaTeX numbers tables itself
    sentence = title if title.endswith("?") else f"{title}."
    notes = _first_notes(table.notes)
    label = _label(table.key)
    layout = fitted(table)
    environment = "table" if layout.ems <= COLUMN_EMS else "table*"
    caption_lines = len(" ".join([sentence, *warnings, *notes])) // CAPTION_CHARACTERS_PER_LINE
    if environment == "table*":
        caption_lines = caption_lines * 2 // 3
    warned = [_with_references(latex_text(warning)) for warning in warnings]

    for place, rows in enumerate(_pages(layout, LINES_PER_FLOAT - 1.1 * caption_lines)):
        if place:
            caption = " ".join([f"Table~\\ref{{{label}}}, continued.", *warned])
            ending = [f"\\caption[{latex_text(title)}, continued]{{{caption}}}"]
        else:
            caption = " ".join([latex_text(sentence), *warned, *map(latex_text, notes)])
            ending = [f"\\caption[{latex_text(title)}]{{{caption}}}", f"\\label{{{label}}}"]
        yield "\n".join([f"\\begin{{{environment}}}[tp]", *_tabular(layout, rows), *ending, f"\\end{{{environment}}}"])


def _first_notes(notes: list[str]) -> list[str]:
    kept: list[str] = []
    for note in notes:
        if kept and len(" ".join([*kept, note])) > MOST_NOTE_CHARACTERS:
            return [*kept, "Further notes are in tables.md."]
        kept.append(note)
    return kept


def _label(key: str) -> str:
    return f"tab:{key.replace('_', '-')}"


def _with_references(text: str) -> str:
    text = re.sub(r"Tables (\d) to (\d)", r"Tables~\\ref{tab:table\1} to~\\ref{tab:table\2}", text)
    return re.sub(r"Table (\d)", r"Table~\\ref{tab:table\1}", text)


def _pages(layout: Fitted, lines: float) -> Iterator[Rows]:
    """A label that is left out because it stands above is repeated at the top of each."""
    room = lines - _height(layout.header)
    labels = layout.rows[0][: layout.label_columns] if layout.rows else []
    page: Rows = []
    used = 0.0
    for row in layout.rows:
        labels = [cell if cell.texts[0] else above for cell, above in zip(row, labels, strict=False)]
        if page and used + _height(row) > room:
            yield page
            page = []
            used = 0
        page.append(row if page else [*labels, *row[len(labels) :]])
        used += _height(page[-1])
    yield page


def _height(row: list[Lines]) -> float:
    """In lines, with the space after a row of several."""
    lines = max(cell.height for cell in row)
    return lines + 0.2 if lines > 1 else 1


def _tabular(layout: Fitted, rows: Rows) -> list[str]:
    alignment = "l" * layout.label_columns + "c" * (len(layout.header) - layout.label_columns)
    size, gap = (r"\scriptsize", 2) if layout.is_tiny else (r"\small", 4)
    return [
        rf"\sloppy\centering{size}\setlength{{\tabcolsep}}{{{gap}pt}}",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        " & ".join(map(_cell, layout.header, alignment)) + r" \\",
        r"\midrule",
        *(
            " & ".join(map(_cell, row, alignment)) + (r" \\\addlinespace[2pt]" if _height(row) > 1 else r" \\")
            for row in rows
        ),
        r"\bottomrule",
        r"\end{tabular}",
    ]


def _cell(cell: Lines, alignment: str) -> str:
    signed = _with_minus_signs if alignment == "c" else str
    lines = [latex_text(signed(line)) for line in cell.texts]
    details = [_with_minus_signs(line).replace(MINUS, latex_text(MINUS)) for line in cell.details]  # only figures
    beside, *below = (f"{{\\scriptsize{{}}{line}}}" if line else "" for line in details)
    lines = [*lines[:-1], lines[-1] + beside, *below]
    if len(lines) == 1:
        return lines[0]
    return rf"\begin{{tabular}}[t]{{@{{}}{alignment}@{{}}}}" + r"\\".join(lines) + r"\end{tabular}"


def _with_minus_signs(figures: str) -> str:
    return re.sub(r"(?<![^\s\[])-(?=\d)", MINUS, figures)
