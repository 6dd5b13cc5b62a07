"""Finding a checkpoint and reading its description, without opening its weights."""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from annotation.errors import Refused
from generation.inputs import hub
from generation.inputs.architecture import Architecture, Stack

STARTER = Path(__file__).parent.parent / "starter"
FORMAT = "latentjury-vae"
FORMAT_VERSION = 1
CONFIG = "config.json"
WEIGHTS = "model.safetensors"
ENCODER_TOKENIZER = "encoder-tokenizer.json"
DECODER_TOKENIZER = "tokenizer.json"
OPTIMUS_WEIGHTS = "pytorch_model.bin"
REPOSITORY_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    architecture: Architecture
    weights: tuple[Path, ...]
    is_optimus: bool = False
    kind = "vae"

    @property
    def width(self) -> int:
        return self.architecture.latent_size

    def content_hash(self) -> str:
        """SHA-256 over the files that decide what the model computes."""
        names = (CONFIG, ENCODER_TOKENIZER, DECODER_TOKENIZER)
        files = [file for weights in self.weights for file in (weights, *map(weights.with_name, names))]
        return hashlib.sha256("".join(file_hash(file) for file in files if file.exists()).encode()).hexdigest()


def starter_models() -> list[str]:
    return sorted(f"starter:{config.parent.name}" for config in STARTER.glob(f"*/{CONFIG}"))


def find_checkpoint(source: str | Path, base: Path = Path()) -> Checkpoint:
    """`starter:NAME`, a folder in our format or OPTIMUS's, or `hf://OWNER/NAME[@REVISION]`."""
    folder = config_folder(str(source), base)
    if halves := _optimus_halves(folder):
        return _describe_optimus(folder, *halves)
    if not (folder / CONFIG).is_file():
        raise Refused(f"{folder} is not a checkpoint: it has neither {CONFIG} nor OPTIMUS's checkpoint-encoder-N.")
    config = read_config(folder / CONFIG)
    if config.get("format") != FORMAT:
        raise Refused(f"{folder / CONFIG} describes another kind of model, not a VAE from train_vae or OPTIMUS.")
    if config.get("version") != FORMAT_VERSION:
        raise Refused(f"{folder / CONFIG} has format version {config.get('version')}; upgrade Latent Jury to read it.")
    try:
        architecture = Architecture.from_dict(config["architecture"])
    except (KeyError, TypeError) as error:
        raise Refused(f"{folder / CONFIG} has a damaged architecture: {error}") from error
    if str(source).startswith(hub.PREFIX):
        address = hub.HubAddress.of(hub.pinned(str(source), folder))
        hub.download(address, [CONFIG, WEIGHTS, DECODER_TOKENIZER], [ENCODER_TOKENIZER])
    _require(folder / WEIGHTS, "weights")
    _require(folder / DECODER_TOKENIZER, "tokenizer")
    if not architecture.shared_embeddings:
        _require(folder / ENCODER_TOKENIZER, "encoder's tokenizer")
    return Checkpoint(folder, architecture, (folder / WEIGHTS,))


def read_config(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise Refused(f"{path} cannot be read as a model's configuration: {error}") from error


def bert_stack(config: dict[str, Any]) -> Stack:
    return Stack(
        vocabulary=config["vocab_size"],
        width=config["hidden_size"],
        layers=config["num_hidden_layers"],
        heads=config["num_attention_heads"],
        mlp_width=config["intermediate_size"],
        positions=config["max_position_embeddings"],
        norm_eps=config.get("layer_norm_eps", 1e-12),
        pre_norm=False,
    )


def gpt2_stack(config: dict[str, Any]) -> Stack:
    return Stack(
        vocabulary=config["vocab_size"],
        width=config["n_embd"],
        layers=config["n_layer"],
        heads=config["n_head"],
        mlp_width=4 * config["n_embd"],
        positions=config["n_positions"],
        norm_eps=config.get("layer_norm_epsilon", 1e-5),
        gelu="tanh",
    )


def optimus_architecture(encoder: Stack, decoder: Stack, latent_size: int) -> Architecture:
    """The decoder's vocabulary ends with <PAD>, <BOS> and <EOS>."""
    return Architecture(
        encoder,
        decoder,
        latent_size,
        start_token=decoder.vocabulary - 2,
        end_token=decoder.vocabulary - 1,
        pooling="first",
        shared_embeddings=False,
        attach_punctuation=True,
    )


def file_hash(path: Path) -> str:
    status = path.stat()
    return _file_hash(path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=256)
def _file_hash(path: Path, *_version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def config_folder(source: str, base: Path) -> Path:
    """Any checkpoint's folder. From the Hub, only the configuration is fetched."""
    if source.startswith("starter:"):
        if source not in starter_models():
            raise Refused(f"There is no {source!r}. The bundled models are {', '.join(starter_models())}.")
        return STARTER / source.removeprefix("starter:")
    if source.startswith(hub.PREFIX):
        address = hub.HubAddress.of(source)
        if address.file:
            raise Refused(f"{source} names a file or folder. Give the repository alone: hf://OWNER/NAME[@REVISION].")
        return hub.download(address, [CONFIG])
    folder = base / Path(source).expanduser()
    if folder.is_file():
        raise Refused(f"{source} is a file. Give the checkpoint's folder, and unpack a zip first.")
    if not folder.is_dir():
        hint = f" For the Hugging Face repository, write hf://{source}." if REPOSITORY_ID.fullmatch(source) else ""
        raise Refused(f"The checkpoint folder {folder} does not exist.{hint}")
    return folder


def _optimus_halves(folder: Path) -> tuple[Path, Path] | None:
    # An unpacked release may keep its own checkpoint-N folder.
    encoders = sorted(folder.glob("checkpoint-encoder-*")) or sorted(folder.glob("*/checkpoint-encoder-*"))
    if len(encoders) > 1:
        raise Refused(f"{folder} holds several OPTIMUS checkpoints; give the folder of one.")
    if not encoders:
        return None
    return encoders[0], encoders[0].with_name(encoders[0].name.replace("encoder", "decoder"))


def _describe_optimus(folder: Path, encoder: Path, decoder: Path) -> Checkpoint:
    weights = (_require(encoder / OPTIMUS_WEIGHTS, "encoder"), _require(decoder / OPTIMUS_WEIGHTS, "decoder"))
    bert = read_config(encoder / CONFIG)
    gpt2 = read_config(decoder / CONFIG)
    try:
        architecture = optimus_architecture(bert_stack(bert), gpt2_stack(gpt2), gpt2.get("latent_size", 32))
    except KeyError as error:
        raise Refused(f"A {CONFIG} under {folder} is not OPTIMUS's: it lacks {error}.") from error
    return Checkpoint(folder, architecture, weights, is_optimus=True)


def _require(path: Path, what: str) -> Path:
    if not path.is_file():
        raise Refused(f"The checkpoint lacks its {what}: {path} does not exist.")
    return path
