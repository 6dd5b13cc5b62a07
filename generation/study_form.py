"""The form for a generated round. It only gathers values: `Study` checks them, as it does a file's."""

from pathlib import Path
from typing import Any

from django import forms

from annotation.errors import Refused
from annotation.protocol.methods import METHODS
from annotation.protocol.settings import parse
from annotation.protocol.shape import MOST_SENTENCES, PAPER_SHAPE
from annotation.protocol.study import DEFAULT_DIVERGENCE, MOST_MAGNITUDE, Study
from generation.forms import PROPOSED_DECOYS, PanelForm, Section
from generation.inputs import hub
from generation.inputs.checkpoints import REPOSITORY_ID
from generation.inputs.locations import Library

VAE_ROWS = 4
CAUSAL_ROWS = 2
VAE = "vae"
CAUSAL = "causal"


class StudyForm(PanelForm):
    kind = forms.ChoiceField(
        label="Kind of model",
        choices=[(VAE, "Autoencoders, as in the paper"), (CAUSAL, "Causal language models")],
        initial=VAE,
        required=False,
        widget=forms.RadioSelect,
    )
    methods = forms.MultipleChoiceField(
        choices=METHODS.items(),
        initial=["random", "coordinate", "pca"],
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )
    directions = forms.IntegerField(min_value=1, initial=20, help_text="For each model and method.")
    tasks_per_direction = forms.IntegerField(min_value=1, initial=5)
    sentences_per_task = forms.IntegerField(
        min_value=1, max_value=MOST_SENTENCES, initial=PAPER_SHAPE.sentences, required=False
    )
    concepts = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text="One on each line. Each method gets a direction for each: its first for the first, and so on.",
    )
    magnitude = forms.FloatField(
        required=False, help_text="Empty gives every method the same amount of visible change."
    )
    seed = forms.IntegerField(min_value=0, initial=0)
    divergence = forms.FloatField(
        required=False,
        initial=DEFAULT_DIVERGENCE,
        help_text="Without a magnitude: how far each direction moves the model's predictions, in nats a token.",
    )

    def __init__(self, library: Library, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["decoys"].initial = PROPOSED_DECOYS
        self.language_models = library.language_model_names()
        corpora = library.corpus_names()
        vaes = library.vae_names()
        for row in range(1, VAE_ROWS + 1):
            self.fields[f"checkpoint_{row}"] = _select(f"Model {row}", vaes, "None" if row > 1 else "")
            self.fields[f"corpus_{row}"] = _select("Its corpus", corpora)
        vectors = library.vector_names()
        for row in range(1, CAUSAL_ROWS + 1):
            for name, field in _causal_fields(corpora[1:], vectors).items():
                self.fields[f"lm{row}_{name}"] = field

    @property
    def sections(self) -> list[Section]:
        starting = self._starting
        further = [field for field in starting("lm1_", "divergence") if field.name not in ("lm1_source", "lm1_chat")]
        return [
            Section("Round", starting("name", "kind")),
            Section("Models", [self[name] for name in self.fields if name.startswith(("checkpoint_", "corpus_"))], VAE),
            Section("Model", starting("lm1_source", "lm1_chat"), CAUSAL),
            Section("Its layer, texts and your own directions", further, CAUSAL, is_optional=True),
            Section("A second model", starting("lm2_"), CAUSAL, is_optional=True),
            Section("Directions", starting("methods", "directions")),
            Section(
                "Shape and strength of tasks",
                starting("tasks_per", "sentences_per", "levels", "magnitude", "seed"),
                is_optional=True,
            ),
            *self._last_sections(),
        ]

    def clean_magnitude(self) -> float | None:
        magnitude: float | None = self.cleaned_data["magnitude"]
        if magnitude is not None and not 0 < magnitude <= MOST_MAGNITUDE:
            raise forms.ValidationError(f"Give a number above 0 and up to {MOST_MAGNITUDE:,}, or leave it empty.")
        return magnitude

    def clean_concepts(self) -> list[str]:
        return [line.strip() for line in self.cleaned_data["concepts"].splitlines() if line.strip()]

    def study(self) -> Study:
        settings = self._settings()
        is_causal = self.cleaned_data["kind"] == CAUSAL
        if not is_causal:
            settings.pop("divergence", None)
        if settings.get("concepts"):
            del settings["directions"]
        models = self._causal_models() if is_causal else self._vaes()
        own_methods = {method: None for model in models for method in model.get("vectors", ())}
        settings["methods"] = [*settings["methods"], *own_methods]
        if not models or not settings["methods"]:
            raise Refused("Choose at least one model, and one method.")
        return parse(Study, {**settings, "models": models})

    def _vaes(self) -> list[dict[str, Any]]:
        data = self.cleaned_data
        chosen = [(data[f"checkpoint_{row}"], data[f"corpus_{row}"] or "starter") for row in range(1, VAE_ROWS + 1)]
        models = []
        for checkpoint, corpus in (pair for pair in chosen if pair[0]):
            twice = [other for other, _ in chosen].count(checkpoint) > 1
            name = checkpoint.removeprefix("starter:") + (f" on {Path(corpus).stem}" if twice else "")
            models.append({"name": name, "checkpoint": checkpoint, "corpus": corpus})
        return models

    def _causal_models(self) -> list[dict[str, Any]]:
        models: list[dict[str, Any]] = []
        for row in range(1, CAUSAL_ROWS + 1):
            prefix = f"lm{row}_"
            given = {
                name.removeprefix(prefix): value for name, value in self.cleaned_data.items() if name.startswith(prefix)
            }
            if given["source"]:
                models.append(_causal_model(given))
        if len({model["name"] for model in models}) < len(models):
            for number, model in enumerate(models, 1):
                model["name"] += f" ({number})" if model["layer"] is None else f" at layer {model['layer']}"
        return models


def _select(label: str, names: list[str], if_none: str = "", help_text: str = "") -> forms.ChoiceField:
    choices = [("", if_none)] * bool(if_none) + [(name, name) for name in names]
    return forms.ChoiceField(label=label, choices=choices, required=False, help_text=help_text)


def _causal_fields(texts: list[str], vectors: list[str]) -> dict[str, forms.Field]:
    return {
        "source": forms.CharField(
            label="Hugging Face id, or a listed folder",
            required=False,
            max_length=300,
            widget=forms.TextInput({"list": "language-models", "spellcheck": "false"}),
            help_text="Such as HuggingFaceTB/SmolLM2-135M-Instruct. The preview shows its size before it is fetched.",
        ),
        "layer": forms.IntegerField(
            label="Layer",
            min_value=0,
            required=False,
            help_text="The block whose output is steered, from 0. Empty takes the directions' own, or else the middle.",
        ),
        "prompts": _select("Prompts", texts, "The bundled ones"),
        "corpus": _select("Texts to find directions in", texts, "The model writes its own"),
        "vectors": _select("Your own directions", vectors, "None", "A file or a dictionary, as a further method."),
        "pairs": _select(
            "Your own contrastive pairs",
            ["starter", *texts],
            "None",
            "Their differences of means, as a further method.",
        ),
        "chat": forms.BooleanField(label="Give each prompt as a user's turn in a chat", required=False),
    }


def _causal_model(given: dict[str, Any]) -> dict[str, Any]:
    source = given["source"].removeprefix("https://huggingface.co/").rstrip("/")
    if REPOSITORY_ID.fullmatch(source.partition("@")[0]):
        source = hub.PREFIX + source
    vectors: dict[str, Any] = {}
    if given["vectors"]:
        vectors["own"] = given["vectors"]
    if given["pairs"]:
        vectors["contrast"] = {"pairs": given["pairs"]}
    return {
        "name": source.partition("@")[0].rpartition("/")[2][:80],
        "checkpoint": source,
        "layer": given["layer"],
        "prompts": given["prompts"] or None,
        "corpus": given["corpus"] or None,
        "chat": given["chat"],
        "vectors": vectors,
    }
