"""The tables of scores, and of the concept form's accuracy."""

from typing import Any

import pandas as pd

from analysis.core import ConceptResults, Results
from analysis.core.concepts import FEWEST_CONCEPTS
from analysis.formats.statements import p_value
from analysis.formats.table import NOTHING, Cell, Table, by_method, interval, number, records
from annotation.protocol.methods import method_label

ACCURACY_NOTE = "Picking the end that was pushed towards the concept scores 1, Neither 0.5, and the other end 0."


def how_scored(results: Results) -> str:
    if results.ballots.stop != "never":
        return (
            "Under a stop rule the mean of a direction's answers is biased, so it scores 1 if its majority is Yes or "
            "Partially, and otherwise 0. That gives up the power that telling the two apart would add."
        )
    partially = "" if results.yes_only_leads else ", 0.5 for Partially,"
    return f"An answer scores 1 for Yes{partially} and otherwise 0, and a direction scores the mean of its answers."


def score_tables(results: Results) -> list[Table]:
    cells = {}
    for row in records(results.scores):
        selects = {"model": row["model"], "method": row["method"]}
        cells[row["method"], row["model"]] = Cell(
            number(row["score"]), f"({row['directions']}) {interval(row)}".strip(), selects
        )
    methods = [*results.methods, *(results.of_decoys.methods if results.of_decoys else ())]
    notes = [how_scored(results), "In brackets: the number of directions and, from three, a 95% interval over them."]
    scores = Table(
        "scores",
        "Mean score of directions",
        ["Method", *results.models],
        by_method(methods, cells, results.models),
        1,
        notes,
    )
    return [scores, *_score_comparisons(results.score_comparisons, are_joined=results.status["rounds"] > 1)]


def accuracy_tables(results: ConceptResults) -> list[Table]:
    cells = {(row["method"], row["model"]): _accuracy_cell(row) for row in records(results.accuracy)}
    notes = [
        ACCURACY_NOTE,
        "In brackets: right/wrong/neither and, from three tasks, a 95% interval over tasks.",
        "Chance is 0.5."
        if results.ballots.is_symmetric
        else "The levels are not symmetric, so picking the odder end can beat 0.5.",
    ]
    header = ["Method", *results.models]
    overall = Table(
        "accuracy", "Accuracy by method", header, by_method(results.methods, cells, results.models), 1, notes
    )

    by_concept: dict[tuple[str, str], dict[str, Cell]] = {}
    for row in records(results.accuracy_by_concept):
        by_concept.setdefault((row["concept"], row["model"]), {})[row["method"]] = _accuracy_cell(row)
    rows = []
    for (concept, model), found in sorted(by_concept.items()):
        name = f"{concept} ({model})" if len(results.models) > 1 else concept
        rows.append([Cell(name), *(found.get(method, Cell(NOTHING)) for method in results.methods)])
    header = ["Concept", *map(method_label, results.methods)]
    return [overall, Table("accuracy_by_concept", "Accuracy by concept", header, rows, 1, notes)]


def accuracy_tests(results: ConceptResults) -> list[Table]:
    tables = []
    for key, title in (
        ("accuracy_against_chance", "Methods against chance"),
        ("accuracy_comparisons", "Methods compared"),
    ):
        rows = []
        for row in records(getattr(results, key)):
            names = Cell(_pair(row) if "first" in row else f"{method_label(row['method'])} against chance")
            rows.append([names, Cell(f"{row['tasks']} tasks"), *_test_cells(row, "")])
            if row["p_concepts"] is not None:
                rows.append([names, Cell(f"{row['concepts']} concepts"), *_test_cells(row, "_concepts")])
        notes = [
            "By flipping the signs of paired differences, two-sided, with Holm's correction. Over tasks, a result "
            f"speaks for these vectors alone. From {FEWEST_CONCEPTS} concepts, it is also tested over concepts."
        ]
        if rows:
            tables.append(Table(key, title, ["Methods", "Over", "Difference", "p", "p (Holm)"], rows, 2, notes))
    return tables


def _score_comparisons(table: pd.DataFrame, *, are_joined: bool) -> list[Table]:
    rows = [[Cell(_pair(row)), *_test_cells(row, "")] for row in records(table)]
    if table["test"].eq("normal approximation").any():
        test = "With this many pairs, p is from a normal approximation to the permutation test"
    else:
        test = "p is from shuffling directions within each model 9,999 times"
    notes = [
        f"Averaged over the models that have both, with a 95% interval. {test}, two-sided. Holm's correction is "
        "over all pairs."
    ]
    if are_joined:
        notes.append("A difference is taken within the rounds that have both, so it need not be that of their means.")
    if table["p"].isna().any():
        notes.append("Methods that share no round are not tested, since their panels differ.")
    header = ["Methods", "Difference", "p", "p (Holm)"]
    return [Table("score_comparisons", "Scores compared", header, rows, 1, notes)] if rows else []


def _accuracy_cell(row: dict[Any, Any]) -> Cell:
    detail = f"({row['right']}/{row['wrong']}/{row['neither']}) {interval(row)}".strip()
    return Cell(number(row["score"]), detail, {key: row[key] for key in ("model", "method", "concept") if key in row})


def _pair(row: dict[Any, Any]) -> str:
    return (
        f"{method_label(row['first'])} against {'decoys' if row.get('against_decoys') else method_label(row['second'])}"
    )


def _test_cells(row: dict[Any, Any], suffix: str) -> list[Cell]:
    p_values = [row[f"p{suffix}"], row[f"p{suffix}_holm"]]
    return [
        Cell(number(row["difference"]), interval(row, suffix)),
        *(Cell(NOTHING if p is None else p_value(p)) for p in p_values),
    ]
