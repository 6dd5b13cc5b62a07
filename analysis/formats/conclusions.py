"""What a round's scores allow one to conclude, in plain sentences."""

from math import comb
from typing import Any

from analysis.core import AnyResults, ConceptResults, Results
from analysis.core.concepts import CONTROL, FEWEST_CONCEPTS
from analysis.formats import statements
from analysis.formats.score_layout import how_scored
from analysis.formats.table import number, records
from annotation.lib.phrases import counted
from annotation.protocol.methods import method_label
from annotation.protocol.sizing import SIGNIFICANCE, could_be_significant

MOST_NAMED = 8
Row = dict[Any, Any]


def conclusions(results: AnyResults) -> list[str]:
    """None is drawn until the round is complete or closed."""
    if results.status["provisional"]:
        return [statements.NO_CONCLUSION]
    sentences = _of_concepts(results) if isinstance(results, ConceptResults) else _of_scores(results)
    return [*sentences, *statements.closed_early(results.status)] if sentences else []


def leading_conclusion(results: AnyResults) -> str:
    """The one that answers the study's question: the clearest difference between methods, or else from a baseline."""
    if results.status["provisional"]:
        return statements.NO_CONCLUSION
    if isinstance(results, ConceptResults):
        if pairs := records(results.accuracy_comparisons):
            clearest = min(pairs, key=lambda row: row["p_holm"])
            return _between_methods(clearest) + _over_concepts(clearest)
        return next(iter(_of_concepts(results)), "")
    if not (tested := [row for row in records(results.score_comparisons) if row["p"] is not None]):
        return ""
    row = min(tested, key=lambda row: (row["against_decoys"], row["p_holm"]))
    sentence = _against(row, "decoys", row["first"]) if row["against_decoys"] else _between_methods(row)
    return f"By mean score, {sentence}{_disagreement(row)}"


def _of_scores(results: Results) -> list[str]:
    rows = records(results.score_comparisons)
    tested = [row for row in rows if row["p"] is not None]
    between = sorted((row for row in tested if not row["against_decoys"]), key=lambda row: row["p_holm"])
    sentences = [_between_methods(row) + _disagreement(row) for row in between[:MOST_NAMED]]
    sentences += _the_rest(between)
    if not all(map(_is_shown, between)):
        sentences.append("A difference that is not shown may still be there.")
    sentences += _decoys_passed(results)
    sentences += [_against(row, "decoys", row["first"]) + _disagreement(row) for row in tested if row["against_decoys"]]
    if tested and not could_be_significant(10**9, len(tested)) and tested[0]["test"] == "permutation":
        sentences.append(f"With {len(tested)} comparisons, no result could be significant.")
    if len(tested) < len(rows):
        sentences.append("Methods that share no round are not compared, since their panels differ.")
    if tested and results.ballots.stop != "never":
        sentences.append(how_scored(results))
    return sentences


def _decoys_passed(results: Results) -> list[str]:
    table = results.decoys
    if not (judged := table["directions"].sum()):
        return []
    passed = f"{table['count'].sum()} of {counted(judged, 'decoy')} passed as Yes or Partially"
    return [f"{passed}, and {table['count_yes_only'].sum()} as Yes, though nothing changes in common in their tasks."]


def _of_concepts(results: ConceptResults) -> list[str]:
    by_chance = records(results.accuracy_against_chance)
    pairs = sorted(records(results.accuracy_comparisons), key=lambda row: row["p_holm"])
    sentences = [_against(row, "chance", row["method"]) + _over_concepts(row) for row in by_chance]
    if not results.ballots.is_symmetric:
        control = (
            "Random directions are the control"
            if CONTROL in results.methods
            else "The round has no random directions as a control"
        )
        sentences.append(
            "The levels are not symmetric, so picking the odder end can win, and no method is held against "
            f"chance. {control}."
        )
    sentences += [_between_methods(row) + _over_concepts(row) for row in pairs[:MOST_NAMED]]
    sentences += _the_rest(pairs)
    methods = len(results.accuracy["method"].unique())
    possible = comb(methods, 2) if results.ballots.is_symmetric else (methods - 1) * (CONTROL in results.methods)
    if len(pairs) < possible:
        sentences.append(
            "Some methods are not compared, since they have no answered task of the same round, concept and number."
        )
    for rows, what in ((by_chance, "against chance"), (pairs, "between methods")):
        tasks = max((row["tasks"] for row in rows), default=0)
        if rows and not could_be_significant(2 ** min(tasks, 64), len(rows)):
            sentences.append(f"With {counted(tasks, 'task')} to compare, no result {what} could be significant.")
    if any(row["concepts"] < FEWEST_CONCEPTS for row in [*by_chance, *pairs]):
        sentences.append(
            f"With fewer than {FEWEST_CONCEPTS} concepts, a test is over tasks, and speaks for these vectors alone."
        )
    return sentences


def _is_shown(row: Row, suffix: str = "") -> bool:
    return row[f"p{suffix}_holm"] <= SIGNIFICANCE


def _between_methods(row: Row) -> str:
    first = method_label(row["first"])
    second = method_label(row["second"])
    if _is_shown(row):
        return f"{first} scores higher than {second}, by {_difference(row)}."
    return f"{first} is not shown to differ from {second}: the difference is {_difference(row)}."


def _against(row: Row, baseline: str, method: str) -> str:
    name = method_label(method)
    if not _is_shown(row):
        return f"{name} is not shown to do better than {baseline}: the difference is {_difference(row)}."
    if row["difference"] < 0:
        return f"{name} does worse than {baseline}: the difference is {_difference(row)}."
    return f"{name} does better than {baseline}, by {_difference(row)}."


def _difference(row: Row) -> str:
    interval = (
        "too few for an interval"
        if row["low"] is None
        else f"95% interval {number(row['low'])} to {number(row['high'])}"
    )
    if row["low"] is not None and row["low"] * row["high"] > 0 and not _is_shown(row):
        interval = f"uncorrected {interval}"  # or it would seem to contradict the test
    return f"{number(row['difference'])} ({interval}; Holm's {_p(row['p_holm'])})"


def _p(value: float) -> str:
    return f"p {'' if value < 0.001 else '= '}{statements.p_value(value).replace('<', '< ')}"


def _disagreement(row: Row) -> str:
    lowest = f"{number(row['lowest'])} on {row['lowest_model']}"
    highest = f"{number(row['highest'])} on {row['highest_model']}"
    if row["models_disagree"]:
        return f" The models disagree: it runs from {lowest} to {highest}."
    if _is_shown(row) and row["models"] > 1 and row["lowest"] < 0 < row["highest"]:
        return f" It does not point one way on all models, though chance could explain that: {lowest}, and {highest}."
    return ""


def _over_concepts(row: Row) -> str:
    if row["p_concepts"] is None:
        return ""
    concepts = f"the {row['concepts']} concepts ({_p(row['p_concepts_holm'])})"
    if _is_shown(row, "_concepts"):
        return f" Over {concepts}, a difference is shown{' too' if _is_shown(row) else ''}."
    return f" That is not shown over {concepts}, so it speaks for these vectors alone." if _is_shown(row) else ""


def _the_rest(pairs: list[Row]) -> list[str]:
    if not (rest := pairs[MOST_NAMED:]):
        return []
    return [
        f"Of the other {counted(len(rest), 'pair')}, a difference is shown for {sum(map(_is_shown, rest))}; the "
        "tables have them."
    ]
