"""How far generation has come, and what an admin should know before opening the round."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Avg, Count, Min, Q, Sum

from annotation.models import Round
from annotation.protocol.forms.paper import method_order
from generation.inputs.recipe import POOR_RECONSTRUCTION
from generation.jobs.planning import generation_jobs
from generation.jobs.queue import living_workers
from generation.models import Job

State = Job.State
MANY_DEGENERATE = 0.25


@dataclass(frozen=True)
class GenerationStatus:
    state: str  # generating, failed, cancelled or finished
    share_done: float
    seconds_left: float | None
    running: list[str]
    failures: list[str]
    workers: list[str]


def generation_status(round: Round) -> GenerationStatus:
    jobs = list(generation_jobs(round).defer("arguments", "result").order_by("pk"))
    workers = [f"{worker.name} ({worker.device})" if worker.device else worker.name for worker in living_workers()]
    done, running = ([job for job in jobs if job.state == state] for state in (State.DONE, State.RUNNING))
    failures = [f"{job.title}: {job.error}" for job in jobs if job.state == State.FAILED]
    total, finished = sum(job.weight for job in jobs), sum(job.weight for job in done)
    reached = finished + sum(job.weight * job.share_done for job in running)
    if len(done) == len(jobs):
        return GenerationStatus("finished", 1, 0, [], [], workers)
    state = "failed" if failures else "cancelled" if any(job.state == State.CANCELLED for job in jobs) else "generating"
    seconds_left = None
    if state == "generating" and done and workers:
        seconds_left = (total - reached) * sum(job.seconds for job in done) / finished / len(workers)
    return GenerationStatus(state, reached / total, seconds_left, [job.title for job in running], failures, workers)


@dataclass(frozen=True)
class Review:
    models: list[dict[str, Any]]
    methods: list[dict[str, Any]]
    warnings: list[str]


def review(round: Round) -> Review:
    facts = round.provenance.get("models", {})
    warnings = [
        f"{name} reconstructs only {model['reconstructed']:.0%} of its sentences, so its text may be garbled even "
        "at level 0. Read some of its tasks before you open the round."
        for name, model in sorted(facts.items())
        if model["reconstructed"] < POOR_RECONSTRUCTION
    ]
    cells = round.directions.values("model", "method").annotate(
        directions=Count("pk"),
        without_effect=Count("pk", filter=Q(no_effect=True)),
        task_total=Sum("task_count"),
        sentences_tried=Sum("tried"),
        sentences_kept=Sum("survived"),
        degenerate_share=Avg("degenerate"),
        sample=Min("pk", filter=Q(task_count__gt=0)),
    )
    methods: list[dict[str, Any]] = [dict(cell) for cell in cells]
    methods.sort(key=lambda cell: (cell["model"], method_order(cell["method"])))
    for cell in methods:
        name = f"{cell['model']}, {cell['method']}"
        cell["magnitude"] = facts.get(cell["model"], {}).get("magnitudes", {}).get(cell["method"])
        cell["filtered"] = 1 - cell["sentences_kept"] / cell["sentences_tried"] if cell["sentences_tried"] else None
        if cell["magnitude"] and not cell["magnitude"]["reached"]:
            warnings.append(f"{name}: even the largest magnitude changed fewer than three quarters of the sentences.")
        if cell["magnitude"] and cell["magnitude"].get("lowest"):
            warnings.append(
                f"{name}: even the smallest magnitude changed three quarters of the sentences, "
                "so it may show more change than other methods."
            )
        if (cell["degenerate_share"] or 0) > MANY_DEGENERATE:
            warnings.append(f"{name}: {cell['degenerate_share']:.0%} of the shifted versions are degenerate.")
        if cell["without_effect"]:
            warnings.append(
                f"{name}: {cell['without_effect']} directions have no tasks, and count as not interpretable."
            )
    return Review([{"name": name, **model} for name, model in sorted(facts.items())], methods, warnings)
