"""What the figures allow one to say, in plain sentences."""

from typing import Any

import pandas as pd

from analysis.inference import SIGNIFICANCE
from annotation.vocabulary import method_label

MOST_NAMED_PAIRS = 6
STOP_EFFECTS = {
    "settled": "Table 1 (Yes or Partially) is that of a full round. Its Yes-alone reading, Tables 2 to 4 and the "
    "leave-one-out range rest on fewer votes, and the agreement figures are biased.",
    "lead": "Table 1 can differ a little from that of a full round. Tables 2 to 4 and the leave-one-out range rest on "
    "fewer votes, and the agreement figures are biased.",
}


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def warnings(status: dict[str, Any]) -> list[str]:
    """What must travel with every table."""
    found = []
    if status["simulated"]:
        found.append("SIMULATED: no person gave these answers.")
    if status["provisional"]:
        found.append(
            f"Provisional: the tables rest on {status['directions_judged']} of {status['directions']} directions, "
            f"and {status['directions_finished']} have all their answers."
        )
    if status["stop"] != "never":
        saved = f"{status['answers_saved']} of {status['answers_planned']} answers"
        share = status["answers_saved"] / max(1, status["answers_planned"])
        found.append(f"The stop rule '{status['stop']}' saved {saved} ({share:.0%}). {STOP_EFFECTS[status['stop']]}")
    return found


def summary(status: dict[str, Any]) -> list[str]:
    found = [f"{status['answers']} answers by {status['annotators']} annotators, on {status['directions']} directions."]
    for key, sentence in {
        "directions_no_effect": "changed too few sentences to fill a task, and count as not interpretable",
        "directions_tied": "had a tied vote, which went to the cautious side",
        "directions_with_a_repeated_annotator": "one person judged more than once, so that votes are not independent",
    }.items():
        if status[key]:
            found.append(f"Directions that {sentence}: {status[key]}.")
    return found


def conclusions(comparisons: pd.DataFrame) -> list[str]:
    """A sentence for each model."""
    by_model: dict[str, list[dict[Any, Any]]] = {}
    for row in comparisons.to_dict("records"):
        by_model.setdefault(row["model"], []).append(row)
    sentences = []
    for model, rows in by_model.items():
        if shown := [row for row in rows if row["p_holm"] <= SIGNIFICANCE]:
            rest = " No other difference is shown." if len(shown) < len(rows) else ""
            sentences.append(f"On {model}, {_leads(shown)}, by more than chance would explain.{rest}")
        elif hinted := [row for row in rows if row["p"] <= SIGNIFICANCE]:
            sentences.append(
                f"On {model}, {_leads(hinted)}, but chance could explain that "
                f"once the {len(rows)} comparisons are allowed for."
            )
        else:
            sentences.append(
                f"On {model}, chance could explain every difference. That does not show the methods to be equal."
            )
    return sentences


def _leads(rows: list[dict[Any, Any]]) -> str:
    named = [f"{method_label(row['method'])} leads {method_label(row['other'])}" for row in rows[:MOST_NAMED_PAIRS]]
    more = [f"so do {len(rows) - len(named)} more pairs"] if len(rows) > len(named) else []
    return " and ".join(named + more)
