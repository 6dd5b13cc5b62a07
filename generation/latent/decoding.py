"""The decoding loop of every VAE and device."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from generation.latent.network import Attend, Network
from generation.method.batching import ROW_STEP
from generation.method.matmul import FrozenLinear
from generation.method.sampling import Sampler, group_shape


def output_layer(network: Network, dtype: torch.dtype) -> FrozenLinear:
    """The tied output matrix, padded to whole sampling groups."""
    tokens = network.decoder_tokens.detach()
    groups, size = group_shape(len(tokens))
    padding = groups * size - len(tokens)
    # Centring leaves the softmax as it is, and keeps the logits small enough for bfloat16.
    weight = functional.pad(tokens - tokens.mean(dim=0), (0, 0, 0, padding))
    bias = functional.pad(tokens.new_zeros(len(tokens)), (0, padding), value=-1e30)
    return FrozenLinear(weight, bias, dtype, few_rows=True)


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
    tokens, alive = torch.full_like(rows, architecture.start_token), torch.ones_like(rows, dtype=torch.bool)

    for step in range(max_tokens):
        seen = cache[:, :, : slots + step + 1, : len(rows)]
        embedded = functional.embedding(tokens, network.decoder_tokens)[:, None] + added[rows]
        states = network.decoder(embedded, slots + step, [_attend_to(layer) for layer in seen])
        logits = output(states[:, 0]).unflatten(1, group_shape(architecture.decoder.vocabulary))
        tokens = sampler.choose(logits, rows, step)
        written[rows, step] = tokens.masked_fill_(~alive, architecture.end_token)

        # Live rows from the end of the batch take the places of finished ones.
        alive = tokens != architecture.end_token
        kept = -(-int(alive.sum()) // ROW_STEP) * ROW_STEP
        if kept == 0:
            break
        if kept < len(rows):
            movers = alive[kept:].nonzero()[:, 0] + kept
            holes = (~alive[:kept]).nonzero()[: len(movers), 0]
            seen[:, :, :, holes] = seen[:, :, :, movers]
            rows[holes], tokens[holes] = rows[movers], tokens[movers]
            rows, tokens, alive = rows[:kept], tokens[:kept], tokens[:kept] != architecture.end_token
    return [[token for token in row if token != architecture.end_token] for row in written.tolist()]


def _attend_to(cache: Tensor) -> Attend:
    """Attention of the newest token over one layer's (2, positions, rows, heads, head width), which it joins."""

    def attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        cache[0, -1], cache[1, -1] = key[:, :, 0], value[:, :, 0]
        keys, values = cache.permute(0, 2, 3, 1, 4)
        return functional.scaled_dot_product_attention(query, keys, values)

    return attend
