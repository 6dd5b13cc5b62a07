"""The form: its choices, and what makes an answer valid."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields

from annotation.errors import Invalid

LEVELS = (-2, -1, 0, 1, 2)
SENTENCES_PER_TASK = 5
# A task's text: a list of five versions for each of its sentences.
Grid = list[list[str]]

VERDICTS = {"yes": "Yes", "partial": "Partially", "no": "No", "not_coherent": "Incorrect text"}
INTERPRETABLE = ("yes", "partial")
NO_EFFECT = "no_effect"
# What a direction can come to.
OUTCOMES = {**VERDICTS, NO_EFFECT: "No effect"}
CUSTOM = "custom"
CATEGORIES = {
    "basic_properties": "Basic property",
    "changes_object_properties": "Word-level property",
    "insert_word": "Inserted word",
    "specific_structure": "Sentence structure",
    CUSTOM: "Something else",
}
CATEGORY_HINTS = {
    "basic_properties": "something about the sentence as a whole, such as its length",
    "changes_object_properties": "a trait of someone or something in it, such as number, age, gender or colour",
    "insert_word": "one particular word comes in or drops out",
    "specific_structure": "the sentence is pressed into one pattern, such as “A is B”",
}
REASONS = {
    "several_properties": "Several things change",
    "few_sentences": "Only in 1 or 2 sentences",
    "content_changes": "Content changes too much",
    "other": "Another reason",
}
METHODS = {
    "random": "Random",
    "coordinate": "Coordinate",
    "coordinate_low": "Coordinate (low variance)",
    "coordinate_random": "Coordinate (random)",
    "ica": "ICA",
    "pca": "PCA",
}
# Which verdicts make a direction interpretable in Table 1, and which directions Tables 2 and 4 count.
READINGS = {
    "paper": "Yes or Partially, as in the paper",
    "yes_only": "Yes alone",
    "interpretable_only": "Yes or Partially, with categories of interpretable directions alone",
}
MOST_GROUPS = 50  # models, and likewise methods
MOST_COMMENT_CHARACTERS = 2000
MOST_CUSTOM_CHARACTERS = 200


@dataclass(frozen=True)
class Judgement:
    verdict: str
    category: str = ""
    custom_category: str = ""
    reason: str = ""
    comment: str = ""


JUDGEMENT_FIELDS = tuple(field.name for field in fields(Judgement))


def category_label(name: str) -> str:
    """A round's own categories are named by their labels."""
    return CATEGORIES.get(name, name)


def method_label(name: str) -> str:
    return METHODS.get(name, name)


def method_order(name: str) -> tuple[int, str]:
    """The paper's order, then any other methods by name."""
    return (list(METHODS).index(name) if name in METHODS else len(METHODS)), name


def read_judgement(sent: Mapping[str, object], categories: Collection[str]) -> Judgement:
    """Check what an annotator sent. Follow-ups that the verdict hides are dropped unread."""
    faults: dict[str, str] = {}

    def text(field: str, limit: int) -> str:
        value = sent.get(field)
        if value is None:
            return ""
        if not isinstance(value, str) or "\0" in value or value.encode(errors="ignore").decode() != value:
            faults[field] = f"The {field.replace('_', ' ')} must be text."
            return ""
        value = value.replace("\r\n", "\n").strip()
        if len(value) > limit:
            faults[field] = f"The {field.replace('_', ' ')} has {len(value):,} characters; the limit is {limit:,}."
        return value

    def choice(field: str, allowed: Collection[str]) -> str:
        value = sent.get(field)
        if isinstance(value, str) and value in allowed:
            return value
        unknown = f"The {field} {value!r:.60} is not one of: {', '.join(allowed)}."
        faults[field] = f"Choose a {field}." if value in (None, "") else unknown
        return ""

    verdict = choice("verdict", VERDICTS)
    category = choice("category", [*categories, CUSTOM]) if verdict in INTERPRETABLE else ""
    custom_category = text("custom_category", MOST_CUSTOM_CHARACTERS) if category == CUSTOM else ""
    reason = choice("reason", REASONS) if verdict == "partial" else ""
    comment = text("comment", MOST_COMMENT_CHARACTERS)
    if category == CUSTOM and not custom_category:
        faults.setdefault("custom_category", "Name what changes, in your own words.")
    if reason == "other" and not comment:
        faults.setdefault("comment", "Give your reason in the comment.")
    if faults:
        raise Invalid(faults)
    return Judgement(verdict, category, custom_category, reason, comment)
