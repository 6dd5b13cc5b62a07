"""Batches, and the loss on one."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from generation.latent.network import Network
from generation.latent.text import Tokenizers, batches_of_equal_length

# The encoder's ids and the decoder's, each (rows, tokens).
Batch = tuple[Tensor, Tensor]


@dataclass(frozen=True)
class Examples:
    sentences: list[str]
    inputs: list[list[int]]
    targets: list[list[int]]

    @classmethod
    def that_fit(cls, sentences: Sequence[str], tokenizers: Tokenizers) -> "Examples":
        architecture = tokenizers.architecture
        examples = cls([], [], [])
        rows = zip(sentences, tokenizers.encoder_ids(sentences), tokenizers.decoder_ids(sentences), strict=True)
        for sentence, inputs, target in rows:
            if len(inputs) <= architecture.encoder.positions and len(target) <= architecture.decoder.positions:
                examples.sentences.append(sentence)
                examples.inputs.append(inputs)
                examples.targets.append(target)
        return examples

    def steps(self, tokens: int, seed: str) -> list[list[list[int]]]:
        """One epoch in random order. A step is about `tokens` tokens: batches of row numbers, of one length each."""
        shuffler = random.Random(seed)
        order = shuffler.sample(range(len(self.inputs)), len(self.inputs))
        lengths = [(len(self.inputs[row]), len(self.targets[row]) - 1) for row in order]
        # Half-size batches put two lengths in a step, which steadies the learning of where sentences end.
        batches = [[order[index] for index in indices] for indices in batches_of_equal_length(lengths, -(-tokens // 2))]
        shuffler.shuffle(batches)
        steps: list[list[list[int]]] = []
        filled = tokens
        for rows in batches:
            if filled >= 0.8 * tokens:
                steps.append([])
                filled = 0
            steps[-1].append(rows)
            filled += len(rows) * len(self.targets[rows[0]])
        return steps

    def batch(self, rows: list[int], device: torch.device) -> Batch:
        inputs = [self.inputs[row] for row in rows]
        targets = [self.targets[row] for row in rows]
        return torch.tensor(inputs, device=device), torch.tensor(targets, device=device)


def loss_terms(network: Network, batch: Batch) -> tuple[Tensor, Tensor]:
    """The token loss summed over the batch, and each latent dimension's KL divergence averaged over it."""
    inputs, targets = batch
    mean, log_variance = (half.float() for half in network.posterior(inputs))
    latents = mean + (log_variance / 2).exp() * torch.randn_like(mean)
    logits = network.logits(latents, targets[:, :-1])
    token_loss = functional.cross_entropy(logits.flatten(0, 1).float(), targets[:, 1:].flatten(), reduction="sum")
    return token_loss, ((mean.square() + log_variance.exp() - 1 - log_variance) / 2).mean(dim=0)
