"""One Excel workbook, a sheet for each table, with figures as numbers and names in the words of the page."""

import io
import re
from collections.abc import Callable
from typing import Any

import xlsxwriter

from analysis.core import AnyResults
from analysis.formats import statements
from analysis.formats.contents import all_tables
from analysis.formats.table import records
from annotation.protocol.forms.paper import OUTCOMES, category_label
from annotation.protocol.methods import method_label

HEADINGS = {
    "low": "95% interval, from",
    "high": "95% interval, to",
    "low_concepts": "95% interval over concepts, from",
    "high_concepts": "95% interval over concepts, to",
    "p": "p",
    "p_holm": "p (Holm)",
    "p_concepts": "p over concepts",
    "p_concepts_holm": "p over concepts (Holm)",
    "first": "Method",
    "second": "Against",
    "other": "Against",
    "other_count": "Its count",
    "other_directions": "Its directions",
    "count_yes_only": "Count (Yes alone)",
    "proportion_yes_only": "Proportion (Yes alone)",
    "krippendorff_alpha": "Krippendorff's alpha",
    "gwet_ac1": "Gwet's AC1",
}
RANGE_HEADINGS = {"low": "Lowest", "high": "Highest"}
LABELS: dict[str, Callable[[str], str]] = {
    **dict.fromkeys(("method", "other", "first", "second"), lambda method: method_label(method) or "All"),
    "verdict": OUTCOMES.__getitem__,
    "category": category_label,
}


def as_workbook(results: AnyResults) -> bytes:
    content = io.BytesIO()
    options = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with xlsxwriter.Workbook(content, options) as book:
        bold = book.add_format({"bold": True})
        decimals = book.add_format({"num_format": "0.000"})
        small_p = book.add_format({"num_format": "0.0E+00"})

        def format_of(key: str, value: Any) -> Any:
            if not isinstance(value, float):
                return None
            return small_p if key.split("_")[0] == "p" and value < 0.001 else decimals

        for table in all_tables(results):
            frame = getattr(results, table.key) if table.figures is None else table.figures
            sheet = book.add_worksheet(_in_words(table.key))
            above = [table.title, *statements.warnings(results.status)]
            for row, text in enumerate(above):
                sheet.write_string(row, 0, text, bold)
            headings = RANGE_HEADINGS if table.key == "robustness" else HEADINGS
            sheet.write_row(len(above) + 1, 0, [headings.get(key) or _in_words(key) for key in frame.columns], bold)
            sheet.set_column(0, len(frame.columns), 22)
            for row, record in enumerate(records(frame), len(above) + 2):
                for column, (key, value) in enumerate(record.items()):
                    if isinstance(value, str):
                        # `write` would take "{=…}" for an array formula, whatever the options say.
                        sheet.write_string(row, column, LABELS.get(key, str)(value))
                    else:
                        sheet.write(row, column, value, format_of(key, value))
            for row, note in enumerate(table.notes, len(above) + len(frame) + 3):
                sheet.write_string(row, 0, note)
    return content.getvalue()


def _in_words(key: str) -> str:
    return re.sub(r"(\d+)", r" \1", key).replace("_", " ").capitalize().replace("yes only", "Yes alone")
