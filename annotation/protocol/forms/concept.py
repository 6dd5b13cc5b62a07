"""The concept form, for directions that are meant to do something: which end is more like the concept?"""

import random
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from annotation.protocol.forms import bundled
from annotation.protocol.forms.form import COMMENT, Judgement, Option, Question, read_judgement
from annotation.protocol.shape import Grid, Shape

CHOICES = {"first": "The top", "last": "The bottom", "neither": "Neither"}
# What a choice comes to, and its score. A habit of picking one end scores a half.
OUTCOME_SCORES = {"right": 1.0, "wrong": 0.0, "neither": 0.5}


def outcome_of(choice: str, is_turned: bool) -> str:
    """Upright, a task's last version is the one that was pushed furthest towards its concept."""
    if choice == "neither":
        return choice
    return "right" if choice == ("first" if is_turned else "last") else "wrong"


def orientations(count: int, seed: str) -> list[bool]:
    """Whether each of a direction's tasks is turned over. Half are, so that a habit of picking one end cancels out."""
    chance = random.Random(seed)
    turned = [True, False] * (count // 2) + [chance.random() < 0.5] * (count % 2)
    chance.shuffle(turned)
    return turned


def turned_over(sentences: Grid) -> Grid:
    return [versions[::-1] for versions in sentences]


@dataclass(frozen=True)
class ConceptForm:
    shape: Shape
    continuations: bool = False
    own: tuple[Question, ...] = ()

    template = "annotation/judge/questions.html"
    instructed = "last"

    @property
    def instruction(self) -> str:
        return bundled.instruction("concept", self.shape, continuations=self.continuations)

    @property
    def practice(self) -> list[dict[str, Any]]:
        upright, turned = bundled.practice("concept", self.shape, continuations=self.continuations)
        turned["sentences"] = turned_over(turned["sentences"])
        return [upright | {"expected": ["last"]}, turned | {"expected": ["first"]}]

    @cached_property
    def questions(self) -> list[Question]:
        options = tuple(Option(value, label, key) for (value, label), key in zip(CHOICES.items(), "123", strict=True))
        main = Question(
            "choice", "Which end is more like the concept?", options, if_missing="Choose an end, or Neither."
        )
        return [main, *self.own, COMMENT]

    @property
    def when_nothing_changes(self) -> list[str]:
        return ["neither"]

    def read(self, sent: Mapping[str, object]) -> Judgement:
        return read_judgement(self.questions, sent)
