"""OPTIMUS's architecture. Every batch holds sentences of one length, so nothing is padded or masked."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from generation.inputs.architecture import Architecture, Stack
from generation.method.matmul import FrozenLinear

# Queries, keys and values, each (rows, heads, tokens, head width), to the attended values.
Attend = Callable[[Tensor, Tensor, Tensor], Tensor]


class Block(nn.Module):
    def __init__(self, stack: Stack) -> None:
        super().__init__()
        self.stack = stack
        self.attention_norm = nn.LayerNorm(stack.width, eps=stack.norm_eps)
        self.qkv = nn.Linear(stack.width, 3 * stack.width)
        self.attention_out = nn.Linear(stack.width, stack.width)
        self.mlp_norm = nn.LayerNorm(stack.width, eps=stack.norm_eps)
        self.mlp_in = nn.Linear(stack.width, stack.mlp_width)
        self.gelu: nn.Module = nn.GELU(stack.gelu)
        self.mlp_out = nn.Linear(stack.mlp_width, stack.width)

    def freeze(self, dtype: torch.dtype, *, few_rows: bool) -> None:
        """For use alone. The stream between blocks stays in float32."""
        for name in ("qkv", "attention_out", "mlp_in", "mlp_out"):
            layer = getattr(self, name)
            gelu = self.stack.gelu if name == "mlp_in" else None
            setattr(self, name, FrozenLinear(layer.weight, layer.bias, dtype, few_rows=few_rows, gelu=gelu))
        self.gelu = nn.Identity()

    def forward(self, states: Tensor, attend: Attend) -> Tensor:
        """Where `attend` answers only the leading tokens, the others are dropped."""
        pre_norm = self.stack.pre_norm
        qkv = self.qkv(self.attention_norm(states) if pre_norm else states)
        qkv = qkv.to(states.dtype)  # on a CPU, attention is slower in bfloat16
        query, key, value = qkv.unflatten(-1, (3, self.stack.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = self.attention_out(attend(query, key, value).transpose(1, 2).flatten(2))
        states = states[:, : attended.shape[1]] + attended
        if pre_norm:
            return states + self._mlp(self.mlp_norm(states))
        states = self.attention_norm(states)
        return self.mlp_norm(states + self._mlp(states))

    def _mlp(self, states: Tensor) -> Tensor:
        return self.mlp_out(self.gelu(self.mlp_in(states)))


class Transformer(nn.Module):
    def __init__(self, stack: Stack) -> None:
        super().__init__()
        self.positions = nn.Parameter(torch.empty(stack.positions, stack.width))
        self.blocks = nn.ModuleList(Block(stack) for _ in range(stack.layers))
        # It closes a pre-norm stack (GPT-2) and opens a post-norm one (BERT).
        self.norm = nn.LayerNorm(stack.width, eps=stack.norm_eps)
        self.pre_norm = stack.pre_norm

    def freeze(self, dtype: torch.dtype, *, few_rows: bool) -> None:
        for block in self.blocks:
            assert isinstance(block, Block)
            block.freeze(dtype, few_rows=few_rows)

    def forward(self, embedded: Tensor, first_position: int, attends: list[Attend]) -> Tensor:
        states = embedded + self.positions[first_position : first_position + embedded.shape[1]]
        if not self.pre_norm:
            states = self.norm(states)
        for block, attend in zip(self.blocks, attends, strict=True):
            states = block(states, attend)
        return self.norm(states) if self.pre_norm else states


class Network(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        encoder = architecture.encoder
        decoder = architecture.decoder
        latent = architecture.latent_size
        self.architecture = architecture
        self.decoder_tokens = nn.Parameter(torch.empty(decoder.vocabulary, decoder.width))
        if not architecture.shared_embeddings:
            self.encoder_tokens = nn.Parameter(torch.empty(encoder.vocabulary, encoder.width))
        self.encoder = Transformer(encoder)
        if architecture.pooling == "first":
            self.pooler = nn.Linear(encoder.width, encoder.width)
        self.to_posterior = nn.Linear(encoder.width, 2 * latent)
        self.to_memory = nn.Linear(latent, decoder.layers * decoder.width, bias=False)
        self.to_embedding = nn.Linear(latent, decoder.width, bias=False)
        self.decoder = Transformer(decoder)

    def posterior(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        """(rows, tokens) to the mean and the log-variance, each (rows, latent)."""
        tokens = self.decoder_tokens if self.architecture.shared_embeddings else self.encoder_tokens
        embedded = functional.embedding(ids, tokens)
        attends: list[Attend] = [functional.scaled_dot_product_attention] * len(self.encoder.blocks)
        if self.architecture.pooling == "first":
            attends[-1] = _attend_from_first_token
            pooled = self.pooler(self.encoder(embedded, 0, attends)[:, 0]).tanh()
        else:
            pooled = self.encoder(embedded, 0, attends).mean(dim=1)
        mean, log_variance = self.to_posterior(pooled).chunk(2, dim=-1)
        return mean, log_variance

    def injections(self, latents: Tensor) -> tuple[Tensor, Tensor]:
        """The vector added to every token, (rows, 1, width), and each layer's extra key and value.

        The latter is (layers, rows, heads, slots, head width), with one slot, or none without memory injection.
        """
        architecture = self.architecture
        decoder = self.architecture.decoder
        added = self.to_embedding(latents)[:, None] * architecture.embedding_injection
        memory = self.to_memory(latents).unflatten(-1, (decoder.layers, decoder.heads, 1, -1)).transpose(0, 1)
        return added, memory[..., : int(architecture.memory_injection), :]

    def logits(self, latents: Tensor, ids: Tensor) -> Tensor:
        """The next token's logits after each of `ids`, (rows, tokens, vocabulary)."""
        return functional.linear(self.states(latents, ids), self.decoder_tokens)

    def states(self, latents: Tensor, ids: Tensor) -> Tensor:
        added, memory = self.injections(latents)
        slots = memory.shape[-2]
        length = ids.shape[1]
        visible = torch.ones(length, slots + length, dtype=torch.bool, device=ids.device).tril(slots)

        def attend_with(slot: Tensor) -> Attend:
            return lambda query, key, value: functional.scaled_dot_product_attention(
                query, torch.cat([slot, key], dim=2), torch.cat([slot, value], dim=2), visible
            )

        embedded = functional.embedding(ids, self.decoder_tokens) + added
        return self.decoder(embedded, slots, [attend_with(slot) for slot in memory])


def _attend_from_first_token(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(query[:, :, :1], key, value)
