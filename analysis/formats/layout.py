"""The paper's tables and their statistics as they are printed, once for all formats."""

from dataclasses import replace
from typing import Any

import pandas as pd

from analysis.core import Results
from analysis.formats import statements
from analysis.formats.agreement_layout import agreement_tables
from analysis.formats.statements import p_value
from analysis.formats.table import NOTHING, Cell, Table, by_method, interval, number
from annotation.protocol.forms.paper import INTERPRETABLE, OUTCOMES, category_label
from annotation.protocol.methods import method_label

COUNTED = {True: "Yes alone", False: "Yes or Partially"}  # by whether the reading is yes_only


def paper_tables(results: Results) -> list[Table]:
    """Tables 1 to 4, each with its other reading. The study's primary reading comes first."""
    first = [_table1(results, "table1"), _table1(results, "table1_yes_only")]
    second = [_table2(results, "table2"), _table2(results, "table2_interpretable_only")]
    fourth = [_table4(results, "table4"), _table4(results, "table4_interpretable_only")]
    if results.yes_only_leads:
        first.reverse()
    if results.ballots.reading == "interpretable_only":
        second.reverse()
        fourth.reverse()
    return [*first, *_decoys(results), *second, _table3(results), *fourth]


def statistics_tables(results: Results) -> list[Table]:
    keys = ["comparisons", "comparisons_yes_only"]
    if results.yes_only_leads:
        keys.reverse()
    compared = [_comparisons(results, key) for key in keys if len(getattr(results, key))]
    return [*compared, *agreement_tables(results), _robustness(results)]


def _share(row: dict[Any, Any], **selects: Any) -> Cell:
    if not row["directions"]:
        return Cell(NOTHING)
    named = {key: row[key] for key in ("method", "model", "verdict", "category") if key in row}
    return Cell(number(row["proportion"]), f"({round(row['count'], 2):g}/{row['directions']})", named | selects)


def _table1(results: Results, key: str) -> Table:
    yes_only = key.endswith("yes_only")
    cells = {}
    for row in getattr(results, key).to_dict("records"):
        cell = _share(row, verdict=_verdict_filter(results, yes_only))
        cells[row["method"], row["model"]] = Cell(cell.text, f"{cell.detail} {interval(row)}".strip(), cell.selects)
    notes = ["In brackets: the count of directions, and Wilson's 95% interval."]
    title = f"Table 1. Proportion of interpretable directions ({COUNTED[yes_only]})"
    return Table(key, title, ["Method", *results.models], by_method(results.methods, cells, results.models), 1, notes)


def _decoys(results: Results) -> list[Table]:
    if results.of_decoys is None:
        return []
    rows = []
    for yes_only in (results.yes_only_leads, not results.yes_only_leads):
        table = _table1(results.of_decoys, "table1_yes_only" if yes_only else "table1")
        rows.append([Cell(COUNTED[yes_only]), *table.rows[0][1:]])
    notes = [
        "A decoy's tasks mix unrelated directions, so nothing changes in common. This is the floor for the table of "
        "interpretable directions. In brackets: the count, and Wilson's 95% interval."
    ]
    return [
        Table("decoys", "Proportion of decoys that passed", ["Counting", *results.of_decoys.models], rows, 1, notes)
    ]


def _verdict_filter(results: Results, yes_only: bool) -> str | list[str]:
    """The atlas's "interpretable" follows the study's reading."""
    if yes_only:
        return "yes"
    return list(INTERPRETABLE) if results.yes_only_leads else "interpretable"


def _only_counted(results: Results) -> dict[str, str]:
    return {} if results.status["directions_judged"] == results.status["directions"] else {"counted": "yes"}


def _category_scope(results: Results, key: str) -> tuple[str, dict[str, str]]:
    if key.endswith("interpretable_only"):
        words = "directions with the verdict Yes alone" if results.yes_only_leads else "interpretable directions alone"
        return words, {"verdict": "interpretable"}
    return "all directions that anyone categorised", {}


