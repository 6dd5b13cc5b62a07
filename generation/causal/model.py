"""A causal model as the rest of the code sees it: `represent` and `write`."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Unpack

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from annotation.errors import Refused
from generation.causal.network import SteeredNetwork
from generation.causal.text import Texts
from generation.causal.writing import batches_of_like_length, write_batch
from generation.method.batching import Batches, rows_that_fit
from generation.method.sampling import Sampler, require_tokens
from generation.method.steerable import Sampling

DEFAULT_MAX_TOKENS = 20
# A token whose norm is this many times its text's median would swamp the others.
OUTLIER_NORMS = 4
UNLIMITED_CONTEXT = 10**9
# What a state-space model remembers does not grow, and is about as large as this many tokens' keys and values.
STATE_TOKENS = 32


class Continuation(NamedTuple):
    text: str
    is_cut_off: bool


class Activations(NamedTuple):
    means: Tensor  # a row for each text
    median_norm: float  # of single tokens


class CausalModel:
    def __init__(self, model: Any, tokenizer: Any, *, layer: int | None = None, chat: bool = False) -> None:
        self.texts = Texts(tokenizer, chat)
        self.network = SteeredNetwork(model, layer)
        self.device = self.network.device
        self.precision = str(self.network.dtype).removeprefix("torch.")
        self.width = self.network.width
        self.layer = self.network.layer
        self.context = getattr(model.config.get_text_config(), "max_position_embeddings", 0) or UNLIMITED_CONTEXT
        self.batches = Batches.on(self.device)
        configured = model.generation_config.eos_token_id
        ends = {tokenizer.eos_token_id, *(configured if isinstance(configured, list) else [configured])} - {None}
        self._end_tokens = torch.tensor(sorted(ends), dtype=torch.int64, device=self.device)

    def can_continue(self, prompts: Sequence[str], max_tokens: int) -> list[bool]:
        return [len(ids) + max_tokens <= self.context for ids in self.texts.prompt_ids(prompts)]

    def can_read(self, texts: Sequence[str]) -> list[bool]:
        return [len(ids) <= self.context for ids in self.texts.plain_ids(texts)]

    def represent(self, texts: Sequence[str]) -> Tensor:
        """Each text's mean activation, on the CPU, without its first token or any other outlier."""
        return self.activations(texts).means

    @torch.inference_mode()
    def activations(self, texts: Sequence[str], report: Callable[[float], None] = lambda _: None) -> Activations:
        _require_list(texts)
        rows = [ids if len(ids) > 1 else [self.texts.opening_token, *ids] for ids in self.texts.plain_ids(texts)]
        self._require_room(texts, rows, 0)

        def summarise(batch: list[int]) -> list[tuple[Tensor, Tensor]]:
            streams = self.network.stream(self.network.padded([rows[row] for row in batch])).cpu()
            return [_summarise(stream[1 : len(rows[row])]) for row, stream in zip(batch, streams, strict=True)]

        means = torch.empty(len(rows), self.width)
        norms = torch.empty(len(rows))
        batches = self.reading_batches(rows)
        for done, batch in enumerate(batches):
            report(done / len(batches))
            for row, summary in zip(batch, self.batches.run(summarise, batch, len(batch)), strict=True):
                means[row], norms[row] = summary
        with torch.inference_mode(False):  # so that callers can change them in place
            return Activations(means.clone(), norms.median().item())

    def write(self, prompts: Sequence[str], shifts: Tensor | ArrayLike, **sampling: Unpack[Sampling]) -> list[str]:
        """Each prompt's continuation under the shift in its row: greedy, or by nucleus sampling where `top_p` is given.

        The shift is added at every position but the first. Rows with the same number in `streams` share their luck.
        """
        return [continuation.text for continuation in self.continuations(prompts, shifts, **sampling)]

    def continuations(
        self, prompts: Sequence[str], shifts: Tensor | ArrayLike, **sampling: Unpack[Sampling]
    ) -> list[Continuation]:
        _require_list(prompts)
        max_tokens = sampling.setdefault("max_tokens", DEFAULT_MAX_TOKENS)
        rows = self.texts.prompt_ids(prompts)
        self._require_room(prompts, rows, max_tokens)
        written = zip(rows, self.write_ids(rows, shifts, **sampling), strict=True)
        return [Continuation(self.texts.continuation(row, new), len(new) == max_tokens) for row, new in written]

    @torch.inference_mode()
    def write_ids(
        self,
        prompts: Sequence[Sequence[int]],
        shifts: Tensor | ArrayLike,
        *,
        top_p: float | None = None,
        temperature: float = 1,
        seed: int = 0,
        streams: Sequence[int] | None = None,
        max_tokens: int = DEFAULT_MAX_TOKENS,
    ) -> list[list[int]]:
        require_tokens(max_tokens)
        vectors = torch.as_tensor(shifts, dtype=torch.float32, device=self.device)
        if vectors.shape != (len(prompts), self.width):
            raise Refused(f"The shifts need the shape {len(prompts), self.width}, not {tuple(vectors.shape)}.")
        if not vectors.isfinite().all():
            raise Refused("A shift holds NaN or infinity.")
        sampler = Sampler.of(len(prompts), top_p, temperature, seed, streams)

        def write_rows(rows: list[int]) -> list[list[int]]:
            batch = [prompts[row] for row in rows]
            theirs = sampler.for_rows(rows, self.device)
            return write_batch(self.network, batch, vectors[rows], theirs, max_tokens, self._end_tokens)

        written: dict[int, list[int]] = {}
        for rows in batches_of_like_length([len(prompt) for prompt in prompts], max_tokens):
            most = rows_that_fit(self._row_bytes(len(prompts[rows[-1]]) + max_tokens), self.device)
            written.update(zip(rows, self.batches.run(write_rows, rows, most), strict=True))
        return [written[row] for row in range(len(prompts))]

    def reading_batches(self, rows: Sequence[Sequence[int]]) -> list[list[int]]:
        """Rows of like length, which are padded little."""
        most_tokens = 1024 if self.device.type == "cpu" else 8192
        batches: list[list[int]] = []
        for row in sorted(range(len(rows)), key=lambda row: len(rows[row])):
            if not batches or (len(batches[-1]) + 1) * len(rows[row]) > most_tokens:
                batches.append([])
            batches[-1].append(row)
        return batches

    def _row_bytes(self, tokens: int) -> int:
        return self.network.token_bytes * max(tokens, STATE_TOKENS) + 8 * self.network.vocabulary

    def _require_room(self, texts: Sequence[str], rows: Sequence[Sequence[int]], new_tokens: int) -> None:
        for text, ids in zip(texts, rows, strict=True):
            if len(ids) + new_tokens > self.context:
                more = f", and {new_tokens} more are to be written" if new_tokens else ""
                raise Refused(f"{text[:40]!r}… has {len(ids)} tokens{more}. This model holds {self.context}.")


def _summarise(stream: Tensor) -> tuple[Tensor, Tensor]:
    """The mean of a text's tokens without outliers, and their median norm."""
    norms = stream.norm(dim=1)
    median = norms.median()
    return stream[norms <= OUTLIER_NORMS * median].mean(dim=0), median


def _require_list(texts: Sequence[str]) -> None:
    if isinstance(texts, str):
        raise Refused("Give a list of texts, not one string.")
