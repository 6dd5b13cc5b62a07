"""An autoencoder, steered by moving a sentence's latent vector."""

from collections.abc import Sequence
from typing import Protocol, Unpack

import torch
from torch import Tensor

from generation.method.steerable import Sampling


class Autoencoder(Protocol):
    @property
    def latent_size(self) -> int: ...

    def encode(self, sentences: Sequence[str]) -> Tensor: ...

    def decode(self, latents: Tensor, **sampling: Unpack[Sampling]) -> list[str]: ...


class SteeredAutoencoder:
    def __init__(self, model: Autoencoder) -> None:
        self.model = model
        self._latents: dict[str, Tensor] = {}

    @property
    def width(self) -> int:
        return self.model.latent_size

    def remember(self, texts: Sequence[str], latents: Tensor) -> None:
        """Encoding again, in other batches, could round differently and change a token."""
        self._latents.update(zip(texts, latents, strict=True))

    def represent(self, texts: Sequence[str]) -> Tensor:
        if new := [text for text in dict.fromkeys(texts) if text not in self._latents]:
            self.remember(new, self.model.encode(new))
        return torch.stack([self._latents[text] for text in texts])

    def write(self, texts: Sequence[str], shifts: Tensor, **sampling: Unpack[Sampling]) -> list[str]:
        return self.model.decode(self.represent(texts) + shifts, **sampling)


def count_reconstructed(model: Autoencoder, sentences: Sequence[str], **sampling: Unpack[Sampling]) -> int:
    """How many come back exactly from their latent vector, ignoring case and spacing."""

    def letters(text: str) -> str:
        return "".join(text.casefold().split())

    decoded = model.decode(model.encode(sentences), **sampling)
    return sum(letters(before) == letters(after) for before, after in zip(sentences, decoded, strict=True))
