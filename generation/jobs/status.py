"""How far generation has come."""

from collections import defaultdict
from dataclasses import dataclass

from annotation.models import Round
from generation.jobs.planning import generation_jobs
from generation.jobs.queue import living_workers
from generation.models import Job

State = Job.State


@dataclass(frozen=True)
class GenerationStatus:
    state: str  # generating, failed, cancelled or finished
    share_done: float
    seconds_left: float | None
    running: list[str]
    failures: list[str]
    workers: list[str]


def generation_status(round: Round) -> GenerationStatus:
    workers = [f"{worker.name} ({worker.device})" if worker.device else worker.name for worker in living_workers()]
    jobs = list(generation_jobs(round).defer("arguments", "result").order_by("pk"))
    by_state = defaultdict(list)
    for job in jobs:
        by_state[job.state].append(job)
    done = by_state[State.DONE]
    running = by_state[State.RUNNING]
    if len(done) == len(jobs):
        return GenerationStatus("finished", 1, 0, [], [], workers)

    state = "generating"
    if by_state[State.FAILED]:
        state = "failed"
    elif by_state[State.CANCELLED]:
        state = "cancelled"
    total = sum(job.weight for job in jobs)
    finished = sum(job.weight for job in done)
    reached = finished + sum(job.weight * job.share_done for job in running)
    seconds_left = None
    if state == "generating" and done and workers:
        seconds_left = (total - reached) * sum(job.seconds for job in done) / finished / len(workers)
    failures = [f"{job.title}: {job.error}" for job in by_state[State.FAILED]]
    return GenerationStatus(state, reached / total, seconds_left, [job.title for job in running], failures, workers)
