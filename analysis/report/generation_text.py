"""How a round's tasks were made, in sentences for its methods paragraph."""

from analysis.report import steering_text
from analysis.report.shifts_text import decoding_of, directions_taken, multiples_of_m
from annotation.lib.phrases import counted, listed
from annotation.models import Round
from annotation.protocol.methods import method_label
from annotation.protocol.provenance import AutoencoderRecord
from annotation.protocol.shape import counted_in_words, in_words

PAPER = "“Unsupervised Discovery of Interpretable Latent Manipulations in Language VAEs”"
PAPER_MAGNITUDES = {"pca": 5, "random": 10, "coordinate": 10}


def how_tasks_were_made(round: Round) -> list[str]:
    rules = round.rules
    shape = rules.shape
    unit = "prompt" if rules.continuations else "sentence"
    if not round.is_generated:
        size = f"{counted_in_words(shape.sentences, unit)} at {in_words(len(shape.levels))} levels"
        return [
            f"The tasks were made elsewhere and imported into Latent Jury; each showed {size}.",
            f"The {'study was' if rules.asks_concept else 'form and the vote were'} based on {PAPER}.",
            _tasks_per_direction(round, ""),
        ]
    making = steering_text.how_models_were_steered if rules.continuations else _how_latents_were_moved
    verb = "adapted" if rules.continuations or rules.asks_concept else "followed"
    sentences = [f"We {verb} the human evaluation of {PAPER}, as carried out by Latent Jury.", *making(round)]
    if rules.asks_concept:
        return [
            *sentences,
            _tasks_per_direction(round, f" of {counted_in_words(shape.sentences, unit)}"),
            f"A concept's tasks had the same {unit}s under every method, no two of them shared one, and none "
            "was filtered out.",
        ]
    return [
        *sentences,
        f"A {unit} was dropped for a direction when {in_words(shape.too_many_alike)} of its versions were identical.",
        _tasks_per_direction(round, f" of {counted_in_words(shape.sentences, f'surviving {unit}')}"),
    ]


def departures(round: Round) -> list[str]:
    if not round.is_generated:
        return ["The tasks were imported, so how they were made is not recorded here."]
    found = [] if set(round.study.methods) == set(PAPER_MAGNITUDES) else ["The methods were not the paper's three."]
    if round.rules.continuations:
        return [*steering_text.departures(round), *found]
    return [*_departures_of_models(round), *found, *_departures_of_magnitudes(round), *_departures_of_decoding(round)]


def _how_latents_were_moved(round: Round) -> list[str]:
    study = round.study
    own = _own_code(round)
    moved = "latent vectors" if own else "posterior means"
    decoded = decoding_of(study)
    if own:
        theirs = f"the own decoder of {listed(own)}, whose sampling is not recorded here"
        decoded = theirs if len(own) == len(study.models) else f"{decoded}, or by {theirs}"
    return [
        f"From each model's corpus we encoded {_encoded(round)}.",
        *directions_taken(round),
        f"We moved the {moved} of {counted(study.shown_sentences, 'sentence')} by {multiples_of_m(study.shape)} "
        f"along each direction (m was, for {_magnitudes(round)}), and decoded them by {decoded}.",
    ]


def _own_code(round: Round) -> list[str]:
    return sorted(name for name, record in _autoencoders(round).items() if record.own_code)


def _autoencoders(round: Round) -> dict[str, AutoencoderRecord]:
    return {name: record for name, record in round.provenance.models.items() if isinstance(record, AutoencoderRecord)}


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
    counts = list(round.directions.real().values_list("task_count", flat=True))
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
    records = _autoencoders(round)
    found = []
    if not_optimus := sorted(name for name, record in records.items() if not record.optimus_format):
        found.append(f"These models were not OPTIMUS's released checkpoints: {', '.join(not_optimus)}.")
    if len(records) != 3:
        found.append(f"The number of models was {len(records)}; the paper had 3.")
    if stand_in := [model.name for model in study.models if model.corpus == "starter"]:
        found.append(f"Model-written sentences stood in for the training data of: {', '.join(stand_in)}.")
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
    found = []
    if len(_own_code(round)) < len(study.models):
        where = "In our own decoder, " if _own_code(round) else "In decoding, "
        if study.decoding == "greedy":
            found.append(f"{where}the likeliest token was always taken; the paper used nucleus sampling.")
        else:
            found.append(
                f"{where}the {in_words(len(shape.levels))} versions of a sentence shared their random numbers."
            )
        found.append(
            f"Decoding stopped at {study.max_tokens} tokens, and longer sentences were left out of the corpus."
        )
    if study.max_sentences > study.sentences and not study.asks_concept:
        fewer = f"fewer than {counted_in_words(shape.sentences, 'sentence')}"
        found.append(f"Where {fewer} survived, more were tried, up to {study.max_sentences} in all.")
    return found
