"""A methods paragraph for a paper, filled in from the round."""

from typing import Any

from analysis.core import Results
from analysis.formats import statements
from analysis.formats.plain import markdown_text
from analysis.rows import set_aside_counts
from annotation.lib.phrases import counted
from annotation.models import Round
from annotation.protocol.forms.paper import CATEGORY_HINTS, category_label, method_label

PAPER = "“Unsupervised Discovery of Interpretable Latent Manipulations in Language VAEs”"
PAPER_SETTINGS = {
    "directions": (20, "directions for each method"),
    "tasks_per_direction": (5, "tasks for each direction"),
    "annotators": (12, "seats on the panel"),
    "answers_per_task": (1, "answers for each task"),
    "sentences": (20, "sentences for each model"),
    "top_p": (0.9, "as the nucleus's p"),
}
PAPER_MAGNITUDES = {"pca": 5, "random": 10, "coordinate": 10}
READING_RULES = {
    "paper": "a direction counts as interpretable when its verdict is Yes or Partially",
    "yes_only": "a direction counts as interpretable only when its verdict is Yes",
    "interpretable_only": "a direction counts as interpretable when its verdict is Yes or Partially, and categories "
    "are counted over those directions alone",
}


def methods_text(round: Round, results: Results) -> str:
    status = results.status
    paragraph = " ".join([*_tasks(round), *_panel(round, results), *statements.summary(status)[1:]])
    blocks = [
        f"# Methods of the round {markdown_text(round.name)}",
        *(f"**{markdown_text(warning)}**" for warning in statements.warnings(status)),
        markdown_text(paragraph),
        "## Departures from the paper",
        "\n".join(f"- {markdown_text(departure)}" for departure in departures(round, status)),
    ]
    return "\n\n".join(blocks) + "\n"


def _tasks(round: Round) -> list[str]:
    study, facts = round.study, round.provenance.get("models", {})
    if not facts:
        return [
            "The tasks were made elsewhere and imported into Latent Jury; each showed five sentences at five levels.",
            f"The form and the vote were based on those of {PAPER}.",
            _tasks_per_direction(round, ""),
        ]
    opening = f"We followed the human evaluation of {PAPER}, as carried out by Latent Jury."
    decoding = f"nucleus sampling (p = {study['top_p']})" if study["decoding"] == "nucleus" else "greedy decoding"
    magnitudes = "; ".join(
        f"{name}: "
        + ", ".join(f"{method_label(method)} {m['m']:.3g}" for method, m in sorted(model["magnitudes"].items()))
        for name, model in sorted(facts.items())
    )
    return [
        opening,
        f"From each model's corpus we encoded {_encoded(round)}, and took {study['directions']} unit directions "
        f"by each method ({', '.join(map(method_label, study['methods']))}), with the seed {study['seed']}.",
        f"We moved the posterior means of {study['sentences']} sentences by −m, −m/2, 0, m/2 and m "
        f"along each direction (m was, for {magnitudes}), and decoded them by {decoding}.",
        "A sentence was dropped for a direction when three of its versions were identical.",
        _tasks_per_direction(round, " of five surviving sentences"),
    ]


def _tasks_per_direction(round: Round, of_what: str) -> str:
    counts = list(round.directions.values_list("task_count", flat=True))
    filled = [count for count in counts if count]
    if not filled:
        return "No direction changed enough sentences to fill a task."
    tasks = counted(max(filled), "task") + of_what
    if min(filled) < max(filled):
        tasks = f"{min(filled)} to {tasks}"
    if len(filled) == len(counts):
        return f"Each direction got {tasks}."
    return (
        f"Of the {len(counts):,} directions, {len(filled):,} got {tasks}, and {len(counts) - len(filled):,} got none."
    )


def _encoded(round: Round) -> str:
    facts = sorted(round.provenance["models"].items())
    return ", ".join(f"{model['sentences']:,} sentences for {name}" for name, model in facts)


