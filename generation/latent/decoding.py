"""The decoding loop of every VAE and device."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from generation.latent.network import Attend, Network
from generation.method.batching import moves_to_front, rows_to_keep
from generation.method.matmul import FrozenLinear, centred
from generation.method.sampling import Sampler


def output_layer(network: Network, dtype: torch.dtype) -> FrozenLinear:
    return FrozenLinear(centred(network.decoder_tokens.detach()), None, dtype, few_rows=True)


def decode_batch(
    network: Network,
    output: Callable[[Tensor], Tensor],
    latents: Tensor,
    sampler: Sampler,
    max_tokens: int,
) -> list[list[int]]:
    """Each latent's tokens, without the start and end tokens."""
    architecture = network.architecture
    added, memory = network.injections(latents)
    layers, count, heads, slots, head_width = memory.shape
    # Positions come before rows, so that the memory of those that no row reaches is never touched.
    cache = latents.new_empty(layers, 2, slots + max_tokens, count, heads, head_width)
    cache[:, :, :slots] = memory.permute(0, 3, 1, 2, 4)[:, None]
    written = torch.full((count, max_tokens), architecture.end_token, device=latents.device)
    rows = torch.arange(count, device=latents.device)
    tokens = torch.full_like(rows, architecture.start_token)
    is_going = torch.ones_like(rows, dtype=torch.bool)
    for step in range(max_tokens):
        seen = cache[:, :, : slots + step + 1, : len(rows)]
        embedded = functional.embedding(tokens, network.decoder_tokens)[:, None] + added[rows]
        states = network.decoder(embedded, slots + step, [_attend_to(layer) for layer in seen])
        tokens = sampler.choose(output(states[:, 0]), rows, torch.full_like(rows, step))
        written[rows, step] = tokens.masked_fill_(~is_going, architecture.end_token)

        is_going = tokens != architecture.end_token
        kept = rows_to_keep(is_going)
        if kept == 0:
            break
        if kept < len(rows):
            holes, movers = moves_to_front(is_going, kept)
            seen[:, :, :, holes] = seen[:, :, :, movers]
            rows[holes] = rows[movers]
            tokens[holes] = tokens[movers]
            rows = rows[:kept]
            tokens = tokens[:kept]
            is_going = tokens != architecture.end_token
    return [[token for token in row if token != architecture.end_token] for row in written.tolist()]


def _attend_to(cache: Tensor) -> Attend:
    """Attention of the newest token over one layer's (2, positions, rows, heads, head width), which it joins."""

    def attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        cache[0, -1] = key[:, :, 0]
        cache[1, -1] = value[:, :, 0]
        # Two plain products are faster than torch's fused kernel, for one token.
        keys, values = cache.flatten(2, 3).transpose(1, 2)
        scores = query.flatten(0, 1) @ keys.transpose(1, 2) * query.shape[-1] ** -0.5
        return (scores.softmax(dim=2) @ values).view(query.shape)

    return attend
