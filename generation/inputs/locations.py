"""Where a study's models, texts and vectors are, and which of them a page may name."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePath

from annotation.errors import Refused
from annotation.lib.phrases import file_size
from annotation.protocol.study import ModelEntry
from generation.inputs import corpus_files, dictionaries, hub, own_code
from generation.inputs.checkpoints import (
    CONFIG,
    REPOSITORY_ID,
    STARTER,
    Checkpoint,
    config_folder,
    find_checkpoint,
    starter_models,
)
from generation.inputs.corpora import Corpus, find_corpus
from generation.inputs.language_models import CausalCheckpoint, find_language_model, is_language_model
from generation.inputs.own_code import OwnCheckpoint, find_own_code

AnyCheckpoint = Checkpoint | CausalCheckpoint | OwnCheckpoint
VECTOR_ENDINGS = (".npy", ".npz", ".safetensors", ".pt", ".pth", ".json", ".svec")
# Gemma Scope's dictionaries lie this many folders deep.
DICTIONARY_DEPTH = 4


@dataclass(frozen=True)
class Locations:
    """A study file's own folder, from which any path can be reached."""

    models: Path
    corpora: Path

    def checkpoint(self, entry: ModelEntry) -> AnyCheckpoint:
        source = entry.checkpoint
        if source.startswith(own_code.PREFIX):
            return find_own_code(source, self.models)
        folder = config_folder(source, self.models)
        if source.startswith(hub.PREFIX):
            source = hub.pinned(source, folder)
        find = find_language_model if is_language_model(folder) else self._find_vae
        return find(source, self.models)

    def corpus(self, entry: ModelEntry) -> Corpus:
        return Corpus(self.text_file(entry.corpus or "starter"), entry.column)

    def prompts(self, entry: ModelEntry) -> Corpus:
        if entry.prompts:
            return Corpus(self.text_file(entry.prompts), are_prompts=True)
        return bundled_prompts(entry)

    def text_file(self, source: str) -> Path:
        is_named = source == "starter" or source.startswith(hub.PREFIX)
        return find_corpus(source if is_named else self.corpora / Path(source).expanduser())

    def pairs(self, source: str) -> Path:
        return STARTER / "pairs.csv" if source == "starter" else self.text_file(source)

    def vectors(self, source: str) -> Path:
        return self.models / Path(source).expanduser()

    def _find_vae(self, source: str, base: Path) -> Checkpoint:
        return find_checkpoint(source, base)


@dataclass(frozen=True)
class Library(Locations):
    """The site's configured folders. A page or the API reaches only what they list, and language models on the Hub."""

    most_download: int

    def vae_names(self) -> list[str]:
        causal = self.language_model_names()
        return [*starter_models(), *(name for name in self._model_folders() if name not in causal)]

    def language_model_names(self) -> list[str]:
        names = []
        for name in self._model_folders():
            with suppress(Refused):  # choosing it will name the fault
                if is_language_model(self.models / name):
                    names.append(name)
        return names

    def corpus_names(self) -> list[str]:
        return ["starter", *_files(self.corpora, corpus_files.ENDINGS)]

    def vector_names(self) -> list[str]:
        found = set()
        for depth in range(1, DICTIONARY_DEPTH + 1):
            for name in dictionaries.WEIGHTS:
                found |= {str(path.parent.relative_to(self.models)) for path in self.models.glob("*/" * depth + name)}
        return [*_files(self.models, VECTOR_ENDINGS), *sorted(found)]

    def checkpoint(self, entry: ModelEntry) -> AnyCheckpoint:
        require_no_code(entry)
        if not entry.checkpoint.startswith(hub.PREFIX):
            advice = f"Put its folder in {self.models}."
            if REPOSITORY_ID.fullmatch(entry.checkpoint):
                advice = f"For the Hugging Face repository, write {hub.PREFIX}{entry.checkpoint}."
            _require_listed(entry.checkpoint, [*starter_models(), *self._model_folders()], "models", advice)
        found = super().checkpoint(entry)
        if isinstance(found, CausalCheckpoint) and found.bytes_to_fetch > self.most_download:
            raise Refused(
                f"{entry.checkpoint} is a download of {file_size(found.bytes_to_fetch)}, and this site's limit is "
                f"{file_size(self.most_download)}. Raise LATENTJURY_DOWNLOAD_GB, or give the study to create_round."
            )
        return found

    def text_file(self, source: str) -> Path:
        _require_listed(source, self.corpus_names(), "corpora", f"Put it in {self.corpora}.")
        return super().text_file(source)

    def vectors(self, source: str) -> Path:
        _require_listed(str(PurePath(source)), self.vector_names(), "direction files", f"Put it in {self.models}.")
        return super().vectors(source)

    def _find_vae(self, source: str, base: Path) -> Checkpoint:
        if source.startswith(hub.PREFIX):
            raise Refused("This is not a causal language model. From the Hub, pages and the API take only those.")
        return super()._find_vae(source, base)

    def _model_folders(self) -> list[str]:
        marks = (CONFIG, "checkpoint-encoder-*", "*/checkpoint-encoder-*")
        return sorted(
            {path.relative_to(self.models).parts[0] for mark in marks for path in self.models.glob(f"*/{mark}")}
        )


def require_no_code(entry: ModelEntry) -> None:
    if entry.checkpoint.startswith(own_code.PREFIX):
        raise Refused(f"{entry.checkpoint} runs code, so its study can only be given to the command create_round.")


def bundled_prompts(entry: ModelEntry) -> Corpus:
    return Corpus(STARTER / ("requests.txt" if entry.chat else "openings.txt"))


def _files(folder: Path, endings: tuple[str, ...]) -> list[str]:
    return sorted(path.name for path in folder.glob("*") if path.suffix.lower() in endings and path.is_file())


def _require_listed(name: str, listed: list[str], what: str, advice: str) -> None:
    if name not in listed:
        raise Refused(f"{name!r} is not among this site's {what}: {', '.join(listed) or 'it has none'}. {advice}")
