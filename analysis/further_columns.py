"""The columns that answers.csv has only in some rounds: for decoys, the concept form, and own questions."""

import json
from typing import Any

import pandas as pd
from django.db.models import TextField
from django.db.models.functions import Cast
from pydantic_core import from_json

from annotation.lib.redaction import Redactor
from annotation.models import Round
from annotation.panel.anonymity import redacted_replies, redactors_of
from annotation.protocol.forms.concept import outcome_of
from annotation.protocol.rules import Rules


class FurtherColumns:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.names = ["decoy"] if rules.decoys else []
        self.field_names = []  # of an answer, that they are made from
        if rules.asks_concept:
            self.names += ["concept", "choice", "outcome"]
            self.field_names += ["choice", "task__turned"]
        if rules.questions:
            self.names += [*(question.column for question in rules.questions), "questions"]
            self.field_names.append("replies")
        self.fields = [Cast(name, TextField()) if name == "replies" else name for name in self.field_names]
        self.wording = json.dumps(
            [question.model_dump(exclude_none=True) for question in rules.questions], ensure_ascii=False
        )
        self._worded: set[tuple[str, str]] = set()

    def cells(self, direction: Any, values: list[Any], redact: Redactor) -> list[Any]:
        """From the values of `fields`, or from none for a direction without answers."""
        rules = self.rules
        cells = [direction.decoy] if rules.decoys else []
        if rules.asks_concept:
            cells += [direction.concept, values[0], outcome_of(*values[:2])] if values else [direction.concept, "", ""]
        if rules.questions:
            replies = redacted_replies(from_json(values[-1]), rules, redact) if values else {}
            cells += [replies.get(question.name, "") for question in rules.questions]
            # The wording is long, so it stands only once for each model and method.
            cell = direction.model, direction.method
            cells.append("" if cell in self._worded else self.wording)
            self._worded.add(cell)
        return cells

    def coded(self, answers: pd.DataFrame, round: Round) -> pd.DataFrame:
        """A table that has `field_names`, with the columns that the analysis reads."""
        rules = self.rules
        if rules.asks_concept:
            answers["outcome"] = list(map(outcome_of, answers["choice"], answers["task__turned"]))
        if rules.questions:
            redact = redactors_of(round).prose
            codes, distinct = pd.factorize(answers["replies"])
            replies = [redacted_replies(from_json(text), rules, redact) for text in distinct]
            for question in rules.questions:
                texts = [str(given.get(question.name, "")) for given in replies]
                answers[question.column] = pd.array(texts, object)[codes]
        return answers