def _table2(results: Results, key: str) -> Table:
    words, selects = _category_scope(results, key)
    models = {} if results.table2_models == results.models else {"model": results.table2_models}
    rows = getattr(results, key).to_dict("records")
    cells = {(row["method"], row["category"]): _share(row, **selects, **models) for row in rows}
    notes = [f"Pooled over {', '.join(results.table2_models)}. Tied categories share a direction."]
    header = ["Method", *map(category_label, results.categories)]
    title = f"Table 2. Proportion of direction categories ({words})"
    return Table(key, title, header, by_method(results.methods, cells, results.categories), 1, notes)


def _long(table: pd.DataFrame, column: str, label: Any, **selects: Any) -> list[list[Cell]]:
    """As the paper prints Tables 3 and 4: the largest share first, no zeros, and each name only once."""
    groups: dict[tuple[str, str], list[dict[Any, Any]]] = {}
    for row in table.to_dict("records"):
        groups.setdefault((row["method"], row["model"]), []).append(row)
    rows = []
    named = None
    for (method, model), group in groups.items():
        for index, row in enumerate(sorted((row for row in group if row["count"]), key=lambda row: -row["count"])):
            names = [Cell("" if method == named else method_label(method)), Cell("" if index else model)]
            rows.append([*names, Cell(label(row[column])), _share(row, **selects)])
            named = method
    return rows


def _table3(results: Results) -> Table:
    header = ["Method", "Model", "Interpretable?", "Proportion"]
    rows = _long(results.table3, "verdict", OUTCOMES.get, **_only_counted(results))
    return Table("table3", "Table 3. Verdicts by method and model", header, rows, 3, [])


def _table4(results: Results, key: str) -> Table:
    words, selects = _category_scope(results, key)
    rows = _long(getattr(results, key), "category", category_label, **selects)
    title = f"Table 4. Direction categories by method and model ({words})"
    return Table(key, title, ["Method", "Model", "Direction type", "Proportion"], rows, 3, [])


def as_matrix(results: Results, table: Table) -> Table:
    """Table 3 or 4 for a screen: a row for each method and model, with bars. Any other table stays as it is."""
    if table.key == "table3":
        column = "verdict"
        label = OUTCOMES.__getitem__
        selects = _only_counted(results)
    elif table.key.startswith("table4"):
        column = "category"
        label = category_label
        selects = _category_scope(results, table.key)[1]
    else:
        return table
    figures: pd.DataFrame = getattr(results, table.key)
    cells: dict[tuple[str, str], list[Cell]] = {}
    for row in figures.to_dict("records"):
        cell = replace(_share(row, **selects), bar=row["proportion"])
        cells.setdefault((method_label(row["method"]), row["model"]), []).append(cell)
    header = ["Method", "Model", *map(label, dict.fromkeys(figures[column]))]
    rows = [[*map(Cell, names), *row] for names, row in cells.items()]
    return replace(table, header=header, rows=rows, label_columns=2)


def _comparisons(results: Results, key: str) -> Table:
    table: pd.DataFrame = getattr(results, key)
    rows = [
        [
            Cell(row["model"]),
            Cell(f"{method_label(row['method'])} against {method_label(row['other'])}"),
            Cell(f"{row['count']}/{row['directions']} against {row['other_count']}/{row['other_directions']}"),
            Cell(p_value(row["p"])),
            Cell(p_value(row["p_holm"])),
        ]
        for row in table.to_dict("records")
    ]
    title = f"Methods compared ({COUNTED[key.endswith('yes_only')]})"
    notes = ["Fisher's exact test, two-sided, on directions. Holm's correction is within each model."]
    if results.status["rounds"] > 1:
        notes.append("Only methods that are in the same rounds are tested.")
    return Table(
        key,
        title,
        ["Model", "Methods", "Directions", "p", "p (Holm)"],
        rows,
        2,
        notes + statements.fisher_conclusions(table, results.status),
    )


def _robustness(results: Results) -> Table:
    cells = {
        (row["method"], row["model"]): Cell(f"{number(row['low'])} to {number(row['high'])}")
        for row in results.robustness.dropna().to_dict("records")
    }
    title = f"Interpretable directions with each annotator left out in turn ({COUNTED[results.yes_only_leads]})"
    notes = ["Leaving a vote out can make or break a tie, and a tie goes to the cautious side."]
    return Table(
        "robustness", title, ["Method", *results.models], by_method(results.methods, cells, results.models), 1, notes
    )
