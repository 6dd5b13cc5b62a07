"""A round's progress as plain data, for `manage_round` and the API."""

from dataclasses import asdict
from typing import Any

from annotation.models import Round
from annotation.progress import panel_progress, round_progress
from generation.status import generation_status

PERSON_FIGURES = ("status", "done", "total", "median_seconds", "verdicts", "agreement", "checks", "checks_passed")


def round_summary(round: Round) -> dict[str, Any]:
    return {
        "name": round.name,
        "state": round.state,
        "simulated": round.simulated,
        "generation": asdict(generation_status(round)),
        "answers": asdict(round_progress(round)),
    }


def panel_summary(round: Round) -> list[dict[str, Any]]:
    return [
        {
            "annotator": person.annotator.pseudonym,
            "name": person.annotator.name,
            **{figure: getattr(person, figure) for figure in PERSON_FIGURES},
        }
        for person in panel_progress(round)
    ]
