"""The kinds of value that settings have, and reading them with messages that name the faulty field."""

import math
import re
import tomllib
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, ValidationInfo
from pydantic_core import ErrorDetails

from annotation.errors import Refused
from annotation.lib.names import find_clash, is_visible
from annotation.lib.phrases import counted
from annotation.lib.texts import storable
from annotation.protocol.shape import MOST_LEVELS, MOST_SENTENCES, Grid

MOST_STUDY_CHARACTERS = 1_000_000
MOST_SENTENCE_CHARACTERS = 2000
MOST_INSTRUCTION_CHARACTERS = 50_000
MOST_KEY_PARTS = 50
MOST_LABEL_CHARACTERS = 500
# tomllib's memory grows with the square of a key's parts.
_ENDLESS_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MOST_KEY_PARTS}}}""")
# The context of a validation that reads a stored round, whose names were checked when it was made.
STORED = {"stored": True}


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not hold a NUL character")
    return text


def _name(text: str) -> str:
    name = " ".join(text.split())
    if len(text.strip().splitlines()) > 1 or not is_visible(name):
        raise ValueError("must be one line of visible text")
    return name


def _levels(levels: list[int]) -> list[int]:
    if not 2 <= len(levels) <= MOST_LEVELS or 0 not in levels or levels != sorted(set(levels)):
        raise ValueError(f"must be 2 to {MOST_LEVELS} rising whole numbers that include 0")
    return levels


def _grid(sentences: Grid) -> Grid:
    if not 1 <= len(sentences) <= MOST_SENTENCES:
        raise ValueError(f"a task has 1 to {MOST_SENTENCES} sentences, not {len(sentences)}")
    count = len(sentences[0])
    for number, versions in enumerate(sentences, 1):
        if "\0" in "".join(versions):  # here, since a call for each version takes as long as reading an import
            raise ValueError(f"sentence {number} must not hold a NUL character")
        if len(versions) != count:
            raise ValueError(
                f"sentence {number} has {counted(len(versions), 'version')}, and the first has {count}; all "
                "need the same number"
            )
    if not 2 <= count <= MOST_LEVELS:
        raise ValueError(f"a sentence has 2 to {MOST_LEVELS} versions, not {count}")
    return sentences


def _label(given: Any) -> int | str | None:
    if isinstance(given, float):  # pandas writes 12.0 and NaN in a column that has gaps
        given = None if math.isnan(given) else int(given) if given.is_integer() else str(given)
    if isinstance(given, str):
        given = " ".join(storable(_without_nul(given)).split()) or None
    if (
        given is None
        or (type(given) is int and abs(given) < 2**53)
        or (type(given) is str and len(given) <= MOST_LABEL_CHARACTERS)
    ):
        return given
    raise ValueError(f"must be a whole number, or text of at most {MOST_LABEL_CHARACTERS} characters")


Label = Annotated[Any, AfterValidator(_label)]
Name = Annotated[str, Field(max_length=100), AfterValidator(_name)]
Prose = Annotated[str, Field(max_length=MOST_INSTRUCTION_CHARACTERS), AfterValidator(_without_nul)]
_Text = Annotated[str, Field(max_length=MOST_SENTENCE_CHARACTERS)]
Line = Annotated[_Text, AfterValidator(_without_nul)]
Levels = Annotated[list[Annotated[int, Field(ge=-999, le=999)]], AfterValidator(_levels)]
Sentences = Annotated[list[list[_Text]], AfterValidator(_grid)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)


def require_distinct(names: Iterable[str], info: ValidationInfo, field: str = "") -> None:
    if info.context != STORED and (clash := find_clash(names)):
        raise ValueError(f"{field}: {clash}" if field else clash)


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
