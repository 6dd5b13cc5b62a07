"""The queue of jobs: claiming, finishing, failing and recovering them."""

import logging
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Case, F, Q, QuerySet, When
from django.db.models.functions import Now
from django.utils.module_loading import import_string

from annotation.lib.locks import writing
from annotation.models import Round
from annotation.rounds.lifecycle import log
from generation.models import Job, Worker

logger = logging.getLogger(__name__)
State = Job.State
MOST_FAILURES = 3
WORK_TASK = "generation.work"
QUESTIONS_KEPT = timedelta(days=1)


def nudge(count: int = 1) -> None:
    """Wake idle workers once the transaction commits. If the broker is down, their sweep finds the jobs instead."""

    def send() -> None:
        try:
            app = import_string(settings.CELERY_APP)  # late, since most commands and pages never need Celery
            for _ in range(count):
                app.send_task(WORK_TASK)
        except Exception as error:  # each transport has errors of its own
            logger.warning("The broker cannot be reached: %s", error)

    transaction.on_commit(send)


def runnable() -> QuerySet[Job]:
    ready = Job.objects.filter(Q(after=None) | Q(after__state=State.DONE), state=State.QUEUED)
    return ready.filter(round__in=Round.objects.all())  # not those of a round that is out of sight


def claim_next() -> Job | None:
    """Someone waits at the explorer, so its jobs go first. The rest go in order, which keeps to one model at a time."""
    while job := runnable().order_by(Case(When(kind=Job.Kind.EXPLORE, then=0), default=1), "pk").first():
        unclaimed = Job.objects.filter(pk=job.pk, state=State.QUEUED, attempt=job.attempt)
        job.attempt += 1
        if unclaimed.update(state=State.RUNNING, attempt=job.attempt, heartbeat_at=Now(), share_done=0):
            return job
    return None


def update_claimed(job: Job, **fields: Any) -> bool:
    """False if this attempt has lost the job: it was cancelled, deleted, or given to another worker."""
    claimed = Job.objects.filter(pk=job.pk, state=State.RUNNING, attempt=job.attempt)
    with writing():
        return bool(claimed.update(heartbeat_at=Now(), **fields))


def record_failure(job: Job, cause: str, *, final: bool = False) -> None:
    gives_up = final or job.failures + 1 >= MOST_FAILURES
    state = State.FAILED if gives_up else State.QUEUED
    with writing():
        recorded = update_claimed(job, state=state, failures=F("failures") + 1, error=cause.replace("\0", "")[:2000])
        if recorded and gives_up and job.kind != Job.Kind.EXPLORE:
            log(job.round, "a worker", f"Gave up on {job.title}.")


def _silent() -> Q:
    return Q(heartbeat_at__lt=Now() - timedelta(seconds=settings.WORKER_SILENCE_SECONDS))


def living_workers() -> QuerySet[Worker]:
    return Worker.objects.exclude(_silent()).order_by("name")


def sweep() -> None:
    """Take back the jobs of workers that have died, and forget those workers and the explorer's old questions."""
    for job in Job.objects.filter(_silent(), state=State.RUNNING):
        record_failure(job, "Its worker stopped answering. It may have been killed, or have run out of memory.")
    old_questions = Job.objects.filter(kind=Job.Kind.EXPLORE, heartbeat_at__lt=Now() - QUESTIONS_KEPT)
    for stale in (Worker.objects.filter(_silent()), old_questions):
        if stale.exists():
            stale.delete()
