"""A round's work for a causal language model: it continues prompts, and each direction gets the same divergence."""

import math
from collections.abc import Sequence
from itertools import compress
from statistics import median
from typing import Unpack

import torch
from torch import Tensor

from annotation.models import Direction, Task
from annotation.protocol.provenance import CausalRecord, Magnitude
from annotation.protocol.shape import ELLIPSIS
from generation.causal.loading import open_checkpoint
from generation.causal.model import CausalModel
from generation.causal.strength import Gauge, surprise
from generation.inputs.checking import require_enough, require_prompts
from generation.inputs.checkpoints import STARTER, file_hash
from generation.inputs.corpora import Corpus, draw
from generation.inputs.language_models import CausalCheckpoint
from generation.inputs.locations import bundled_prompts
from generation.inputs.vectors import Site, choose_layer
from generation.jobs.cache import keep_loaded
from generation.jobs.model_job import ModelJob, Survey, vectors_of
from generation.method.directions import Cloud
from generation.method.shifting import Pool
from generation.method.steerable import Sampling
from generation.models import SentencePool

OWN_TEXT_TOKENS = 24
CHUNK_TEXTS = 250


class Continuer:
    """Writes continuations as tasks show them: one that was cut off ends in an ellipsis."""

    def __init__(self, model: CausalModel) -> None:
        self.model = model
        self.width = model.width

    def represent(self, texts: Sequence[str]) -> Tensor:
        return self.model.represent(texts)

    def write(self, texts: Sequence[str], shifts: Tensor, **sampling: Unpack[Sampling]) -> list[str]:
        shown = []
        for text, is_cut_off in self.model.continuations(texts, shifts, **sampling):
            # The cut can fall inside a character.
            shown.append(text.rstrip("\ufffd") + ELLIPSIS if is_cut_off else text)
        return shown


