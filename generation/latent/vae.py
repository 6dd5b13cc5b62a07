"""A model as the rest of the code sees it: `encode` and `decode`."""

from collections.abc import Sequence

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from annotation.errors import Refused
from generation.latent.decoding import decode_batch, output_layer
from generation.latent.network import Network
from generation.latent.text import Tokenizers, batches_of_equal_length
from generation.method.batching import Batches, rows_that_fit
from generation.method.devices import choose_device
from generation.method.matmul import PRECISIONS, choose_precision
from generation.method.sampling import Sampler, require_tokens

DEFAULT_MAX_TOKENS = 64


class Vae:
    def __init__(
        self, network: Network, tokenizers: Tokenizers, *, precision: str | None = None, device: str | None = None
    ) -> None:
        """Takes `network` over: its layers are replaced by frozen ones."""
        self.device = choose_device(device)
        self.precision = choose_precision(precision, self.device)
        self.architecture = network.architecture
        self.tokenizers = tokenizers
        self.network = network.to(self.device).requires_grad_(False)
        network.encoder.freeze(PRECISIONS[self.precision], few_rows=False)
        network.decoder.freeze(PRECISIONS[self.precision], few_rows=True)
        self.output = output_layer(network, PRECISIONS[self.precision])
        self.batches = Batches.on(self.device)

    @property
    def latent_size(self) -> int:
        return self.architecture.latent_size

    def can_rewrite(self, sentences: Sequence[str], max_tokens: int) -> list[bool]:
        """Whether each is short enough both to be read and to be written."""
        most_read = self.architecture.encoder.positions
        most_written = min(max_tokens + 1, self.architecture.decoder.positions)
        # A token holds at least a byte, and a sentence gains at most three, so most need no tokenizing.
        doubtful = [text for text in sentences if not text.isascii() or len(text) + 3 > min(most_read, most_written)]
        rows = zip(doubtful, self.tokenizers.encoder_ids(doubtful), self.tokenizers.decoder_ids(doubtful), strict=True)
        too_long = {text for text, read, written in rows if len(read) > most_read or len(written) > most_written}
        return [text not in too_long for text in sentences]

    @torch.no_grad()
    def encode(self, sentences: Sequence[str]) -> Tensor:
        """Posterior means on the CPU, a row a sentence."""
        if isinstance(sentences, str):
            raise Refused("encode takes a list of sentences, not one string.")
        ids = self.tokenizers.encoder_ids(sentences)
        limit = self.architecture.encoder.positions
        for sentence, row in zip(sentences, ids, strict=True):
            if len(row) > limit:
                raise Refused(f"{sentence[:40]!r}… has {len(row)} tokens, and this model reads at most {limit}.")

        def encode_rows(rows: list[int]) -> list[Tensor]:
            return list(self.network.posterior(torch.tensor([ids[row] for row in rows], device=self.device))[0].cpu())

        means = torch.empty(len(ids), self.latent_size)
        batch_tokens = 1024 if self.device.type == "cpu" else 32768
        for rows in batches_of_equal_length([(len(row),) for row in ids], batch_tokens):
            means[rows] = torch.stack(self.batches.run(encode_rows, rows, len(rows)))
        return means

    def decode(
        self,
        latents: Tensor | ArrayLike,
        *,
        top_p: float | None = None,
        temperature: float = 1,
        seed: int = 0,
        streams: Sequence[int] | None = None,
        max_tokens: int = DEFAULT_MAX_TOKENS,
    ) -> list[str]:
        """A sentence for each row: greedy, or by nucleus sampling where `top_p` is given.

        Rows are sampled independently, except that those with the same number in `streams` share their luck.
        """
        return self.tokenizers.texts(
            self.decode_ids(
                latents, top_p=top_p, temperature=temperature, seed=seed, streams=streams, max_tokens=max_tokens
            )
        )

    @torch.inference_mode()
    def decode_ids(
        self,
        latents: Tensor | ArrayLike,
        *,
        top_p: float | None = None,
        temperature: float = 1,
        seed: int = 0,
        streams: Sequence[int] | None = None,
        max_tokens: int = DEFAULT_MAX_TOKENS,
    ) -> list[list[int]]:
        vectors = torch.as_tensor(latents, dtype=torch.float32, device=self.device)
        if vectors.ndim != 2 or vectors.shape[1] != self.latent_size:
            raise Refused(f"decode needs rows of {self.latent_size} numbers, not the shape {tuple(vectors.shape)}.")
        if not vectors.isfinite().all():
            raise Refused("A latent vector holds NaN or infinity.")
        require_tokens(max_tokens)
        sampler = Sampler.of(len(vectors), top_p, temperature, seed, streams)
        max_tokens = min(max_tokens, self.architecture.decoder.positions - self.architecture.memory_injection)

        def decode_rows(rows: list[int]) -> list[list[int]]:
            return decode_batch(
                self.network, self.output, vectors[rows], sampler.for_rows(rows, self.device), max_tokens
            )

        row_bytes = max_tokens * self.architecture.decoder.layers * 2 * self.architecture.decoder.width * 4
        return self.batches.run(decode_rows, list(range(len(vectors))), rows_that_fit(row_bytes, self.device))
