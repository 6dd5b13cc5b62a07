"""How a round's tasks were made, in sentences for its methods paragraph."""

from fractions import Fraction

from annotation.lib.phrases import counted, listed
from annotation.models import Round
from annotation.protocol.methods import method_label
from annotation.protocol.shape import Shape, in_words

PAPER = "“Unsupervised Discovery of Interpretable Latent Manipulations in Language VAEs”"
PAPER_MAGNITUDES = {"pca": 5, "random": 10, "coordinate": 10}


def how_tasks_were_made(round: Round) -> list[str]:
    shape = round.rules.shape
    if not round.is_generated:
        size = f"{in_words(shape.sentences)} sentences at {in_words(len(shape.levels))} levels"
        return [
            f"The tasks were made elsewhere and imported into Latent Jury; each showed {size}.",
            f"The form and the vote were based on those of {PAPER}.",
            _tasks_per_direction(round, ""),
        ]
    study = round.study
    decoding = f"nucleus sampling (p = {study.top_p})" if study.decoding == "nucleus" else "greedy decoding"
    return [
        f"We followed the human evaluation of {PAPER}, as carried out by Latent Jury.",
        f"From each model's corpus we encoded {_encoded(round)}, and took {study.directions} unit directions "
        f"by each method ({', '.join(map(method_label, study.methods))}), with the seed {study.seed}.",
        f"We moved the posterior means of {study.sentences} sentences by {_multiples_of_m(shape)} "
        f"along each direction (m was, for {_magnitudes(round)}), and decoded them by {decoding}.",
        f"A sentence was dropped for a direction when {in_words(shape.too_many_alike)} of its versions were identical.",
        _tasks_per_direction(round, f" of {in_words(shape.sentences)} surviving sentences"),
    ]


def departures(round: Round) -> list[str]:
    if not round.is_generated:
        return ["The tasks were imported, so how they were made is not recorded here."]
    return [*_departures_of_models(round), *_departures_of_magnitudes(round), *_departures_of_decoding(round)]


def _multiples_of_m(shape: Shape) -> str:
    """Such as "−m, −m/2, 0, m/2 and m"."""
    terms = []
    for level in shape.levels:
        share = Fraction(abs(level), shape.reach)
        term = "m" if share.numerator == 1 else f"{share.numerator}m"
        if share.denominator > 1:
            term += f"/{share.denominator}"
        terms.append(("−" if level < 0 else "") + term if level else "0")
    return listed(terms)


def _magnitudes(round: Round) -> str:
    parts = []
    for name, record in sorted(round.provenance.models.items()):
        each = [f"{method_label(method)} {found.m:.3g}" for method, found in sorted(record.magnitudes.items())]
        parts.append(f"{name}: {', '.join(each)}")
    return "; ".join(parts)


def _encoded(round: Round) -> str:
    records = sorted(round.provenance.models.items())
    return ", ".join(f"{record.sentences:,} sentences for {name}" for name, record in records)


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
    empty = len(counts) - len(filled)
    return f"Of the {len(counts):,} directions, {len(filled):,} got {tasks}, and {empty:,} got none."


def _departures_of_models(round: Round) -> list[str]:
    study = round.study
    records = round.provenance.models
    found = []
    if not_optimus := sorted(name for name, record in records.items() if not record.optimus_format):
        found.append(f"These models were not OPTIMUS's released checkpoints: {', '.join(not_optimus)}.")
    if len(records) != 3:
        found.append(f"The number of models was {len(records)}; the paper had 3.")
    if stand_in := [model.name for model in study.models if model.corpus == "starter"]:
        found.append(f"Model-written sentences stood in for the training data of: {', '.join(stand_in)}.")
    if set(study.methods) != set(PAPER_MAGNITUDES):
        found.append("The methods were not the paper's three.")
    if any(record.sentences != 50_000 for record in records.values()):
        found.append(f"We encoded {_encoded(round)}; the paper, 50,000 for each model.")
    return found


def _departures_of_magnitudes(round: Round) -> list[str]:
    by_ladder = False
    otherwise_fixed = False
    for record in round.provenance.models.values():
        for method, magnitude in record.magnitudes.items():
            if magnitude.automatic:
                by_ladder = True
            elif magnitude.m != PAPER_MAGNITUDES.get(method, magnitude.m):
                otherwise_fixed = True
    found = []
    if by_ladder:
        found.append(
            "m was the smallest step of a ladder at which three quarters of 60 hidden pairs of sentence and direction "
            "passed the filter; the paper chose 5 for PCA and 10 for the baselines by eye."
        )
    if otherwise_fixed:
        found.append("The fixed magnitudes were not the paper's 5 for PCA and 10 for the baselines.")
    return found


def _departures_of_decoding(round: Round) -> list[str]:
    study = round.study
    shape = study.shape
    if study.decoding == "greedy":
        found = ["Decoding was greedy; the paper used nucleus sampling."]
    else:
        found = [f"The {in_words(len(shape.levels))} versions of a sentence shared their random numbers."]
    found.append(f"Decoding stopped at {study.max_tokens} tokens, and longer sentences were left out of the corpus.")
    if study.max_sentences > study.sentences:
        fewer = f"fewer than {in_words(shape.sentences)} sentences"
        found.append(f"Where {fewer} survived, more were tried, up to {study.max_sentences} in all.")
    return found
