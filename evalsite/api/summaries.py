"""A round's progress as plain data, for `manage_round` and the API."""

from dataclasses import asdict, replace
from typing import Any

from annotation.models import Round
from annotation.panel.mailing import has_been_emailed
from annotation.panel.progress import panel_progress, round_progress
from generation.jobs.status import generation_status

PERSON_FIGURES = (
    "status",
    "done",
    "total",
    "set_aside",
    "median_seconds",
    "verdicts",
    "agreement",
    "practice",
    "checks",
    "checks_passed",
)


def round_summary(round: Round, *, for_admin: bool = True) -> dict[str, Any]:
    generation = generation_status(round)
    if not for_admin:  # a job's error can name the server's files
        generation = replace(generation, failures=["A job failed. An admin can see why."] * len(generation.failures))
    return {
        "name": round.name,
        "state": round.state,
        "simulated": round.simulated,
        "generation": asdict(generation),
        "answers": asdict(round_progress(round)),
    }


def panel_summary(round: Round) -> list[dict[str, Any]]:
    return [
        {
            "annotator": person.annotator.pseudonym,
            "name": person.annotator.name,
            "email": person.annotator.email,
            "emailed": has_been_emailed(person.annotator),
            **{figure: getattr(person, figure) for figure in PERSON_FIGURES},
        }
        for person in panel_progress(round)
    ]
