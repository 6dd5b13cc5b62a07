"""A user's own object with `encode` and `decode`, whose results are checked before anything relies on them."""

from collections.abc import Callable, Sequence
from typing import Unpack

import numpy as np
import torch
from torch import Tensor

from annotation.errors import Refused
from generation.inputs.own_code import OwnCheckpoint
from generation.method.steerable import Sampling

BATCH_ROWS = 256


class OwnAutoencoder:
    precision = "its own precision"

    def __init__(self, checkpoint: OwnCheckpoint) -> None:
        self.checkpoint = checkpoint
        self.model = checkpoint.open()
        self.latent_size = 0  # until it has encoded something
        for name in ("encode", "decode"):
            if not callable(getattr(self.model, name, None)):
                raise Refused(
                    f"{checkpoint.function}() must return an object with encode and decode, and it lacks {name}."
                )

    def encode(self, sentences: Sequence[str], report: Callable[[float], None] = lambda _: None) -> Tensor:
        batches = []
        for start in range(0, len(sentences), BATCH_ROWS):
            report(start / len(sentences))
            batches.append(self._encode(list(sentences[start : start + BATCH_ROWS])))
        return torch.cat(batches)

    def decode(self, latents: Tensor, **_: Unpack[Sampling]) -> list[str]:
        """It samples as it chooses."""
        texts = []
        for batch in latents.split(BATCH_ROWS):
            with self.checkpoint.running(), torch.no_grad():
                written = list(self.model.decode(batch.clone()))
            if len(written) != len(batch) or not all(isinstance(text, str) for text in written):
                raise Refused(f"decode must return a string for each of its {len(batch)} rows, not {written!r:.100}.")
            texts += written
        return texts

    def _encode(self, sentences: list[str]) -> Tensor:
        with self.checkpoint.running(), torch.no_grad():
            result = self.model.encode(sentences)
            latents = torch.as_tensor(result if isinstance(result, Tensor) else np.array(result))
        if latents.ndim != 2 or len(latents) != len(sentences) or self.latent_size not in (0, latents.shape[1]):
            raise Refused(
                f"encode must return a row of one width for each of its {len(sentences)} texts, "
                f"not the shape {tuple(latents.shape)}."
            )
        if not latents.isfinite().all():
            raise Refused("encode returned NaN or infinity.")
        self.latent_size = latents.shape[1]
        return latents.detach().to("cpu", torch.float32, copy=True)
