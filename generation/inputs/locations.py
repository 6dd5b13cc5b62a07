"""Where a study's models, corpora and vectors are, and whether they can serve it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from annotation.errors import Refused
from annotation.protocol.study import ModelEntry, Study
from generation.inputs import corpus_files, hub
from generation.inputs.checkpoints import CONFIG, Checkpoint, find_checkpoint, starter_models
from generation.inputs.corpora import Corpus, count_distinct, find_corpus

VECTOR_ENDINGS = (".npy", ".safetensors")


@dataclass(frozen=True)
class Locations:
    """A study file's own folder, from which any path can be reached."""

    models: Path
    corpora: Path

    def checkpoint(self, entry: ModelEntry) -> Checkpoint:
        return find_checkpoint(entry.checkpoint, self.models)

    def corpus(self, entry: ModelEntry) -> Corpus:
        named = entry.corpus == "starter" or entry.corpus.startswith("hf://")
        return Corpus(
            find_corpus(entry.corpus if named else self.corpora / Path(entry.corpus).expanduser()), entry.column
        )

    def vectors(self, entry: ModelEntry, method: str) -> Path:
        return self.models / Path(entry.vectors[method]).expanduser()


@dataclass(frozen=True)
class Library(Locations):
    """The site's configured folders. A study sent through a page or the API reaches only what they list."""

    def checkpoint_names(self) -> list[str]:
        marks = (CONFIG, "checkpoint-encoder-*", "*/checkpoint-encoder-*")
        own = {path.relative_to(self.models).parts[0] for mark in marks for path in self.models.glob(f"*/{mark}")}
        return [*starter_models(), *sorted(own)]

    def corpus_names(self) -> list[str]:
        return ["starter", *_files(self.corpora, corpus_files.ENDINGS)]

    def checkpoint(self, entry: ModelEntry) -> Checkpoint:
        _require_listed(entry.checkpoint, self.checkpoint_names(), "models")
        return super().checkpoint(entry)

    def corpus(self, entry: ModelEntry) -> Corpus:
        _require_listed(entry.corpus, self.corpus_names(), "corpora")
        return super().corpus(entry)

    def vectors(self, entry: ModelEntry, method: str) -> Path:
        _require_listed(entry.vectors[method], _files(self.models, VECTOR_ENDINGS), "direction files")
        return super().vectors(entry, method)


def check_inputs(study: Study, locations: Locations) -> dict[str, str]:
    """Refuse, before any work, what can be seen to be wrong without loading a model.

    Returns each Hugging Face address with the commit that was checked.
    """
    commits = {}
    for number, entry in enumerate(study.models, 1):
        with _field(f"models[{number}].checkpoint"):
            checkpoint = locations.checkpoint(entry)
        latent_size = checkpoint.architecture.latent_size
        if study.directions > latent_size and set(study.methods) - set(entry.vectors):
            raise Refused(
                f"directions: {study.directions} is more than the {latent_size} latent dimensions of {entry.name}."
            )
        with _field(f"models[{number}].corpus"):
            corpus = locations.corpus(entry)
            require_enough(count_distinct(corpus, study.fewest_sentences), study, entry)
        for source, path in ((entry.checkpoint, checkpoint.folder), (entry.corpus, corpus.path)):
            if source.startswith(hub.PREFIX):
                commits[source] = hub.pinned(source, path)
        for method in entry.vectors:
            from generation.inputs.vectors import read_vectors  # late, since it loads numpy

            with _field(f"models[{number}].vectors.{method}"):
                read_vectors(locations.vectors(entry, method), study.directions, latent_size)
    return commits


def require_enough(count: int, study: Study, entry: ModelEntry) -> None:
    if count < study.fewest_sentences:
        raise Refused(
            f"{entry.corpus} has {count} distinct sentences of usable length; the study needs {study.fewest_sentences}."
        )


@contextmanager
def _field(name: str) -> Iterator[None]:
    try:
        yield
    except Refused as error:
        raise Refused(f"{name}: {error}") from error


def _files(folder: Path, endings: tuple[str, ...]) -> list[str]:
    return sorted(path.name for path in folder.glob("*") if path.suffix.lower() in endings and path.is_file())


def _require_listed(name: str, listed: list[str], what: str) -> None:
    if name not in listed:
        raise Refused(f"{name!r} is not among this site's {what}: {', '.join(listed) or 'it has none'}.")
