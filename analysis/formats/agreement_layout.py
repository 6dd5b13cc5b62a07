"""The tables of agreement on a form's main question."""

import pandas as pd

from analysis.core import AnyResults
from analysis.formats.table import Cell, Table, number
from annotation.protocol.methods import method_label


def agreement_tables(results: AnyResults) -> list[Table]:
    """A second table only where it says something else: with several tasks a direction and several answers a task."""
    several_tasks = results.status["directions_with_several_tasks"]
    several_answers = results.status["tasks_with_several_answers"]
    over = "Over right, wrong and neither" if results.ballots.asks_concept else "Over the four verdicts"
    note = f"{over}, on directions with two answers or more."
    if several_tasks:
        which = "both to the same task and to different tasks" if several_answers else "to different tasks"
        note += f" This compares answers {which} of one direction, so it reflects how the tasks differ"
        note += " as well as how the people do."
    elif several_answers:
        note += " All answers to a direction are to the same task, so these people read the same text."
    tables = [_agreement(results.agreement, "agreement", "Agreement", "directions", note)]
    if several_tasks and several_answers:
        note = f"{over}, on tasks with two answers or more, so these people read the same text."
        title = "Agreement on the same task"
        tables.append(_agreement(results.agreement_same_task, "agreement_same_task", title, "tasks", note))
    return tables


def _agreement(table: pd.DataFrame, key: str, title: str, units: str, note: str) -> Table:
    rows = []
    notes = [note]
    for record in table.to_dict("records"):
        name = method_label(record["method"]) or "All"
        counts = [Cell(str(record[count])) for count in (units, "answers")]
        figures = [Cell(number(record[figure])) for figure in ("raw", "krippendorff_alpha", "gwet_ac1")]
        rows.append([Cell(name), *counts, *figures])
        if record["note"]:
            notes.append(f"{name}: {record['note']}")
    header = ["Method", units.capitalize(), "Answers", "Raw", "Krippendorff's alpha", "Gwet's AC1"]
    return Table(key, title, header, rows, 1, notes)
