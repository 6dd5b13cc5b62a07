"""The form for a new round. It only gathers values: `Study` checks them, as it does a file's."""

from pathlib import Path
from typing import Any

from django import forms

from annotation.protocol.forms.paper import READINGS
from annotation.protocol.methods import METHODS
from annotation.protocol.rules import Rules, parse
from annotation.protocol.study import Study
from generation.inputs.locations import Library

MODEL_ROWS = 4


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
    mark_changes = forms.BooleanField(label="Mark changed words", required=False, initial=True)
    practice = forms.BooleanField(label="Begin with practice tasks", required=False)
    consent = forms.CharField(
        label="Consent page", required=False, widget=forms.Textarea({"rows": 2}), help_text="Markdown. Empty for none."
    )
    completion_code = forms.CharField(
        required=False, help_text="For a crowd platform: the round then has one open link, and ends with this code."
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.label_suffix = ""

    def _settings(self) -> dict[str, Any]:
        fields = {key: value for key, value in self.cleaned_data.items() if key in Study.model_fields}
        code = self.cleaned_data["completion_code"]
        return fields | ({"crowd": {"completion_code": code}} if code else {})


class ImportForm(PanelForm):
    tasks = forms.FileField(help_text="A tasks.jsonl file: one task of 5 sentences × 5 levels on each line.")
    field_order = ("tasks",)

    def rules(self) -> Rules:
        return parse(Rules, self._settings())


class StudyForm(PanelForm):
    methods = forms.MultipleChoiceField(
        choices=METHODS.items(), initial=["random", "coordinate", "pca"], widget=forms.CheckboxSelectMultiple
    )
    directions = forms.IntegerField(min_value=1, initial=20, help_text="For each model and method.")
    tasks_per_direction = forms.IntegerField(min_value=1, initial=5)
    magnitude = forms.FloatField(
        required=False, help_text="Empty gives every method the same amount of visible change."
    )
    seed = forms.IntegerField(min_value=0, initial=0)

    def __init__(self, library: Library, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        checkpoints, corpora = library.checkpoint_names(), library.corpus_names()
        for row in range(1, MODEL_ROWS + 1):
            self.fields[f"checkpoint_{row}"] = forms.ChoiceField(
                label=f"Model {row}",
                choices=[*([("", "None")] if row > 1 else []), *zip(checkpoints, checkpoints, strict=True)],
                required=row == 1,
            )
            self.fields[f"corpus_{row}"] = forms.ChoiceField(
                label="Its corpus", choices=list(zip(corpora, corpora, strict=True)), required=False
            )

    @property
    def sections(self) -> list[tuple[str, list[forms.BoundField]]]:
        models = [name for name in self.fields if name.startswith(("checkpoint_", "corpus_"))]
        tasks = [name for name in self.declared_fields if name not in PanelForm.declared_fields]
        panel = [name for name in PanelForm.declared_fields if name != "name"]
        named = (("Round", ["name"]), ("Models", models), ("Tasks", tasks), ("Panel", panel))
        return [(title, [self[name] for name in names]) for title, names in named]

    def study(self) -> Study:
        data, models = self.cleaned_data, []
        chosen = [(data[f"checkpoint_{row}"], data[f"corpus_{row}"] or "starter") for row in range(1, MODEL_ROWS + 1)]
        for checkpoint, corpus in (pair for pair in chosen if pair[0]):
            twice = [other for other, _ in chosen].count(checkpoint) > 1
            name = checkpoint.removeprefix("starter:") + (f" on {Path(corpus).stem}" if twice else "")
            models.append({"name": name, "checkpoint": checkpoint, "corpus": corpus})
        magnitude = "auto" if data["magnitude"] is None else data["magnitude"]
        return parse(Study, {**self._settings(), "models": models, "magnitude": magnitude})
