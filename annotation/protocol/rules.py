"""The part of a study that concerns the panel. It is all that a round of imported tasks has."""

import math
import re
import tomllib
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, model_validator
from pydantic_core import ErrorDetails

from annotation.errors import Refused
from annotation.lib.names import find_clash, is_visible, name_key, spellings
from annotation.lib.sheets import MISSING
from annotation.protocol.forms.form import Form
from annotation.protocol.forms.paper import CATEGORIES, CATEGORY_HINTS, CUSTOM, PaperForm
from annotation.protocol.shape import PAPER_SHAPE, Grid, Shape
from annotation.protocol.stopping import StopRule

MOST_ANNOTATORS = 2000
MOST_ANSWERS = 1_000_000
MOST_CATEGORIES = 8
MOST_STUDY_CHARACTERS = 1_000_000
MOST_SENTENCE_CHARACTERS = 2000
MOST_INSTRUCTION_CHARACTERS = 50_000
MOST_KEY_PARTS = 50
MOST_LABEL_CHARACTERS = 500
ROUND_NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]*"
# tomllib's memory grows with the square of a key's parts.
_ENDLESS_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MOST_KEY_PARTS}}}""")
# The context of a validation that reads a stored round, whose names were checked when it was made.
STORED = {"stored": True}


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not hold a NUL character")
    return text


def _name(text: str) -> str:
    name = " ".join(text.split())
    if len(text.strip().splitlines()) > 1 or not is_visible(name):
        raise ValueError("must be one line of visible text")
    return name


def _round_name(text: str) -> str:
    if not re.fullmatch(ROUND_NAME, text):
        raise ValueError("must be letters, digits, '-', '_' and '.', starting with a letter or digit")
    return text


def _label(given: Any) -> int | str | None:
    if isinstance(given, float):  # pandas writes 12.0 and NaN in a column that has gaps
        given = None if math.isnan(given) else int(given) if given.is_integer() else str(given)
    if isinstance(given, str):
        given = " ".join(_storable(given).encode(errors="replace").decode().split()) or None
    if (
        given is None
        or (type(given) is int and abs(given) < 2**53)
        or (type(given) is str and len(given) <= MOST_LABEL_CHARACTERS)
    ):
        return given
    raise ValueError(f"must be a whole number, or text of at most {MOST_LABEL_CHARACTERS} characters")


Label = Annotated[Any, AfterValidator(_label)]
Name = Annotated[str, Field(max_length=100), AfterValidator(_name)]
Prose = Annotated[str, Field(max_length=MOST_INSTRUCTION_CHARACTERS), AfterValidator(_storable)]
Line = Annotated[str, Field(max_length=MOST_SENTENCE_CHARACTERS), AfterValidator(_storable)]
Versions = Annotated[list[Line], Field(min_length=len(PAPER_SHAPE.levels), max_length=len(PAPER_SHAPE.levels))]
Sentences = Annotated[list[Versions], Field(min_length=PAPER_SHAPE.sentences, max_length=PAPER_SHAPE.sentences)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)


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


def require_distinct(names: Iterable[str], info: ValidationInfo, field: str = "") -> None:
    if info.context != STORED and (clash := find_clash(names)):
        raise ValueError(f"{field}: {clash}" if field else clash)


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
    expected: list[Literal["yes", "partial", "no", "not_coherent"]] = Field(min_length=1)
    feedback: Line = ""

    @model_validator(mode="after")
    def _has_its_prompts(self) -> Self:
        require_a_prompt_each(self.prompts, self.sentences)
        return self


class Crowd(Settings):
    completion_code: Name
    idle_minutes: int = Field(60, ge=1, le=100_000)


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
    # Whether tasks hold prompts and their continuations. The models or the imported file decide it, in `settled`.
    continuations: bool = False

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.answers_per_task > self.annotators:
            raise ValueError(f"answers_per_task: {self.answers_per_task} answers need at least as many annotators")
        if self.stop != "never" and self.reading == "yes_only":
            raise ValueError("stop: stopping decides yes + partial, so it cannot serve the reading 'yes_only'")
        return self

    @property
    def shape(self) -> Shape:
        return PAPER_SHAPE

    @cached_property
    def form(self) -> Form:
        categories = tuple((category.name, category.hint) for category in self.categories)
        return PaperForm(categories, self.shape, self.continuations)

    @property
    def wording(self) -> Wording:
        return Wording.model_construct(instruction=self.instruction, categories=self.categories)

    @property
    def category_names(self) -> list[str]:
        return [category.name for category in self.categories]

    def changed(self, **settings: Any) -> Self:
        return self.model_validate(self.model_dump() | settings, context=STORED)

    def settled(self, *, continuations: bool) -> Self:
        """With the defaults that depend on the kind of model."""
        defaults = self.defaults_for_continuations() if continuations else {}
        unset = {key: value for key, value in defaults.items() if key not in self.model_fields_set}
        return self.changed(continuations=continuations, **unset)

    def defaults_for_continuations(self) -> dict[str, Any]:
        return {"mark_changes": False}  # nearly every word would be marked

    def check_size(self, tasks: int) -> None:
        answers = tasks * self.answers_per_task
        if answers > MOST_ANSWERS:
            raise Refused(f"The study asks for {answers:,} answers; the limit is {MOST_ANSWERS:,}.")


Parsed = TypeVar("Parsed", bound=BaseModel)


def parse(kind: type[Parsed], fields: Mapping[str, Any], where: str = "") -> Parsed:
    """Validate, with a message that names each faulty field."""
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise Refused(where + " ".join(_describe(fault) for fault in error.errors()[:5])) from None


def parse_toml(text: str, origin: str) -> dict[str, Any]:
    if len(text) > MOST_STUDY_CHARACTERS:
        raise Refused(f"{origin} is larger than the limit of {MOST_STUDY_CHARACTERS:,} characters.")
    if _ENDLESS_KEY.search(text):
        raise Refused(f"{origin} has a key of more than {MOST_KEY_PARTS} parts.")
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Refused(f"{origin} is not valid TOML: {error}.") from None
    except ValueError:
        raise Refused(f"{origin} has a number with thousands of digits.") from None


def _describe(fault: ErrorDetails) -> str:
    field = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in fault["loc"]).lstrip(".")
    if fault["type"] == "extra_forbidden":
        return f"{field}: there is no such key."
    if fault["type"] == "missing":
        return f"{field}: this key is required."
    message = fault["msg"].removeprefix("Value error, ").replace("Input should", "must")
    value = fault["input"]
    is_short_number = isinstance(value, int | float) and not abs(value) > 10**60
    given = f", not {value!r:.60}" if isinstance(value, str) or is_short_number else ""
    return f"{field}: {message}{given}." if field else f"{message}."
