"""The study file: the panel's rules, and how to generate the tasks."""

import hashlib
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    model_serializer,
    model_validator,
)

from annotation.errors import Refused
from annotation.lib.names import name_key, spellings
from annotation.protocol.methods import DECOY, METHODS, MOST_GROUPS
from annotation.protocol.rules import MOST_DIRECTIONS, Rules
from annotation.protocol.settings import STORED, Line, Name, Settings, parse, parse_toml, require_distinct

CALIBRATION_PAIRS = 60
CALIBRATION_PROMPTS = 8
DEFAULT_DIVERGENCE = 0.5
MOST_MAGNITUDE = 1_000_000
CAUSAL_KEYS = ("layer", "prompts", "chat")  # of a model


def _magnitude(given: Any) -> Any:
    for value in given.values() if isinstance(given, dict) else [given]:
        if value != "auto" and not (type(value) in (int, float) and 0 < value <= MOST_MAGNITUDE):
            raise ValueError('must be "auto", a number above 0, or a table of those by method')
    return given


Magnitude = Annotated[Any, AfterValidator(_magnitude)]


class DirectionSource(Settings):
    """A user's own directions: a file of vectors, or contrastive pairs. A plain path stands for a file."""

    file: Line | None = Field(None, min_length=1)
    rows: list[Annotated[int, Field(ge=0)]] | None = Field(None, min_length=1, max_length=MOST_DIRECTIONS)
    pairs: Line | None = Field(None, min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, given: Any) -> Any:
        return {"file": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if (self.file is None) == (self.pairs is None) or (self.pairs and self.rows):
            raise ValueError("must be a path, or { file = …, rows = […] }, or { pairs = … }")
        if self.rows and len(set(self.rows)) < len(self.rows):
            raise ValueError("has a row twice")
        return self

    @model_serializer(mode="wrap")
    def _as_written(self, as_table: SerializerFunctionWrapHandler) -> Any:
        return self.file if self.file and not self.rows else as_table(self)

    @property
    def path(self) -> str:
        return self.file or self.pairs or ""


class ModelEntry(Settings):
    name: Name
    checkpoint: Line = Field(min_length=1)
    corpus: Line | None = Field(None, min_length=1)  # once settled, None only for a causal model that writes its own
    column: Name | Annotated[int, Field(ge=1, le=10_000)] | None = None
    magnitude: Magnitude = Field(default_factory=dict)
    vectors: dict[Name, DirectionSource] = Field(default_factory=dict)
    layer: int | None = Field(None, ge=0, le=10_000)
    prompts: Line | None = Field(None, min_length=1)
    chat: bool = False

    @property
    def sources(self) -> list[str]:
        """Every path or address that it names."""
        named = [self.checkpoint, self.corpus, self.prompts, *(source.path for source in self.vectors.values())]
        return [source for source in named if source]


class Study(Rules):
    methods: list[Name] = Field(["random", "coordinate", "pca"], min_length=1, max_length=MOST_GROUPS)
    directions: int = Field(20, ge=1, le=MOST_DIRECTIONS)
    tasks_per_direction: int = Field(5, ge=1, le=100)
    magnitude: Magnitude = "auto"
    decoding: Literal["nucleus", "greedy"] = "nucleus"
    top_p: float = Field(0.9, gt=0, le=1)
    temperature: float = Field(1, gt=0, le=10)
    divergence: float = Field(DEFAULT_DIVERGENCE, gt=0, le=20)
    max_tokens: int = Field(64, ge=4, le=256)
    sentences: int = Field(20, ge=1, le=1000)
    max_sentences: int = Field(100, ge=1, le=1000)
    corpus_sentences: int = Field(50_000, ge=1, le=500_000)
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    models: list[ModelEntry] = Field(min_length=1, max_length=MOST_GROUPS)

    @model_validator(mode="before")
    @classmethod
    def _with_a_direction_for_each_concept(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(given.get("concepts"), list) and given["concepts"]:
            return {"directions": len(given["concepts"]), **given}
        return given

    @model_validator(mode="after")
    def _generation_fits_together(self, info: ValidationInfo) -> Self:
        require_distinct(self.methods, info, "methods")
        require_distinct(self.model_names, info, "models")
        if self.asks_concept and len(self.concepts) != self.directions:
            raise ValueError(f"concepts: the concept form needs one for each of the {self.directions} directions")
        if self.shown_sentences < self.sentences_per_task:
            raise ValueError(f"sentences: must be at least `sentences_per_task`, which is {self.sentences_per_task}")
        if self.max_sentences < self.shown_sentences:
            raise ValueError(f"max_sentences: must be at least {self.shown_sentences}, which every direction needs")
        if self.decoys and name_key(DECOY) in map(name_key, self.methods):
            raise ValueError(f"methods: in a study with decoys, no method can be named {DECOY!r}")
        self._require_known_methods("magnitude", self.magnitude)
        for number, model in enumerate(self.models, 1):
            self._check_model(f"models[{number}]", model)
        return self

    def settled(self, *, continuations: bool, **found: Any) -> Self:
        study = super().settled(continuations=continuations, **found)
        if not continuations:
            study._require_no_causal_settings()
            for model in study.models:
                model.corpus = model.corpus or "starter"
        if study.corpus_sentences < study.fewest_sentences:
            raise Refused(f"corpus_sentences: this study needs at least {study.fewest_sentences}.")
        return study

    def defaults_for_continuations(self) -> dict[str, Any]:
        texts = 2000 if all(model.corpus for model in self.models) else 500  # writing costs more than reading
        ours = {"temperature": 0.7, "max_tokens": 20, "corpus_sentences": max(texts, 2 * self.directions)}
        return super().defaults_for_continuations() | ours

    def _require_no_causal_settings(self) -> None:
        if self.divergence != DEFAULT_DIVERGENCE:
            raise Refused("divergence: this applies only to causal language models.")
        for number, model in enumerate(self.models, 1):
            for key in CAUSAL_KEYS:
                if getattr(model, key) is not ModelEntry.model_fields[key].default:
                    raise Refused(f"models[{number}].{key}: this applies only to a causal language model.")

    def _check_model(self, field: str, model: ModelEntry) -> None:
        self._require_known_methods(f"{field}.magnitude", model.magnitude)
        for method, source in model.vectors.items():
            if len(source.rows or ()) > self.directions:
                raise ValueError(
                    f"{field}.vectors.{method}: it has more rows than `directions`, which is {self.directions}"
                )
            if name_key(method) in spellings(METHODS) or method not in self.methods:
                raise ValueError(f"{field}.vectors: {method!r} must be a name of your own, and be listed in `methods`")
        for method in self.methods:
            if method not in METHODS and method not in model.vectors:
                raise ValueError(
                    f"methods: {method!r} is not one of {', '.join(METHODS)}, and {field}.vectors has no file for it"
                )
            if self.magnitude_of(model, method) is None:
                raise ValueError(f'magnitude: {method!r} has none; give it a number or "auto"')

    def _require_known_methods(self, field: str, magnitude: Any) -> None:
        for method in magnitude if isinstance(magnitude, dict) else ():
            if method not in METHODS and method not in self.methods:
                raise ValueError(f"{field}: there is no method {method!r}")

    def magnitude_of(self, model: ModelEntry, method: str) -> float | Literal["auto"] | None:
        for given in (model.magnitude, self.magnitude):
            if value := given.get(method) if isinstance(given, dict) else given:
                return value
        return None

    def is_near_divergence(self, reached: float | None) -> bool:
        return reached is not None and abs(reached - self.divergence) <= 0.2 * self.divergence

    def seed_for(self, *purpose: object) -> int:
        """Each random choice has a seed of its own, so that no job's results depend on another's."""
        return int.from_bytes(hashlib.sha256(repr((self.seed, *purpose)).encode()).digest()[:6])

    @property
    def model_names(self) -> list[str]:
        return [model.name for model in self.models]

    def model_named(self, name: str) -> ModelEntry:
        return next(model for model in self.models if model.name == name)

    @property
    def shown_sentences(self) -> int:
        """That every direction is tried on. On the concept form, no two of its tasks share one."""
        return self.tasks_per_direction * self.sentences_per_task if self.asks_concept else self.sentences

    @property
    def fewest_prompts(self) -> int:
        return self.shown_sentences if self.asks_concept else self.sentences_per_task

    @property
    def hidden_sentences(self) -> int:
        """Those that choose the magnitude, and that annotators never see."""
        if self.continuations:
            return CALIBRATION_PROMPTS
        for model in self.models:
            if any(self.magnitude_of(model, method) == "auto" for method in self.methods):
                return CALIBRATION_PAIRS
        return 0

    @property
    def fewest_sentences(self) -> int:
        """That a corpus must have."""
        if self.continuations:
            return self.directions + 1 if set(self.methods) & set(METHODS) else 2
        return max(self.shown_sentences + self.hidden_sentences, self.directions + 1)

    @property
    def has_relative_paths(self) -> bool:
        for model in self.models:
            for source in model.sources:
                if is_a_path(source) and not source.startswith(("/", "~")):
                    return True
        return False

    @property
    def task_count(self) -> int:
        """At most, since a file may have fewer directions."""
        return len(self.models) * (len(self.methods) * self.directions + self.decoys) * self.tasks_per_direction


def is_a_path(source: str) -> bool:
    """Or else it is bundled, or on Hugging Face."""
    return source != "starter" and not source.startswith(("starter:", "hf://"))


def read_stored(fields: dict[str, Any]) -> Rules:
    """A round's settings: a whole Study, unless its tasks were imported. A key that it lacks takes its default."""
    kind = Study if "models" in fields else Rules
    return kind.model_validate(fields, context=STORED)


def parse_study(text: str, origin: str) -> Study:
    study = parse(Study, parse_toml(text, origin), f"{origin}: ")
    study.check_size(study.task_count)
    return study
