"""A round's study as a supplement may show it: without names, the completion code, or the folders of its author."""

from collections.abc import Iterable
from pathlib import PurePath
from typing import Any

from annotation.models import Round
from annotation.panel.anonymity import redactors_of

WITHHELD = {
    "completion_code": "withheld",
    "partial_code": "also withheld",
    "completion_url": "https://withheld.invalid/",
}


def public_study(round: Round, *, keep_names: bool = False) -> dict[str, Any]:
    redact = redactors_of(round, keep_names=keep_names)
    study = round.rules.model_dump(mode="json", exclude_none=True)
    study["consent"] = redact.prose(study["consent"])
    for category in study["categories"]:
        category["hint"] = redact.prose(category["hint"])
    for task in [*study["practice_tasks"], *study["check_tasks"]]:
        task["feedback"] = redact.prose(task["feedback"])
    if round.rules.crowd:
        for key in round.rules.crowd.secrets:
            study["crowd"][key] = WITHHELD[key]
    for model in study.get("models", []):
        _hide_folders(model, ("checkpoint", "corpus", "prompts"))
        _hide_folders(model["vectors"], list(model["vectors"]))
        for source in model["vectors"].values():
            if isinstance(source, dict):
                _hide_folders(source, ("file", "pairs"))
        if not round.rules.continuations:
            del model["chat"]
    if not round.rules.continuations:
        study.pop("divergence", None)
    del study["continuations"]  # the models or the tasks tell it
    study["instruction"] = redact.prose(study.pop("instruction"))  # it is long, so it goes last
    return study


def _hide_folders(table: dict[str, Any], keys: Iterable[str]) -> None:
    for key in keys:
        if isinstance(table.get(key), str):
            table[key] = _without_folders(table[key])


def _without_folders(source: str) -> str:
    """A path that leaves the study's folder can spell its author's name. The provenance has each file's hash."""
    path = PurePath(source)
    if path.is_absolute() or source.startswith("~") or ".." in path.parts:
        return path.name
    return source
