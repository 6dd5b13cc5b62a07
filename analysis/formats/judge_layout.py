"""What is said and shown of a model judge. All of it is marked as model-labelled."""

from typing import Any

import pandas as pd

from analysis.core import AnyResults, ConceptResults, Results
from analysis.core.judges import JudgeResults
from analysis.formats.plots import question_plot
from analysis.formats.table import NOTHING, Cell, Table, interval, number, records
from annotation.lib.phrases import counted
from annotation.protocol.methods import method_label
from annotation.protocol.own_questions import OwnQuestion

UNCHECKED = (
    "This judge is unchecked: no person has answered a task that it answered, so its figures may be far from a panel's."
)
# Below this, agreement is usually called slight.
LOW_KAPPA = 0.2
HEADER = ["Method", "Model", "Judge", "Panel"]


def judge_sentences(judge: JudgeResults) -> list[str]:
    asked = judge.answers + judge.invalid
    sentences = [
        f"{judge.name} was asked {asked:,} of {counted(judge.tasks, 'task')}, and gave "
        f"{counted(judge.answers, 'valid answer')}; {judge.invalid:,} stayed invalid. "
        "They are model-labelled, and in none of the panel's tables."
    ]
    if not judge.saw_the_final_wording:
        sentences.append("It saw an earlier wording than the round now has.")
    if not judge.answers:
        return [*sentences, "So it has no scores, and cannot stand in for people."]
    if judge.agreement is None:
        return [*sentences, UNCHECKED]
    agreement = judge.agreement
    sentences.append(
        f"It gave a person's answer to the same task in {agreement['raw']:.0%} of "
        f"{counted(agreement['pairs'], 'pair')} (kappa {number(agreement['kappa'])})."
    )
    if agreement["people"]["pairs"]:
        sentences.append(f"People agreed with each other in {agreement['people']['raw']:.0%}.")
    elif agreement["people_across_tasks"]["pairs"] and agreement["across_tasks"]["pairs"]:
        sentences.append(
            f"No two people read the same task. Across a direction's tasks it agreed with them in "
            f"{agreement['across_tasks']['raw']:.0%}, and they with each other in "
            f"{agreement['people_across_tasks']['raw']:.0%}."
        )
    if judge.panel.status["decoy_directions"]:
        sentences.append("These pairs include decoys, which the panel's own figure of agreement leaves out.")
    if agreement["kappa"] is not None and agreement["kappa"] < LOW_KAPPA:
        sentences.append("Its agreement with people is little or no better than chance.")
    return sentences


def judge_tables(judge: JudgeResults, place: int) -> list[Table]:
    tables = [_scores(judge, place)]
    for order, replies in enumerate(judge.own.with_decoys.replies if judge.answers else (), 1):
        tables.append(_replies(judge, replies.question, f"judge{place}_question{order}"))
    if judge.agreement:
        tables.append(_agreement(judge, place))
    if judge.agreement and len(judge.differing):
        tables.append(_differing(judge, place))
    return tables


def scores_of(results: AnyResults) -> pd.DataFrame:
    return results.accuracy if isinstance(results, ConceptResults) else results.scores


def _scores(judge: JudgeResults, place: int) -> Table:
    sides = {"judge": judge.own, "panel": judge.panel}
    cells: dict[tuple[str, str], dict[str, Cell]] = {}
    figures = []
    for side, results in sides.items():
        for row in records(scores_of(results)) if len(results.with_decoys.verdict) else ():
            cells.setdefault((method_label(row["method"]), row["model"]), {})[side] = Cell(
                number(row["score"]), interval(row)
            )
            figures.append(
                {"labelled_by": side} | {key: row[key] for key in ("model", "method", "score", "low", "high")}
            )
    for side, results in sides.items():
        for row in records(results.decoys) if isinstance(results, Results) else ():
            if row["directions"]:
                count = row["count_yes_only" if results.ballots.reading == "yes_only" else "count"]
                cell = Cell(number(count / row["directions"]), f"({count}/{row['directions']})")
                cells.setdefault(("decoy, share that passed", row["model"]), {})[side] = cell
    what = "Accuracy" if judge.own.ballots.asks_concept else "Mean scores"
    title = f"{what} by the judge {judge.name} (model-labelled), beside the panel's"
    notes = [*judge_sentences(judge), "In square brackets: a 95% interval."]
    return Table(f"judge{place}", title, HEADER, _side_by_side(cells), 2, notes, pd.DataFrame(figures))


def _replies(judge: JudgeResults, question: OwnQuestion, key: str) -> Table:
    plots = {"judge": question_plot(judge.own, question), "panel": question_plot(judge.panel, question)}
    cells: dict[tuple[str, str], dict[str, Cell]] = {}
    figures = []
    for side, plot in plots.items():
        for panel in plot.panels:
            for point in panel.points:
                figure = {"value": point.value, "low": point.low, "high": point.high}
                cells.setdefault((point.label, panel.title), {})[side] = Cell(number(point.value), interval(figure))
                figures.append({"labelled_by": side, "model": panel.title, "method": point.label, **figure})
    title = f"Replies of the judge {judge.name} (model-labelled), beside the panel's"
    notes = [f"{plots['judge'].title}. In brackets: a 95% interval over directions."]
    return Table(key, title, HEADER, _side_by_side(cells), 2, notes, pd.DataFrame(figures))


def _side_by_side(cells: dict[tuple[str, str], dict[str, Cell]]) -> list[list[Cell]]:
    return [
        [*map(Cell, names), *(found.get(side, Cell(NOTHING)) for side in ("judge", "panel"))]
        for names, found in cells.items()
    ]


def _agreement(judge: JudgeResults, place: int) -> Table:
    assert judge.agreement
    found: dict[str, dict[str, Any]] = {
        "Judge and a person, same task": judge.agreement,
        "Two people, same task": judge.agreement["people"],
        "Judge and a person, two tasks of a direction": judge.agreement["across_tasks"],
        "Two people, two tasks of a direction": judge.agreement["people_across_tasks"],
    }
    figures = [{"between": name, **{key: row[key] for key in ("pairs", "raw", "kappa")}} for name, row in found.items()]
    rows = [
        [Cell(row["between"]), Cell(f"{row['pairs']:,}"), Cell(number(row["raw"])), Cell(number(row["kappa"]))]
        for row in figures
    ]
    title = f"Agreement of the judge {judge.name} (model-labelled) with people"
    notes = ["On the main question. Cohen's kappa is 0 where answers agree only as their frequencies would."]
    return Table(
        f"judge{place}_agreement", title, ["Between", "Pairs", "Raw", "Kappa"], rows, 1, notes, pd.DataFrame(figures)
    )


def _differing(judge: JudgeResults, place: int) -> Table:
    rows = []
    for row in records(judge.differing):
        names = [Cell(row["model"]), Cell(method_label(row["method"])), Cell(str(row["direction"]))]
        selects = {key: row[key] for key in ("model", "method", "direction")}
        rows.append([*names, Cell(number(row["judge"])), Cell(number(row["panel"]), selects=selects)])
    title = f"Directions whose scores differ most between the judge {judge.name} (model-labelled) and the panel"
    return Table(
        f"judge{place}_differences",
        title,
        ["Model", "Method", "Direction", "Judge", "Panel"],
        rows,
        3,
        [],
        judge.differing,
    )
