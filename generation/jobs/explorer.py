"""Asking a worker what a direction does to a sentence."""

import time

from annotation.errors import Conflict, Refused
from annotation.models import Direction, Round
from annotation.protocol.shape import Shape
from generation.inputs.corpus_files import MOST_CHARACTERS
from generation.jobs import queue
from generation.models import Job

POLL_SECONDS = 0.01


class NoWorker(Conflict):
    def __init__(self) -> None:
        super().__init__(
            "No worker is running, so nothing can be decoded. Start one on the server with: latentjury worker"
        )


class DecodingFailed(Refused):
    """Its message is the worker's, and may name the server's files."""


def stops(shape: Shape) -> list[float]:
    """The slider's stops, on the scale of a task's levels: every quarter of the magnitude, out to twice that."""
    return [quarter * shape.reach / 4 for quarter in range(-8, 9)]


def stop_label(stop: float) -> str:
    return f"{stop:+.2f}".removesuffix("0")


def require_vectors(round: Round) -> None:
    if not round.is_generated or round.state == Round.State.GENERATING:
        raise Conflict(f"{round.name} has no vectors to move along: it was imported, or is still generating.")


def find_direction(round: Round, model: str, method: str, number: int) -> Direction:
    require_vectors(round)
    study = round.study
    if model not in study.model_names:
        raise Refused(f"{round.name} has no model {model!r}. It has: {', '.join(study.model_names)}.")
    if method not in study.methods:
        raise Refused(f"{round.name} has no method {method!r}. It has: {', '.join(study.methods)}.")
    directions = round.directions.real().filter(model=model, method=method)
    if not 1 <= number <= directions.count():
        raise Refused(f"{round.name} has the directions 1 to {directions.count()} of {method}, and not {number}.")
    return directions.get(number=number)


def one_sentence(text: str) -> str:
    sentence = " ".join(text.split())
    if not sentence or len(sentence) > MOST_CHARACTERS or "\0" in sentence:
        raise Refused(f"Give a sentence of at most {MOST_CHARACTERS:,} characters.")
    return sentence


def versions_along(direction: Direction, sentence: str, wait_seconds: float) -> list[str] | None:
    """A version for each stop, or None if the worker needs longer. Asking again waits for the same job."""
    sentence = one_sentence(sentence)
    title = f"{direction.pk}: {sentence}"
    job = direction.round.jobs.filter(kind=Job.Kind.EXPLORE, title=title).first()
    if not (job and job.state == Job.State.DONE) and not queue.living_workers().exists():
        raise NoWorker
    if job is None:
        arguments = {"direction": direction.pk, "sentence": sentence}
        job = direction.round.jobs.create(kind=Job.Kind.EXPLORE, title=title, arguments=arguments)
        queue.nudge()
    deadline = time.monotonic() + wait_seconds
    while job and job.state in (Job.State.QUEUED, Job.State.RUNNING) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
        job = Job.objects.filter(pk=job.pk).first()
    if job and job.state == Job.State.FAILED:
        job.delete()  # so that the question can be asked again once the cause is mended
        raise DecodingFailed(job.error)
    return job.result if job else None
