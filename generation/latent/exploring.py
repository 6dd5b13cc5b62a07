"""One sentence at many points along one direction."""

from collections.abc import Sequence

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from annotation.errors import Refused
from generation.latent.vae import DEFAULT_MAX_TOKENS, Vae


def explore(
    vae: Vae,
    sentence: str,
    direction: Tensor | ArrayLike,
    shifts: Sequence[float],
    *,
    top_p: float | None = None,
    seed: int = 0,
    max_tokens: int = DEFAULT_MAX_TOKENS,
) -> list[str]:
    """The decodings of the sentence's mean + shift · direction, all on one stream of random numbers."""
    vector = torch.as_tensor(direction, dtype=torch.float32).detach().cpu()
    if vector.shape != (vae.latent_size,):
        raise Refused(f"A direction needs {vae.latent_size} numbers, not the shape {tuple(vector.shape)}.")
    latents = vae.encode([sentence]) + torch.as_tensor(shifts, dtype=torch.float32, device="cpu")[:, None] * vector
    return vae.decode(latents, top_p=top_p, seed=seed, streams=[0] * len(shifts), max_tokens=max_tokens)
