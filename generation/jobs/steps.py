"""What each kind of job does. It computes outside any transaction, and stores only if it still holds its job."""

import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version

import torch

from annotation.errors import Refused
from annotation.lib.locks import writing_in_turns
from annotation.models import Direction, Round, Task
from annotation.rounds.decoys import add_decoys, can_have_decoys
from annotation.rounds.drafts import purge_rows
from annotation.rounds.lifecycle import locked, log, managing
from generation.inputs import hub
from generation.inputs.checking import require_dimensions
from generation.jobs import explorer, queue
from generation.jobs.autoencoder_kind import AutoencoderKind
from generation.jobs.composing import make_tasks
from generation.jobs.finding import directions_by
from generation.jobs.model_job import ModelJob, ModelKind, Report, vectors_of
from generation.jobs.planning import generation_jobs
from generation.method.devices import choose_device
from generation.models import Job


def _causal_kind(job: ModelJob) -> ModelKind:
    from generation.jobs.causal_kind import CausalKind  # transformers takes seconds to import

    return CausalKind(job)


LIBRARIES = ("latentjury", "torch", "tokenizers", "transformers", "numpy")
KINDS: dict[str, Callable[[ModelJob], ModelKind]] = {
    "vae": AutoencoderKind,
    "own": AutoencoderKind,
    "causal": _causal_kind,
}
# Stores a step's results, while its round is locked and fresh.
Store = Callable[[], None]


def run_job(job: Job, device: str | None, report: Report) -> None:
    HANDLERS[job.kind](job, device, report)


def explore_direction(direction: Direction, sentence: str, device: str | None) -> list[str]:
    """A version for each of the explorer's stops, written as the round's tasks were."""
    job = ModelJob(direction.round, direction.model, device, lambda _: None)
    shape = job.study.shape
    lengths = [stop / shape.reach * (direction.magnitude or 0) for stop in explorer.stops(shape)]
    shifts = torch.tensor(lengths)[:, None] * vectors_of([direction])
    write = job.writer(_kind_of(job).model, [explorer.one_sentence(sentence)])
    return write([0] * len(shifts), shifts)


def _explore(job: Job, device: str | None, report: Report) -> None:
    direction = job.round.directions.get(pk=job.arguments["direction"])
    versions = explore_direction(direction, job.arguments["sentence"], device)
    queue.update_claimed(job, state=Job.State.DONE, result=versions)


def _generate(step: Callable[..., Store], job: Job, device: str | None, report: Report) -> None:
    """A step towards a round's tasks. The last to finish makes the round ready, or calls for its decoys."""
    started = time.monotonic()
    round = job.round
    arguments = dict(job.arguments)
    model = arguments.pop("model")
    store = step(ModelJob(round, model, device, report), **arguments)
    machine = _machine(choose_device(device))
    with locked(round):
        if not queue.update_claimed(job, state=Job.State.DONE, error="", seconds=time.monotonic() - started):
            return
        store()
        record = round.provenance.models[model]
        if machine not in record.computed_on:
            record.computed_on.append(machine)
        round.set_provenance(round.provenance)
        round.save(update_fields=["provenance_json"])
        if not generation_jobs(round).exclude(state=Job.State.DONE).exists():
            if round.rules.decoys:
                round.jobs.create(kind=Job.Kind.DECOYS, title="mixing decoys", arguments={}, weight=0.01)
                queue.nudge()
            else:
                _make_ready(round)
        queue.nudge(job.job_set.count())


def _mix_decoys(job: Job, device: str | None, report: Report) -> None:
    """A model too few of whose directions had an effect gets none, and the review says so."""
    round = job.round
    with managing(round):
        if round.state != Round.State.GENERATING:  # a worker that had lost this job has come too late
            return
        purge_rows(round.tasks.filter(direction__decoy=True), round.directions.filter(decoy=True))
        with writing_in_turns() as give_way:
            add_decoys(round, [model for model in round.study.model_names if can_have_decoys(round, model)], give_way)
        with locked(round):
            if queue.update_claimed(job, state=Job.State.DONE, error=""):
                _make_ready(round)


def _make_ready(round: Round) -> None:
    round.state = Round.State.READY
    round.save(update_fields=["state"])
    log(round, "a worker", "Finished generating.")


def _prepare(job: ModelJob) -> Store:
    entry = job.entry
    kind = _kind_of(job)
    survey = kind.survey()
    require_dimensions(survey.site.width, job.study, entry)
    if not survey.cloud.variances[0] > 0:
        raise Refused(f"{entry.name} gives every sentence the same latent vector, so it has no directions.")
    directions = []
    for method in job.study.methods:
        directions += directions_by(method, job, kind.model, survey)
    survey.record.commits = [source for source in entry.sources if source.startswith(hub.PREFIX)]

    def store() -> None:
        survey.pool.save()
        Direction.objects.bulk_create(directions, batch_size=1000)
        job.round.provenance.models[entry.name] = survey.record

    return store


def _calibrate(job: ModelJob, method: str) -> Store:
    given = job.study.magnitude_of(job.entry, method)
    directions = job.directions(method, 1, job.study.directions)
    magnitude = _kind_of(job).calibrate(directions, None if isinstance(given, str) else given)

    def store() -> None:
        for direction in directions:
            direction.save(update_fields=["magnitude", "divergence"])
        job.round.provenance.models[job.name].magnitudes[method] = magnitude

    return store


def _decode(job: ModelJob, method: str, first: int, last: int) -> Store:
    directions = job.directions(method, first, last)
    if not directions:
        raise Refused(f"The file of {method} has changed since this round was created. Start a new round.")
    magnitudes = torch.tensor([direction.magnitude for direction in directions])
    kind = _kind_of(job)
    pool = kind.pool()
    shifts = vectors_of(directions) * magnitudes[:, None]
    tasks = make_tasks(job, directions, shifts, pool)
    kind.measure([task for task in tasks if task.number == 1])

    def store() -> None:
        Task.objects.bulk_create(tasks)
        changed = ["task_count", "no_effect", "tried", "survived", "degenerate", "description", "seeds", "perplexities"]
        Direction.objects.bulk_update(directions, changed)

    return store


def _kind_of(job: ModelJob) -> ModelKind:
    return KINDS[job.checkpoint.kind](job)


def _machine(device: torch.device) -> dict[str, str]:
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    return {"device": name, **{library: version(library) for library in LIBRARIES}}


# Each decides for itself what finishing means.
HANDLERS: dict[str, Callable[[Job, str | None, Report], None]] = {
    Job.Kind.PREPARE: partial(_generate, _prepare),
    Job.Kind.CALIBRATE: partial(_generate, _calibrate),
    Job.Kind.DECODE: partial(_generate, _decode),
    Job.Kind.DECOYS: _mix_decoys,
    Job.Kind.EXPLORE: _explore,
}
