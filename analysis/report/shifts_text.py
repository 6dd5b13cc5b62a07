"""What a methods paragraph says of directions, shifts and sampling, for any kind of model."""

from collections import defaultdict
from fractions import Fraction

from django.db.models import Count

from annotation.lib.phrases import counted, listed, span
from annotation.models import Round
from annotation.protocol.methods import method_label
from annotation.protocol.shape import Shape
from annotation.protocol.study import Study

MOST_NAMED_CONCEPTS = 30


def directions_taken(round: Round) -> list[str]:
    study = round.study
    counts = defaultdict(list)
    for method, _, count in round.directions.real().values_list("method", "model").annotate(Count("pk")):
        counts[method].append(count)
    if all(count == study.directions for found in counts.values() for count in found):
        taken = (
            f"{counted(study.directions, 'unit direction')} by each method "
            f"({', '.join(map(method_label, study.methods))})"
        )
    else:
        each = [
            f"{span(min(counts[method]), max(counts[method]))} by {method_label(method)}" for method in study.methods
        ]
        taken = f"unit directions, {listed(each)}"
    sentences = [f"For each model we took {taken}, with the seed {study.seed}."]
    sources = [(method, source) for model in study.models for method, source in model.vectors.items()]
    if files := sorted({method for method, source in sources if source.file}):
        sentences.append(f"Those of {listed(files)} were read from files, whose hashes are in provenance.json.")
    if pairs := sorted({method for method, source in sources if source.pairs}):
        sentences.append(
            f"Each of those of {listed(pairs)} was the mean of a concept's positive texts minus that of its "
            "negative ones."
        )
    concepts: dict[str, int] = {}
    for record in round.provenance.models.values():
        for sizes in record.pairs.values():
            concepts |= sizes
    if concepts:
        named = f" ({'; '.join(concepts)})" if len(concepts) <= MOST_NAMED_CONCEPTS else ""
        pair_counts = span(min(concepts.values()), max(concepts.values()))
        sentences.append(f"The pairs were of {counted(len(concepts), 'concept')}{named}, with {pair_counts} for each.")
    return sentences


def decoding_of(study: Study) -> str:
    if study.decoding == "greedy":
        return "greedy decoding"
    temperature = "" if study.temperature == 1 else f", at temperature {study.temperature:g}"
    return f"nucleus sampling (p = {study.top_p}{temperature})"


def multiples_of_m(shape: Shape) -> str:
    """Such as "−m, −m/2, 0, m/2 and m"."""
    terms = []
    for level in shape.levels:
        share = Fraction(abs(level), shape.reach)
        term = "m" if share.numerator == 1 else f"{share.numerator}m"
        if share.denominator > 1:
            term += f"/{share.denominator}"
        terms.append(("−" if level < 0 else "") + term if level else "0")
    return listed(terms)
