"""The network and tokenizers with which a run begins."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from torch import nn

from annotation.errors import Refused
from generation.inputs.architecture import Architecture, Stack
from generation.inputs.checkpoints import find_checkpoint
from generation.inputs.recipe import Recipe
from generation.latent.loading import read_checkpoint
from generation.latent.network import Network
from generation.latent.optimus import from_pretrained
from generation.latent.text import Tokenizers

DEFAULT_LATENT_SIZE = 128
POSITIONS = 128


def starting_point(recipe: Recipe, sentences: Sequence[str]) -> tuple[Network, Tokenizers]:
    if recipe.encoder and recipe.decoder:
        network, tokenizers = from_pretrained(recipe.encoder, recipe.decoder, recipe.latent_size or DEFAULT_LATENT_SIZE)
        _new_latent_layers(network)
        return network, tokenizers
    if not recipe.start_from:
        return _new_model(recipe, sentences)
    network, tokenizers = read_checkpoint(find_checkpoint(recipe.start_from))
    if recipe.latent_size not in (None, network.architecture.latent_size):
        network.architecture = replace(network.architecture, latent_size=recipe.latent_size or DEFAULT_LATENT_SIZE)
        _new_latent_layers(network)
    return network, replace(tokenizers, architecture=network.architecture)


def _new_model(recipe: Recipe, sentences: Sequence[str]) -> tuple[Network, Tokenizers]:
    if recipe.width % 64:
        raise Refused(f"--width must be a multiple of 64, not {recipe.width}.")
    tokenizer = _learn_tokenizer(sentences, recipe.vocabulary)
    width = recipe.width
    encoder = Stack(tokenizer.get_vocab_size(), width, recipe.encoder_layers, width // 64, 4 * width, POSITIONS)
    decoder = replace(encoder, layers=recipe.decoder_layers)
    network = Network(Architecture(encoder, decoder, recipe.latent_size or DEFAULT_LATENT_SIZE, 0, 1))
    for embeddings in (network.decoder_tokens, network.encoder.positions, network.decoder.positions):
        nn.init.normal_(embeddings, std=width**-0.5)
    for name, weight in network.named_parameters():
        if name.endswith(("attention_out.weight", "mlp_out.weight", ".bias")):
            nn.init.zeros_(weight)
    _new_latent_layers(network)
    return network, Tokenizers(network.architecture, tokenizer, tokenizer)


@torch.no_grad()
def _new_latent_layers(network: Network) -> None:
    architecture = network.architecture
    latent = architecture.latent_size
    decoder = architecture.decoder
    network.to_posterior = nn.Linear(architecture.encoder.width, 2 * latent)
    network.to_memory = nn.Linear(latent, decoder.layers * decoder.width, bias=False)
    network.to_embedding = nn.Linear(latent, decoder.width, bias=False)
    network.to_embedding.weight.mul_(0.1)
    # Little noise at first, or the decoder learns to ignore the latent before the encoder has anything to say.
    network.to_posterior.weight[latent:] = 0
    network.to_posterior.bias[latent:] = -4


def _learn_tokenizer(sentences: Sequence[str], vocabulary: int) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=vocabulary,
        special_tokens=["<BOS>", "<EOS>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(sentences, trainer)
    tokenizer.post_processor = processors.TemplateProcessing(single="$A <EOS>", special_tokens=[("<EOS>", 1)])
    tokenizer.encode_special_tokens = True
    return tokenizer