def _panel(round: Round, results: Results) -> list[str]:
    status = results.status
    if round.simulated:
        who = counted(status["annotators"], "simulated annotator")
    else:
        who = counted(status["annotators"], "annotator") + ", blind to model, method and direction,"
    answers = counted(status["answers"], "answer that counts", "answers that count")
    sentences = [
        f"{'So far' if status['provisional'] else 'In all'}, {who} gave {answers}, "
        f"on {statements.directions_answered(status)}.",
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


def departures(round: Round, status: dict[str, Any]) -> list[str]:
    study, rules = round.study, round.rules
    edited = round.instruction_is_own
    found = [f"The instruction was {'our own' if edited else 'that of Latent Jury'} (instruction.md), not the paper's."]
    found += [
        f"We used {study[key]} {words}; the paper used {value}."
        for key, (value, words) in PAPER_SETTINGS.items()
        if study.get(key, value) != value
    ]
    found += (
        _generation_departures(round)
        if "models" in study
        else ["The tasks were imported, so how they were made is not recorded here."]
    )
    known = list(round.tasks.filter(direction=None).values_list("kind", flat=True))
    aside = set_aside_counts(round)
    excluded = [person.answers for person in aside if person.exclusion]
    replaced = sum(person.answers for person in aside if not person.exclusion)
    categories = ", ".join(map(category_label, round.category_names))
    conditional = [
        (rules.mark_changes, "Changed words were marked; the paper marked none."),
        (round.category_names != list(CATEGORY_HINTS), f"The categories were: {categories}."),
        (rules.stop != "never", f"A direction could stop collecting answers early, by the rule '{rules.stop}'."),
        (rules.reading != "paper", f"The primary reading was '{rules.reading}'."),
        (
            rules.crowd,
            "The panel was open to a crowd platform; the paper's annotators had a background in machine learning.",
        ),
        (
            "practice" in known,
            f"Each queue began with {counted(known.count('practice'), 'practice task')} with feedback.",
        ),
        ("check" in known, f"Attention checks ({known.count('check')} for each annotator) are not in the tables."),
        (
            status["annotators"] > rules.annotators,
            f"Seats changed hands, so {status['annotators']} people answered in {rules.annotators} seats.",
        ),
        (
            excluded,
            f"We excluded {counted(len(excluded), 'annotator')}, "
            f"and set aside their {counted(sum(excluded), 'answer')} (exclusions.csv).",
        ),
        (
            replaced,
            f"We set aside {counted(replaced, 'answer')} of readmitted annotators, "
            "whose tasks others had answered again meanwhile (excluded-answers.csv).",
        ),
        (status["directions_with_a_repeated_annotator"], "Some directions were judged more than once by one person."),
        (True, "The paper gives no rule for ties or for counting categories; ours are as above."),
    ]
    return found + [sentence for applies, sentence in conditional if applies]


def _generation_departures(round: Round) -> list[str]:
    study, facts = round.study, round.provenance["models"]
    chosen = [(method, m) for model in facts.values() for method, m in model["magnitudes"].items()]
    not_optimus = ", ".join(sorted(name for name, model in facts.items() if not model["optimus_format"]))
    stand_in = ", ".join(model["name"] for model in study["models"] if model["corpus"] == "starter")
    conditional = [
        (not_optimus, f"These models were not OPTIMUS's released checkpoints: {not_optimus}."),
        (len(facts) != 3, f"The number of models was {len(facts)}; the paper had 3."),
        (stand_in, f"Model-written sentences stood in for the training data of: {stand_in}."),
        (set(study["methods"]) != set(PAPER_MAGNITUDES), "The methods were not the paper's three."),
        (
            any(model["sentences"] != 50_000 for model in facts.values()),
            f"We encoded {_encoded(round)}; the paper, 50,000 for each model.",
        ),
        (
            any(m["automatic"] for _, m in chosen),
            "m was the smallest step of a ladder at which three quarters of 60 hidden pairs of sentence and direction "
            "passed the filter; the paper chose 5 for PCA and 10 for the baselines by eye.",
        ),
        (
            any(not m["automatic"] and m["m"] != PAPER_MAGNITUDES.get(method, m["m"]) for method, m in chosen),
            "The fixed magnitudes were not the paper's 5 for PCA and 10 for the baselines.",
        ),
        (study["decoding"] == "greedy", "Decoding was greedy; the paper used nucleus sampling."),
        (study["decoding"] == "nucleus", "The five versions of a sentence shared their random numbers."),
        (True, f"Decoding stopped at {study['max_tokens']} tokens, and longer sentences were left out of the corpus."),
        (
            study["max_sentences"] > study["sentences"],
            f"Where fewer than five sentences survived, more were tried, up to {study['max_sentences']} in all.",
        ),
    ]
    return [sentence for applies, sentence in conditional if applies]
