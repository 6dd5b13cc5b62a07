"""A round's work for an autoencoder: its corpus is encoded, and the filter chooses the magnitude."""

from dataclasses import replace
from functools import cached_property
from itertools import compress

import torch
from django.conf import settings
from torch import Tensor

from annotation.protocol.provenance import AutoencoderRecord, Magnitude
from generation.inputs.checkpoints import file_hash
from generation.inputs.corpora import draw
from generation.inputs.locations import require_enough
from generation.jobs.cache import encode_cached, open_model
from generation.jobs.model_job import ModelJob, Survey, as_bytes, as_matrix
from generation.method import shifting
from generation.method.autoencoder import SteeredAutoencoder, count_reconstructed
from generation.method.directions import Cloud
from generation.models import SentencePool

RECONSTRUCTED_SENTENCES = 200


class AutoencoderKind:
    def __init__(self, job: ModelJob) -> None:
        self.job = job
        self.vae = open_model(job.checkpoint, job.precision, job.device)
        self.model = SteeredAutoencoder(self.vae)

    def survey(self) -> Survey:
        job = self.job
        study = job.study
        corpus = job.locations.corpus(job.entry)
        drawn = draw(corpus, study.corpus_sentences, job.seed("sentences"))
        sentences = list(compress(drawn, self.vae.can_rewrite(drawn, study.max_tokens)))
        require_enough(len(sentences), study, job.entry)
        content = job.checkpoint.content_hash()
        cloud = Cloud.of(encode_cached(self.vae, content, sentences, settings.HOME / "cache", job.report))
        sample = sentences[:RECONSTRUCTED_SENTENCES]
        record = AutoencoderRecord(
            hash=content,
            corpus_hash=file_hash(corpus.path),
            precision=self.vae.precision,
            latent_size=self.model.width,
            sentences=len(sentences),
            blank_lines=corpus.blank,
            damaged_lines=corpus.damaged,
            long_lines=corpus.too_long + len(drawn) - len(sentences),
            cumulative_variance=cloud.cumulative_shares(),
            optimus_format=job.checkpoint.is_optimus,
            reconstructed=count_reconstructed(self.vae, sample, max_tokens=study.max_tokens) / len(sample),
        )
        return Survey(cloud, self._new_pool(sentences, cloud), record)

    def pool(self) -> shifting.Pool:
        whole = self._whole_pool()
        return replace(whole, unshifted=whole.unshifted[: self._hidden.start])

    def choose_magnitude(self, vectors: Tensor) -> Magnitude:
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
        return self.job.round.pools.get(model=self.job.name)

    @property
    def _hidden(self) -> range:
        """The sentences that choose the magnitude come last."""
        count = len(self._stored.sentences)
        return range(count - self.job.study.hidden_sentences, count)

    def _whole_pool(self) -> shifting.Pool:
        texts = self._stored.sentences
        self.model.remember(texts, as_matrix([self._stored.latents]).view(len(texts), -1))
        return shifting.Pool(self.job.writer(self.model, texts), self._stored.middles, self.job.study.shape)
