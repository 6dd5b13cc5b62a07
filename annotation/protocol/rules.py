"""The part of a study that concerns the panel. It is all that a round of imported tasks has."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from annotation.errors import Refused
from annotation.lib.names import name_key, spellings
from annotation.lib.sheets import MISSING
from annotation.protocol.forms.concept import ConceptForm
from annotation.protocol.forms.form import REPLY_PREFIX, Form, Judgement
from annotation.protocol.forms.paper import CATEGORIES, CATEGORY_HINTS, CUSTOM, PaperForm
from annotation.protocol.own_questions import (
    CHANGE_WITHOUT_SIGNS,
    MOST_QUESTIONS,
    READY_MADE,
    OwnQuestion,
    Verdict,
    as_fields,
    as_questions,
)
from annotation.protocol.settings import STORED, Levels, Line, Name, Prose, Sentences, Settings, parse, require_distinct
from annotation.protocol.shape import MOST_SENTENCES, PAPER_SHAPE, Grid, Shape, size_of
from annotation.protocol.stopping import StopRule

MOST_ANNOTATORS = 2000
MOST_ANSWERS = 1_000_000
MOST_CATEGORIES = 8
MOST_DIRECTIONS = 10_000
# With fewer, one real group would be too much of a decoy.
FEWEST_DECOY_SENTENCES = 3
ROUND_NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]*"


def _round_name(text: str) -> str:
    if not re.fullmatch(ROUND_NAME, text):
        raise ValueError("must be letters, digits, '-', '_' and '.', starting with a letter or digit")
    return text


class Category(Settings):
    name: Name
    hint: Line = ""

    @model_validator(mode="before")
    @classmethod
    def _from_name_or_label(cls, given: Any) -> Any:
        fields = {"name": given} if isinstance(given, str) else given
        if isinstance(fields, dict) and isinstance(fields.get("name"), str):
            name: str = spellings(CATEGORIES).get(name_key(fields["name"])) or fields["name"]
            return {"hint": CATEGORY_HINTS.get(name, ""), **fields, "name": name}
        return fields


def _distinct_categories(categories: list[Category], info: ValidationInfo) -> list[Category]:
    if any(category.name == CUSTOM for category in categories):
        raise ValueError("must leave out 'Something else' (custom), which is always offered")
    require_distinct([*(category.name for category in categories), CUSTOM], info)
    if blank := [category.name for category in categories if category.name.casefold() in MISSING]:
        raise ValueError(f"cannot have {blank[0]!r}, which spreadsheets and scripts read as an empty cell")
    return categories


class Wording(Settings):
    """What an admin may still edit until the round opens."""

    instruction: Prose = ""
    categories: Annotated[
        list[Category], Field(min_length=1, max_length=MOST_CATEGORIES), AfterValidator(_distinct_categories)
    ] = Field(default_factory=lambda: [Category(name=name) for name in CATEGORY_HINTS])


def require_a_prompt_each(prompts: list[str] | None, sentences: Grid) -> None:
    if prompts is not None and len(prompts) != len(sentences):
        raise ValueError(f"prompts: there must be one for each of the {len(sentences)} sentences, not {len(prompts)}")


class KnownTask(Settings):
    """A task with a right answer: for practice, or to check attention."""

    sentences: Sentences
    prompts: list[Line] | None = None
    concept: Name | None = None
    expected: list[Literal[Verdict, "first", "last", "neither"]] = Field(min_length=1)
    feedback: Line = ""

    @model_validator(mode="after")
    def _has_its_prompts(self) -> Self:
        require_a_prompt_each(self.prompts, self.sentences)
        return self


def _web_address(text: str) -> str:
    if not re.fullmatch(r"https?://[^\s/]+\S*", text):
        raise ValueError("must be an address that starts with https://")
    return text


class Crowd(Settings):
    completion_code: Name
    completion_url: Annotated[Line, AfterValidator(_web_address)] | None = None
    partial_code: Name | None = None
    pay_per_hour: float | None = Field(None, gt=0, le=10**7)
    currency: Annotated[Name, Field(max_length=10)] | None = None
    idle_minutes: int = Field(60, ge=1, le=100_000)

    @model_validator(mode="after")
    def _codes_differ(self) -> Self:
        if self.partial_code == self.completion_code:
            raise ValueError("partial_code must differ from completion_code")
        return self

    @property
    def secrets(self) -> dict[str, str]:
        """Whoever has one of these can claim to have worked."""
        found = {key: getattr(self, key) for key in ("completion_code", "completion_url", "partial_code")}
        return {key: value for key, value in found.items() if value}


class Rules(Wording):
    name: Annotated[str, Field(max_length=80), AfterValidator(_round_name)]
    annotators: int = Field(12, ge=1, le=MOST_ANNOTATORS)
    answers_per_task: int = Field(1, ge=1, le=50)
    seed: int = Field(0, ge=0, lt=2**32)
    stop: StopRule = "never"
    reading: Literal["paper", "yes_only", "interpretable_only"] = "paper"
    mark_changes: bool = True
    consent: Prose = ""
    practice: bool = False
    practice_tasks: list[KnownTask] = Field(default_factory=list, max_length=20)
    attention_checks: int = Field(0, ge=0, le=20)
    check_tasks: list[KnownTask] = Field(default_factory=list, max_length=20)
    crowd: Crowd | None = None
    levels: Levels = Field(default_factory=lambda: list(PAPER_SHAPE.levels))
    sentences_per_task: int = Field(PAPER_SHAPE.sentences, ge=1, le=MOST_SENTENCES)
    decoys: int = Field(0, ge=0, le=MOST_DIRECTIONS)
    form: Literal["paper", "concept"] = "paper"
    concepts: list[Name] = Field(default_factory=list, max_length=MOST_DIRECTIONS)
    questions: list[OwnQuestion] = Field(default_factory=list, max_length=MOST_QUESTIONS)
    # Whether tasks hold prompts and their continuations. The models or the imported file decide it, in `settled`.
    continuations: bool = False

    @model_validator(mode="after")
    def _fits_together(self, info: ValidationInfo) -> Self:
        if self.answers_per_task > self.annotators:
            raise ValueError(f"answers_per_task: {self.answers_per_task} answers need at least as many annotators")
        if self.stop != "never" and self.reading == "yes_only":
            raise ValueError("stop: stopping decides yes + partial, so it cannot serve the reading 'yes_only'")
        if self.decoys and self.sentences_per_task < FEWEST_DECOY_SENTENCES:
            raise ValueError(f"decoys: they need at least {FEWEST_DECOY_SENTENCES} sentences in a task")
        require_distinct((question.name for question in self.questions), info, "questions")
        require_distinct(self.concepts, info, "concepts")
        if self.asks_concept:
            self._check_concept_form()
        elif self.concepts:
            raise ValueError('concepts: they are only for form = "concept"')
        return self

    def _check_concept_form(self) -> None:
        if self.decoys:
            raise ValueError("decoys: the concept form has none, since random directions are its control")
        if self.stop != "never":
            raise ValueError("stop: the concept form has no stop rule")
        if self.reading != "paper":
            raise ValueError("reading: the concept form has no verdicts to read")
        if any(question.when for question in self.questions):
            raise ValueError("questions: `when` names verdicts, and the concept form has none")

    @property
    def asks_concept(self) -> bool:
        return self.form == "concept"

    @cached_property
    def shape(self) -> Shape:
        return Shape(tuple(self.levels), self.sentences_per_task)

    @cached_property
    def answer_form(self) -> Form:
        form: PaperForm | ConceptForm
        if self.asks_concept:
            form = ConceptForm(self.shape, self.continuations)
        else:
            categories = tuple((category.name, category.hint) for category in self.categories)
            form = PaperForm(categories, self.shape, self.continuations)
        return replace(form, own=as_questions(self.questions, form.questions))

    @cached_property
    def practice_count(self) -> int:
        return len(self.practice_tasks) or (len(self.answer_form.practice) if self.practice else 0)

    @property
    def check_count(self) -> int:
        return self.attention_checks + len(self.check_tasks)

    def read_answer(self, sent: Mapping[str, Any]) -> Judgement:
        """From the fields of the annotators' API. Raises Invalid."""
        flat = {field: value for field, value in sent.items() if not field.startswith(REPLY_PREFIX)}
        return self.answer_form.read(flat | as_fields(sent.get("replies"), self.questions))

    @property
    def wording(self) -> Wording:
        return Wording.model_construct(instruction=self.instruction, categories=self.categories)

    @property
    def category_names(self) -> list[str]:
        return [category.name for category in self.categories]

    def changed(self, **settings: Any) -> Self:
        return self.model_validate(self.model_dump() | settings, context=STORED)

    def settled(self, *, continuations: bool, **found: Any) -> Self:
        """With what its models or its file turn out to be, and the defaults that depend on that."""
        defaults = self.defaults_for_continuations() if continuations else {}
        unset = {key: value for key, value in defaults.items() if key not in self.model_fields_set}
        if self.asks_concept:  # marks would show which version is the unshifted one
            found["mark_changes"] = False
        rules = parse(type(self), self.model_dump() | unset | found | {"continuations": continuations})
        for question in rules.questions:
            if question.text == READY_MADE["change"]["text"] and (
                rules.asks_concept or 0 in (rules.levels[0], rules.levels[-1])
            ):
                question.text = CHANGE_WITHOUT_SIGNS
        for field in ("practice_tasks", "check_tasks"):
            for number, task in enumerate(getattr(rules, field), 1):
                rules._check_known_task(task, f"{field}[{number}]")
        return rules

    def _check_known_task(self, task: KnownTask, field: str) -> None:
        """It must pass for one of the round's."""
        if not self.shape.holds(task.sentences):
            ours = f"{self.sentences_per_task} of {len(self.levels)}"
            raise Refused(f"{field}: it has {size_of(task.sentences)}, and the round's tasks have {ours}.")
        if bool(task.prompts) != self.continuations:
            raise Refused(f"{field}: it must have `prompts` if the round's tasks have them, and only then.")
        if bool(task.concept) != self.asks_concept:
            raise Refused(f"{field}: it must have a `concept` on the concept form, and only there.")
        allowed = [option.value for option in self.answer_form.questions[0].options]
        if not set(task.expected) <= set(allowed):
            raise Refused(f"{field}.expected: this form's answers are {', '.join(allowed)}.")

    def defaults_for_continuations(self) -> dict[str, Any]:
        return {"mark_changes": False}  # nearly every word would be marked

    def check_size(self, tasks: int) -> None:
        answers = tasks * self.answers_per_task
        if answers > MOST_ANSWERS:
            raise Refused(f"The study asks for {answers:,} answers; the limit is {MOST_ANSWERS:,}.")
