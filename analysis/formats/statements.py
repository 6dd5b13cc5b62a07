"""What the figures allow one to say, in plain sentences."""

from typing import Any

import pandas as pd

from annotation.lib.phrases import counted, listed
from annotation.protocol.methods import method_label
from annotation.protocol.sizing import SIGNIFICANCE

MOST_NAMED_PAIRS = 6
NO_CONCLUSION = "Answers are still missing, so no conclusion is drawn until the round is complete or closed."
Status = dict[str, Any]


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def warnings(status: Status) -> list[str]:
    """What must travel with every table."""
    found = []
    if status["simulated"]:
        found.append("SIMULATED: no person gave these answers.")
    if status["provisional"]:
        found.append(f"Provisional: {_what_is_missing(status, 'Still short of answers')}")
    if status["incomplete"]:
        found.append(f"Incomplete: {_what_is_missing(status, 'Short of answers when the round was closed')}")
    if status["stop"] != "never":
        found.append(_effect_of_stopping(status))
    return found


def _what_is_missing(status: Status, label: str) -> str:
    short = counted(status["directions"] - status["directions_finished"], "direction")
    unanswered = status["directions"] - status["directions_no_effect"] - status["directions_answered"]
    text = f"the tables rest on {status['directions_judged']:,} of {counted(status['directions'], 'direction')}."
    text += f" {label}: {short}"
    if status["answers_missing"]:
        bound = "" if status["stop"] == "never" else "up to "
        text += f", by {bound}{counted(status['answers_missing'], 'answer')} in all"
    text += "."
    if unanswered:
        text += f" Of those, {counted(unanswered, 'has', 'have')} none."
    if decoys := _decoys_short(status):
        text += f" {counted(decoys, 'decoy lacks', 'decoys lack')} answers."
    return text


def _decoys_short(status: Status) -> int:
    return status["decoy_directions"] - status["decoy_directions_finished"]


def _effect_of_stopping(status: Status) -> str:
    rule = f"The stop rule '{status['stop']}'"
    so_far = " so far" if status["provisional"] else ""
    if not status["answers_saved"]:
        return f"{rule} saved no answers{so_far}."
    share = status["answers_saved"] / status["answers_planned"]
    saved = f"{rule} saved {status['answers_saved']:,} of {status['answers_planned']:,} answers ({share:.0%}){so_far}."
    if status["stop"] == "lead":
        effect = "Table 1 (Yes or Partially) can differ from that of a full round."
    elif status["provisional"] or status["incomplete"]:
        effect = "Only the directions that it has settled stand in Table 1 (Yes or Partially) as in a full round."
    else:
        effect = "Table 1 (Yes or Partially) is that of a full round."
    others = (
        "The Yes-alone reading and Tables 2 to 4 rest on fewer votes, and can be far from a full round's. "
        "So can the leave-one-out range, and the agreement figures are biased."
    )
    return f"{saved} {effect} {others}"


def summary(status: Status) -> list[str]:
    """The counts, and then whatever qualifies them."""
    found = [f"{answers_given(status)}, on {directions_answered(status)}."]
    if status["rounds"] > 1:
        found.append(f"They are from {status['rounds']} rounds, whose annotators are counted apart.")
    if decoys := status["decoy_directions"]:
        found.append(f"Besides those, {counted(decoys, 'decoy')} got {counted(status['decoy_answers'], 'answer')}.")
    if without_effect := status["directions_no_effect"]:
        found.append(f"{counted(without_effect, 'direction')} had no effect, and so no tasks.")
        entered = status["directions_judged"] - status["directions_answered"]
        count = "These score 0.5" if status["form"] == "concept" else "These count as not interpretable"
        if entered == without_effect:
            found.append(f"{count}.")
        else:
            found.append(
                f"{count}, and enter the tables in step with the share of their method's "
                f"other directions that has been judged; that makes {entered:,} of them."
            )
    if tied := status["directions_tied"]:
        found.append(f"{counted(tied, 'direction')} had a tied vote, which went to the cautious side.")
    if repeated := status["directions_with_a_repeated_annotator"]:
        found.append(
            f"{counted(repeated, 'direction was', 'directions were')} judged more than once by one person, so not all "
            "votes are independent."
        )
    return found


def answers_given(status: Status) -> str:
    return f"{counted(status['answers'], 'answer')} by {counted(status['annotators'], 'annotator')}"


def directions_answered(status: Status) -> str:
    everything = counted(status["directions"], "direction")
    if status["directions_answered"] == status["directions"]:
        return everything
    return f"{status['directions_answered']:,} of {everything}"


def fisher_conclusions(comparisons: pd.DataFrame, status: Status) -> list[str]:
    """A sentence for each model, once the round is complete or closed."""
    if status["provisional"]:
        return [NO_CONCLUSION]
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
    return [*sentences, *closed_early(status)] if sentences else []


def closed_early(status: Status) -> list[str]:
    if not status["incomplete"]:
        return []
    short = {"direction": status["directions"] - status["directions_finished"], "decoy": _decoys_short(status)}
    lacking = listed([counted(count, noun) for noun, count in short.items() if count])
    return [f"The round was closed with answers missing from {lacking}, so this is not a full round's result."]


def _leads(rows: list[dict[Any, Any]]) -> str:
    named = [f"{method_label(row['method'])} leads {method_label(row['other'])}" for row in rows[:MOST_NAMED_PAIRS]]
    more = [f"so do {len(rows) - len(named)} more pairs"] if len(rows) > len(named) else []
    return " and ".join(named + more)
