"""Exact nucleus sampling, without a sort, on random numbers that do not depend on the batch.

A token is drawn in two Gumbel races: one between groups of about √V tokens, one inside the winning group. That
needs 2√V random numbers where a single race needs V. Rows of one stream race with the same numbers, so nearly
equal distributions nearly always give the same token.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from annotation.errors import Refused

# Sampled at once: few enough that their probabilities stay in the processor's cache.
CPU_LOGITS = 2_400_000


@dataclass(frozen=True)
class Sampler:
    """Chooses the next token of some rows of one call: the likeliest where `top_p` is None."""

    top_p: float | None
    temperature: float
    keys: Tensor  # of each row's stream

    @classmethod
    def of(
        cls, rows: int, top_p: float | None, temperature: float, seed: int, streams: Sequence[int] | None
    ) -> "Sampler":
        if top_p is not None and not 0 < top_p <= 1:
            raise Refused(f"top_p must be above 0 and at most 1, not {top_p}. Leave it out for greedy decoding.")
        if not 0 < temperature < math.inf:
            raise Refused(f"temperature must be above 0, not {temperature}. Leave top_p out for greedy decoding.")
        if streams is not None and len(streams) != rows:
            raise Refused(f"There are {rows} rows but {len(streams)} stream numbers.")
        numbers = torch.arange(rows) if streams is None else torch.as_tensor(streams, dtype=torch.int64)
        return cls(top_p, temperature, stream_keys(seed, numbers))

    def for_rows(self, rows: list[int], device: torch.device) -> "Sampler":
        return Sampler(self.top_p, self.temperature, self.keys[rows].to(device))

    def choose(self, logits: Tensor, rows: Tensor, steps: Tensor) -> Tensor:
        """From logits of (rows, vocabulary), with each row's number in the call, and how far it has come."""
        vocabulary = logits.shape[1]
        groups, size = group_shape(vocabulary)
        at_once = max(1, CPU_LOGITS // vocabulary) if logits.device.type == "cpu" else len(rows)
        chosen = []
        for start in range(0, len(rows), at_once):
            part = slice(start, start + at_once)
            padded = torch.empty(len(rows[part]), groups * size, device=logits.device)
            padded[:, :vocabulary] = logits[part]
            padded[:, vocabulary:] = -torch.inf
            chosen.append(self._choose_among_groups(padded.unflatten(1, (groups, size)), rows[part], steps[part]))
        return torch.cat(chosen)

    def _choose_among_groups(self, logits: Tensor, rows: Tensor, steps: Tensor) -> Tensor:
        if self.top_p is None:
            return likeliest(logits)
        flat = logits.flatten(1)
        if self.temperature != 1:
            flat /= self.temperature
        torch.softmax(flat, dim=1, out=flat)
        return sample_nucleus(logits, self.top_p, self.keys[rows], steps)


def likeliest(logits: Tensor) -> Tensor:
    """argmax over (rows, groups, size). On a CPU, amax is many times faster, so it narrows the search first."""
    group = logits.amax(dim=2).argmax(dim=1)
    return group * logits.shape[2] + logits[torch.arange(len(logits), device=logits.device), group].argmax(dim=1)


def require_tokens(max_tokens: int) -> None:
    if max_tokens < 1:
        raise Refused(f"max_tokens must be at least 1, not {max_tokens}.")


def group_shape(vocabulary: int) -> tuple[int, int]:
    """The number and size of the groups. Logits are padded with -inf to their product."""
    size = 16 * math.ceil(math.sqrt(vocabulary) / 16)
    return math.ceil(vocabulary / size), size


def stream_keys(seed: int, streams: Tensor) -> Tensor:
    return _mix(_mix(torch.tensor(seed, device=streams.device)) + streams)


def sample_nucleus(probabilities: Tensor, top_p: float, keys: Tensor, step: int | Tensor) -> Tensor:
    """One token for each row of (rows, groups, size), which is overwritten.

    A token is in the nucleus when the likelier ones hold at most `top_p`. A draw outside it is made again.
    """
    tokens = torch.empty_like(keys)
    rows = torch.arange(len(keys), device=keys.device)
    keys = _mix(keys + step)
    masses = probabilities.sum(dim=2)
    while len(rows):
        drawn, chance = _race(probabilities, masses, keys)
        tokens[rows] = drawn
        # The likelier tokens hold at most 1 - chance, which settles most draws without a pass over the vocabulary.
        doubtful = (chance < 1 - top_p).nonzero()[:, 0]
        probabilities = probabilities[doubtful]
        probabilities *= (probabilities - chance[doubtful, None, None]).sign_().clamp_(min=0)
        masses = probabilities.sum(dim=2)
        # A refused token's equals and inferiors are outside the nucleus too, so they stay removed.
        refused = (masses.sum(dim=1) > top_p).nonzero()[:, 0]
        probabilities = probabilities[refused]
        masses = masses[refused]
        rows = rows[doubtful[refused]]
        keys = _mix(keys[doubtful[refused]])
    return tokens


def _race(probabilities: Tensor, masses: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
    rows, groups, size = probabilities.shape
    times = _exponentials(keys, groups + size)
    group = (masses / times[:, :groups]).argmax(dim=1)
    members = probabilities[torch.arange(rows, device=keys.device), group]
    member = (members / times[:, groups:]).argmax(dim=1)
    return group * size + member, members.gather(1, member[:, None])[:, 0]


def _exponentials(keys: Tensor, count: int) -> Tensor:
    distinct, rows = keys.unique(return_inverse=True)
    bits = _mix(_mix(distinct)[:, None] + torch.arange(count, device=keys.device))
    uniform = (_shift(bits, 12).double() + 0.5) / 2**52
    return uniform.log_().neg_().float()[rows]


def _mix(values: Tensor) -> Tensor:
    """SplitMix64, on signed integers that wrap around."""
    values = (values + 1) * -0x61C8864680B583EB
    values = (values ^ _shift(values, 30)) * -0x40A7B892E31B1A47
    values = (values ^ _shift(values, 27)) * -0x6B2FB644ECCEEE15
    return values ^ _shift(values, 31)


def _shift(values: Tensor, bits: int) -> Tensor:
    return (values >> bits) & ((1 << (64 - bits)) - 1)
