"""A model's directions by each of the study's methods, its own files and pairs among them."""

import re
from dataclasses import replace

import numpy as np
import torch

from annotation.models import Direction
from generation.inputs.checking import contrasts_of, rows_of
from generation.inputs.checkpoints import file_hash
from generation.inputs.pairs import Contrast, read_pairs
from generation.inputs.vectors import OwnDirections, take_directions, unit
from generation.jobs.model_job import ModelJob, Survey, as_bytes
from generation.method.directions import find_directions
from generation.method.steerable import Steerable


def directions_by(method: str, job: ModelJob, model: Steerable, survey: Survey) -> list[Direction]:
    """Also notes in the survey's record which file they came from."""
    source = job.entry.vectors.get(method)
    if source is None:
        vectors = find_directions(method, survey.cloud, job.study.directions, job.seed("directions", method))
        own = OwnDirections(vectors.numpy(), [None] * len(vectors))
    elif source.pairs:
        contrasts = contrasts_of(job.study, source.pairs, job.locations)
        left_out = len(read_pairs(job.locations.pairs(source.pairs))) - len(contrasts)
        own = replace(_differences_of_means(job, model, contrasts), left_out=left_out)
        survey.record.pairs[method] = {contrast.concept: len(contrast.positives) for contrast in contrasts}
        survey.record.vector_hashes[method] = file_hash(job.locations.pairs(source.pairs))
    else:
        file = job.vector_files[method]
        own = take_directions(
            file, survey.site, rows_of(job.study, source, file), job.study.directions, job.seed("directions", method)
        )
        survey.record.vector_hashes[method] = file_hash(file.path)
        if file.is_dictionary and not source.rows:
            survey.record.sampled.append(method)
        if file.made_for and not _are_alike(file.made_for, job.study.model_named(job.name).checkpoint):
            survey.record.foreign_vectors[method] = file.made_for

    if own.left_out and not job.study.asks_concept:  # there, the study names what it wants
        survey.record.left_out[method] = own.left_out
    vectors = torch.from_numpy(own.vectors)
    shares = survey.cloud.explained_by(vectors).tolist()
    directions = []
    for number, (vector, share, label) in enumerate(zip(vectors, shares, own.labels, strict=True), 1):
        direction = Direction(round=job.round, model=job.name, method=method, number=number, label=label)
        if job.study.asks_concept:
            direction.concept = job.study.concepts[number - 1]
        direction.vector = as_bytes(vector)
        direction.explained_variance = share
        directions.append(direction)
    return directions


def _differences_of_means(job: ModelJob, model: Steerable, contrasts: list[Contrast]) -> OwnDirections:
    vectors = []
    for contrast in contrasts:
        job.report(job.share_done)
        difference = model.represent(contrast.positives).mean(dim=0) - model.represent(contrast.negatives).mean(dim=0)
        vectors.append(unit(difference.numpy(), f"The difference of means for {contrast.concept!r}"))
    return OwnDirections(np.stack(vectors), [contrast.concept for contrast in contrasts])


def _are_alike(recorded: str, checkpoint: str) -> bool:
    """Dictionaries name their models loosely, as `gpt2-small` for `hf://openai-community/gpt2`."""

    def letters(name: str) -> str:
        last = name.partition("@")[0].rstrip("/").rpartition("/")[2]
        return re.sub(r"[^a-z0-9]", "", last.casefold()).removesuffix("small")

    return letters(recorded) == letters(checkpoint)
