"""What the forms for a new round share, and the form for an import. They only gather values: `Rules` checks them."""

import re
from dataclasses import dataclass
from typing import Any

from django import forms

from annotation.errors import Refused
from annotation.protocol.forms.paper import READINGS
from annotation.protocol.own_questions import READY_MADE
from annotation.protocol.rules import Rules
from annotation.protocol.settings import parse, parse_toml
from annotation.protocol.study import Study

PROPOSED_DECOYS = 10
CROWD_FIELDS = ("completion_code", "completion_url", "partial_code", "pay_per_hour", "currency")


@dataclass(frozen=True)
class Section:
    title: str
    fields: list[forms.BoundField]
    only_for: str = ""  # a kind of model
    is_optional: bool = False

    @property
    def is_open(self) -> bool:
        """An optional section unfolds for a fault, or for a value that is not the default."""
        return any(field.errors or _is_set(field) for field in self.fields)


def _is_set(field: forms.BoundField) -> bool:
    default = field.field.initial
    if default is None and isinstance(field.field, forms.ChoiceField):
        default = next(iter(field.field.widget.choices), [None])[0]
    return field.value() not in (None, "") and field.field.has_changed(default, field.value())


class PanelForm(forms.Form):
    name = forms.CharField(
        help_text="Letters, digits and hyphens. Annotators see it, so do not name a model or method."
    )
    annotators = forms.IntegerField(min_value=1, initial=12)
    answers_per_task = forms.IntegerField(min_value=1, initial=1)
    stop = forms.ChoiceField(
        label="Stop a direction early",
        choices=[
            ("never", "Never, as in the paper"),
            ("settled", "Once more answers cannot change Table 1"),
            ("lead", "Once one side leads by two"),
        ],
    )
    reading = forms.ChoiceField(label="Primary reading", choices=READINGS.items())
    attention_checks = forms.IntegerField(min_value=0, initial=0, help_text="For each annotator.")
    mark_changes = forms.BooleanField(
        label="Mark changed words", required=False, initial=True, help_text="Continuations of prompts are never marked."
    )
    practice = forms.BooleanField(label="Begin with practice tasks", required=False)
    consent = forms.CharField(
        label="Consent page", required=False, widget=forms.Textarea({"rows": 2}), help_text="Markdown. Empty for none."
    )
    completion_code = forms.CharField(
        required=False, help_text="For a crowd platform: the round then has one open link, and ends with this code."
    )

    completion_url = forms.CharField(
        label="Completion address", required=False, help_text="A finisher's way back. Prolific's is known."
    )
    partial_code = forms.CharField(required=False, help_text="For people who are cut off before the end.")
    pay_per_hour = forms.FloatField(required=False)
    currency = forms.CharField(required=False, help_text="Such as GBP.")
    form = forms.ChoiceField(
        label="The main question",
        choices=[("paper", "Can you say what changes?"), ("concept", "Which end is more like a concept?")],
        initial="paper",
        required=False,
        widget=forms.RadioSelect,
    )
    decoys = forms.IntegerField(
        min_value=0,
        required=False,
        help_text="For each model. Their tasks mix unrelated directions, and show how often nothing passes for "
        f"something. {PROPOSED_DECOYS} is a good number.",
    )
    levels = forms.CharField(
        required=False,
        help_text="Such as -1, 0, 1, or 0, 1, 2 for one side. Empty is -2 to 2, or in an import whatever is symmetric.",
    )
    ready_made = forms.MultipleChoiceField(
        label="Also ask",
        choices=[(name, question["text"]) for name, question in READY_MADE.items()],
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )
    own_question = forms.CharField(
        label="A question of your own", required=False, help_text="A study file can have five."
    )
    own_options = forms.CharField(
        label="Its options", required=False, help_text="Set apart by semicolons. Empty asks for a line of text."
    )
    own_is_scale = forms.BooleanField(label="They are a scale, from low to high", required=False)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.label_suffix = ""

    def clean_levels(self) -> list[int] | None:
        parts = self.cleaned_data["levels"].replace("−", "-").strip("[]").replace(",", " ").split()
        try:
            return [int(part) for part in parts] or None
        except ValueError:
            raise forms.ValidationError("Give whole numbers, such as -1, 0, 1.") from None

    def clean_own_options(self) -> str:
        options: str = self.cleaned_data["own_options"]
        if options and not self.cleaned_data.get("own_question"):
            raise forms.ValidationError("Give the question that these options answer, or clear them.")
        return options

    def in_its_words(self, error: Refused) -> str:
        """A refusal names a study file's keys. Here they become the labels of their fields."""

        def label(found: re.Match[str]) -> str:
            return f"{self[found[1]].label}:" if found[1] in self.fields else found[0]

        return re.sub(r"(?<!\S)(?:crowd\.)?(\w+):", label, str(error))

    def _starting(self, *prefixes: str) -> list[forms.BoundField]:
        return [self[name] for prefix in prefixes for name in self.fields if name.startswith(prefix)]

    def _last_sections(self) -> list[Section]:
        rules = ("answers_per_task", "stop", "reading", "attention", "mark", "practice", "consent")
        return [
            Section("Questions and panel", self._starting("form", "concepts", "annotators", "decoys", "ready_made")),
            Section("A question of your own", self._starting("own_"), is_optional=True),
            Section("Consent, practice, checks and voting", self._starting(*rules), is_optional=True),
            Section("A crowd platform", self._starting(*CROWD_FIELDS), is_optional=True),
        ]

    def _settings(self, form: str = "") -> dict[str, Any]:
        data = self.cleaned_data
        form = form or data["form"]
        fields = {key: value for key, value in data.items() if key in Study.model_fields and value not in (None, "")}
        if fields["mark_changes"]:  # the default, which depends on the kind of model
            del fields["mark_changes"]
        for key in ("decoys", "stop", "reading") if form == "concept" else ("concepts",):
            fields.pop(key, None)  # the page has hidden them
        if crowd := {key: data[key] for key in CROWD_FIELDS if data[key] not in (None, "")}:
            fields["crowd"] = crowd
        if questions := self._questions(form):
            fields["questions"] = questions
        return fields

    def _questions(self, form: str) -> list[dict[str, Any]]:
        data = self.cleaned_data
        questions = [dict(READY_MADE[name]) for name in data["ready_made"]]
        for question in questions if form == "concept" else ():
            question.pop("when", None)
        if data["own_question"]:
            options = [option.strip() for option in data["own_options"].split(";") if option.strip()]
            kind = "scale" if data["own_is_scale"] else "choices"
            questions.append({"name": "own", "text": data["own_question"], kind: options or None})
        return questions


class ImportForm(PanelForm):
    tasks = forms.FileField(help_text="A tasks.jsonl file, with one task on each line.")
    more = forms.CharField(
        label="Further settings",
        required=False,
        widget=forms.Textarea({"rows": 3, "class": "source", "spellcheck": "false"}),
        help_text="Any of a study file's panel settings, such as more questions. They take the place of those above.",
    )

    @property
    def sections(self) -> list[Section]:
        return [
            Section("Round", self._starting("tasks", "name", "levels")),
            *self._last_sections(),
            Section("More", self._starting("more"), is_optional=True),
        ]

    def rules(self) -> Rules:
        more = parse_toml(self.cleaned_data["more"], "Further settings")
        return parse(Rules, self._settings(more.get("form", "")) | more)
