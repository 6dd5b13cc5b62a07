"""The Celery worker: one task, and a thread that shows that it is alive."""

import logging
import os
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from celery import shared_task, signals
from django.conf import settings
from django.db import DatabaseError, InterfaceError, OperationalError, close_old_connections, connection
from django.db.models.functions import Now

from annotation.errors import Refused
from annotation.lib.locks import writing
from generation.jobs import queue
from generation.models import Job, Worker

logger = logging.getLogger(__name__)


class JobLost(Exception):
    pass


@dataclass
class WorkerState:
    """What the working thread and the heartbeat share."""

    device: str | None = None
    job: Job | None = None
    share_done: float = 0
    lost: Job | None = None
    exit_status: int = 0
    stopping: threading.Event = field(default_factory=threading.Event)

    def report(self, share_done: float) -> None:
        if self.lost is self.job:
            raise JobLost
        self.share_done = share_done


state = WorkerState()


@shared_task(name=queue.WORK_TASK)
def work() -> None:
    """The message names no job, so one that is lost or repeated does no harm."""
    close_old_connections()
    run_waiting_jobs()


def run_waiting_jobs() -> None:
    while not state.stopping.is_set() and (job := queue.claim_next()):
        state.job = job
        state.share_done = 0
        try:
            _run(job)
        finally:
            state.job = None


def _run(job: Job) -> None:
    from generation.jobs.steps import run_job  # imports torch

    try:
        run_job(job, state.device, state.report)
    except JobLost:
        pass
    except Refused as error:
        queue.record_failure(job, str(error), final=True)
    except (OperationalError, InterfaceError) as error:
        connection.close()
        queue.record_failure(job, f"The database could not be used: {error}")
    except Exception as error:
        logger.exception("%s failed", job)
        queue.record_failure(job, f"{type(error).__name__}: {error}")
        if "CUDA error" in str(error):  # it lasts until the process ends, and would fail every other job too
            state.exit_status = 1
            state.stopping.set()


@signals.worker_init.connect
def _start_heartbeat(**_: Any) -> None:
    threading.Thread(target=_keep_beating, daemon=True).start()


@signals.worker_shutting_down.connect
def _stop(**_: Any) -> None:
    state.stopping.set()


def _keep_beating() -> None:
    name = f"{socket.gethostname()}:{os.getpid()}"
    while not state.stopping.is_set():
        try:
            _beat(name)
        except (DatabaseError, InterfaceError) as error:
            logger.warning("The database cannot be used: %s", error)
            connection.close()
        state.stopping.wait(settings.WORKER_SILENCE_SECONDS / 10)
    # A job can be repeated, so a worker that is told to stop hands it back at once and does not finish it.
    with suppress(DatabaseError, InterfaceError):
        if job := state.job:
            queue.update_claimed(job, state=Job.State.QUEUED)
        Worker.objects.filter(name=name).delete()
    os._exit(state.exit_status)


def _beat(name: str) -> None:
    with writing():
        Worker.objects.update_or_create(name=name, defaults={"heartbeat_at": Now(), "device": state.device or ""})
    if (job := state.job) and not queue.update_claimed(job, share_done=state.share_done):
        state.lost = job
    queue.sweep()
    if not job and queue.runnable().exists():
        queue.nudge()
