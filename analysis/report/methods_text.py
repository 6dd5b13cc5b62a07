"""A methods paragraph for a paper, filled in from the round."""

from analysis.core import Results
from analysis.formats import statements
from analysis.formats.plain import markdown_text
from analysis.report import generation_text
from analysis.rows import set_aside_counts
from annotation.lib.phrases import counted
from annotation.models import Round, Task
from annotation.protocol.forms.paper import CATEGORY_HINTS, category_label

PAPER_SETTINGS = {
    "directions": (20, "directions for each method"),
    "tasks_per_direction": (5, "tasks for each direction"),
    "annotators": (12, "seats on the panel"),
    "answers_per_task": (1, "answers for each task"),
    "sentences": (20, "sentences for each model"),
    "top_p": (0.9, "as the nucleus's p"),
}
READING_RULES = {
    "paper": "a direction counts as interpretable when its verdict is Yes or Partially",
    "yes_only": "a direction counts as interpretable only when its verdict is Yes",
    "interpretable_only": "a direction counts as interpretable when its verdict is Yes or Partially, and categories "
    "are counted over those directions alone",
}


def methods_text(round: Round, results: Results) -> str:
    status = results.status
    sentences = [*generation_text.how_tasks_were_made(round), *_panel(round, results), *statements.summary(status)[1:]]
    departures = [
        *_departures_of_settings(round),
        *generation_text.departures(round),
        *_departures_of_form(round),
        *_departures_of_panel(round, status),
        "The paper gives no rule for ties or for counting categories; ours are as above.",
    ]
    blocks = [f"# Methods of the round {markdown_text(round.name)}"]
    for warning in statements.warnings(status):
        blocks.append(f"**{markdown_text(warning)}**")
    blocks.append(markdown_text(" ".join(sentences)))
    blocks.append("## Departures from the paper")
    blocks.append("\n".join(f"- {markdown_text(departure)}" for departure in departures))
    return "\n\n".join(blocks) + "\n"


def _panel(round: Round, results: Results) -> list[str]:
    status = results.status
    if round.simulated:
        who = counted(status["annotators"], "simulated annotator")
    else:
        who = counted(status["annotators"], "annotator") + ", blind to model, method and direction,"
    when = "So far" if status["provisional"] else "In all"
    answers = counted(status["answers"], "answer that counts", "answers that count")
    sentences = [
        f"{when}, {who} gave {answers}, on {statements.directions_answered(status)}.",
        "A direction's verdict is the majority of its answers: first Yes or Partially against the rest, then the "
        "larger of the winning pair, with ties going to the cautious side.",
        "Its category is the most frequent among its categorised answers, and tied categories share it.",
        f"In the primary reading, fixed before any answer was given, {READING_RULES[status['reading']]}.",
    ]
    if len(results.comparisons):
        sentences.append(
            "Methods were compared on directions by Fisher's exact test, with Holm's correction within each model."
        )
    return sentences


def _departures_of_settings(round: Round) -> list[str]:
    whose = "our own" if round.rules.instruction else "that of Latent Jury"
    found = [f"The instruction was {whose} (instruction.md), not the paper's."]
    for key, (papers, words) in PAPER_SETTINGS.items():
        if key == "sentences" and round.rules.continuations:  # the paragraph has the number of prompts
            continue
        ours = getattr(round.rules, key, papers)
        if ours != papers:
            found.append(f"We used {ours} {words}; the paper used {papers}.")
    return found


def _departures_of_form(round: Round) -> list[str]:
    rules = round.rules
    found = []
    if rules.mark_changes:
        found.append("Changed words were marked; the paper marked none.")
    if rules.category_names != list(CATEGORY_HINTS):
        found.append(f"The categories were: {', '.join(map(category_label, rules.category_names))}.")
    if rules.stop != "never":
        found.append(f"A direction could stop collecting answers early, by the rule '{rules.stop}'.")
    if rules.reading != "paper":
        found.append(f"The primary reading was '{rules.reading}'.")
    return found


def _departures_of_panel(round: Round, status: statements.Status) -> list[str]:
    rules = round.rules
    known = list(round.tasks.known().values_list("kind", flat=True))
    aside = set_aside_counts(round)
    found = []
    if rules.crowd:
        found.append(
            "The panel was open to a crowd platform; the paper's annotators had a background in machine learning."
        )
    if practice := known.count(Task.Kind.PRACTICE):
        found.append(f"Each queue began with {counted(practice, 'practice task')} with feedback.")
    if checks := known.count(Task.Kind.CHECK):
        found.append(f"Attention checks ({checks} for each annotator) are not in the tables.")
    if status["annotators"] > rules.annotators:
        found.append(f"Seats changed hands, so {status['annotators']} people answered in {rules.annotators} seats.")
    if excluded := [person.answers for person in aside if person.exclusion]:
        people = counted(len(excluded), "annotator")
        found.append(f"We excluded {people}, and set aside their {counted(sum(excluded), 'answer')} (exclusions.csv).")
    if replaced := sum(person.answers for person in aside if not person.exclusion):
        found.append(
            f"We set aside {counted(replaced, 'answer')} of readmitted annotators, "
            "whose tasks others had answered again meanwhile (excluded-answers.csv)."
        )
    if status["directions_with_a_repeated_annotator"]:
        found.append("Some directions were judged more than once by one person.")
    return found
