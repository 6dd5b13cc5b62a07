"""Reading tasks.jsonl."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, Self, TextIO

from django.conf import settings
from pydantic import ConfigDict, Field, model_validator
from pydantic_core import to_json

from annotation.errors import Refused
from annotation.lib.texts import holds_json_list, json_list_items, open_text
from annotation.protocol.methods import DECOY
from annotation.protocol.rules import require_a_prompt_each
from annotation.protocol.settings import Label, Levels, Line, Name, Sentences, Settings, parse

MOST_LINES = 200_000
MOST_LINE_CHARACTERS = 1_000_000
# An export writes these afresh.
NOT_KEPT = ("id", "simulated")


class TaskLine(Settings):
    model_config = ConfigDict(extra="ignore")

    model: Name
    method: Name
    # Not strict, since pandas writes 1.0 and null in a column that has gaps.
    direction: int = Field(ge=1, lt=2**31, strict=False)
    task: int | None = Field(None, ge=1, lt=2**31, strict=False)
    sentences: Sentences | None = None
    prompts: list[Line] | None = None
    label: Label = None
    concept: Name | None = None
    levels: Levels | None = None
    decoy: bool | None = Field(False, strict=False)
    no_effect: bool | None = Field(False, strict=False)

    @model_validator(mode="after")
    def _is_task_or_has_no_effect(self) -> Self:
        if self.no_effect and (self.sentences or self.decoy):
            raise ValueError("sentences: a no_effect direction has none" if self.sentences else "decoy: it needs tasks")
        if not self.no_effect and (missing := [key for key in ("task", "sentences") if getattr(self, key) is None]):
            raise ValueError(f"{missing[0]}: this key is required")
        if self.sentences:
            require_a_prompt_each(self.prompts, self.sentences)
        return self


def read_lines(path: Path, name: str) -> Iterator[tuple[str, TaskLine, str]]:
    """Where each line is, what it says, and its other keys as JSON."""
    known = {*TaskLine.model_fields, *NOT_KEPT}
    with open_text(path, name) as file:
        if path.stat().st_size > settings.MOST_IMPORT_BYTES:
            raise Refused(f"{name} is larger than the limit of {settings.MOST_IMPORT_BYTES // 10**6} MB.")
        records = _list_items(file, name) if holds_json_list(file) else _json_lines(file, name)
        for where, fields in records:
            if not isinstance(fields, dict):
                raise Refused(f"{where}not a JSON object. The file needs one task on each line.")
            line = parse(
                TaskLine, fields | {"method": DECOY} if fields.get("decoy") in (True, "true") else fields, where
            )
            yield where, line, _as_json({key: value for key, value in fields.items() if key not in known}, where)


def _as_json(extras: dict[str, Any], where: str) -> str:
    try:
        return to_json(extras, inf_nan_mode="null").decode() if extras else ""
    except ValueError:
        raise Refused(f"{where}its other keys hold something that is not text, or are nested too deep.") from None


def _list_items(file: TextIO, name: str) -> Iterator[tuple[str, Any]]:
    for number, item in enumerate(json_list_items(file, name), 1):
        if number > MOST_LINES:
            raise Refused(f"{name} has more than the limit of {MOST_LINES:,} tasks.")
        yield f"{name}, item {number}: ", item


def _json_lines(file: TextIO, name: str) -> Iterator[tuple[str, Any]]:
    for number, text in enumerate(iter(partial(file.readline, MOST_LINE_CHARACTERS), ""), 1):
        where = f"{name}, line {number}: "
        if number > MOST_LINES or len(text) == MOST_LINE_CHARACTERS:
            raise Refused(f"{where}past the limit of {MOST_LINES:,} lines of {MOST_LINE_CHARACTERS:,} characters.")
        if not text.strip():
            continue
        try:
            yield where, json.loads(text)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "too deep, or a number too long")
            raise Refused(f"{where}not a JSON object on one line ({cause}).") from None