class CausalKind:
    def __init__(self, job: ModelJob) -> None:
        self.job = job
        self.lm = _open(job)
        self.model = Continuer(self.lm)

    def survey(self) -> Survey:
        job = self.job
        lm = self.lm
        source = job.locations.prompts(job.entry)
        shown, hidden, too_long = self._choose_prompts(source)
        corpus = job.locations.corpus(job.entry) if job.entry.corpus else None
        drawn = draw(corpus or self._own_texts(), job.study.corpus_sentences, job.seed("sentences"))
        texts = list(compress(drawn, lm.can_read(drawn)))
        require_enough(len(texts), job.study, job.entry)
        means, median_norm = lm.activations(texts, lambda share: job.report(0.7 + 0.2 * share))
        cloud = Cloud.of(means)
        record = CausalRecord(
            hash=job.checkpoint.content_hash(),
            precision=lm.precision,
            latent_size=lm.width,
            sentences=len(texts),
            cumulative_variance=cloud.cumulative_shares(),
            architecture=type(lm.network.model).__name__,
            layer=lm.layer,
            layers=lm.network.layers,
            block=lm.network.block_name,
            median_norm=median_norm,
            prompts=len(shown),
            prompts_hash=file_hash(source.path),
            long_prompts=too_long,
            damaged_prompts=source.damaged,
            calibrated_on_bundled=bool(job.entry.prompts) and not hidden,
        )
        if corpus:
            record.corpus_hash = file_hash(corpus.path)
            record.blank_lines = corpus.blank
            record.damaged_lines = corpus.damaged
            record.long_lines = corpus.too_long + len(drawn) - len(texts)
        pool = self._new_pool(shown, hidden or self._bundled_besides(shown), median_norm)
        return Survey(cloud, pool, record, Site(lm.width, True, lm.layer, lm.network.layers))

    def pool(self) -> Pool:
        stored = self.job.stored_pool()
        prompts = stored.sentences[: -self.job.study.hidden_sentences]
        return Pool(self.job.writer(self.model, prompts), stored.middles[: len(prompts)], self.job.study.shape, prompts)

    def calibrate(self, directions: list[Direction], given: float | None) -> Magnitude:
        study = self.job.study
        stored = self.job.stored_pool()
        hidden = slice(-study.hidden_sentences, None)
        gauge = Gauge(
            self.lm, stored.sentences[hidden], _as_written(stored.middles[hidden]), study.shape.outermost_signs
        )
        magnitudes = []
        for done, (direction, vector) in enumerate(zip(directions, vectors_of(directions), strict=True)):
            self.job.report(done / len(directions))
            if given:
                strength = given, gauge.divergence(given * vector)
            else:
                strength = gauge.calibrate(vector, study.divergence, stored.spread)
            direction.magnitude, direction.divergence = strength
            magnitudes.append(strength[0])
        reached = given or all(study.is_near_divergence(direction.divergence) for direction in directions)
        return Magnitude(m=median(magnitudes), automatic=not given, reached=bool(reached))

    def measure(self, tasks: list[Task]) -> None:
        """The unsteered model's perplexity at each level."""
        rows = []
        for task in tasks:
            for prompt, versions in zip(task.prompts or (), task.sentences, strict=True):
                rows += [(prompt, text) for text in _as_written(versions)]
        distinct = list(dict.fromkeys(rows))
        measured = surprise(self.lm, [prompt for prompt, _ in distinct], [text for _, text in distinct])
        by_text = dict(zip(distinct, measured, strict=True))
        shape = self.job.study.shape
        table = torch.tensor([by_text[row] for row in rows]).view(len(tasks), shape.sentences, len(shape.levels), 2)
        for task, by_level in zip(tasks, table.sum(dim=1).tolist(), strict=True):
            assert task.direction
            task.direction.perplexities = [
                round(math.exp(min(loss / tokens, 50)), 2) if tokens else None for loss, tokens in by_level
            ]

    def _choose_prompts(self, source: Corpus) -> tuple[list[str], list[str], int]:
        """Those for tasks; those that set the strength, if there are enough to spare; and how many were too long."""
        job = self.job
        study = job.study
        drawn = draw(source, 2 * (study.max_sentences + study.hidden_sentences), job.seed("prompts"))
        usable = list(compress(drawn, self.lm.can_continue(drawn, study.max_tokens)))
        too_long = source.too_long + len(drawn) - len(usable)
        has_spare = len(usable) >= study.shown_sentences + study.hidden_sentences or not job.entry.prompts
        hidden = usable[-study.hidden_sentences :] if has_spare else []
        shown = usable[: len(usable) - len(hidden)][: study.max_sentences]
        require_prompts(len(shown), study, job.entry)
        return shown, hidden, too_long

    def _bundled_besides(self, shown: list[str]) -> list[str]:
        others = (prompt for prompt in bundled_prompts(self.job.entry) if prompt not in shown)
        return draw(others, self.job.study.hidden_sentences, self.job.seed("prompts"))

    def _own_texts(self) -> list[str]:
        """Sampled at temperature 1 from one-word openings, without a chat template."""
        job = self.job
        lm = self.lm
        words = sorted({opening.split()[0].strip(",") for opening in Corpus(STARTER / "openings.txt")})
        count = job.study.corpus_sentences
        texts = []
        for start in range(0, count, CHUNK_TEXTS):
            job.report(0.7 * start / count)
            streams = range(start, min(start + CHUNK_TEXTS, count))
            openings = [words[stream % len(words)] for stream in streams]
            rows = lm.texts.plain_ids(openings)
            zeros = torch.zeros(len(rows), lm.width)
            written = lm.write_ids(
                rows, zeros, top_p=1, seed=job.seed("corpus"), streams=streams, max_tokens=OWN_TEXT_TOKENS
            )
            for opening, row, new in zip(openings, rows, written, strict=True):
                texts.append(opening + lm.texts.continuation(row, new))
        return texts

    def _new_pool(self, shown: list[str], hidden: list[str], median_norm: float) -> SentencePool:
        job = self.job
        prompts = shown + hidden
        job.share_done = 0.9
        middles = job.writer(self.model, prompts)(range(len(prompts)), torch.zeros(len(prompts), self.lm.width))
        return SentencePool(
            round=job.round, model=job.name, sentences=prompts, middles=middles, latents=b"", spread=median_norm
        )


def _as_written(shown: Sequence[str]) -> list[str]:
    return [text.removesuffix(ELLIPSIS) for text in shown]


def _open(job: ModelJob) -> CausalModel:
    checkpoint = job.checkpoint
    assert isinstance(checkpoint, CausalCheckpoint)
    record = job.round.provenance.models.get(job.name)
    if isinstance(record, CausalRecord):
        layer: int | None = record.layer
    else:
        layer = choose_layer(job.entry.layer, job.vector_files.values(), checkpoint.layers)
    if layer is None:
        layer = checkpoint.middle_layer
    chat = job.entry.chat
    return keep_loaded(
        (*job.model_key, layer, chat),
        checkpoint.size,
        lambda: open_checkpoint(checkpoint, layer=layer, chat=chat, precision=job.precision, device=job.device),
    )
