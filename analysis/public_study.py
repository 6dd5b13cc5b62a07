"""A round's study as a supplement may show it: without names, the completion code, or the folders of its author."""

from pathlib import PurePath
from typing import Any

from annotation.models import Round
from annotation.panel.anonymity import redactors_of


def public_study(round: Round, *, keep_names: bool = False) -> dict[str, Any]:
    redact = redactors_of(round, keep_names=keep_names)
    study = round.rules.model_dump(mode="json", exclude_none=True)
    study["consent"] = redact.prose(study["consent"])
    for category in study["categories"]:
        category["hint"] = redact.prose(category["hint"])
    for task in [*study["practice_tasks"], *study["check_tasks"]]:
        task["feedback"] = redact.prose(task["feedback"])
    if "crowd" in study:  # whoever has the code can claim to have finished
        study["crowd"]["completion_code"] = "withheld"
    for model in study.get("models", []):
        model["checkpoint"] = _without_folders(model["checkpoint"])
        model["corpus"] = _without_folders(model["corpus"])
        model["vectors"] = {method: _without_folders(path) for method, path in model["vectors"].items()}
    study["instruction"] = redact.prose(study.pop("instruction"))  # it is long, so it goes last
    return study


def _without_folders(source: str) -> str:
    """A path that leaves the study's folder can spell its author's name. The provenance has each file's hash."""
    path = PurePath(source)
    if path.is_absolute() or source.startswith("~") or ".." in path.parts:
        return path.name
    return source
