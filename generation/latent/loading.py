"""Reading and writing checkpoints."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from safetensors.torch import save

from annotation.errors import Refused
from annotation.lib.files import replacing
from generation.inputs import checkpoints
from generation.inputs.checkpoints import Checkpoint, find_checkpoint
from generation.latent import optimus
from generation.latent.network import Network
from generation.latent.text import Tokenizers, read_tokenizer
from generation.latent.vae import Vae
from generation.latent.weights import assemble, read_weights


def load(source: str | Path, *, precision: str | None = None, device: str | None = None) -> Vae:
    """Open a folder, `starter:NAME` or a Hugging Face repository id, on the GPU if there is one."""
    # Under a folder that exists, OWNER/NAME is a mistyped path, and is not sent to an outside host.
    if isinstance(source, str) and checkpoints.REPOSITORY_ID.fullmatch(source) and not Path(source).parent.exists():
        try:
            source = find_checkpoint(f"hf://{source}").folder
        except Refused as error:
            raise Refused(f"The checkpoint folder {source} does not exist, and {error}") from error
    return Vae(*read_checkpoint(find_checkpoint(source)), precision=precision, device=device)


def read_checkpoint(checkpoint: Checkpoint) -> tuple[Network, Tokenizers]:
    architecture = checkpoint.architecture
    folder = checkpoint.folder
    if checkpoint.is_optimus:
        weights = optimus.release_weights(checkpoint)
        architecture = replace(architecture, latent_size=weights["to_embedding.weight"].shape[-1])
        tokenizers = optimus.release_tokenizers(replace(checkpoint, architecture=architecture))
    else:
        weights = read_weights(checkpoint.weights[0])
        decoder = read_tokenizer(folder / checkpoints.DECODER_TOKENIZER)
        shared = architecture.shared_embeddings
        encoder = decoder if shared else read_tokenizer(folder / checkpoints.ENCODER_TOKENIZER)
        tokenizers = Tokenizers(architecture, encoder, decoder)
    for tokenizer, stack in ((tokenizers.encoder, architecture.encoder), (tokenizers.decoder, architecture.decoder)):
        if tokenizer.get_vocab_size() != stack.vocabulary:
            raise Refused(f"{folder} has {stack.vocabulary} tokens, and its tokenizer {tokenizer.get_vocab_size()}.")
    return assemble(architecture, weights, folder), tokenizers


def write_checkpoint(folder: Path, network: Network, tokenizers: Tokenizers, training: dict[str, Any]) -> None:
    """At 16 bits. The configuration comes last, since it is what makes the folder a checkpoint."""
    config = {
        "format": checkpoints.FORMAT,
        "version": checkpoints.FORMAT_VERSION,
        "architecture": asdict(network.architecture),
        "training": training,
    }
    files = {
        checkpoints.WEIGHTS: save({name: weight.half().cpu() for name, weight in network.state_dict().items()}),
        checkpoints.DECODER_TOKENIZER: tokenizers.decoder.to_str().encode(),
    }
    if not network.architecture.shared_embeddings:
        files[checkpoints.ENCODER_TOKENIZER] = tokenizers.encoder.to_str().encode()
    files[checkpoints.CONFIG] = json.dumps(config, indent=2).encode() + b"\n"
    for name, content in files.items():
        with replacing(folder / name) as draft:
            draft.write_bytes(content)
