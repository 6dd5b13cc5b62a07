"""Making some directions' tasks out of what the model writes along them."""

import random
from collections.abc import Sequence

from torch import Tensor

from annotation.models import Direction, Task
from annotation.protocol.forms.concept import orientations
from generation.jobs.model_job import ModelJob
from generation.method import shifting
from generation.method.describing import summarise
from generation.method.shifting import Pool, Survivors


def make_tasks(job: ModelJob, directions: list[Direction], shifts: Tensor, pool: Pool) -> list[Task]:
    """Also notes on each direction how its tasks came about."""
    if job.study.asks_concept:
        return _for_concepts(job, directions, shifts, pool)
    study = job.study
    tasks = []
    found = shifting.find_survivors(pool, shifts, study.sentences, len(pool.unshifted))
    for direction, survivors in zip(directions, found, strict=True):
        seed = job.seed("tasks", direction.method, direction.number)
        drawn = shifting.draw_tasks(survivors.indices, study.tasks_per_direction, seed, study.shape)
        tasks += _tasks_of(job, direction, survivors, drawn, pool, seed)
    return tasks


def _for_concepts(job: ModelJob, directions: list[Direction], shifts: Tensor, pool: Pool) -> list[Task]:
    """A concept's tasks have the same sentences under every method, and none is filtered out."""
    study = job.study
    size = study.sentences_per_task
    seeds = [job.seed("concept", direction.number) for direction in directions]
    chosen = [random.Random(seed).sample(range(len(pool.unshifted)), study.shown_sentences) for seed in seeds]
    tasks = []
    for direction, survivors, seed in zip(directions, shifting.unfiltered(pool, chosen, shifts), seeds, strict=True):
        drawn = [survivors.indices[start : start + size] for start in range(0, study.shown_sentences, size)]
        theirs = _tasks_of(job, direction, survivors, drawn, pool, seed)
        turned = orientations(len(theirs), str(job.seed("orientation", direction.method, direction.number)))
        for task, is_turned in zip(theirs, turned, strict=True):
            task.concept = direction.concept
            task.turned = is_turned
        tasks += theirs
    return tasks


def _tasks_of(
    job: ModelJob, direction: Direction, survivors: Survivors, drawn: Sequence[Sequence[int]], pool: Pool, seed: int
) -> list[Task]:
    versions = dict(zip(survivors.indices, survivors.versions, strict=True))
    tasks = []
    for number, indices in enumerate(drawn, 1):
        task = Task(
            round=job.round, direction=direction, number=number, sentences=[versions[index] for index in indices]
        )
        if pool.prompts:
            task.prompts = [pool.prompts[index] for index in indices]
        tasks.append(task)
    direction.task_count = len(tasks)
    direction.no_effect = not tasks
    direction.seeds = {"study": job.study.seed, "decoding": job.seed("decoding"), "tasks": seed}
    direction.tried = survivors.tried
    direction.survived = len(survivors.versions)
    [summary] = summarise([survivors.versions], job.study.shape, are_cut=job.study.continuations)
    direction.description = summary.description
    direction.degenerate = summary.degenerate
    return tasks
