"""Turning a study into a round and its jobs."""

from pathlib import Path

from django.conf import settings
from django.db.models import QuerySet

from annotation.errors import Conflict, Refused
from annotation.lib.locks import writing_in_turns
from annotation.lib.phrases import listed
from annotation.lib.texts import open_text
from annotation.models import Round
from annotation.protocol.provenance import Provenance
from annotation.protocol.settings import MOST_STUDY_CHARACTERS
from annotation.protocol.study import ModelEntry, Study, parse_study
from annotation.rounds.drafts import drafting
from annotation.rounds.lifecycle import NameTaken, find_round, locked, log
from generation.inputs.checking import Checked, check_inputs
from generation.inputs.checkpoints import STARTER
from generation.inputs.locations import Library, Locations, require_no_code
from generation.jobs import queue
from generation.jobs.inputs_used import changed_files
from generation.models import Job

DIRECTIONS_PER_JOB = 20
BUNDLED_STUDIES = ("starter", "starter-lm", "starter-concepts")


def site_library() -> Library:
    return Library(settings.MODELS_FOLDER, settings.CORPORA_FOLDER, settings.MOST_DOWNLOAD_BYTES)


def locations_of(round: Round) -> Locations:
    return Locations(Path(round.folder), Path(round.folder)) if round.folder else site_library()


def read_study_file(source: str) -> tuple[Study, Path | None]:
    """A study, and the folder from which its paths start. A bundled one has none, and needs none."""
    if source == "paper":
        raise Refused(
            f"The paper's study needs your paths. Copy {STARTER / 'paper.toml'}, fill them in, and give the copy."
        )
    path = STARTER / f"{source}.toml" if source in BUNDLED_STUDIES else Path(source)
    with open_text(path) as file:
        study = parse_study(file.read(MOST_STUDY_CHARACTERS + 1), path.name)
    return study, None if source in BUNDLED_STUDIES else Path(source).resolve().parent


def create_round(study: Study, *, folder: Path | None = None, actor: str) -> Round:
    """The same study again resumes its round. Without `folder`, it reaches only the site's configured folders."""
    if folder is None:
        for entry in study.models:
            require_no_code(entry)
    if existing := Round.objects.filter(name=study.name).first():
        return _resume(existing, study, folder, actor)
    checked = check_inputs(study, Locations(folder, folder) if folder else site_library())
    provenance = Provenance(commits=checked.commits)
    try:
        with drafting(checked.study, actor=actor, folder=str(folder or ""), provenance=provenance) as round:
            _plan(round, checked)
    except NameTaken:  # the same study may have been sent twice at once
        return _resume(find_round(study.name), study, folder, actor)
    queue.nudge(len(study.models))
    return round


def generation_jobs(round: Round) -> QuerySet[Job]:
    return round.jobs.exclude(kind=Job.Kind.EXPLORE)


def cancel_generation(round: Round, *, actor: str) -> None:
    with locked(round):
        if round.state != Round.State.GENERATING:
            raise Conflict(f"{round.name} is {round.state}, so there is nothing to cancel.")
        unfinished = generation_jobs(round).filter(state__in=(Job.State.QUEUED, Job.State.RUNNING))
        if unfinished.update(state=Job.State.CANCELLED):
            log(round, actor, "Cancelled generation.")


def retry_generation(round: Round, *, actor: str) -> None:
    """Finished jobs stay finished."""
    with locked(round):
        stopped = generation_jobs(round).filter(state__in=(Job.State.FAILED, Job.State.CANCELLED))
        if stopped.update(state=Job.State.QUEUED, failures=0, error=""):
            log(round, actor, "Retried generation.")
            queue.nudge()


def _resume(round: Round, study: Study, folder: Path | None, actor: str) -> Round:
    taken = f"name: another study already made the round {study.name!r}"
    if not round.is_generated or round.simulated:
        raise Conflict(f"{taken}. Choose a new name.")
    stored = round.study.changed(**dict(round.provenance.first_wording or ()))
    study = study.settled(continuations=stored.continuations)
    if changed := [field for field in Study.model_fields if getattr(stored, field) != getattr(study, field)]:
        raise Conflict(f"{taken}; this one differs in {', '.join(changed)}. Choose a new name.")
    if round.folder != str(folder or "") and study.has_relative_paths:
        raise Conflict(f"{taken}, from the files of another folder. Choose a new name.")
    if changed := changed_files(round, locations_of(round)):
        raise Conflict(f"{taken}, and {listed(changed)} has changed since. Choose a new name, or delete that round.")
    retry_generation(round, actor=actor)
    return round


def _plan(round: Round, checked: Checked) -> None:
    study = checked.study
    preparing = "loading the model, and reading its activations" if study.continuations else "encoding the corpus"
    with writing_in_turns() as give_way:
        for entry in study.models:
            prepare = round.jobs.create(
                kind=Job.Kind.PREPARE,
                title=f"{entry.name}: {preparing}",
                arguments={"model": entry.name},
                weight=1 if study.continuations else 4,
            )
            for method in study.methods:
                _plan_method(round, entry, method, checked.directions[entry.name, method], prepare)
                give_way()


def _plan_method(round: Round, entry: ModelEntry, method: str, count: int, prepare: Job) -> None:
    cell = {"model": entry.name, "method": method}
    calibrate = round.jobs.create(
        kind=Job.Kind.CALIBRATE,
        title=f"{entry.name}, {method}: choosing the magnitude",
        arguments=cell,
        after=prepare,
        weight=0.7 if round.study.magnitude_of(entry, method) == "auto" else 0.01,
    )
    decoding = []
    for first in range(1, count + 1, DIRECTIONS_PER_JOB):
        last = min(first + DIRECTIONS_PER_JOB - 1, count)
        job = Job(
            round=round,
            kind=Job.Kind.DECODE,
            title=f"{entry.name}, {method}: decoding directions {first} to {last}",
            arguments={**cell, "first": first, "last": last},
            after=calibrate,
            weight=(last - first + 1) / DIRECTIONS_PER_JOB,
        )
        decoding.append(job)
    Job.objects.bulk_create(decoding)
