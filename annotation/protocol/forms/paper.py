"""The paper's form: four verdicts, a category, and a reason for Partially."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from annotation.protocol.forms import bundled
from annotation.protocol.forms.form import COMMENT, Condition, Judgement, Option, Question, read_judgement
from annotation.protocol.shape import PAPER_SHAPE, Shape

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
# Which verdicts make a direction interpretable in Table 1, and which directions Tables 2 and 4 count.
READINGS = {
    "paper": "Yes or Partially, as in the paper",
    "yes_only": "Yes alone",
    "interpretable_only": "Yes or Partially, with categories of interpretable directions alone",
}
MOST_CUSTOM_CHARACTERS = 200


def category_label(name: str) -> str:
    """A round's own categories are named by their labels."""
    return CATEGORIES.get(name, name)


@dataclass(frozen=True)
class PaperForm:
    categories: tuple[tuple[str, str], ...]  # each one's name and hint
    shape: Shape = PAPER_SHAPE
    continuations: bool = False
    own: tuple[Question, ...] = ()

    template = "annotation/judge/questions.html"
    instructed = "partial"

    @property
    def instruction(self) -> str:
        name = "continuations" if self.continuations else "sentences"
        return bundled.instruction(name, self.shape, continuations=self.continuations, reasons=self.reasons)

    @property
    def practice(self) -> list[dict[str, Any]]:
        return bundled.practice("paper", self.shape, continuations=self.continuations)

    @cached_property
    def reasons(self) -> dict[str, str]:
        """Yes asks for a change in most groups, so a few are half of them or fewer."""
        few = self.shape.sentences // 2
        unit = "prompt" if self.continuations else "sentence"
        count = {1: f"1 {unit}", 2: f"1 or 2 {unit}s"}.get(few, f"up to {few} {unit}s")
        return REASONS | {"few_sentences": f"Only {'under' if self.continuations else 'in'} {count}"}

    @cached_property
    def questions(self) -> list[Question]:
        categories = []
        for (name, hint), key in zip([*self.categories, (CUSTOM, "")], "qwertyuio", strict=False):
            categories.append(Option(name, category_label(name), key, hint))
        reasons = _options(self.reasons, "asdf")
        if self.shape.sentences == 1:
            reasons = tuple(option for option in reasons if option.value != "few_sentences")
        is_custom = Condition("category", (CUSTOM,))
        return [
            Question("verdict", "Can you say what changes?", _options(VERDICTS, "1234")),
            Question("category", "What kind of thing?", tuple(categories), Condition("verdict", INTERPRETABLE)),
            Question(
                "custom_category",
                "What changes, in your own words",
                asked_if=is_custom,
                most_characters=MOST_CUSTOM_CHARACTERS,
                needed_if=is_custom,
                if_missing="Name what changes, in your own words.",
            ),
            Question("reason", "Why only partially?", reasons, Condition("verdict", ("partial",))),
            *self.own,
            replace(COMMENT, needed_if=Condition("reason", ("other",)), if_missing="Give your reason in the comment."),
        ]

    @property
    def when_nothing_changes(self) -> list[str]:
        return ["no", "not_coherent"]

    def read(self, sent: Mapping[str, object]) -> Judgement:
        return read_judgement(self.questions, sent)


def _options(labels: Mapping[str, str], keys: str) -> tuple[Option, ...]:
    return tuple(Option(value, label, key) for (value, label), key in zip(labels.items(), keys, strict=True))
