"""Whether a study's inputs can serve it, as far as can be seen without loading a model."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from annotation.errors import Refused
from annotation.lib.names import name_key
from annotation.protocol.methods import SAMPLED
from annotation.protocol.mixing import require_sources
from annotation.protocol.study import DirectionSource, ModelEntry, Study
from generation.inputs import hub
from generation.inputs.corpora import count_distinct
from generation.inputs.language_models import CausalCheckpoint
from generation.inputs.locations import AnyCheckpoint, Locations
from generation.inputs.pairs import Contrast, read_pairs

if TYPE_CHECKING:
    from generation.inputs.vector_files import VectorFile


@dataclass
class Checked:
    study: Study  # settled
    checkpoints: dict[str, AnyCheckpoint]
    commits: dict[str, str] = field(default_factory=dict)  # each Hugging Face address, with the commit that was checked
    directions: dict[tuple[str, str], int] = field(default_factory=dict)  # by model and method
    sampled: set[str] = field(default_factory=lambda: set(SAMPLED))  # the methods whose directions are a sample

    @property
    def task_count(self) -> int:
        decoys = self.study.decoys * len(self.study.models)
        return (sum(self.directions.values()) + decoys) * self.study.tasks_per_direction

    def pin(self, source: str | None, path: Path) -> None:
        if source and source.startswith(hub.PREFIX):
            self.commits[source] = hub.pinned(source, path)


def check_inputs(study: Study, locations: Locations) -> Checked:
    checkpoints = {}
    for number, entry in enumerate(study.models, 1):
        with _field(f"models[{number}].checkpoint"):
            checkpoints[entry.name] = locations.checkpoint(entry)
    kinds = {isinstance(checkpoint, CausalCheckpoint) for checkpoint in checkpoints.values()}
    if len(kinds) > 1:
        raise Refused(
            "models: a study cannot have both autoencoders and causal language models, since annotators could "
            "tell their tasks apart. Make a round of each."
        )
    checked = Checked(study.settled(continuations=kinds.pop()), checkpoints)
    for number, entry in enumerate(checked.study.models, 1):
        _check_model(f"models[{number}]", entry, checked, locations)
    return checked


def require_enough(count: int, study: Study, entry: ModelEntry) -> None:
    if count < study.fewest_sentences:
        source = entry.corpus or f"What {entry.name} wrote"
        raise Refused(
            f"{source} has {count} distinct sentences of usable length; the study needs {study.fewest_sentences}."
        )


def require_prompts(count: int, study: Study, entry: ModelEntry) -> None:
    if count < study.fewest_prompts:
        source = entry.prompts or "The bundled list"
        raise Refused(
            f"{source} has {count} distinct prompts of usable length; the study needs {study.fewest_prompts}."
        )


def require_dimensions(width: int | None, study: Study, entry: ModelEntry) -> None:
    if width and study.directions > width and set(study.methods) - set(entry.vectors):
        raise Refused(f"directions: {study.directions} is more than the {width} latent dimensions of {entry.name}.")


def vector_files(entry: ModelEntry, locations: Locations) -> dict[str, "VectorFile"]:
    """By method."""
    files = {}
    for method, source in entry.vectors.items():
        if source.file:
            from generation.inputs.vector_files import open_vectors  # late, since it loads numpy

            with _field(f"vectors.{method}"):
                files[method] = open_vectors(locations.vectors(source.file), f"{entry.name}/{method}")
    return files


def rows_of(study: Study, source: DirectionSource, file: "VectorFile") -> list[int] | None:
    """On the concept form, vectors that have names are matched to its concepts by them."""
    if source.rows or not (study.asks_concept and file.names and all(isinstance(name, str) for name in file.names)):
        return source.rows
    return _places_of_concepts(study, list(map(str, file.names)), f"{file.path.name} has no vector", " Or give `rows`.")


def _places_of_concepts(study: Study, names: list[str], lack: str, advice: str = "") -> list[int]:
    places = {name_key(name): place for place, name in enumerate(names)}
    if missing := [concept for concept in study.concepts if name_key(concept) not in places]:
        raise Refused(f"{lack} for the concept {missing[0]!r}. It has: {', '.join(names)[:300]}.{advice}")
    return [places[name_key(concept)] for concept in study.concepts]


def contrasts_of(study: Study, pairs: str, locations: Locations) -> list[Contrast]:
    """One for each direction. On the concept form, they are matched to its concepts by name."""
    path = locations.pairs(pairs)
    contrasts = read_pairs(path)
    if not study.asks_concept:
        return contrasts[: study.directions]
    names = [contrast.concept for contrast in contrasts]
    return [contrasts[place] for place in _places_of_concepts(study, names, f"{path.name} has no pairs")]


def _check_model(field: str, entry: ModelEntry, checked: Checked, locations: Locations) -> None:
    study = checked.study
    checkpoint = checked.checkpoints[entry.name]
    checked.pin(entry.checkpoint, checkpoint.folder)
    require_dimensions(checkpoint.width, study, entry)
    if entry.corpus:
        with _field(f"{field}.corpus"):
            corpus = locations.corpus(entry)
            require_enough(count_distinct(corpus, study.fewest_sentences), study, entry)
        checked.pin(entry.corpus, corpus.path)
    if isinstance(checkpoint, CausalCheckpoint):
        with _field(f"{field}.checkpoint"):
            checkpoint.size  # noqa: B018 - one without weights is refused
        with _field(f"{field}.prompts"):
            prompts = locations.prompts(entry)
            require_prompts(count_distinct(prompts, study.fewest_prompts), study, entry)
        checked.pin(entry.prompts, prompts.path)
    checked.directions |= {(entry.name, method): study.directions for method in study.methods}
    if entry.vectors or entry.layer:
        _check_directions(field, entry, checked, locations)
    if study.decoys:
        directions = sum(checked.directions[entry.name, method] for method in study.methods)
        require_sources(entry.name, directions, study.sentences_per_task)


def _check_directions(field: str, entry: ModelEntry, checked: Checked, locations: Locations) -> None:
    from generation.inputs.vectors import Site, choose_layer, take_directions  # late, since it loads numpy

    study = checked.study
    checkpoint = checked.checkpoints[entry.name]
    with _field(field, "."):
        files = vector_files(entry, locations)
    site = Site(checkpoint.width)
    if isinstance(checkpoint, CausalCheckpoint):
        with _field(f"{field}.layer"):
            layer = choose_layer(entry.layer, files.values(), checkpoint.layers)
        site = Site(checkpoint.width, True, checkpoint.middle_layer if layer is None else layer, checkpoint.layers)
    for method, source in entry.vectors.items():
        with _field(f"{field}.vectors.{method}"):
            if source.pairs:
                count = len(contrasts_of(study, source.pairs, locations))
                checked.pin(source.pairs, locations.pairs(source.pairs))
            else:
                seed = study.seed_for(entry.name, "directions", method)
                count = len(
                    take_directions(
                        files[method], site, rows_of(study, source, files[method]), study.directions, seed
                    ).labels
                )
                if files[method].is_dictionary and not source.rows:
                    checked.sampled.add(method)
        checked.directions[entry.name, method] = count


@contextmanager
def _field(name: str, then: str = ": ") -> Iterator[None]:
    try:
        yield
    except Refused as error:
        raise Refused(f"{name}{then}{error}") from error
