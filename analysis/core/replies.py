"""Checking and coding the columns that hold replies to a study's own questions."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from analysis.core.ballots import Replies
from analysis.core.columns import Column
from annotation.errors import Refused
from annotation.lib.names import name_key
from annotation.lib.sheets import MISSING
from annotation.protocol.own_questions import MOST_OPTIONS, OwnQuestion

MOST_QUESTIONS = 50  # in joined files


def code_replies(columns: Mapping[str, Column], wording: Column | None, answered: np.ndarray) -> list[Replies]:
    """A table that does not describe its questions has them guessed from the names and values of its columns."""
    described = _described(wording) if wording else {}
    questions = described or {name: _guessed(name, column) for name, column in columns.items()}
    if len(questions) > MOST_QUESTIONS:
        raise Refused(f"The table has {len(questions):,} questions; the limit is {MOST_QUESTIONS}.")
    coded = []
    for name, question in questions.items():
        if question and name in columns:
            values, codes = _code(question, columns[name].only(answered))
            coded.append(Replies(question, values, codes[answered]))
    return coded


def _described(wording: Column) -> dict[str, OwnQuestion | None]:
    questions: dict[str, OwnQuestion | None] = {}
    for index, value in enumerate(wording.values):
        try:
            listed = (
                [] if value.casefold() in MISSING else TypeAdapter(list[OwnQuestion]).validate_python(json.loads(value))
            )
        except (ValueError, RecursionError):
            wording.refuse(wording.codes == index, "is not a JSON list of questions")
        for question in listed:
            if questions.setdefault(name_key(question.column), question) != question:
                wording.refuse(wording.codes == index, f"words {question.name} otherwise than the rows above")
    return questions


def _guessed(heading: str, column: Column) -> OwnQuestion | None:
    """None for a column that only has such a name, as `scale_factor` might."""
    kind, _, name = heading.partition("_")
    values = sorted({value for value in column.values if value.casefold() not in MISSING})
    options: dict[str, Any] = {}
    if kind == "scale":
        points = [str(point) for point in range(1, MOST_OPTIONS + 1)]
        given = {value.removesuffix(".0") for value in values}
        if not given <= set(points):
            return None
        options = {"scale": points[: max([2, *map(int, given)])]}
    elif kind == "choice":
        if len(values) > MOST_OPTIONS:
            return None
        options = {"choices": list({name_key(value): value for value in values}.values())}
    return OwnQuestion.model_construct(None, name=name, text=name, **options) if values else None


def _code(question: OwnQuestion, column: Column) -> tuple[list[str], np.ndarray]:
    if question.kind == "text":
        texts = ["" if value.casefold() in ("na", "nan") else value.casefold() for value in column.values]
        values = sorted(set(texts) - {""})
        indices = {value: index for index, value in enumerate(values)}
        return values, np.array([indices.get(text, -1) for text in texts])[column.codes]
    indices = dict.fromkeys(MISSING, -1)
    for index, option in enumerate(question.options):
        spellings = (f"{index + 1}", f"{index + 1}.0") if question.scale else (name_key(option),)
        indices |= dict.fromkeys(spellings, index)
    codes = np.array([indices.get(name_key(value), -2) for value in column.values])[column.codes]
    allowed = (
        f"a number from 1 to {len(question.options)}" if question.scale else f"one of {', '.join(question.options)}"
    )
    column.refuse(codes == -2, f"is not {allowed}")
    return question.options, codes
