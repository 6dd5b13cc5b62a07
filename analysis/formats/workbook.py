"""One Excel workbook, a sheet for each table, with figures as numbers and names as text."""

import io

import xlsxwriter

from analysis.core import AnyResults
from analysis.formats import statements
from analysis.formats.contents import all_tables
from analysis.formats.table import records


def as_workbook(results: AnyResults) -> bytes:
    content = io.BytesIO()
    options = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with xlsxwriter.Workbook(content, options) as book:
        bold, decimals = book.add_format({"bold": True}), book.add_format({"num_format": "0.000"})
        for table in all_tables(results):
            frame = getattr(results, table.key) if table.figures is None else table.figures
            sheet = book.add_worksheet(table.key)
            above = [table.title, *statements.warnings(results.status)]
            for row, text in enumerate(above):
                sheet.write_string(row, 0, text, bold)
            sheet.write_row(len(above) + 1, 0, list(frame.columns), bold)
            sheet.set_column(0, len(frame.columns), 22)
            for row, record in enumerate(records(frame), len(above) + 2):
                for column, value in enumerate(record.values()):
                    # `write` would take "{=…}" for an array formula, whatever the options say.
                    write = sheet.write_string if isinstance(value, str) else sheet.write
                    write(row, column, value, decimals if isinstance(value, float) else None)
            sheet.write_column(len(above) + len(frame) + 3, 0, table.notes)
    return content.getvalue()
