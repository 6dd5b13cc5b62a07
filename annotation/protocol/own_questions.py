"""A study's own questions: a scale, a choice, or a line of text."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from annotation.errors import Invalid
from annotation.lib.names import is_visible, name_key
from annotation.protocol.forms.form import REPLY_PREFIX, Condition, Option, Question
from annotation.protocol.settings import Line, Name, Settings, require_distinct

MOST_QUESTIONS = 5
MOST_OPTIONS = 11
MOST_REPLY_CHARACTERS = 200
KINDS = ("scale", "choice", "text")
# Those that the pages leave free, in the order in which they are given out.
KEYS = "567890zxvmgjklpqwertyuioasdf"
Verdict = Literal["yes", "partial", "no", "not_coherent"]
Options = Annotated[list[Name], Field(min_length=2, max_length=MOST_OPTIONS)]

READY_MADE: dict[str, dict[str, Any]] = {
    "fluency": {"name": "fluency", "text": "How fluent is the worst line?", "scale": ["Broken", "Awkward", "Fluent"]},
    "change": {"name": "change", "text": "What changes, from − to +?", "when": ["yes", "partial"]},
}
# In its place, where annotators do not see both signs.
CHANGE_WITHOUT_SIGNS = "What changes, from top to bottom?"


def _question_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", name):
        raise ValueError("must be letters, digits, '-' and '_', starting with a letter")
    return name


def _wording(text: str) -> str:
    if not is_visible(" ".join(text.split())):
        raise ValueError("must be visible text")
    return " ".join(text.split())


class OwnQuestion(Settings):
    name: Annotated[str, Field(max_length=40), AfterValidator(_question_name)]
    text: Annotated[Line, Field(max_length=300), AfterValidator(_wording)]
    scale: Options | None = None
    choices: Options | None = None
    when: list[Verdict] | None = Field(None, min_length=1)

    @model_validator(mode="after")
    def _is_of_one_kind(self, info: ValidationInfo) -> Self:
        if self.scale and self.choices:
            raise ValueError("has both `scale` and `choices`")
        require_distinct(self.choices or (), info, "choices")
        return self

    @property
    def kind(self) -> str:
        return "scale" if self.scale else "choice" if self.choices else "text"

    @property
    def options(self) -> list[str]:
        return self.scale or self.choices or []

    @property
    def column(self) -> str:
        """In answers.csv."""
        return f"{self.kind}_{self.name}"

    def shown(self, reply: int | str) -> str:
        return self.options[reply - 1] if isinstance(reply, int) else reply


def as_questions(own: Sequence[OwnQuestion], before: Sequence[Question]) -> tuple[Question, ...]:
    """With keys that the questions before them leave free. Once those run out, questions share keys."""
    taken = {option.key for question in before for option in question.options}
    free = [key for key in KEYS if key not in taken]
    questions = []
    used = 0
    for question in own:
        count = len(question.options) or 1
        if used + count > len(free):
            used = 0
        questions.append(_as_question(question, iter(free[used:])))
        used += count
    return tuple(questions)


def _as_question(own: OwnQuestion, keys: Iterator[str]) -> Question:
    options = []
    for number, label in enumerate(own.options, 1):
        options.append(Option(str(number) if own.scale else label, label, next(keys)))
    return Question(
        REPLY_PREFIX + own.name,
        own.text,
        tuple(options),
        Condition("verdict", tuple(own.when)) if own.when else None,
        most_characters=MOST_REPLY_CHARACTERS,
        key="" if options else next(keys),
        is_scale=bool(own.scale),
    )


def as_fields(replies: object, own: Sequence[OwnQuestion]) -> dict[str, object]:
    """The API's `replies`, as the page's form sends them."""
    if replies is None:
        return {}
    if not isinstance(replies, Mapping):
        raise Invalid({"replies": "replies must be an object, with a reply under each question's name."})
    by_name = {question.name: question for question in own}
    fields: dict[str, object] = {}
    for name, reply in replies.items():
        if name not in by_name:
            raise Invalid(
                {"replies": f"There is no question {name!r:.60}. The round has: {', '.join(by_name) or 'none'}."}
            )
        if (scale := by_name[name].scale) and reply is not None:
            if type(reply) is not int or not 1 <= reply <= len(scale):
                raise Invalid({REPLY_PREFIX + name: f"The reply to {name} must be a number from 1 to {len(scale)}."})
            reply = str(reply)
        fields[REPLY_PREFIX + name] = reply
    return fields


def is_reply_column(name: str) -> bool:
    kind, _, question = name_key(name).partition("_")
    return kind in KINDS and bool(question)
