"""How a round's causal language models were steered, in sentences for its methods paragraph."""

from pathlib import PurePath

from django.db.models import Max, Min

from analysis.report.shifts_text import decoding_of, directions_taken, multiples_of_m
from annotation.lib.phrases import counted, listed, span
from annotation.models import Round
from annotation.protocol.methods import method_label
from annotation.protocol.provenance import CausalRecord
from annotation.protocol.study import ModelEntry


def how_models_were_steered(round: Round) -> list[str]:
    study = round.study
    sentences = []
    for entry in study.models:
        record = round.provenance.models[entry.name]
        assert isinstance(record, CausalRecord)
        sentences += _model(round, entry, record)
    shared = ", and the versions of a prompt shared their random numbers" if study.decoding == "nucleus" else ""
    return [
        *sentences,
        "A text was represented by the mean of its activations there, without its first token and without tokens of "
        "over four times its median norm.",
        *directions_taken(round),
        f"We added {multiples_of_m(study.shape)} times a direction to that output, at every position of the prompt "
        "and of the continuation except the sequence's first.",
        *_strengths(round),
        f"Continuations had up to {study.max_tokens} tokens, chosen by {decoding_of(study)}{shared}.",
    ]


def departures(round: Round) -> list[str]:
    return [
        "The models were causal language models, steered in their residual stream; the paper moved the latent "
        "vectors of VAEs.",
        "A task showed continuations of prompts; the paper's showed rewritten sentences.",
    ]


def _model(round: Round, entry: ModelEntry, record: CausalRecord) -> list[str]:
    source = round.provenance.commits.get(entry.checkpoint) or PurePath(entry.checkpoint).name
    texts = "of a corpus" if entry.corpus else "that it wrote itself, at temperature 1 from one-word openings"
    tried = round.directions.filter(model=entry.name).aggregate(least=Min("tried"), most=Max("tried"))
    prompts = "our prompts" if entry.prompts else "the prompts that come with Latent Jury"
    framing = "each as a user's turn in its chat template" if entry.chat else "without a chat template"
    skipped = f"; {counted(record.long_prompts, 'prompt was', 'prompts were')} too long" if record.long_prompts else ""
    return [
        f"{entry.name} ({source}, in {record.precision}) was steered in its residual stream at the output of block "
        f"{record.layer} of 0 to {record.layers - 1} ({record.block}).",
        f"We took its activations on {record.sentences:,} texts {texts}.",
        f"Along each direction it continued {span(tried['least'], tried['most'])} of {prompts}, {framing}{skipped}.",
    ]


def _strengths(round: Round) -> list[str]:
    study = round.study
    ranges = (
        round.directions.real()
        .values_list("model", "method")
        .annotate(Min("magnitude"), Max("magnitude"), Min("divergence"), Max("divergence"))
    )
    chosen: list[str] = []
    fixed: list[str] = []
    for model, method, least, most, nearest, furthest in sorted(ranges):
        cell = f"{span(least, most)} for {model}, {method_label(method)} (divergence {span(nearest, furthest)})"
        is_chosen = round.provenance.models[model].magnitudes[method].automatic
        (chosen if is_chosen else fixed).append(cell)
    levels = [
        label
        for level, label in zip(study.shape.levels, study.shape.labels, strict=True)
        if abs(level) == study.shape.reach
    ]
    sentences = [
        "A shift's divergence is KL(unsteered ‖ steered) of the next token, in nats, averaged over the tokens of "
        f"{study.hidden_sentences} unsteered continuations that annotators never saw, at level {listed(levels)}."
    ]
    records = sorted(round.provenance.models.items())
    if borrowing := [
        name for name, record in records if isinstance(record, CausalRecord) and record.calibrated_on_bundled
    ]:
        sentences.append(f"For {listed(borrowing)}, those continued prompts that come with Latent Jury.")
    if chosen:
        sentences.append(
            f"Each direction's m was chosen for a divergence of {study.divergence:g}, and was {'; '.join(chosen)}."
        )
    if fixed:
        sentences.append(f"m was fixed at {'; '.join(fixed)}.")
    return sentences
