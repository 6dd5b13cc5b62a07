"""Finding a causal language model and reading its description, without fetching or opening its weights."""

import hashlib
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from annotation.errors import Refused
from annotation.lib.phrases import file_size
from generation.inputs import hub
from generation.inputs.checkpoints import CONFIG, config_folder, file_hash, read_config

WIDTH_KEYS = ("hidden_size", "n_embd", "d_model", "n_embed")
LAYER_KEYS = ("decoder_layers", "num_hidden_layers", "n_layer", "n_layers", "num_layers")
OTHER_TASKS = ("ForMaskedLM", "Classification", "ForQuestionAnswering")
# Configurations, tokenizers and chat templates. Code is never fetched.
DESCRIPTIONS = (".json", ".txt", ".model", ".jinja", ".tiktoken")


@dataclass(frozen=True)
class CausalCheckpoint:
    source: str
    folder: Path  # of a model on the Hub, it may so far hold only the configuration
    # None where the configuration has another word for them. The worker then finds them in the model.
    width: int | None
    layers: int | None
    kind = "causal"

    @cached_property
    def size(self) -> int:
        """In bytes, of the files that are read."""
        return sum(self._files.values())

    @property
    def middle_layer(self) -> int | None:
        return self.layers and middle_of(self.layers)

    @property
    def is_on_hub(self) -> bool:
        return self.source.startswith(hub.PREFIX)

    @property
    def bytes_to_fetch(self) -> int:
        return sum(size for name, size in self._files.items() if not (self.folder / name).exists())

    def fetch(self) -> Path:
        """The folder, with all its files."""
        if missing := self.bytes_to_fetch:
            free = shutil.disk_usage(self.folder).free
            if missing > free:
                raise Refused(
                    f"{self.source} is a download of {file_size(missing)}, and the disk has {file_size(free)} free."
                )
            hub.download(self._address, list(self._files))
        return self.folder

    def content_hash(self) -> str:
        """SHA-256 over the files that decide what the model computes. On the Hub, the commit stands for them."""
        if self.is_on_hub:
            return hashlib.sha256(self.folder.name.encode()).hexdigest()
        hashes = [file_hash(self.folder / name) for name in sorted(self._files) if _decides_output(name)]
        return hashlib.sha256("".join(hashes).encode()).hexdigest()

    @property
    def _address(self) -> hub.HubAddress:
        return hub.HubAddress.of(hub.pinned(self.source, self.folder))

    @cached_property
    def _files(self) -> dict[str, int]:
        if self.is_on_hub:
            sizes = hub.file_sizes(self._address, self.folder)
        else:
            sizes = {path.name: path.stat().st_size for path in self.folder.iterdir() if path.is_file()}
        weights = [name for name in sizes if name.startswith("model") and name.endswith(".safetensors")]
        weights = weights or [name for name in sizes if name.startswith("pytorch_model") and name.endswith(".bin")]
        if not weights:
            raise Refused(f"{self.source} has no weights: neither model.safetensors nor pytorch_model.bin.")
        return {name: size for name, size in sizes.items() if name in weights or name.endswith(DESCRIPTIONS)}


def find_language_model(source: str | Path, base: Path = Path()) -> CausalCheckpoint:
    folder = config_folder(str(source), base)
    if not is_language_model(folder):
        raise Refused(f"{source} is no transformers model: it has no {CONFIG} with a model_type.")
    config = read_config(folder / CONFIG)
    architectures = " ".join(map(str, config.get("architectures") or ()))
    if config.get("is_encoder_decoder") or architectures.endswith(OTHER_TASKS):
        raise Refused(f"{source} is not a causal language model, but {architectures or 'an encoder and a decoder'}.")
    if isinstance(config.get("text_config"), dict):  # a multimodal model's
        config = config["text_config"]
    return CausalCheckpoint(str(source), folder, _first_of(config, WIDTH_KEYS), _first_of(config, LAYER_KEYS))


def middle_of(layers: int) -> int:
    return layers // 2


def is_language_model(folder: Path) -> bool:
    return (folder / CONFIG).is_file() and isinstance(read_config(folder / CONFIG).get("model_type"), str)


def _first_of(config: dict[str, Any], keys: tuple[str, ...]) -> int | None:
    return next((config[key] for key in keys if type(config.get(key)) is int), None)


def _decides_output(name: str) -> bool:
    """A study may keep its prompts or directions in the model's folder."""
    return name.startswith(
        ("model", "pytorch_model", "tokenizer", "vocab", "merges", "chat_template")
    ) or name.endswith(CONFIG)
