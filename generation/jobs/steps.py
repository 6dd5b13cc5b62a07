"""What each kind of job does. A step computes outside any transaction, and returns a function that stores."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from itertools import compress
from typing import Any

import numpy as np
import torch
from django.conf import settings
from torch import Tensor

from annotation.errors import Refused
from annotation.models import Direction, Round, Task
from annotation.protocol.study import ModelEntry, Study, stored_study
from annotation.rounds.lifecycle import locked, log
from generation.inputs.checkpoints import file_hash
from generation.inputs.corpora import draw
from generation.inputs.locations import require_enough
from generation.inputs.vectors import read_vectors
from generation.jobs import queue
from generation.jobs.cache import encode_cached, open_model
from generation.jobs.explorer import STOPS, one_sentence
from generation.jobs.planning import generation_jobs, locations_of
from generation.latent import Vae, explore
from generation.latent.vae import choose_device, count_reconstructed
from generation.method import shifting
from generation.method.describing import degenerate_share, describe
from generation.method.directions import Cloud, find_directions
from generation.models import Job, SentencePool

RECONSTRUCTED_SENTENCES = 200
LIBRARIES = ("latentjury", "torch", "tokenizers", "numpy")
# Stores a step's results, given its model's entry in the round's provenance.
Store = Callable[[dict[str, Any]], None]


@dataclass
class Bench:
    """One job's model, with the study's settings."""

    round: Round
    study: Study
    entry: ModelEntry
    device: str | None
    report: Callable[[float], None]
    share_done: float = 0

    @classmethod
    def of(cls, round: Round, model: str, device: str | None, report: Callable[[float], None]) -> "Bench":
        study = stored_study(round.study)
        entry = study.model_named(model)
        commits = round.provenance.get("commits", {})
        entry.checkpoint = commits.get(entry.checkpoint, entry.checkpoint)
        entry.corpus = commits.get(entry.corpus, entry.corpus)
        return cls(round, study, entry, device, report)

    @cached_property
    def model(self) -> tuple[Vae, str]:
        checkpoint = locations_of(self.round).checkpoint(self.entry)
        content = checkpoint.content_hash()
        recorded = self.round.provenance.get("models", {}).get(self.entry.name, {})
        if recorded.get("hash", content) != content:
            raise Refused(
                f"{self.entry.checkpoint} has changed since this round began. Restore it, or start a new round."
            )
        precision = recorded.get("precision") or self.study.precision
        return open_model(checkpoint, None if precision == "auto" else precision, self.device), content

    @property
    def vae(self) -> Vae:
        return self.model[0]

    @property
    def sampling(self) -> dict[str, Any]:
        top_p = self.study.top_p if self.study.decoding == "nucleus" else None
        return {"top_p": top_p, "seed": self.seed("decoding"), "max_tokens": self.study.max_tokens}

    def seed(self, *purpose: object) -> int:
        return self.study.seed_for(self.entry.name, *purpose)

    def decode(self, latents: Tensor, streams: Sequence[int]) -> list[str]:
        self.report(self.share_done)
        self.share_done += (1 - self.share_done) / 4
        return self.vae.decode(latents, streams=streams, **self.sampling) if streams else []

    def stored_pool(self) -> tuple[shifting.Pool, float]:
        row = self.round.pools.get(model=self.entry.name)
        return shifting.Pool(_matrix([row.latents]).view(len(row.middles), -1), row.middles), row.spread

    def directions(self, method: str, first: int, last: int) -> list[Direction]:
        found = self.round.directions.filter(model=self.entry.name, method=method, number__range=(first, last))
        return list(found.order_by("number"))


def run_job(job: Job, device: str | None, report: Callable[[float], None]) -> None:
    started, round, arguments = time.monotonic(), job.round, dict(job.arguments)
    if job.kind == Job.Kind.EXPLORE:
        versions = explore_direction(round.directions.get(pk=arguments["direction"]), arguments["sentence"], device)
        queue.update_claimed(job, state=Job.State.DONE, result=versions)
        return
    bench = Bench.of(round, arguments.pop("model"), device, report)
    steps: dict[str, Callable[..., Store]] = {"prepare": _prepare, "calibrate": _calibrate, "decode": _decode}
    store = steps[job.kind](bench, **arguments)
    machine = _machine(choose_device(device))
    with locked(round):
        if not queue.update_claimed(job, state=Job.State.DONE, error="", seconds=time.monotonic() - started):
            return
        record = round.provenance.setdefault("models", {}).setdefault(bench.entry.name, {})
        store(record)
        if machine not in record.setdefault("computed_on", []):
            record["computed_on"].append(machine)
        if not generation_jobs(round).exclude(state=Job.State.DONE).exists():
            round.state = Round.State.READY
            log(round, "a worker", "Finished generating.")
        round.save(update_fields=["provenance", "state"])
        queue.nudge(job.job_set.count())


def _prepare(bench: Bench) -> Store:
    study, entry, locations = bench.study, bench.entry, locations_of(bench.round)
    corpus, (vae, content) = locations.corpus(entry), bench.model
    drawn = draw(corpus, study.corpus_sentences, bench.seed("sentences"))
    sentences = list(compress(drawn, vae.can_rewrite(drawn, study.max_tokens)))
    require_enough(len(sentences), study, entry)
    cloud = Cloud.of(encode_cached(vae, content, sentences, settings.HOME / "cache", bench.report))
    if not cloud.variances[0] > 0:
        raise Refused(f"{entry.name} gives every sentence the same latent vector, so it has no directions.")

    directions = []
    for method in study.methods:
        if method in entry.vectors:
            path = locations.vectors(entry, method)
            vectors = torch.from_numpy(read_vectors(path, study.directions, vae.latent_size))
        else:
            vectors = find_directions(method, cloud, study.directions, bench.seed("directions", method))
        for number, (vector, share) in enumerate(zip(vectors, cloud.explained_by(vectors).tolist(), strict=True), 1):
            where = {"round": bench.round, "model": entry.name, "method": method, "number": number}
            directions.append(Direction(**where, vector=_stored(vector), explained_variance=share))

    count = min(len(sentences), study.max_sentences + study.hidden_sentences)
    bench.share_done = 0.95
    pool = SentencePool(
        round=bench.round,
        model=entry.name,
        sentences=sentences[:count],
        middles=bench.decode(cloud.means[:count], range(count)),
        latents=_stored(cloud.means[:count]),
        spread=cloud.variances[0].sqrt().item(),
    )
    sample = sentences[:RECONSTRUCTED_SENTENCES]
    facts = {
        "hash": content,
        "corpus_hash": file_hash(corpus.path),
        "vector_hashes": {method: file_hash(locations.vectors(entry, method)) for method in entry.vectors},
        "commits": [source for source in (entry.checkpoint, entry.corpus) if source.startswith("hf://")],
        "optimus_format": locations.checkpoint(entry).is_optimus,
        "precision": vae.precision,
        "latent_size": vae.latent_size,
        "sentences": len(sentences),
        "blank_lines": corpus.blank,
        "damaged_lines": corpus.damaged,
        "long_lines": corpus.too_long + len(drawn) - len(sentences),
        "reconstructed": count_reconstructed(vae, sample, study.max_tokens) / len(sample),
        "cumulative_variance": (cloud.variances.cumsum(0) / cloud.variances.sum()).round(decimals=5).tolist(),
        "magnitudes": {},
    }

    def store(record: dict[str, Any]) -> None:
        pool.save()
        Direction.objects.bulk_create(directions, batch_size=1000)
        record.update(facts)

    return store


def _calibrate(bench: Bench, method: str) -> Store:
    given, reached, lowest = bench.study.magnitude_of(bench.entry, method), True, False
    if isinstance(given, int | float):
        magnitude = float(given)
    else:
        pool, spread = bench.stored_pool()
        hidden = range(len(pool.middles) - bench.study.hidden_sentences, len(pool.middles))
        vectors = _matrix([direction.vector for direction in bench.directions(method, 1, bench.study.directions)])
        magnitude, reached = shifting.choose_magnitude(bench.decode, pool, hidden, vectors, spread)
        lowest = magnitude == shifting.LADDER[0] * spread

    def store(record: dict[str, Any]) -> None:
        bench.round.directions.filter(model=bench.entry.name, method=method).update(magnitude=magnitude)
        record["magnitudes"][method] = {
            "m": magnitude,
            "automatic": given == "auto",
            "reached": reached,
            "lowest": lowest,
        }

    return store


def _decode(bench: Bench, method: str, first: int, last: int) -> Store:
    study, directions, (pool, _) = bench.study, bench.directions(method, first, last), bench.stored_pool()
    shifts = _matrix([direction.vector for direction in directions]) * (directions[0].magnitude or 0)
    shown = len(pool.middles) - study.hidden_sentences
    tasks = []
    for direction, found in zip(
        directions, shifting.find_survivors(bench.decode, pool, shifts, study.sentences, shown), strict=True
    ):
        seed = bench.seed("tasks", method, direction.number)
        grids = shifting.draw_tasks(found.versions, study.tasks_per_direction, seed)
        tasks += [
            Task(round=bench.round, direction=direction, number=n, sentences=grid) for n, grid in enumerate(grids, 1)
        ]
        direction.task_count, direction.no_effect = len(grids), not grids
        direction.seeds = {"study": study.seed, "decoding": bench.seed("decoding"), "tasks": seed}
        direction.tried, direction.survived = found.tried, len(found.versions)
        direction.degenerate, direction.description = degenerate_share(found.versions), describe(found.versions)

    def store(_: dict[str, Any]) -> None:
        Task.objects.bulk_create(tasks)
        changed = ["task_count", "no_effect", "tried", "survived", "degenerate", "description", "seeds"]
        Direction.objects.bulk_update(directions, changed)

    return store


def explore_direction(direction: Direction, sentence: str, device: str | None) -> list[str]:
    """A version for each of the explorer's stops, decoded as the round's tasks were."""
    bench = Bench.of(direction.round, direction.model, device, lambda _: None)
    shifts = [stop / 2 * (direction.magnitude or 0) for stop in STOPS]
    return explore(bench.vae, one_sentence(sentence), _matrix([direction.vector])[0], shifts, **bench.sampling)


def _machine(device: torch.device) -> dict[str, str]:
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    return {"device": name, **{library: version(library) for library in LIBRARIES}}


def _stored(values: Tensor) -> bytes:
    return values.numpy().astype("<f4").tobytes()


def _matrix(rows: Sequence[Any]) -> Tensor:
    return torch.from_numpy(np.stack([np.frombuffer(row, "<f4") for row in rows]))
