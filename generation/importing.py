"""A round from tasks that were made elsewhere."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self, TextIO

from django.conf import settings
from pydantic import ConfigDict, Field, model_validator

from annotation.errors import Refused
from annotation.lib.bulk import insert_rows
from annotation.lib.locks import writing_in_turns
from annotation.lib.names import find_clash, name_key, spellings
from annotation.lib.texts import holds_json_list, json_list_items, open_text
from annotation.models import Direction, Round, Task
from annotation.protocol.methods import METHODS, MOST_GROUPS
from annotation.protocol.rules import Label, Line, Name, Rules, Sentences, Settings, parse, require_a_prompt_each
from annotation.rounds.drafts import drafting
from annotation.rounds.lifecycle import require_free_name
from generation.method.describing import degenerate_share, describe

MOST_LINES = 200_000
MOST_LINE_CHARACTERS = 400_000
MOST_TASKS_PER_DIRECTION = 1000
DirectionKey = tuple[str, str, int]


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
    no_effect: bool | None = Field(False, strict=False)

    @model_validator(mode="after")
    def _is_task_or_has_no_effect(self) -> Self:
        if self.no_effect and self.sentences:
            raise ValueError("sentences: a no_effect direction has none")
        if not self.no_effect and (missing := [key for key in ("task", "sentences") if getattr(self, key) is None]):
            raise ValueError(f"{missing[0]}: this key is required")
        if self.sentences:
            require_a_prompt_each(self.prompts, self.sentences)
        return self


@dataclass
class ReadDirection:
    label: Label = None
    tasks: dict[int, TaskLine] = field(default_factory=dict)


def import_round(rules: Rules, path: Path, *, actor: str, shown_name: str = "") -> Round:
    """All of the file, or nothing."""
    require_free_name(rules.name)
    read = _read_directions(path, shown_name or path.name)
    lines = [line for direction in read.values() for line in direction.tasks.values()]
    rules = rules.settled(continuations=any(line.prompts for line in lines))
    rules.check_size(len(lines))
    directions = []
    for key, direction in read.items():
        sentences = [versions for line in direction.tasks.values() for versions in line.sentences or ()]
        count = len(direction.tasks)
        directions.append(
            (*key, direction.label, count, not count, describe(sentences), degenerate_share(sentences, rules.shape))
        )
    with drafting(rules, actor=actor, state=Round.State.READY) as round, writing_in_turns() as give_way:
        fields = ("round", "model", "method", "number", "label", "task_count", "no_effect", "description", "degenerate")
        insert_rows(Direction, fields, ((round.pk, *row) for row in directions), give_way)
        insert_rows(Task, ("round", "direction", "number", "sentences", "prompts"), _task_rows(round, read), give_way)
    return round


def _task_rows(round: Round, read: dict[DirectionKey, ReadDirection]) -> Iterator[tuple[Any, ...]]:
    ids = list(round.directions.order_by("pk").values_list("pk", flat=True))
    for pk, direction in zip(ids, read.values(), strict=True):
        for number, line in direction.tasks.items():
            yield round.pk, pk, number, line.sentences, line.prompts


def _read_directions(path: Path, name: str) -> dict[DirectionKey, ReadDirection]:
    directions: dict[DirectionKey, ReadDirection] = defaultdict(ReadDirection)
    known = spellings(METHODS)
    for where, line in _lines(path, name):
        key = line.model, known.get(name_key(line.method), line.method), line.direction
        if key in directions and (line.no_effect or not directions[key].tasks):
            raise Refused(f"{where}a no_effect direction has one line, and {_named(key)} has another.")
        _add_line(directions[key], line, where, _named(key))
    if not any(direction.tasks for direction in directions.values()):
        raise Refused(f"{name} has no tasks.")
    for index, kind in enumerate(("model", "method")):
        names = sorted({str(key[index]) for key in directions})
        if len(names) > MOST_GROUPS:
            raise Refused(f"{name} has {len(names)} {kind}s; the limit is {MOST_GROUPS}.")
        if clash := find_clash(names):
            raise Refused(f"{name} {clash} as a {kind}. If they are one name spelt in two ways, spell them alike.")
    return directions


def _add_line(direction: ReadDirection, line: TaskLine, where: str, named: str) -> None:
    if line.task in direction.tasks:
        raise Refused(f"{where}task {line.task} of {named} is there twice.")
    if len(direction.tasks) == MOST_TASKS_PER_DIRECTION:
        raise Refused(f"{where}{named} has more than the limit of {MOST_TASKS_PER_DIRECTION} tasks.")
    if line.label is not None:
        if direction.label not in (None, line.label):
            raise Refused(f"{where}{named} has two labels, {direction.label!r} and {line.label!r}.")
        direction.label = line.label
    if line.task and line.sentences:
        direction.tasks[line.task] = line


def _lines(path: Path, name: str) -> Iterator[tuple[str, TaskLine]]:
    with open_text(path, name) as file:
        if path.stat().st_size > settings.MOST_IMPORT_BYTES:
            raise Refused(f"{name} is larger than the limit of {settings.MOST_IMPORT_BYTES // 10**6} MB.")
        records = _list_items(file, name) if holds_json_list(file) else _json_lines(file, name)
        for where, fields in records:
            if not isinstance(fields, dict):
                raise Refused(f"{where}not a JSON object. The file needs one task on each line.")
            yield where, parse(TaskLine, fields, where)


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


def _named(key: DirectionKey) -> str:
    return f"{key[0]}, {key[1]}, direction {key[2]}"
