"""What every form is made of, and what makes an answer to it valid."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Protocol

from annotation.errors import Invalid
from annotation.lib.texts import storable

MOST_COMMENT_CHARACTERS = 2000
REPLY_PREFIX = "replies."  # of the field of a study's own question


@dataclass(frozen=True)
class Judgement:
    """What an answer says: a verdict or, on the concept form, a choice."""

    verdict: str = ""
    category: str = ""
    custom_category: str = ""
    reason: str = ""
    comment: str = ""
    choice: str = ""
    replies: dict[str, int | str] = field(default_factory=dict)  # to the study's own questions, by name

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> "Judgement":
        return cls(**{name: stored[name] for name in JUDGEMENT_FIELDS if name in stored})

    def as_sent(self) -> dict[str, str]:
        """The fields of the page's form."""
        fields = {name: value for name, value in vars(self).items() if name != "replies"}
        return fields | {REPLY_PREFIX + name: str(reply) for name, reply in self.replies.items()}


JUDGEMENT_FIELDS = tuple(field.name for field in fields(Judgement))


@dataclass(frozen=True)
class Option:
    value: str
    label: str
    key: str
    hint: str = ""


@dataclass(frozen=True)
class Condition:
    """That an earlier question got one of these replies."""

    field: str
    values: tuple[str, ...]

    def holds(self, replies: Mapping[str, str]) -> bool:
        return replies.get(self.field) in self.values


@dataclass(frozen=True)
class Question:
    """A choice among its options or, without any, a text. The page, its script and the API all follow this."""

    field: str
    prompt: str
    options: tuple[Option, ...] = ()
    asked_if: Condition | None = None
    if_missing: str = ""
    is_scale: bool = False  # its options are numbered from 1
    # For a text:
    most_characters: int = 0
    has_lines: bool = False
    key: str = ""
    needed_if: Condition | None = None

    @property
    def own_name(self) -> str:
        """Empty unless it is one of the study's own."""
        return self.field.removeprefix(REPLY_PREFIX) if self.field.startswith(REPLY_PREFIX) else ""

    @property
    def noun(self) -> str:
        return f"reply to “{self.prompt}”" if self.own_name else self.field.replace("_", " ")


COMMENT = Question("comment", "Comment", most_characters=MOST_COMMENT_CHARACTERS, has_lines=True, key="c")


class Form(Protocol):
    """One is made for each round."""

    def __hash__(self) -> int: ...

    @property
    def template(self) -> str:
        """Draws its questions."""

    @property
    def instruction(self) -> str: ...

    @property
    def practice(self) -> list[dict[str, Any]]:
        """The fields of each KnownTask."""

    @property
    def questions(self) -> Sequence[Question]:
        """The first is the main one."""

    @property
    def when_nothing_changes(self) -> list[str]:
        """The right answers to a task whose versions are all alike."""

    @property
    def instructed(self) -> str:
        """The answer that an instructed check asks for. It is none of those above."""

    def read(self, sent: Mapping[str, object]) -> Judgement:
        """Raises Invalid."""


def read_judgement(questions: Sequence[Question], sent: Mapping[str, object]) -> Judgement:
    """Check what an annotator sent. Replies to questions that were not asked are dropped unread."""
    replies: dict[str, str] = {}
    faults = {}
    for question in questions:
        if question.asked_if and not question.asked_if.holds(replies):
            continue
        value = sent.get(question.field)
        try:
            replies[question.field] = _choice(question, value) if question.options else _text(question, value, replies)
        except ValueError as fault:
            faults[question.field] = str(fault)
    if faults:
        raise Invalid(faults)
    own: dict[str, int | str] = {}
    for question in questions:
        if question.own_name and (reply := replies.get(question.field)):
            own[question.own_name] = int(reply) if question.is_scale else reply
    return Judgement.of({**replies, "replies": own})


def _choice(question: Question, value: object) -> str:
    allowed = [option.value for option in question.options]
    if value in (None, ""):
        raise ValueError(question.if_missing or f"Choose a {question.noun}.")
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"The {question.noun} {value!r:.60} is not one of: {', '.join(allowed)}.")
    return value


def _text(question: Question, value: object, replies: Mapping[str, str]) -> str:
    name = question.noun
    if value is None:
        value = ""
    if not isinstance(value, str) or storable(value) != value:
        raise ValueError(f"The {name} must be text.")
    text = " ".join(value.split()) if question.own_name else value.replace("\r\n", "\n").strip()
    if len(text) > question.most_characters:
        raise ValueError(f"The {name} has {len(text):,} characters; the limit is {question.most_characters:,}.")
    if not text and question.needed_if and question.needed_if.holds(replies):
        raise ValueError(question.if_missing)
    return text
