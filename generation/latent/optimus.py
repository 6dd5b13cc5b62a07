"""BERT and GPT-2 under our names: OPTIMUS's released checkpoints, and the stock models that it started from."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import torch
from tokenizers import pre_tokenizers
from torch import Tensor

from annotation.errors import Refused
from generation.inputs import checkpoints
from generation.inputs.architecture import Architecture
from generation.inputs.checkpoints import CONFIG, DECODER_TOKENIZER, WEIGHTS, Checkpoint, read_config
from generation.inputs.hub import HubAddress, download
from generation.latent.network import Network
from generation.latent.text import Tokenizers, read_tokenizer
from generation.latent.weights import assemble, read_weights

BERT = "google-bert/bert-base-cased"
GPT2 = "openai-community/gpt2"
ADDED_TOKENS = ["<PAD>", "<BOS>", "<EOS>"]
BERT_BLOCK = {
    "attention_out": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "mlp_in": "intermediate.dense",
    "mlp_out": "output.dense",
    "mlp_norm": "output.LayerNorm",
}
GPT2_BLOCK = {
    "qkv": "attn.c_attn",
    "attention_out": "attn.c_proj",
    "attention_norm": "ln_1",
    "mlp_in": "mlp.c_fc",
    "mlp_out": "mlp.c_proj",
    "mlp_norm": "ln_2",
}
Weights = dict[str, Tensor]


def release_weights(checkpoint: Checkpoint) -> Weights:
    """The encoder's and the decoder's files hold everything; the training state beside them is never opened."""
    architecture = checkpoint.architecture
    with _reading(checkpoint.weights[0], "OPTIMUS's encoder") as theirs:
        ours = _bert(theirs, architecture.encoder.layers)
        ours["to_posterior.weight"] = theirs["linear.weight"]
        ours["to_posterior.bias"] = torch.zeros(len(theirs["linear.weight"]))
    with _reading(checkpoint.weights[1], "OPTIMUS's decoder") as theirs:
        ours |= _gpt2(theirs, architecture.decoder.layers)
        ours["to_memory.weight"] = theirs["linear.weight"]
        ours["to_embedding.weight"] = theirs["linear_emb.weight"]
    return ours


def release_tokenizers(checkpoint: Checkpoint) -> Tokenizers:
    """The releases have none. A tokenizer.json put beside the weights serves where the hub cannot be reached."""
    files = []
    for weights, repository in zip(checkpoint.weights, (BERT, GPT2), strict=True):
        beside = weights.with_name(DECODER_TOKENIZER)
        try:
            files.append(beside if beside.exists() else _download(repository, [beside.name]) / beside.name)
        except Refused as error:
            raise Refused(f"{error} To work offline, save that tokenizer as {beside}.") from error
    return _tokenizers(checkpoint.architecture, *files)


def from_pretrained(encoder: str, decoder: str, latent_size: int) -> tuple[Network, Tokenizers]:
    """Each is a folder or a repository id. The three latent layers come as zeros, for the caller to initialise."""
    files = [CONFIG, WEIGHTS, DECODER_TOKENIZER]
    bert, gpt2 = (Path(name) if Path(name).is_dir() else _download(name, files) for name in (encoder, decoder))
    configs = read_config(bert / CONFIG), read_config(gpt2 / CONFIG)
    for option, name, config, kind in (
        ("encoder", encoder, configs[0], "bert"),
        ("decoder", decoder, configs[1], "gpt2"),
    ):
        if config.get("model_type") != kind:
            raise Refused(f"--{option} {name} is a {config.get('model_type')} model, and must be a {kind}.")
    stack = checkpoints.gpt2_stack(configs[1])
    stack = replace(stack, vocabulary=stack.vocabulary + len(ADDED_TOKENS))
    architecture = checkpoints.optimus_architecture(checkpoints.bert_stack(configs[0]), stack, latent_size)
    with torch.device("meta"):
        latent_layers = {name: weight for name, weight in Network(architecture).named_parameters() if name[:3] == "to_"}
    ours = {name: torch.zeros(weight.shape) for name, weight in latent_layers.items()}
    with _reading(bert / WEIGHTS, "BERT") as theirs:
        # A BERT that was saved for masked words has no pooler. This one passes the first token's state on.
        width = architecture.encoder.width
        theirs.setdefault("pooler.dense.weight", torch.eye(width))
        theirs.setdefault("pooler.dense.bias", torch.zeros(width))
        ours |= _bert(theirs, architecture.encoder.layers)
    with _reading(gpt2 / WEIGHTS, "GPT-2") as theirs:
        ours |= _gpt2(theirs, stack.layers)
    # The added tokens start beside the last one, GPT-2's own boundary between texts.
    tokens = ours["decoder_tokens"]
    ours["decoder_tokens"] = torch.cat([tokens, tokens[-1] + 0.02 * torch.randn(len(ADDED_TOKENS), stack.width)])
    tokenizers = _tokenizers(architecture, bert / DECODER_TOKENIZER, gpt2 / DECODER_TOKENIZER)
    return assemble(architecture, ours, gpt2), tokenizers


def _download(repository: str, files: list[str]) -> Path:
    return download(HubAddress.of("hf://" + repository.removeprefix("hf://")), files)


def _tokenizers(architecture: Architecture, bert: Path, gpt2: Path) -> Tokenizers:
    decoder = read_tokenizer(gpt2)
    decoder.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
    decoder.add_special_tokens(ADDED_TOKENS)
    return Tokenizers(architecture, read_tokenizer(bert), decoder)


@contextmanager
def _reading(path: Path, what: str) -> Iterator[Weights]:
    def plain(name: str) -> str:
        name = name.removeprefix("bert.").removeprefix("transformer.")
        return name.replace(".gamma", ".weight").replace(".beta", ".bias")

    weights = {plain(name): weight for name, weight in read_weights(path).items()}
    try:
        yield weights
    except KeyError as error:
        raise Refused(f"{path} is not {what}: it lacks the weight {error}.") from error
    weights.clear()


def _bert(theirs: Weights, layers: int) -> Weights:
    # Every token has type 0, so that type's vector can join the positions'.
    ours = {
        "encoder_tokens": theirs["embeddings.word_embeddings.weight"],
        "encoder.positions": theirs["embeddings.position_embeddings.weight"]
        + theirs["embeddings.token_type_embeddings.weight"][0],
    }
    for part in ("weight", "bias"):
        ours[f"encoder.norm.{part}"] = theirs[f"embeddings.LayerNorm.{part}"]
        ours[f"pooler.{part}"] = theirs[f"pooler.dense.{part}"]
        for layer in range(layers):
            block = f"encoder.blocks.{layer}"
            source = f"encoder.layer.{layer}"
            thirds = [theirs.pop(f"{source}.attention.self.{third}.{part}") for third in ("query", "key", "value")]
            ours[f"{block}.qkv.{part}"] = torch.cat(thirds)
            ours |= {f"{block}.{name}.{part}": theirs[f"{source}.{old}.{part}"] for name, old in BERT_BLOCK.items()}
    return ours


def _gpt2(theirs: Weights, layers: int) -> Weights:
    ours = {"decoder_tokens": theirs["wte.weight"], "decoder.positions": theirs["wpe.weight"]}
    for part in ("weight", "bias"):
        ours[f"decoder.norm.{part}"] = theirs[f"ln_f.{part}"]
        for layer in range(layers):
            for name, old in GPT2_BLOCK.items():
                # GPT-2 stores its matrices as (in, out).
                ours[f"decoder.blocks.{layer}.{name}.{part}"] = theirs.pop(f"h.{layer}.{old}.{part}").t().contiguous()
    return ours
