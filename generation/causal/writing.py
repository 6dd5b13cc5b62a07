"""The loop that continues a batch of prompts."""

from collections.abc import Sequence

import torch
from torch import Tensor

from annotation.errors import Refused
from generation.causal.attention import reserve
from generation.causal.network import SteeredNetwork
from generation.method.batching import moves_to_front, rows_to_keep
from generation.method.sampling import Sampler

# Leaving the batch can copy the whole cache, so finished rows wait until they are this share of it.
LEAVING_SHARE = 1 / 16


def write_batch(
    network: SteeredNetwork,
    prompts: Sequence[Sequence[int]],
    shifts: Tensor,
    sampler: Sampler,
    max_tokens: int,
    end_tokens: Tensor,
) -> list[list[int]]:
    """Each prompt's new tokens, without the end token.

    All rows are at the same position. One whose prompt is longer takes its prompt's token in place of a chosen one.
    """
    device = network.device
    starts = torch.tensor([len(prompt) for prompt in prompts], device=device)
    ends = starts + max_tokens
    ids = torch.nn.functional.pad(network.padded(prompts), (0, max_tokens))
    rows = torch.arange(len(prompts), device=device)
    cache = None

    for position in range(min(map(len, prompts)), ids.shape[1]):
        is_start = cache is None
        logits, cache = network.next_logits(ids[rows, :position], shifts[rows], cache)
        if is_start:
            reserve(cache, ids.shape[1])
        steps = position - starts[rows]
        if logits[:, 0].isnan().any():
            raise Refused("The model's numbers overflowed. Lower the magnitude.")
        chosen = sampler.choose(logits, rows, steps)
        is_writing = (steps >= 0) & (position < ends[rows])
        ids[rows, position] = torch.where(is_writing, chosen, ids[rows, position])
        ends[rows] = torch.where(is_writing & torch.isin(chosen, end_tokens), position, ends[rows])

        is_going = ends[rows] > position + 1
        kept = rows_to_keep(is_going)
        if kept == 0:
            break
        if kept <= len(rows) * (1 - LEAVING_SHARE):
            holes, movers = moves_to_front(is_going, kept)
            staying = torch.arange(kept, device=device)
            staying[holes] = movers
            rows = rows[staying]
            if cache is not None:
                cache.reorder_cache(staying)
    return [row[start:end] for row, start, end in zip(ids.tolist(), starts.tolist(), ends.tolist(), strict=True)]


def batches_of_like_length(lengths: Sequence[int], spread: int) -> list[list[int]]:
    """Rows by rising length. A prompt's excess is read one token a step, so none exceeds its batch's first by more."""
    batches: list[list[int]] = []
    for row in sorted(range(len(lengths)), key=lengths.__getitem__):
        if not batches or lengths[row] > lengths[batches[-1][0]] + spread:
            batches.append([])
        batches[-1].append(row)
    return batches
