"""A round's progress as plain data, for `manage_round` and the API."""

from dataclasses import replace
from typing import Any

from annotation.models import Round
from annotation.panel.paying import vacancies
from annotation.panel.progress import panel_progress, round_progress
from evalsite.api.serializers import PersonSerializer, ProgressSerializer
from generation.jobs.status import generation_status


def round_summary(round: Round, *, for_admin: bool = True) -> dict[str, Any]:
    generation = generation_status(round)
    if not for_admin:  # a job's error can name the server's files
        generation = replace(generation, failures=["A job failed. An admin can see why."] * len(generation.failures))
    summary: dict[str, Any] = {
        "name": round.name,
        "state": round.state,
        "simulated": round.simulated,
        "generation": generation,
        "answers": round_progress(round),
    }
    if round.rules.crowd and round.opened_at:
        summary["to_recruit"] = vacancies(round).to_recruit
    return ProgressSerializer().to_representation(summary)


def panel_summary(round: Round) -> list[dict[str, Any]]:
    return list(map(PersonSerializer().to_representation, panel_progress(round)))
