"""A model as the rest of the code sees it: `encode` and `decode`."""

from collections.abc import Callable, Sequence
from math import ceil
from typing import TypeVar

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from annotation.errors import Refused
from generation.latent.decoding import decode_batch, output_layer
from generation.latent.network import Network
from generation.latent.text import Tokenizers, batches_of_equal_length
from generation.method.devices import choose_device
from generation.method.matmul import PRECISIONS, default_precision, freeze_linears
from generation.method.sampling import stream_keys

DEFAULT_MAX_TOKENS = 64
CPU_CACHE_BYTES = 1_000_000_000
Row = TypeVar("Row")


class Vae:
    def __init__(
        self, network: Network, tokenizers: Tokenizers, *, precision: str | None = None, device: str | None = None
    ) -> None:
        """Takes `network` over: its layers are replaced by frozen ones."""
        self.device = choose_device(device)
        self.precision = precision or default_precision(self.device)
        if self.precision not in PRECISIONS:
            raise Refused(f"precision must be one of {', '.join(PRECISIONS)}, not {precision!r}.")
        self.architecture = network.architecture
        self.tokenizers = tokenizers
        self.network = network.to(self.device).requires_grad_(False)
        freeze_linears(network.encoder, PRECISIONS[self.precision], few_rows=False)
        freeze_linears(network.decoder, PRECISIONS[self.precision], few_rows=True)
        self.output = output_layer(network, PRECISIONS[self.precision])
        self.batch_rows = 1024 if self.device.type == "cpu" else 2048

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
            means[rows] = torch.stack(self._in_batches(encode_rows, rows, len(rows)))
        return means

    def decode(
        self,
        latents: Tensor | ArrayLike,
        *,
        top_p: float | None = None,
        seed: int = 0,
        streams: Sequence[int] | None = None,
        max_tokens: int = DEFAULT_MAX_TOKENS,
    ) -> list[str]:
        """A sentence for each row: greedy, or by nucleus sampling where `top_p` is given.

        Rows are sampled independently, except that those with the same number in `streams` share their luck.
        """
        return self.tokenizers.texts(
            self.decode_ids(latents, top_p=top_p, seed=seed, streams=streams, max_tokens=max_tokens)
        )

    @torch.inference_mode()
    def decode_ids(
        self,
        latents: Tensor | ArrayLike,
        *,
        top_p: float | None = None,
        seed: int = 0,
        streams: Sequence[int] | None = None,
        max_tokens: int = DEFAULT_MAX_TOKENS,
    ) -> list[list[int]]:
        vectors = torch.as_tensor(latents, dtype=torch.float32, device=self.device)
        if vectors.ndim != 2 or vectors.shape[1] != self.latent_size:
            raise Refused(f"decode needs rows of {self.latent_size} numbers, not the shape {tuple(vectors.shape)}.")
        if not vectors.isfinite().all():
            raise Refused("A latent vector holds NaN or infinity.")
        if top_p is not None and not 0 < top_p <= 1:
            raise Refused(f"top_p must be above 0 and at most 1, not {top_p}. Leave it out for greedy decoding.")
        if streams is not None and len(streams) != len(vectors):
            raise Refused(f"There are {len(vectors)} rows but {len(streams)} stream numbers.")
        if max_tokens < 1:
            raise Refused(f"max_tokens must be at least 1, not {max_tokens}.")
        numbers = torch.arange(len(vectors)) if streams is None else torch.as_tensor(streams, dtype=torch.int64)
        keys = stream_keys(seed, numbers.to(self.device))
        max_tokens = min(max_tokens, self.architecture.decoder.positions - self.architecture.memory_injection)

        def decode_rows(rows: list[int]) -> list[list[int]]:
            return decode_batch(
                self.network, self.output, vectors[rows], top_p=top_p, keys=keys[rows], max_tokens=max_tokens
            )

        # A CPU gives no error when its memory runs out, so the cache must fit even if no row ends early.
        row_bytes = max_tokens * self.architecture.decoder.layers * 2 * self.architecture.decoder.width * 4
        most = CPU_CACHE_BYTES // row_bytes + 1 if self.device.type == "cpu" else len(vectors)
        return self._in_batches(decode_rows, list(range(len(vectors))), most)

    def _in_batches(self, work: Callable[[list[int]], list[Row]], rows: list[int], most: int) -> list[Row]:
        """Running out of GPU memory halves this model's batches for good, and the work carries on."""
        results: list[Row] = []
        while left := len(rows) - len(results):
            batches = ceil(left / min(most, self.batch_rows))
            size = ceil(left / batches)  # even, so that the last is not a small one
            try:
                results += work(rows[len(results) : len(results) + size])
            except torch.cuda.OutOfMemoryError:
                if size == 1:
                    raise
                self.batch_rows = size // 2
        return results
