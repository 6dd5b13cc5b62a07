"""A round's work for an autoencoder: its corpus is encoded, and the filter chooses the magnitude."""

from dataclasses import replace
from functools import cached_property
from itertools import compress

import torch
from django.conf import settings
from torch import Tensor

from annotation.models import Direction, Task
from annotation.protocol.provenance import AutoencoderRecord, Magnitude
from generation.inputs.checking import require_enough
from generation.inputs.checkpoints import Checkpoint, file_hash
from generation.inputs.corpora import draw
from generation.inputs.own_code import OwnCheckpoint
from generation.inputs.vectors import Site
from generation.jobs.cache import MOST_LOADED_BYTES, encode_cached, keep_loaded
from generation.jobs.model_job import ModelJob, Survey, as_bytes, as_matrix, vectors_of
from generation.latent.loading import read_checkpoint
from generation.latent.vae import Vae
from generation.method import shifting
from generation.method.autoencoder import SteeredAutoencoder, count_reconstructed
from generation.method.directions import Cloud
from generation.method.own_autoencoder import OwnAutoencoder
from generation.models import SentencePool

RECONSTRUCTED_SENTENCES = 200


class AutoencoderKind:
    def __init__(self, job: ModelJob) -> None:
        self.job = job
        self.autoencoder = _open(job)
        self.model = SteeredAutoencoder(self.autoencoder)

    def survey(self) -> Survey:
        job = self.job
        study = job.study
        corpus = job.locations.corpus(job.entry)
        drawn = draw(corpus, study.corpus_sentences, job.seed("sentences"))
        sentences = self._usable(drawn)
        require_enough(len(sentences), study, job.entry)
        cloud = Cloud.of(self._encode(sentences))
        sample = sentences[:RECONSTRUCTED_SENTENCES]
        record = AutoencoderRecord(
            hash=job.checkpoint.content_hash(),
            corpus_hash=file_hash(corpus.path),
            precision=self.autoencoder.precision,
            latent_size=self.model.width,
            sentences=len(sentences),
            blank_lines=corpus.blank,
            damaged_lines=corpus.damaged,
            long_lines=corpus.too_long + len(drawn) - len(sentences),
            cumulative_variance=cloud.cumulative_shares(),
            optimus_format=isinstance(job.checkpoint, Checkpoint) and job.checkpoint.is_optimus,
            own_code=isinstance(job.checkpoint, OwnCheckpoint),
            reconstructed=count_reconstructed(self.autoencoder, sample, max_tokens=study.max_tokens) / len(sample),
        )
        return Survey(cloud, self._new_pool(sentences, cloud), record, Site(self.model.width))

    def pool(self) -> shifting.Pool:
        whole = self._whole_pool()
        return replace(whole, unshifted=whole.unshifted[: self._hidden.start])

    def calibrate(self, directions: list[Direction], given: float | None) -> Magnitude:
        magnitude = (
            Magnitude(m=given, automatic=False, reached=True) if given else self._by_filter(vectors_of(directions))
        )
        for direction in directions:
            direction.magnitude = magnitude.m
        return magnitude

    def measure(self, tasks: list[Task]) -> None:
        """An autoencoder has no likelihood of a text apart from its latent vector."""

    def _usable(self, sentences: list[str]) -> list[str]:
        if isinstance(self.autoencoder, OwnAutoencoder):
            return sentences
        return list(compress(sentences, self.autoencoder.can_rewrite(sentences, self.job.study.max_tokens)))

    def _encode(self, sentences: list[str]) -> Tensor:
        job = self.job
        if isinstance(self.autoencoder, OwnAutoencoder):  # nothing tells when its weights change, so nothing is cached
            return self.autoencoder.encode(sentences, job.report)
        return encode_cached(
            self.autoencoder, job.checkpoint.content_hash(), sentences, settings.HOME / "cache", job.report
        )

    def _by_filter(self, vectors: Tensor) -> Magnitude:
        spread = self._stored.spread
        magnitude, reached = shifting.choose_magnitude(self._whole_pool(), self._hidden, vectors, spread)
        return Magnitude(m=magnitude, automatic=True, reached=reached, lowest=magnitude == shifting.LADDER[0] * spread)

    def _new_pool(self, sentences: list[str], cloud: Cloud) -> SentencePool:
        job = self.job
        texts = sentences[: job.study.max_sentences + job.study.hidden_sentences]
        latents = cloud.means[: len(texts)]
        self.model.remember(texts, latents)
        job.share_done = 0.95
        return SentencePool(
            round=job.round,
            model=job.name,
            sentences=texts,
            middles=job.writer(self.model, texts)(range(len(texts)), torch.zeros_like(latents)),
            latents=as_bytes(latents),
            spread=cloud.variances[0].sqrt().item(),
        )

    @cached_property
    def _stored(self) -> SentencePool:
        return self.job.stored_pool()

    @property
    def _hidden(self) -> range:
        """The sentences that choose the magnitude come last."""
        count = len(self._stored.sentences)
        return range(count - self.job.study.hidden_sentences, count)

    def _whole_pool(self) -> shifting.Pool:
        texts = self._stored.sentences
        self.model.remember(texts, as_matrix([self._stored.latents]).view(len(texts), -1))
        return shifting.Pool(self.job.writer(self.model, texts), self._stored.middles, self.job.study.shape)


def _open(job: ModelJob) -> Vae | OwnAutoencoder:
    checkpoint = job.checkpoint
    if isinstance(checkpoint, OwnCheckpoint):
        return keep_loaded((job.round.key, job.name), MOST_LOADED_BYTES, lambda: OwnAutoencoder(checkpoint))
    assert isinstance(checkpoint, Checkpoint)
    size = sum(path.stat().st_size for path in checkpoint.weights)
    return keep_loaded(
        job.model_key, size, lambda: Vae(*read_checkpoint(checkpoint), precision=job.precision, device=job.device)
    )
